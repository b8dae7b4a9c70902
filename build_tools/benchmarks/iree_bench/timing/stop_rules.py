"""When a contest has enough rounds. An estimate is of the second figure over the first."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from iree_bench.results.intervals import Estimate, paired_estimate
from iree_bench.timing.readers import Reader
from iree_bench.timing.sequential import APPARENT, Budget, Decision, decide

TakeRound = Callable[[], Sequence[float]]

# An interval this narrow is worth waiting for.
PRECISION = 0.02
_MORE_ROUNDS = 4
_SHARPENED_ERROR_RATE = 0.005


@dataclass(frozen=True)
class UntilDecided:
    """A verdict at a threshold. What is None is the reader's own."""

    error_rate: float
    threshold: float | None = None
    budget_s: float | None = None
    most_budgets: float = math.inf  # For following up an apparent change.
    sharpens: bool = False  # A change is sampled on, within the budget, to PRECISION.
    apparent: float = APPARENT  # So far past the threshold, a change outlasts the budget.

    def follow(self, take: TakeRound, reader: Reader) -> Decision:
        threshold = reader.threshold if self.threshold is None else self.threshold
        budget_s, log_ratios = self.budget_s or reader.budget_s, list[float]()
        budget, limit = Budget(budget_s), Budget(budget_s * self.most_budgets)

        def recorded() -> Iterator[tuple[float, float]]:
            for base, new in budget.rounds(take):
                log_ratios.append(math.log(new / base))
                yield base, new
                if len(log_ratios) >= _MORE_ROUNDS and limit.is_over():
                    return

        def is_over() -> bool:
            return budget.is_over() and bool(
                self.budget_s or len(log_ratios) >= reader.fewest_rounds
            )

        pairs, precision = recorded(), PRECISION if self.threshold is None else math.inf
        decision = decide(pairs, threshold, self.error_rate, is_over, precision, self.apparent)
        is_wanted = self.sharpens and decision.verdict in ("regressed", "improved")
        while is_wanted and decision.estimate.half_width > PRECISION and not is_over():
            list(itertools.islice(pairs, _MORE_ROUNDS))
            estimate = paired_estimate(log_ratios, _SHARPENED_ERROR_RATE)
            decision = Decision(estimate.verdict(threshold), estimate)
        return decision


@dataclass(frozen=True)
class UntilPrecise:
    """Narrow intervals for all entrants. It never stops because a ratio has just cleared a bar."""

    error_rate: float
    budget_s: float
    fewest_rounds: int  # However long they take.
    precision: float = PRECISION
    share_of_change: float = 0.0  # A half-width that is this share of the change will do too.
    rounds_to_trust: int = 0  # Before these, a narrow interval may be luck.

    def follow(self, take: TakeRound, _reader: Reader) -> Decision:
        def is_enough(log_ratios: list[float], estimate: Estimate) -> bool:
            wanted = max(self.precision, self.share_of_change * abs(estimate.centre))
            return len(log_ratios) >= self.rounds_to_trust and estimate.half_width <= wanted

        return _until(is_enough, take, self.error_rate, self.budget_s, self.fewest_rounds, 0)


@dataclass(frozen=True)
class UntilRanked:
    """Until it seems clear whether the second is faster. That is good for choosing, and no more."""

    budget_s: float
    least_gain: float  # These two are logarithms of ratios.
    far_slower: float  # Once can be a burst of other work, so it takes two rounds.

    def follow(self, take: TakeRound, _reader: Reader) -> Decision:
        def is_enough(log_ratios: list[float], estimate: Estimate) -> bool:
            rounds, (centre, half_width) = len(log_ratios), estimate
            is_settled = (
                centre - half_width > -self.least_gain or max(log_ratios) < -self.far_slower
            )
            return (
                min(log_ratios) > self.far_slower
                or (rounds >= 3 and is_settled)
                or (rounds >= 5 and centre + half_width < -self.least_gain / 2)
                or rounds >= 30
            )

        return _until(is_enough, take, 0.1, self.budget_s, 2, 3)


StopRule = UntilDecided | UntilPrecise | UntilRanked


def _until(
    is_enough: Callable[[list[float], Estimate], bool],
    take: TakeRound,
    error_rate: float,
    budget_s: float,
    fewest_rounds: int,
    fewest_for_budget: int,
) -> Decision:
    """Until each entrant but the first has enough ratios to the first, or the budget ends."""
    budget, rounds, estimates = Budget(budget_s), list[list[float]](), list[Estimate]()
    for first, *others in budget.rounds(take):
        rounds.append([math.log(other / first) for other in others])
        columns = [list(column) for column in zip(*rounds, strict=True)]
        estimates = [paired_estimate(column, error_rate) for column in columns]
        is_late = budget.is_over() and len(rounds) >= fewest_for_budget
        if len(rounds) >= fewest_rounds and (is_late or all(map(is_enough, columns, estimates))):
            break
    estimate = next(iter(estimates), Estimate(0.0, 0.0))
    return Decision(estimate.verdict(0), estimate)
