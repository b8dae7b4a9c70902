"""Is a baseline's time, as `run` takes it, that of a plain loop in its runtime?

    .venv/bin/python build_tools/measure/baselines.py TREE [--filter REGEX] [--rounds N]

For each baseline of a built tree, its residents and as many processes of plain_loops.py take turns
on the same cores. It prints a Markdown table, and exits with 1 if a ratio is off by more than 5%.
"""

import argparse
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
from iree_bench.timing.cases import load_case
from iree_bench.timing.schedules import Schedule, schedule_for
from iree_bench.timing.staged import RESIDENTS, StagedCase
from iree_bench.tree.reader import matching_ids, open_tree

_LIMIT = 0.05
_TURN_S = 0.15
_WARM_UP = Schedule(2, 3)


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


def tool_ms(staged: StagedCase, schedule: Schedule, resident: int) -> float:
    """On one thread, `run` goes by CPU time."""
    (launched,) = staged.station.device.run([staged.launch(schedule, resident=resident)])
    sample = staged.read(launched)
    return sample.cpu_ms if staged.threads == 1 else sample.wall_ms


def compared(staged: StagedCase, processes: int, rounds: int) -> list[float]:
    """The two times and their ratio. A machine's speed drifts, so only neighbours compare."""
    with ExitStack() as stack:
        stack.callback(staged.station.device.end_residents)
        loops, calls_ms, rows = [], [], []
        for number in range(processes):
            calls_ms.append(tool_ms(staged, _WARM_UP, number))
            loops.append(stack.enter_context(plain_loop(staged)))
            plain_ms(loops[-1], _WARM_UP.timed_iterations)
        schedule = schedule_for(min(calls_ms), _TURN_S)
        for number in (turn % processes for turn in range(rounds)):
            tool = tool_ms(staged, schedule, number)
            plain = plain_ms(loops[number], schedule.timed_iterations)
            rows.append((tool, plain, tool / plain))
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tree", type=Path)
    parser.add_argument("--filter")
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--processes", type=int, choices=range(1, RESIDENTS + 1), default=RESIDENTS)
    options = parser.parse_args()
    tree, errors = open_tree(options.tree), []
    wanted = set(matching_ids([case.id for case in tree.cases], options.filter))
    print(
        "| Model | Baseline | On | Tool, ms | Plain loop, ms | Ratio |\n|---|---|---|--:|--:|--:|"
    )
    with HostDevice() as device:
        station = Station(device, runtime_for(tree, None))
        for record in (case for case in tree.cases if case.id in wanted and case.is_baseline):
            assert record.facts
            staged = StagedCase(load_case(tree, record), station, TIMEOUT_S)
            tool, plain, ratio = compared(staged, options.processes, options.rounds)
            errors.append(abs(ratio - 1))
            place = "GPU" if record.facts.on_gpu else f"{staged.threads}-thread"
            figures = f"{tool:.3g} | {plain:.3g} | {ratio:.3f}"
            print(f"| {record.facts.model} | {record.engine} | {place} | {figures} |", flush=True)
    if not errors:
        sys.exit("The tree has no such baseline.")
    print(f"\nLoad average: {os.getloadavg()[0]:.1f}")
    return int(max(errors) > _LIMIT)


if __name__ == "__main__":
    sys.exit(main())
