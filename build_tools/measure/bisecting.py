"""How long `iree-bench bisect` takes on real releases, and how often it is right on commits."""

import argparse
import json
import os
import random
import tempfile
from pathlib import Path
from typing import Any

from more_work import looped_chain_mlir
from workbench import BIN, TIMEOUT_S, execute, write_project

from iree_bench import processes
from iree_bench.processes import Finished

MODEL = "pypi://mediapipe==0.10.14/mediapipe/modules/holistic_landmark/hand_recrop.tflite"
_COMMITS = 64
_BROKEN = 3
_PRODUCTS = 50
_STEPS = (1.1, 1.2)
_SUITE = """iree_mlir_benchmark_suite(MODULES "SOURCE;chain.mlir;ENTRY_FUNCTION;main"
  TARGET_BACKEND llvm-cpu DRIVER local-sync)
"""


def bisect(folder: Path, *arguments: str) -> tuple[Finished, dict[str, Any]]:
    found = folder / "found.json"
    found.unlink(missing_ok=True)
    finished = processes.run(
        [BIN / "iree-bench", "bisect", *arguments, "--json", found],
        timeout_s=TIMEOUT_S,
        env={"IREE_BENCHMARK_CACHE_DIR": str(folder / "cache")},
    )
    if not found.exists():
        raise SystemExit(finished.stderr)
    return finished, json.loads(found.read_text(encoding="utf-8"))


def cost_of(finished: Finished) -> str:
    return f"{finished.wall_s:.0f} s, {finished.cpu_s:.0f} CPU s, load {os.getloadavg()[0]:.1f}"


def write_history(source: Path, steps: dict[int, float], broken: list[int], seed: int) -> list[str]:
    """Every commit has a module of its own, so none is settled without timing."""
    write_project(source, _SUITE, {})
    git: list[str | Path] = ["git", "-C", source, "-c", "user.name=m", "-c", "user.email=m@invalid"]
    execute([*git, "init", "-q"])
    products = _PRODUCTS
    for number in range(_COMMITS):
        products = round(products * steps.get(number, 1))
        # A function that nothing calls, whose name moves all that follows it in the module.
        name = "unused" + "x" * ((number + seed) % _COMMITS)
        text = f"func.func @{name}() {{ return }}\n{looped_chain_mlir(products)}"
        if number in broken:
            text += "oops"
        (source / "chain.mlir").write_text(text, encoding="utf-8")
        execute([*git, "add", "."])
        execute([*git, "commit", "-qm", f"Commit {number}"])
    return execute([*git, "rev-list", "--reverse", "HEAD"]).stdout.split()


def search_history(folder: Path, seed: int, ratios: tuple[float, ...]) -> bool:
    """Whether it named exactly the true steps, each between its nearest usable neighbours."""
    places = random.Random(seed).sample(range(1, _COMMITS - 1), len(ratios) + _BROKEN)
    steps, broken = dict(zip(places, ratios, strict=False)), places[len(ratios) :]
    source = folder / f"history-{seed}" / "Chain"
    commits = write_history(source, steps, broken, seed)
    finished, found = bisect(folder, str(source), f"--commits={commits[0]}..HEAD")
    usable = [number for number in range(_COMMITS) if number not in broken]
    expected = [(max(n for n in usable if n < at), at) for at in sorted(steps)]
    named = [(commits.index(s["before"]), commits.index(s["after"])) for s in found["steps"]]
    figures = [f"{step['ratio'] - 1:+.1%}" for step in found["steps"]]
    (case,) = found["cases"]
    print(
        f"seed {seed}: {case['outcome']}, ends {case['change']['ratio'] - 1:+.1%}; named {named} "
        f"{figures}, true {expected}; passed over {len(found['skipped'])}; {cost_of(finished)}",
        flush=True,
    )
    return named == expected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["releases", "steps", "no-step"])
    parser.add_argument("--runs", type=int, default=10, help="Each has another history.")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--model", default=MODEL)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.what == "releases":
            os.environ["PIP_NO_CACHE_DIR"] = "1"
            finished, _ = bisect(Path(scratch), arguments.model, "--releases=3.8.0..3.14.0")
            print(f"{finished.stderr}{finished.stdout}From an empty cache: {cost_of(finished)}")
            return
        ratios = _STEPS if arguments.what == "steps" else ()
        seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)
        right = sum(search_history(Path(scratch), seed, ratios) for seed in seeds)
        print(f"Right in {right} of {arguments.runs} runs")


if __name__ == "__main__":
    main()
