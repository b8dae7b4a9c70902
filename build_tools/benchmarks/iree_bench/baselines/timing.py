"""Timing calls as Google Benchmark does, and writing its report."""

import json
import math
import time
from collections.abc import Callable
from itertools import repeat
from typing import Any, NamedTuple, TextIO


class Repetition(NamedTuple):
    iterations: int
    wall_s: float
    cpu_s: float  # Of all the process's threads.

    def row(self, name: str, index: int) -> dict[str, object]:
        return {
            "name": name,
            "run_type": "iteration",
            "repetition_index": index,
            "iterations": self.iterations,
            "real_time": self.wall_s * 1000 / self.iterations,
            "cpu_time": self.cpu_s * 1000 / self.iterations,
            "time_unit": "ms",
        }


def dispatch_row(name: str, ms: float) -> dict[str, object]:
    """As --dispatch_statistics adds them. The time is that of all its runs in one call."""
    return {"name": name, "run_type": "iteration", "calls": 1, "real_time": ms, "time_unit": "ms"}


class Stopwatch:
    def __init__(self, call: Callable[[], Any]) -> None:
        self.last_result: Any = None
        self._call = call

    def time(self, iterations: int) -> Repetition:
        # A result that outlived its call would keep the next one from reusing its memory.
        call, self.last_result = self._call, None
        cpu_start, start = time.process_time(), time.perf_counter()
        for _ in repeat(None, iterations - 1):
            call()
        self.last_result = call()
        end, cpu_end = time.perf_counter(), time.process_time()
        return Repetition(iterations, end - start, cpu_end - cpu_start)

    def time_at_least(self, seconds: float) -> Repetition:
        """Try more and more calls. The earlier tries warm the runtime up."""
        tried = self.time(1)
        while tried.wall_s < seconds:
            growth = min(10, 1.4 * seconds / max(tried.wall_s, 1e-9))
            tried = self.time(math.ceil(tried.iterations * growth))
        return tried


def start_report(report: TextIO, context: dict[str, object]) -> None:
    """Once the file has content, the runner knows that the model is loaded."""
    report.write(f'{{"context": {json.dumps(context)},\n"benchmarks": ')
    report.flush()


def finish_report(report: TextIO, rows: list[dict[str, object]]) -> None:
    report.write(f"{json.dumps(rows)}}}\n")
