"""Is a baseline's time, as `run` takes it, that of a plain loop in its runtime?

    .venv/bin/python build_tools/measure/baselines.py TREE [--filter REGEX] [--rounds N]

Each of IREE's cases is timed with its baselines by `run`'s own timer. After each round,
plain_loops.py times those runtimes on the same cores. It prints a Markdown table, and exits with 1
if a ratio is off by more than 5%.
"""

import argparse
import itertools
import os
import signal
import statistics
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from workbench import TIMEOUT_S

from iree_bench.devices.host import HostDevice, pinned_to
from iree_bench.devices.station import Station
from iree_bench.run.provenance import runtime_for
from iree_bench.text import count
from iree_bench.timing import staged as staging
from iree_bench.timing.admission import Entrant, admit
from iree_bench.timing.cases import load_case
from iree_bench.timing.staged import RESIDENTS, StagedCase
from iree_bench.timing.timer import Timer
from iree_bench.tree.reader import matching_ids, open_tree

_LIMIT = 0.05
_LAUNCH_S = 0.2
_FEWEST_CALLS = 4


@contextmanager
def plain_loop(staged: StagedCase) -> Iterator["subprocess.Popen[str]"]:
    command = [sys.executable, str(Path(__file__).resolve().with_name("plain_loops.py"))]
    folder, pipe = staged.case.root / staged.case.id, subprocess.PIPE
    with pinned_to(staged.cores):
        process = subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, text=True)
    limit = threading.Timer(TIMEOUT_S, process.kill)
    limit.start()
    with process:
        try:
            yield process
        finally:
            limit.cancel()
            process.kill()


def plain_ms(process: "subprocess.Popen[str]", calls: int) -> float:
    """It is stopped between turns, as a resident is."""
    assert process.stdout
    process.send_signal(signal.SIGCONT)
    print(calls, file=process.stdin, flush=True)
    line = process.stdout.readline() or sys.exit("The plain loop failed.")
    process.send_signal(signal.SIGSTOP)
    return float(line)


def compared(ours: Entrant, theirs: list[Entrant], rounds: int) -> list[list[float]]:
    """For each baseline, the two times and their ratio. Speed drifts, so neighbours compare."""
    timer = Timer([ours, *theirs], _LAUNCH_S)
    timer.may_reuse_processes = True
    rows: list[list[tuple[float, float, float]]] = [[] for _ in theirs]
    with ExitStack() as stack:
        loops = [
            [stack.enter_context(plain_loop(each.staged)) for _ in range(each.staged.residents)]
            for each in theirs
        ]
        for process in itertools.chain(*loops):
            plain_ms(process, _FEWEST_CALLS)
        for number in range(rounds):
            for tool, own_loops, own_rows in zip(timer.round()[1:], loops, rows, strict=True):
                calls = max(_FEWEST_CALLS, round(_LAUNCH_S * 1000 / tool))
                plain = plain_ms(own_loops[number % len(own_loops)], calls)
                own_rows.append((tool, plain, tool / plain))
    return [[statistics.median(column) for column in zip(*each, strict=True)] for each in rows]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tree", type=Path)
    parser.add_argument("--filter")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--processes", type=int, choices=range(1, RESIDENTS + 1), default=RESIDENTS)
    options = parser.parse_args()
    tree, errors = open_tree(options.tree), []
    staging.RESIDENTS, records = options.processes, {case.id: case for case in tree.cases}
    print("| Model | Baseline | On | `run`, ms | Plain loop, ms | Ratio |")
    print("|---|---|---|--:|--:|--:|")
    for record in map(records.__getitem__, matching_ids(list(records), options.filter)):
        if not (facts := record.facts) or not facts.baselines:
            continue
        with HostDevice() as device:
            station = Station(device, runtime_for(tree, None))
            ours = admit(load_case(tree, record), station, TIMEOUT_S)
            cases = (load_case(tree, records[each]) for each in facts.baselines)
            theirs = [admit(case, station, TIMEOUT_S, beside=ours) for case in cases]
            found = compared(ours, theirs, options.rounds)
        for each, (tool, plain, ratio) in zip(theirs, found, strict=True):
            errors.append(abs(ratio - 1))
            place = "GPU" if each.case.is_on_gpu else count(each.case.threads or 0, "thread")
            figures = f"{tool:.3g} | {plain:.3g} | {ratio:.3f}"
            print(f"| {facts.model} | {each.case.engine} | {place} | {figures} |", flush=True)
    if not errors:
        sys.exit("None of those cases of IREE has a baseline.")
    print(f"\nLoad average: {os.getloadavg()[0]:.1f}")
    return int(max(errors) > _LIMIT)


if __name__ == "__main__":
    sys.exit(main())
