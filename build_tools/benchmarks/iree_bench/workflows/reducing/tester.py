"""Trying the model and its cuts within one budget."""

import os
import time
from dataclasses import replace
from pathlib import Path

from iree_bench.devices.station import Station
from iree_bench.workflows.building import BUILD_TIMEOUT_S, BuildTimeoutError
from iree_bench.workflows.model_project import when_slow
from iree_bench.workflows.model_suite import ModelSuite
from iree_bench.workflows.progress import Say
from iree_bench.workflows.reducing import attempts
from iree_bench.workflows.reducing.attempts import Attempt

# A hang must not use up the budget: unless the user set a limit, it may take this share.
_SHARE_OF_A_HANG = 1 / 4
_SHORTEST_LIMIT_S = 30


class OutOfTimeError(Exception):
    """The budget has ended."""


def crowding() -> float:
    """How many times longer a compile takes for the machine's other work."""
    return max(1.0, os.getloadavg()[0] / (os.cpu_count() or 1))


class Tester:
    def __init__(self, station: Station, budget_s: float, launch_s: float, say: Say) -> None:
        self.builds = 0
        self.say = say
        self.station = station
        self._limit_s = max(_SHORTEST_LIMIT_S, round(budget_s * _SHARE_OF_A_HANG))
        self.launch_s = min(launch_s, self._limit_s)
        self._end = time.monotonic() + budget_s

    def check_time(self) -> None:
        if time.monotonic() >= self._end:
            raise OutOfTimeError

    def attempt_whole(self, suite: ModelSuite, folder: Path) -> Attempt:
        """It goes on past the budget, since without it there is nothing to report."""
        self.builds += 1
        say = when_slow(self.say, warns=True)
        built = attempts.build(self._limited(suite, 1), folder, say, BUILD_TIMEOUT_S)
        return self._run(built, on_all_inputs=True)

    def attempt_cut(self, suite: ModelSuite, folder: Path, share: float, runs: bool) -> Attempt:
        """`share` is the cut's part of the model's nodes."""
        self.check_time()
        self.builds += 1
        left_s = self._end - time.monotonic()
        try:
            built = attempts.build(self._limited(suite, share), folder, lambda _line: None, left_s)
        except BuildTimeoutError:
            raise OutOfTimeError from None
        return self._run(built, on_all_inputs=False) if runs else built

    def _limited(self, suite: ModelSuite, share: float) -> ModelSuite:
        """A cut gets twice its share of the limit, so that a slow compile is no hang there."""
        limit_s = round(max(_SHORTEST_LIMIT_S, self._limit_s * min(1, 2 * share)) * crowding())
        return replace(suite, compile_timeout_s=suite.compile_timeout_s or limit_s)

    def _run(self, built: Attempt, *, on_all_inputs: bool) -> Attempt:
        if built.symptom:
            return built
        return attempts.run(built, self.station, self.launch_s, on_all_inputs=on_all_inputs)
