"""The model's own runtime, to time beside the result."""

from iree_bench.run.measuring import versus_of
from iree_bench.timing.admission import Entrant, admit
from iree_bench.timing.contest import hold_contest
from iree_bench.timing.stop_rules import UntilPrecise
from iree_bench.workflows.tuning.entrants import Contender
from iree_bench.workflows.tuning.outcome import Baseline

_ERROR_RATE = 0.05


def time_beside(own: Entrant, result: Contender, result_ms: float, seconds: float) -> Baseline:
    """Raise CaseError if either fails."""
    # The result may have another thread count, and then so has its baseline.
    if result.baseline and result.baseline.id != own.case.id:
        own = admit(result.baseline, own.station, own.timeout_s, beside=result.entrant)
    rule = UntilPrecise(_ERROR_RATE, seconds, fewest_rounds=3)
    estimate = hold_contest([own, result.entrant], rule).decision.estimate
    versus = versus_of(estimate, result.entrant, own)
    return Baseline(versus.name, result_ms / estimate.ratio, versus)
