"""What `iree-bench tune` gains on real models, and how often it claims a gain that is not there.

tuning.py gains MODEL... [--budget SECONDS]    a table; `compare` checks each gain anew
tuning.py null [--searches N]                  candidates that change only the bytes
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from workbench import BIN, execute

from iree_bench import build_model, compare_cases, tune_model
from iree_bench.report.units import format_ms
from iree_bench.suite.models import name_of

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


def compared(model: str, flags: list[str], folder: Path) -> str:
    """Two new trees, as a user would build them from the printed flags."""
    base = build_model(model, folder / "plain")
    new = build_model(model, folder / "tuned", flags=flags)
    (case,) = compare_cases(base, new, pattern="/iree-", budget_s=20).cases
    return (
        with_interval(case.ratio, case.interval) if case.ratio and case.interval else case.verdict
    )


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
            compared(model, flags, folder) if flags else "",
            f"{found['seconds']:.0f} s",
            f"{os.getloadavg()[0]:.1f}",
            " ".join(flags),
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
    parser.add_argument("what", choices=["gains", "null"])
    parser.add_argument("models", nargs="*")
    parser.add_argument("--budget", type=float, default=600)
    parser.add_argument("--searches", type=int, default=20)
    arguments = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.what == "gains":
            gains(arguments.models, arguments.budget, Path(folder))
        else:
            null(arguments.searches, Path(folder))


if __name__ == "__main__":
    main()
