"""The model's own runtime, to time beside the result."""

import time

from iree_bench.devices.station import Station
from iree_bench.results.intervals import Estimate
from iree_bench.results.runs import Versus
from iree_bench.timing.cases import Case
from iree_bench.timing.staged import Schedule, StagedCase, check_can_run
from iree_bench.toolchain.engines import ENGINES
from iree_bench.workflows.tuning.duels import duel
from iree_bench.workflows.tuning.entrants import Entrant
from iree_bench.workflows.tuning.outcome import Baseline

_FIRST_LAUNCH = Schedule(1, 3)
_ERROR_RATE = 0.05
_ROUNDS = 8


class OwnRuntime:
    """Its first launch shows how much of the budget to keep for it. Both steps raise CaseError."""

    def __init__(self, case: Case, station: Station, timeout_s: float) -> None:
        check_can_run(case, station)
        self._staged = StagedCase(case, station, timeout_s)
        started = time.monotonic()
        self._call = self._staged.sample(_FIRST_LAUNCH)
        self.launch_s = time.monotonic() - started

    def beside(self, result: Entrant, result_ms: float, seconds: float) -> Baseline:
        def is_enough(log_ratios: list[float], _estimate: Estimate) -> bool:
            return len(log_ratios) >= _ROUNDS

        # The result may have another thread count, and then so has its baseline.
        case = result.baseline or self._staged.case
        staged = StagedCase(case, self._staged.station, self._staged.timeout_s)
        calls = [self._call, result.trial.call]
        estimate = duel([staged, result.staged], calls, seconds, _ERROR_RATE, is_enough)
        name = ENGINES[case.engine].title
        versus = Versus(case.id, estimate.ratio, estimate.interval, name)
        return Baseline(name, result_ms / estimate.ratio, versus)
