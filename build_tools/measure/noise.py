"""How often `iree-bench compare` is right.

    scripts/venv.sh python build_tools/measure/noise.py [PART...]

The parts are same, folders, single, multi, slow, clock and quotients.

Each comparison gets copies of its two trees in folders of different, random lengths. The work is
a chain of matrix products, where "5% more" is 105 of them in place of 100, and trained models.
"""

import argparse
import os
import random
import resource
import shutil
import statistics
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from more_work import chain_mlir, looped_chain_mlir, with_more_work
from workbench import BIN, ROOT, TIMEOUT_S, build, execute, write_project

from iree_bench import processes
from iree_bench.compare.comparison import CaseComparison, read_comparison
from iree_bench.results.runs import read_results
from iree_bench.tree.reader import open_tree

BASE_PRODUCTS = 100
# At least 5 s, though the machine's speed drifts after the calibration.
SLOW_CALL_MS = 5750
BUDGET_S = 30.0
ONE_THREAD, TWO_THREADS = "local-sync", "local-task"
# Three chains and six models on one thread, and one of the models on two.
TEN_CASES = "/iree-local-sync__|HandLandmark.*/iree-[^/]*__2-thread"
DEFAULT_SUITE = f"add_subdirectory([[{ROOT}/benchmarks/TFLite]] TFLite)"
HAND_LANDMARK = (
    "NAME HandLandmark VERIFY 1e-3 SOURCE "
    "pypi://mediapipe==0.10.14/mediapipe/modules/hand_landmark/hand_landmark_lite.tflite "
    "SHA256 048edd3645c9bf7397d19a9f6e3a42957d6e414c9bea6598030a2e9b624156e6"
)
IRIS_LANDMARK = (
    "NAME IrisLandmark VERIFY 1e-3 SOURCE "
    "pypi://mediapipe==0.10.14/mediapipe/modules/iris_landmark/iris_landmark.tflite "
    "SHA256 d1744d2a09c25f501d39eba4faff47e53ecca8852c5ce19bce8eeac39357521f"
)
DATA_TILING = "TRANSLATION_FLAGS --iree-opt-level=O2 --iree-opt-data-tiling"


def suites_of(model: str, more: str = "") -> str:
    common = f"CATEGORY Noise GROUP_NAME host MODULES {model} TARGET_BACKEND llvm-cpu {more}"
    return (
        f"iree_mlir_benchmark_suite({common} DRIVER local-sync)\n"
        f"iree_mlir_benchmark_suite({common} RUNTIME_FLAGS --task_topology_group_count=2)\n"
    )


def tree_of(folder: Path, suites: str, files: dict[str, str] | None = None) -> Path:
    place = Path(tempfile.mkdtemp(dir=folder))
    write_project(place / "source", suites, files or {})
    build(place / "source", place / "build", target="iree-benchmark-suites-host")
    return place / "build/benchmark_suites"


def chain_tree(folder: Path, percent_more: int, products: int = BASE_PRODUCTS) -> Path:
    mlir = chain_mlir(products * (100 + percent_more) // 100)
    return tree_of(folder, suites_of("Chain.mlir"), {"Chain.mlir": mlir})


def verdicts(base: Path, new: Path, pattern: str, *options: str) -> list[CaseComparison]:
    with tempfile.TemporaryDirectory() as scratch:
        lengths = random.sample(range(1, 100), 2)
        copies = [Path(scratch, "x" * length) for length in lengths]
        for tree, copy in zip((base, new), copies, strict=True):
            shutil.copytree(tree, copy)
        output = Path(scratch, "comparison.json")
        command = [str(BIN / "iree-bench"), "compare", *map(str, copies), "--measure-identical"]
        command += ["--filter", pattern, "--json", str(output), *options]
        processes.run(command, timeout_s=TIMEOUT_S)
        return [case for case in read_comparison(output).cases if case.code != "not-built"]


def measure(
    title: str, base: Path, new: Path, pattern: str, rounds: int, *options: str
) -> list[CaseComparison]:
    """Count the rounds that report any change of a tree against itself, or else a regression."""
    counted = {"regressed", "improved", "failed"} if base == new else {"regressed"}
    found = [verdicts(base, new, pattern, *options) for _ in range(rounds)]
    reported = sum(any(case.verdict in counted for case in cases) for cases in found)
    cases = [case for cases in found for case in cases]
    seconds = [case.seconds for case in cases]
    print(
        f"{title}: reported in {reported} of {rounds}.\n"
        f"  {len(cases) // rounds} a round, {dict(Counter(case.verdict for case in cases))}; "
        f"median ratio {statistics.median(case.ratio or 1 for case in cases):.3f}; seconds a case: "
        f"median {statistics.median(seconds):.1f}, most {max(seconds):.1f}; "
        f"{sum('busy' in case.caveats for case in cases)} called busy; "
        f"load average {os.getloadavg()[1]:.1f}",
        flush=True,
    )
    return cases


def same(folder: Path) -> None:
    chains = {f"Chain{products}.mlir": chain_mlir(products) for products in (10, 30, 100)}
    suite = tree_of(folder, suites_of(" ".join(chains)) + DEFAULT_SUITE, chains)
    measure("A suite against itself", suite, suite, TEN_CASES, 20)


def folders(folder: Path) -> None:
    plain, tiled = (tree_of(folder, suites_of(HAND_LANDMARK, more)) for more in ("", DATA_TILING))
    cases = measure("HandLandmark, plain against data-tiled", plain, tiled, ONE_THREAD, 10)
    median = statistics.median(case.ratio or 1 for case in cases)
    intervals = [case.interval or (0, 0) for case in cases]
    print(f"  {sum(low <= median <= high for low, high in intervals)} of 10 hold the median:")
    print("  " + ", ".join(f"{low:.3f} to {high:.3f}" for low, high in intervals), flush=True)


def model_trees(folder: Path) -> Callable[[int], Path]:
    """Trees of HandLandmark that each do that many percent more work."""
    plain = tree_of(folder, suites_of(HAND_LANDMARK))
    tree = open_tree(plain)
    (module,) = tree.modules.values()
    source = tree.root.parent / module.work_folder / module.input

    def with_products(products: int) -> Path:
        files = {"Model.mlir": with_more_work(source, products)}
        return tree_of(folder, suites_of("Model.mlir"), files)

    # Many products are easy to measure, and say what one costs.
    base, many = with_products(1), 200
    (case,) = verdicts(base, with_products(1 + many), ONE_THREAD)
    percent_each = 100 * ((case.ratio or 1) - 1) / many
    return lambda percent: with_products(1 + round(percent / percent_each)) if percent else base


def single(folder: Path) -> None:
    for what, tree_with in (
        ("A chain", lambda n: chain_tree(folder, n)),
        ("HandLandmark", model_trees(folder)),
    ):
        base = tree_with(0)
        for percent in (5, 3, 2):
            measure(
                f"{what}, one thread, {percent}% more", base, tree_with(percent), ONE_THREAD, 20
            )


def multi(folder: Path) -> None:
    for what, tree_with in (
        ("A chain of 60", lambda n: chain_tree(folder, n, products=60)),
        ("HandLandmark", model_trees(folder)),
    ):
        title = f"{what}, two threads, 5% more"
        cases = measure(title, tree_with(0), tree_with(5), TWO_THREADS, 10, "--threshold=2")
        in_time = sum(case.verdict == "regressed" and case.seconds <= BUDGET_S for case in cases)
        print(f"  {in_time} of them within {BUDGET_S} s.", flush=True)


def clock(folder: Path) -> None:
    """Any limit on CPU time makes the CPU clock coarse. It holds for this process from then on."""
    chains = []
    for size in ("80x80", "160x160", "352x352"):
        texts = (chain_mlir(products).replace("128x128", size) for products in (16, 18))
        base, new = (tree_of(folder, suites_of("Chain.mlir"), {"Chain.mlir": t}) for t in texts)
        fine = [case for _ in range(3) for case in verdicts(base, new, ONE_THREAD)]
        chains.append((base, new, fine[0].base_ms, statistics.median(c.ratio or 1 for c in fine)))
    resource.setrlimit(resource.RLIMIT_CPU, (TIMEOUT_S, TIMEOUT_S))
    for base, new, call_ms, true in chains:
        title = f"Coarse clock, 16 and 18 products, {call_ms:.2g} ms, truly {true - 1:+.1%}"
        ratios = sorted(case.ratio or 1 for case in measure(title, base, new, ONE_THREAD, 10))
        print(f"  From {ratios[0] - 1:+.1%} to {ratios[-1] - 1:+.1%}.", flush=True)
    measure("Coarse clock, a chain against itself", chains[1][0], chains[1][0], ONE_THREAD, 20)


def quotients(folder: Path) -> None:
    """How far the ratios that `run` prints are from the quotients of the medians that it prints."""
    more = 'BASELINES auto VARIANTS o3 "--iree-opt-level=O3"'
    trees = [tree_of(folder, suites_of(model, more)) for model in (HAND_LANDMARK, IRIS_LANDMARK)]
    gaps = []
    for number in range(20):
        tree, threads = trees[number % 2], ("local-task|litert.*2-", "local-sync|litert.*_full")
        options = ["--filter", threads[number % 10 > 1], "--samples=4", "--min-time=0.1"]
        execute([BIN / "iree-bench", "run", tree, *options, "-o", folder / "results.json"])
        cases = {case.id: case for case in read_results(folder / "results.json").cases}
        shown = {name: float(f"{case.median_ms:.3g}") for name, case in cases.items()}
        for case in cases.values():
            ratios = filter(None, (case.versus, case.versus_plain))
            gaps += [abs(each.ratio * shown[each.id] / shown[case.id] - 1) for each in ratios]
    print(f"{len(gaps)} ratios in 20 runs, at most {max(gaps):.2%} from the quotient.", flush=True)


def slow(folder: Path) -> None:
    def looped(steps: int) -> Path:
        return tree_of(folder, suites_of("Loop.mlir"), {"Loop.mlir": looped_chain_mlir(steps)})

    # A step of a short loop costs twice as much as one of a long loop.
    trial_steps = 100 * BASE_PRODUCTS
    trial = looped(trial_steps)
    (case,) = verdicts(trial, trial, ONE_THREAD, "--budget=1")
    steps = round(trial_steps * SLOW_CALL_MS / (case.base_ms or 1))
    print(f"{trial_steps:,} steps take {case.base_ms:.0f} ms.", flush=True)
    cases = measure("A slow call, twice the work", looped(steps), looped(2 * steps), ONE_THREAD, 3)
    print(f"  The base's call took {statistics.median(c.base_ms or 0 for c in cases):.0f} ms.")


def main() -> None:
    parts = {part.__name__: part for part in (same, folders, single, multi, slow, quotients, clock)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=list(parts))
    with tempfile.TemporaryDirectory() as scratch:
        for name in parser.parse_args().parts:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
