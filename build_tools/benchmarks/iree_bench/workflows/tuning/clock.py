"""How a search spends its budget."""

import time

MOST_SHARE = 0.3  # Of the budget: for the confirmation, and for the baseline.
LIMITS_IN_A_BUDGET = 6  # A limit is never a smaller part of the budget.
# For what no step sees: starting Python, ending the baseline, and writing the report.
_MARGIN_SHARE, _MARGIN_S = 0.02, 4.0
_SHORTEST_LIMIT_S = 30.0
_SLOWER_THAN_PLAIN = 6


class Clock:
    def __init__(self, budget_s: float) -> None:
        self.budget_s = budget_s
        self._started = time.monotonic()

    @property
    def spent_s(self) -> float:
        return time.monotonic() - self._started

    @property
    def left_s(self) -> float:
        margin_s = min(_MARGIN_SHARE * self.budget_s, _MARGIN_S)
        return self.budget_s - margin_s - self.spent_s

    def limit_for(self, plain_s: float) -> float:
        """When a candidate counts as hanging, in a step that took the plain build `plain_s`."""
        generous = max(
            _SHORTEST_LIMIT_S, _SLOWER_THAN_PLAIN * plain_s, self.budget_s / LIMITS_IN_A_BUDGET
        )
        return min(generous, max(self.budget_s / 4, 2 * plain_s))
