"""What the user asks of a comparison, whether of trees or of result files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from iree_bench.compare.comparison import Method
from iree_bench.compare.thresholds import Thresholds, by_case
from iree_bench.errors import InputError
from iree_bench.run.runner import RunOptions
from iree_bench.tree.reader import matching_ids

# What each method can tell apart within its time on a shared machine.
DEFAULT_THRESHOLDS: dict[Method, float] = {
    "shared core": 0.01,
    "alternating": 0.05,
    "separate runs": 0.05,
}
DEFAULT_BUDGETS_S: dict[Method, float] = {"shared core": 10.0, "alternating": 30.0}


@dataclass(frozen=True)
class Request:
    pattern: str | None = None
    measure_identical: bool = False
    thresholds: Sequence[str] = ()
    size_thresholds: Sequence[str] = ()
    dispatch_thresholds: Sequence[str] = ()
    budget_s: float | None = None
    timeout_s: float = RunOptions.timeout_s
    drift: float | None = None

    def choose(self, base: Iterable[str], new: Iterable[str]) -> tuple[list[str], Thresholds]:
        """The ids to compare, and their thresholds."""
        base_ids, new_ids = set(base), set(new)
        if not base_ids & new_ids:
            examples = [min(ids, default="no case at all") for ids in (base_ids, new_ids)]
            raise InputError(
                "The two sides have no case in common, so there is nothing to compare.\n"
                f"  The base has: {examples[0]}\n  The new has:  {examples[1]}\n"
                "Check both paths. If only the first part differs, give the suites a CATEGORY."
            )
        ids = sorted(base_ids | new_ids)
        rules = (self.thresholds, self.size_thresholds, self.dispatch_thresholds)
        return matching_ids(ids, self.pattern), Thresholds(*(by_case(r, ids) for r in rules))
