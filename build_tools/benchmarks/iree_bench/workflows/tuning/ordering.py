"""The order of the candidates: first those for the work that takes the plain build's time."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from iree_bench.timing.admission import Entrant
from iree_bench.timing.profiles import dispatch_times
from iree_bench.workflows.tuning.candidates import Candidate, Work

# The compiler names a dispatch after its costliest operation: main_dispatch_4_matmul_like_49x96.
_NAME = re.compile(r"(?:.*_dispatch_\d+_)?(.*)")
_WORK: dict[Work, re.Pattern[str]] = {
    "convolutions": re.compile(r"(depthwise_)?conv(_|$)"),
    "matrix products": re.compile(r"(quantized_)?(batch_)?(matmul|matvec|vecmat|mmt4d|contract)"),
    "attention": re.compile(r"(online_)?attention"),
    "reductions": re.compile(r"reduc|softmax|pooling|arg_compare"),
    "copies": re.compile(r"slow_memcpy|(elementwise_)?(transpose|broadcast)|(un)?pack|_encoding"),
    "elementwise work": re.compile(r"elementwise"),
}
# Shares count in tenths, so that noise seldom reorders a second search and spoils its cache hits.
_STEPS = 10
# A flag for any code seldom gains much: it waits for those whose work takes over a tenth.
_RANK_OF_ANY_WORK = 1.5
_LEAST_SHOWN = 0.01
_PROFILED_CALLS, _PROFILE_SHARE = 3, 0.1  # The shortest profile, and its part of the time left.


class WorkShares(NamedTuple):
    shares: dict[Work, float]  # The largest first. It is empty where there is no profile.
    why_none: str = ""


class Order(NamedTuple):
    candidates: list[Candidate]
    reason: str


def profile_of(plain: Entrant | None, left_s: float) -> WorkShares:
    if plain is None:
        return WorkShares({}, "the plain build does not run")
    call_ms = plain.trial.call.wall_ms
    if _PROFILED_CALLS * call_ms / 1000 > _PROFILE_SHARE * left_s:
        return WorkShares({}, "the budget is too short for a profile")
    shares = shares_of(dispatch_times([plain], [call_ms])[0])
    return WorkShares(shares, "" if shares else f"{plain.case.device} gave no dispatch times")


def shares_of(dispatches_ms: Mapping[str, float]) -> dict[Work, float]:
    times: dict[Work, float] = {}
    for name, ms in dispatches_ms.items():
        times[_work_of(name)] = times.get(_work_of(name), 0) + ms
    total = sum(times.values())
    return {work: times[work] / total for work in sorted(times, key=lambda work: -times[work])}


def in_order(
    candidates: Sequence[Candidate], profile: WorkShares, mentions: Callable[[bytes], bool]
) -> Order:
    """Ties keep the table's order. `mentions` says whether the model has such operators."""
    present = {pattern: mentions(pattern) for pattern in {each.operators for each in candidates}}
    if not profile.shares:
        return Order(
            sorted(candidates, key=lambda each: not present[each.operators]),
            f"The candidates come in their usual order, because {profile.why_none}.",
        )

    def with_share(candidate: Candidate) -> Candidate:
        if not present[candidate.operators]:
            return candidate._replace(share=0.0)
        share = min(1.0, sum(profile.shares.get(work, 0.0) for work in candidate.work))
        return candidate._replace(share=share) if candidate.work else candidate

    parts = [f"{work} {s:.0%}" for work, s in profile.shares.items() if s >= _LEAST_SHOWN]
    return Order(
        sorted(map(with_share, candidates), key=_rank, reverse=True),
        f"The plain build's time goes to: {', '.join(parts)}. "
        "The candidates that can affect the most of it come first.",
    )


def _rank(candidate: Candidate) -> float:
    if candidate.share is None:
        return _RANK_OF_ANY_WORK
    return math.ceil(round(candidate.share, 2) * _STEPS)  # As it is shown.


def _work_of(dispatch: str) -> Work:
    name = _NAME.sub(r"\1", dispatch, count=1)
    return next((work for work, pattern in _WORK.items() if pattern.match(name)), "other work")
