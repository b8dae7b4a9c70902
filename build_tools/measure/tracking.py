"""Whether `iree-bench track` sees a drift, and keeps quiet without one.

    scripts/venv.sh python build_tools/measure/tracking.py [--work FOLDER] PART...

The parts are drift, quiet, simulated, releases, adding and recipe. With --work, the builds are
kept for the next call.
"""

import argparse
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path

from more_work import chain_mlir
from msgspec.structs import replace
from packaging.version import Version
from workbench import BIN, ROOT, TIMEOUT_S, build, execute, write_project

from iree_bench import processes
from iree_bench.results.history import TrackedRun, read_tracked_run
from iree_bench.toolchain.releases import is_installed, pins_of_release
from iree_bench.workflows.cached_wheels import provide_cached_tools
from iree_bench.workflows.definitions import cache_for
from iree_bench.workflows.tracking.history import History

PRODUCTS = 143  # One more is 0.7%.
NIGHTS_BELOW_4_PERCENT = 5
RELEASES = ("3.10.0", "3.11.0", "3.12.0", "3.13.0", "3.14.0")
ONE_THREAD, TWO_THREADS = "DRIVER local-sync", "RUNTIME_FLAGS --task_topology_group_count=2"


def built(folder: Path, models: dict[str, str], drivers: dict[str, str]) -> Path:
    if not (folder / "build/benchmark_suites/manifest.json").exists():
        suites = "".join(
            f"iree_mlir_benchmark_suite(CATEGORY Night MODULES {name} TARGET_BACKEND llvm-cpu "
            f"{drivers.get(name, ONE_THREAD)})\n"
            for name in models
        )
        write_project(folder / "source", suites, models)
        build(folder / "source", folder / "build")
    return folder / "build"


def track(tree: Path, history: Path, *options: str) -> TrackedRun:
    output = history.with_suffix(".json")
    command = [BIN / "iree-bench", "track", tree, "--history", history, "--json", output, *options]
    finished = processes.run(list(map(str, command)), timeout_s=TIMEOUT_S)
    if finished.status not in (0, 1) or "Traceback" in finished.stderr:
        sys.exit(finished.stderr)
    return read_tracked_run(output)


def new_history(work: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=work, prefix="history-"), "history")


def size_of(folder: Path) -> str:
    return f"{sum(p.stat().st_size for p in folder.rglob('*') if p.is_file()) / 1e6:.2f} MB"


def load() -> str:
    return f"load {os.getloadavg()[0]:.1f}"


@contextmanager
def busy_loops(number: int) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(number):
            loop = ["sh", "-c", "while :; do :; done"]
            stack.enter_context(processes.Child(loop, timeout_s=TIMEOUT_S))
        yield


def drift(work: Path) -> None:
    """On half of the nights, each core also has a busy loop, which halves its speed."""
    trees = [
        built(work / f"chain-{night}", {"Chain.mlir": chain_mlir(PRODUCTS + night)}, {})
        for night in range(NIGHTS_BELOW_4_PERCENT + 1)
    ]
    caught, chance = 0, random.Random(0)
    for _ in range(10):
        history, nights = new_history(work), []
        for tree in trees:
            is_busy = chance.random() < 0.5
            with busy_loops(len(os.sched_getaffinity(0)) if is_busy else 0):
                run = track(tree, history)
            nights.append(f"{(run.cases[0].ratio or 1) - 1:+.1%}{' busy' if is_busy else ''}")
            if run.alerts:
                caught += 1
                break
        ending = f"alert at {(len(nights) - 1) / PRODUCTS:.1%}" if run.alerts else "NO ALERT"
        print(f"{ending}: {', '.join(nights)}; {load()}", flush=True)
    print(f"An alert came before 4% in {caught} of 10 histories")


def quiet(work: Path) -> None:
    """Blank lines move the source locations that a module holds, and none of its code."""
    sizes = {"A.mlir": 2, "B.mlir": 5, "C.mlir": 10, "D.mlir": 20, "E.mlir": 20}
    history, alerts, standings, modules = new_history(work), 0, Counter[str](), set[str]()
    for night in range(31):
        lines = night and 1 + night % 4  # Never the anchor's bytes, nor the last night's.
        models = {name: "\n" * lines + chain_mlir(products) for name, products in sizes.items()}
        source = built(work / f"quiet-{lines}", models, {"E.mlir": TWO_THREADS})
        tree = shutil.copytree(source / "benchmark_suites", history.with_name(str(night)))
        modules |= {path.name for path in tree.rglob("*.vmfb")}
        # It is the default. To name it ends the sampling at the verdict, which halves a night.
        run = track(tree, history, "--threshold=/E/=5")
        alerts += len(run.alerts)
        standings.update(case.standing for case in run.cases)
        figures = (f"{(case.ratio or 1) - 1:+.1%} {case.standing}" for case in run.cases)
        print(f"{night}: {', '.join(figures)}; {load()}", flush=True)
    print(f"{alerts} alerts in 30 nights; {dict(standings)}; {len(modules)} different modules")


def simulated(_work: Path, nights: int = 1000, cases: int = 100) -> None:
    """A fifth of the cases have two threads. Their launches are three times as noisy."""
    import pytest

    sys.path.insert(0, str(ROOT))
    device_of = import_module("tests.simulated").SimulatedDevice
    case_on = import_module("tests.tracking.simulation").SimulatedCase
    alerts = doubts = bests = 0
    for number in range(cases):
        # As in `quiet`, the thresholds are the defaults.
        threads, noise, threshold = (1, 0.01, None) if number % 5 else (2, 0.03, 0.05)
        with pytest.MonkeyPatch.context() as patch:
            # A launch of a slow call has few parts, which makes it quick to simulate.
            device = device_of(patch, number, noise=noise)
            case = case_on(device, 30.0, cases=cases, threads=threads, threshold=threshold)
            for _ in range(nights):
                alerts += bool(case.night(30.0))
                doubts += bool(case.doubts)
        bests += bool(case.watch.best)
        so_far = f"{alerts} alerts, {doubts} not judged, {bests} false bests"
        print(f"{number + 1} cases of {nights} nights: {so_far}", flush=True)


def releases(work: Path) -> None:
    """Each night's tools and build are deleted, so an anchor has only the history to run from."""
    history = new_history(work)
    for release in RELEASES:
        night = Path(tempfile.mkdtemp(dir=work))
        pins = [pin for pin in pins_of_release(Version(release)) if not is_installed(pin)]
        provide_cached_tools(pins, night / "tools", cache_for([]), print)
        env = {"IREE_HOST_BIN_DIR": str(night / "tools")}
        build(ROOT, night / "build", env, "iree-benchmark-suites-host")
        run = track(night / "build", history)
        shutil.rmtree(night)
        print(
            f"{release}: {len(run.alerts)} new alerts; blobs {size_of(history / 'blobs')}; {load()}"
        )
        for case in run.cases:
            print(f"  {case.id}: {case.standing}, {case.level or 0:.3f} {case.reason}", flush=True)
    print(execute([BIN / "iree-bench", "report", history, "--html", work / "releases.html"]).stdout)


def adding(work: Path) -> None:
    """The cases are identical to their anchors, so none of the command's time is timing."""
    if not (work / "hundred/build").exists():
        modes = " ".join(f"mode-{number}" for number in range(100))
        built(work / "hundred", {"A.mlir": chain_mlir(1)}, {"A.mlir": f"BENCHMARK_MODES {modes}"})
    tree, folder = work / "hundred/build", new_history(work)
    first = track(tree, folder, "--filter=mode-0$")
    (entry,) = first.cases
    timed = replace(entry, ratio=1 / 3, interval=(1 / 7, 1 / 1.1), judged_for="0" * 16)
    ids = [entry.id.replace("mode-0", f"mode-{number}") for number in range(100)]
    full = replace(track(tree, folder, "--filter=mode-0$").cases[0].state, news=1)
    cases = [replace(timed, id=case_id, state=full) for case_id in ids]
    history = History(folder)
    for number in range(3, 1001):
        history.add(replace(first, name=f"{number:06}{first.name[6:]}", cases=cases), {})
    seconds = []
    for _ in range(5):
        started = time.monotonic()
        run = track(tree, folder)
        seconds.append(time.monotonic() - started)
    print(Counter(case.standing for case in run.cases), f"runs/ holds {size_of(folder / 'runs')}")
    print(f"Adding took {statistics.median(seconds):.2f} s, at most {max(seconds):.2f}; {load()}")
    started, page = time.monotonic(), work / "long.html"
    execute([BIN / "iree-bench", "report", folder, "--html", page])
    print(f"Its page took {time.monotonic() - started:.1f} s: {page.stat().st_size / 1e6:.1f} MB")


def recipe(_work: Path) -> None:
    print(execute([BIN / "pytest", "-m", "", ROOT / "tests/tracking/test_recipe.py"]).stdout)


def main() -> None:
    parts = {part.__name__: part for part in (drift, quiet, simulated, releases, adding, recipe)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.work or Path(scratch)).absolute()
        work.mkdir(parents=True, exist_ok=True)
        for name in arguments.parts:
            parts[name](work)


if __name__ == "__main__":
    main()
