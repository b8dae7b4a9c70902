"""How often `iree-bench compare` is right, beside IREE's old 5% rule on the same work.

    scripts/venv.sh python build_tools/measure/noise.py [same] [single] [multi]

The work is a chain of matrix products, so "5% more" is 105 of them in place of 100. The suite
that is compared with itself also has trained models of the default suite.
"""

import argparse
import os
import statistics
import tempfile
from collections import Counter
from pathlib import Path

from workbench import BIN, ROOT, TIMEOUT_S, build, execute, write_project

from iree_bench import processes
from iree_bench.compare.comparison import CaseComparison, read_comparison
from iree_bench.run.benchmark_output import parse_benchmark_output
from iree_bench.toolchain.runtime import Runtime
from iree_bench.toolchain.tools import BENCHMARK_TOOL

BASE_PRODUCTS = 100
OLD_THRESHOLD = 1.05
SINGLE = "Chain/iree-local-sync"
MULTI = "Chain/iree-local-task"
# Two chains, six models on one thread, and two of them on two threads.
TEN_CASES = "Chain/|fp32/iree-local-sync__CPU-[^/]*__1-thread|(Hand|Face)Landmark.*__2-thread"

_SUITES = """
foreach(driver IN ITEMS local-sync local-task)
  iree_mlir_benchmark_suite(CATEGORY Noise GROUP_NAME host MODULES Chain.mlir
    TARGET_BACKEND llvm-cpu DRIVER ${driver})
endforeach()
"""


def chain_mlir(products: int) -> str:
    tensor = "tensor<128x128xf32>"
    lines = [f"func.func @main(%x0: {tensor}, %w: {tensor}) -> {tensor} {{"]
    lines += [
        f"  %x{n + 1} = stablehlo.dot %x{n}, %w : ({tensor}, {tensor}) -> {tensor}"
        for n in range(products)
    ]
    return "\n".join([*lines, f"  return %x{products} : {tensor}", "}"])


def chain_tree(folder: Path, percent_more: int, more_suites: str = "") -> Path:
    source, build_dir = folder / "source", folder / f"plus-{percent_more}-{bool(more_suites)}"
    products = BASE_PRODUCTS * (100 + percent_more) // 100
    write_project(source, _SUITES + more_suites, {"Chain.mlir": chain_mlir(products)})
    build(source, build_dir)
    return build_dir / "benchmark_suites"


def our_verdicts(base: Path, new: Path, pattern: str) -> list[CaseComparison]:
    output = base.parent / "comparison.json"
    output.unlink(missing_ok=True)
    command = [str(BIN / "iree-bench"), "compare", str(base), str(new), "--measure-identical"]
    processes.run([*command, "--filter", pattern, "--json", output], timeout_s=TIMEOUT_S)
    return read_comparison(output).cases


def old_verdict(base: Path, new: Path, case_id: str) -> str:
    """The mean of ten repetitions in one launch for each side, one side after the other."""
    tool = Runtime.installed().tool(BENCHMARK_TOOL)
    flags = ["--benchmark_repetitions=10", "--benchmark_min_time=0.05s", "--benchmark_format=json"]
    means = []
    for tree in (base, new):
        output = execute([tool, "--flagfile=flagfile", *flags], cwd=tree / case_id).stdout
        rows = parse_benchmark_output(output.encode()).repetitions
        means.append(statistics.fmean(row.wall_ms for row in rows))
    if max(means) <= min(means) * OLD_THRESHOLD:
        return "unchanged"
    return "regressed" if means[1] > means[0] else "improved"


def measure(title: str, base: Path, new: Path, pattern: str, rounds: int) -> None:
    """Count the rounds that report any change of a tree against itself, or else a regression."""
    counted = {"regressed", "improved"} if base == new else {"regressed"}
    ours = old = 0
    cases: list[CaseComparison] = []
    for _ in range(rounds):
        found = our_verdicts(base, new, pattern)
        ours += any(case.verdict in counted for case in found)
        old += bool(counted & {old_verdict(base, new, case.id) for case in found})
        cases += found
    seconds = [case.seconds for case in cases]
    ratio = statistics.median(case.ratio or 1 for case in cases)
    print(
        f"{title}: reported in {ours} of {rounds}; by the old rule in {old} of {rounds}.\n"
        f"  {len(cases) // rounds} a round, {dict(Counter(case.verdict for case in cases))}; "
        f"median ratio {ratio:.3f}; seconds a case: median {statistics.median(seconds):.1f}, "
        f"most {max(seconds):.1f}; load average {os.getloadavg()[1]:.1f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=["same", "single", "multi"])
    parts = parser.parse_args().parts
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        base = chain_tree(folder, 0)
        if "single" in parts:
            for percent in (5, 3, 2):
                measure(
                    f"One thread, {percent}% more", base, chain_tree(folder, percent), SINGLE, 20
                )
        if "multi" in parts:
            measure("All cores, 20% more", base, chain_tree(folder, 20), MULTI, 10)
        if "same" in parts:
            default_suite = f"add_subdirectory([[{ROOT}/benchmarks/TFLite]] TFLite)"
            suite = chain_tree(folder, 0, default_suite)
            measure("A suite against itself", suite, suite, TEN_CASES, 20)


if __name__ == "__main__":
    main()
