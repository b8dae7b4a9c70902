"""How long a build takes, as ratios to the bare compiler within one run.

    scripts/venv.sh python build_tools/measure/build_speed.py [PART...]

The parts are models, rivals, cases, growth and cache.
The floor is the native iree-compile on each distinct module, on all cores, with nothing around it.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from workbench import BIN, ROOT, build, execute, write_project

from iree_bench.toolchain.tools import find_compiler
from iree_bench.tree.manifest import COMPILE_TIMES_FILE, TREE_FOLDER
from iree_bench.tree.reader import open_tree

ROUNDS = 5
CORES = len(os.sched_getaffinity(0))
# A compiler's folder, input and flags.
Compile = tuple[Path, str, list[str]]
Contender = Callable[[], object]  # One way to build.


def compiles_of(build_dir: Path) -> list[Compile]:
    tree = open_tree(build_dir)
    longest_first = sorted(tree.modules, key=lambda path: -tree.compile_cpu_s[path])
    records = [tree.modules[path] for path in longest_first]
    return [(build_dir / record.work_folder, record.input, record.flags) for record in records]


def compiler_cpu_s(build_dir: Path) -> float:
    # Not through open_tree: a child's peak memory starts at ours, which has to stay small.
    times = json.loads((build_dir / TREE_FOLDER / COMPILE_TIMES_FILE).read_bytes())
    return float(sum(times.values()))


def floor(compiles: list[Compile]) -> None:
    compiler = find_compiler(None)

    def one(job: Compile) -> None:
        execute([compiler, job[1], *job[2], "-o", os.devnull], cwd=job[0])

    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(one, compiles))


def cold_build(source: Path, scratch: Path, env: dict[str, str] | None = None) -> Path:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    build(
        source, folder / "build", {"IREE_BENCHMARK_CACHE_DIR": str(folder / "cache"), **(env or {})}
    )
    return folder / "build"


def report_ratios(title: str, contenders: dict[str, Contender]) -> None:
    """Time the contenders in turn. Each ratio is to the first one's time in the same round."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for number in range(ROUNDS):
        for name in list(contenders)[:: -1 if number % 2 else 1]:
            started = time.monotonic()
            contenders[name]()
            times[name].append(time.monotonic() - started)
    print(title)
    first = next(iter(times.values()))
    for name, seconds in times.items():
        ratios = sorted(a / b for a, b in zip(seconds, first, strict=True))
        ratio = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        print(f"  {name:<28}{statistics.median(seconds):7.1f} s  {ratio}", flush=True)


def iree_build(compiles: list[Compile], scratch: Path) -> None:
    """IREE's own build tool, on MLIR that is already imported."""
    output = Path(tempfile.mkdtemp(dir=scratch))
    (output / "genfiles/modules").mkdir(parents=True)
    for number, (folder, name, _) in enumerate(compiles):
        (output / f"genfiles/modules/{number}.mlirbc").symlink_to(folder / name)
    flags = ["--iree-hal-target-device=cpu", "--iree-llvmcpu-target-cpu=host"]
    script = Path(__file__).with_name("with_iree_build.py")
    execute([sys.executable, script, f"--output-dir={output}", f"--count={len(compiles)}", *flags])


def six_models(scratch: Path) -> Path:
    """The default suite's six models for this CPU, from their TFLite files."""
    records = (ROOT / "benchmarks/TFLite/CMakeLists.txt").read_text(encoding="utf-8")
    source = scratch / "models"
    source.mkdir()
    paths = [
        line.split("}")[1].strip('"') for line in records.splitlines() if "${MEDIAPIPE}" in line
    ]
    for path in paths:
        url = f"pypi://mediapipe==0.10.14/mediapipe/modules{path}"
        execute(
            [sys.executable, ROOT / "scripts/download_file.py", url, "-o", source / Path(path).name]
        )
    names = " ".join(Path(path).name for path in paths)
    write_project(source, f"iree_mlir_benchmark_suite(MODULES {names} TARGET_BACKEND llvm-cpu)", {})
    return source


def measure_models(scratch: Path) -> None:
    source = six_models(scratch)
    compiles = compiles_of(cold_build(source, scratch))
    contenders: dict[str, Contender] = {
        "the floor": lambda: floor(compiles),
        "configure and build": lambda: cold_build(source, scratch),
    }
    report_ratios(f"{len(compiles)} models, cold", contenders)


def measure_rivals(scratch: Path) -> None:
    source = six_models(scratch)
    compiles = compiles_of(cold_build(source, scratch))
    unverified = {"IREE_BENCHMARK_COMPILE_FLAGS": "--verify=false"}
    contenders: dict[str, Contender] = {
        "the floor": lambda: floor(compiles),
        "iree.build": lambda: iree_build(compiles, scratch),
        "ours with --verify=false": lambda: cold_build(source, scratch, unverified),
    }
    report_ratios(f"{len(compiles)} models, cold", contenders)


def one_op_models(modules: int) -> dict[str, str]:
    tensor = "tensor<4xf32>"
    return {
        f"m{n}.mlir": f"func.func @main(%x: {tensor}) -> {tensor} {{\n"
        f"  %c = arith.constant dense<{n + 2}.0> : {tensor}\n"
        f"  %y = arith.mulf %x, %c : {tensor}\n  return %y : {tensor}\n}}\n"
        for n in range(modules)
    }


def one_op_project(folder: Path, modules: int, cases: int, backend: str) -> Path:
    """Each call of the rule has every module in up to ten modes, and runtime flags of its own."""
    files = one_op_models(modules)
    modes = [f"mode{n}" for n in range(cases // modules)]
    suites = "".join(
        f"iree_mlir_benchmark_suite(MODULES {' '.join(files)} TARGET_BACKEND {backend}\n"
        f"  BENCHMARK_MODES {' '.join(modes[n : n + 10])}\n"
        f"  RUNTIME_FLAGS --task_worker_spin_us={n})\n"
        for n in range(0, len(modes), 10)
    )
    source = folder / f"{modules}-{cases}"
    write_project(source, suites, files)
    return source


def call_for_each_case(source: Path, arguments: str) -> Path:
    """In `arguments`, {n} is the case's number and {file} its model."""
    calls = (arguments.format(n=n, file=f"m{n % 10}.mlir") for n in range(10_000))
    suites = "".join(f"iree_mlir_benchmark_suite({c} TARGET_BACKEND llvm-cpu)\n" for c in calls)
    write_project(source, suites, one_op_models(10))
    return source


def measure_cases(scratch: Path) -> None:
    calls = call_for_each_case(scratch / "calls", "MODULES {file} BENCHMARK_MODES mode{n}")
    names = call_for_each_case(scratch / "names", 'MODULES "NAME;model{n};SOURCE;{file}"')
    source = one_op_project(scratch, 10, 10_000, "llvm-cpu")
    compiles = compiles_of(cold_build(source, scratch))
    contenders: dict[str, Contender] = {
        "the floor": lambda: floor(compiles),
        "100 calls of the rule": lambda: cold_build(source, scratch),
        "a call for each case": lambda: cold_build(calls, scratch),
        "a model name for each case": lambda: cold_build(names, scratch),
    }
    report_ratios("10,000 cases over 10 one-op modules, cold", contenders)


def measure_growth(scratch: Path) -> None:
    """Our own cost is the whole build's CPU time less the compiler's."""
    print("Our own CPU time, and peak memory, for a cold build and then one with nothing to do")
    for modules, cases in ((10, 10_000), (10, 100_000), (200, 200), (2000, 2000)):
        source = one_op_project(scratch, modules, cases, "vmvx")
        build_dir = source / "build"
        env = {"IREE_BENCHMARK_CACHE_DIR": str(source / "cache")}
        cold = build(source, build_dir, env)
        own_s = sum(step.cpu_s for step in cold) - compiler_cpu_s(build_dir)
        # Nothing is compiled this time, so the peak is ours, or that of `iree-compile --version`.
        again = build(source, build_dir, env)
        print(
            f"  {modules:>5,} modules {cases:>7,} cases: cold {own_s:5.1f} s; nothing to do "
            f"{again[1].cpu_s:4.1f} s, {max(step.peak_bytes for step in again) / 1e6:.0f} MB",
            flush=True,
        )


def measure_cache(scratch: Path) -> None:
    env = {"IREE_BENCHMARK_CACHE_DIR": str(scratch / "cache")}
    source = scratch / "default"
    write_project(source, f"add_subdirectory([[{ROOT}/benchmarks/TFLite]] TFLite)", {})
    cold, warm = (sum(s.wall_s for s in build(source, scratch / name, env)) for name in "ab")
    again = execute(
        [BIN / "cmake", "--build", scratch / "b", "--target", "iree-benchmark-suites"], env
    )
    print(
        f"The default suite: cold {cold:.0f} s; a new directory with a warm cache {warm:.1f} s "
        f"({cold / warm:.0f} times faster); nothing to do {again.wall_s:.1f} s"
    )


def main() -> None:
    parts = {
        "models": measure_models,
        "rivals": measure_rivals,
        "cases": measure_cases,
        "growth": measure_growth,
        "cache": measure_cache,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=list(parts))
    for name in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
