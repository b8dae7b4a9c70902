"""What `iree-bench tune` gains on real models, and how often it claims a gain that is not there.

tuning.py gains MODEL... [--budget SECONDS]    a table; `compare` checks each gain anew
tuning.py null [--searches N]                  candidates that change only the bytes
tuning.py pace [MODEL...] [--short SECONDS] [--budget SECONDS]
    How much of a long search's gain a short one reaches from an empty cache. The long one goes on
    with that cache. The default models, ResNet18 and dinov2-small, need torch and transformers.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from workbench import BIN, ROOT, execute

from iree_bench import build_model, compare_cases, tune_model
from iree_bench.report.units import format_ms
from iree_bench.suite.models import name_of
from iree_bench.suite.settings import CACHE_DIR_VARIABLE

_EXPORTS = {
    "resnet18.pt2": ROOT / "benchmarks/PyTorch/export_resnet18.py",
    "dinov2-small.pt2": Path(__file__).with_name("export_dinov2.py"),
}
# Each of these gives other bytes and the same code.
_SAME_SPEED = (
    "--iree-llvmcpu-debug-symbols=false",
    "--iree-vm-bytecode-module-strip-source-map",
    "--iree-vm-emit-polyglot-zip=false",
)
_PRODUCT = """func.func @main(%x: tensor<96x96xf32>) -> tensor<96x96xf32> {
  %y = stablehlo.dot %x, %x : (tensor<96x96xf32>, tensor<96x96xf32>) -> tensor<96x96xf32>
  return %y : tensor<96x96xf32>
}
"""


def search(model: str, folder: Path, *options: str) -> Any:
    file = folder / "tuning.json"
    finished = execute([BIN / "iree-bench", "tune", model, "--json", file, *options])
    print(finished.stdout, file=sys.stderr, flush=True)
    return json.loads(file.read_bytes())


def with_interval(ratio: float, interval: tuple[float, float]) -> str:
    return f"{ratio:.3f} ({interval[0]:.3f} to {interval[1]:.3f})"


def compared(model: str, base: list[str], new: list[str], folder: Path) -> tuple[float, str]:
    """The time with the flags `new` over that with `base`, in two new trees; and as a cell."""
    if base == new:
        return 1.0, "the same flags"
    trees = (build_model(model, folder / side, flags=f) for side, f in (("a", base), ("b", new)))
    (case,) = compare_cases(*trees, pattern="/iree-", budget_s=20).cases
    if case.verdict == "identical":
        return 1.0, "the same module"
    if not (case.ratio and case.interval):
        sys.exit(f"The two results for {model} could not be compared: {case.verdict}")
    return case.ratio, with_interval(case.ratio, case.interval)


def gains(models: list[str], budget_s: float, folder: Path) -> None:
    print("| Model | Plain | Tuned | Own runtime | Ratio | By `compare` | Took | Load | Flags |")
    for model in models:
        found = search(model, folder, f"--budget={budget_s}")
        own, flags = found["baseline"], found["flags"]
        cells = [
            name_of({"SOURCE": [model]}),
            format_ms(found["plain_ms"]),
            format_ms(found["tuned_ms"]),
            f"{format_ms(own['ms'])}, {own['name']}" if own else "",
            with_interval(found["ratio"], found["interval"]),
            compared(model, [], flags, folder)[1] if flags else "",
            f"{found['seconds']:.0f} s",
            f"{os.getloadavg()[0]:.1f}",
            " ".join(flags),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def exported(folder: Path) -> list[str]:
    for name, script in _EXPORTS.items():
        execute([sys.executable, script, folder / name])
    return [str(folder / name) for name in _EXPORTS]


def pace(models: list[str], short_s: float, long_s: float, folder: Path) -> None:
    print(
        "| Model | Took | Load | Short over plain | Long over plain | Short over long "
        "| Of the time saved | Of the speed-up | Short's flags | Long's flags |"
    )
    for number, model in enumerate(models):
        os.environ[CACHE_DIR_VARIABLE] = str(folder / f"cache-{number}")
        started = time.monotonic()
        short = search(model, folder, f"--budget={short_s}")
        took_s, load = time.monotonic() - started, os.getloadavg()[1]
        long = search(model, folder, f"--budget={long_s}")
        # The two confirmations ran minutes apart, so the two winners are timed together.
        over_long, cell = compared(model, long["flags"], short["flags"], folder)
        reached = long["ratio"] * over_long if long["flags"] else short["ratio"]
        best = min(long["ratio"], reached)
        shares = (
            [(1 - reached) / (1 - best), (1 / reached - 1) / (1 / best - 1)] if best < 1 else []
        )
        cells = [
            name_of({"SOURCE": [model]}),
            f"{took_s:.0f} s",
            f"{load:.1f}",
            *(with_interval(each["ratio"], each["interval"]) for each in (short, long)),
            cell,
            *([f"{share:.0%}" for share in shares] or ["no gain"] * 2),
            *(" ".join(each["flags"]) for each in (short, long)),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def null(searches: int, folder: Path) -> None:
    model = folder / "product.mlir"
    model.write_text(_PRODUCT)
    candidates = [*_SAME_SPEED, " ".join(_SAME_SPEED)]
    claims = leads = timed = 0
    for _ in range(searches):
        found = tune_model(model, budget_s=75, candidates=candidates, built_in=False)
        print(f"{found.outcome} in {found.seconds:.0f} s", file=sys.stderr, flush=True)
        fates = [each.fate for each in found.tried]
        claims += bool(found.flags)
        leads += "faster" in fates
        timed += sum(fate in ("faster", "no gain", "slower") for fate in fates)
    print(
        f"{claims} of {searches} searches claimed a gain. They timed {timed} candidates, and in "
        f"{leads} searches one took the lead. Load average: {os.getloadavg()[1]:.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("what", choices=["gains", "null", "pace"])
    parser.add_argument("models", nargs="*")
    parser.add_argument("--budget", type=float, default=600)
    parser.add_argument("--short", type=float, default=180)
    parser.add_argument("--searches", type=int, default=20)
    arguments = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.what == "gains":
            gains(arguments.models, arguments.budget, Path(folder))
        elif arguments.what == "pace":
            models = arguments.models or exported(Path(folder))
            pace(models, arguments.short, arguments.budget, Path(folder))
        else:
            null(arguments.searches, Path(folder))


if __name__ == "__main__":
    main()
