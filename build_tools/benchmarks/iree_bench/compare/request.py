"""What the user asks of a comparison, whether of trees or of result files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from iree_bench.compare.thresholds import Thresholds, by_case, parse_tolerance
from iree_bench.errors import InputError
from iree_bench.timing.admission import DEFAULT_TIMEOUT_S
from iree_bench.tree.reader import matching_ids


@dataclass(frozen=True)
class Request:
    pattern: str | None = None
    measure_identical: bool = False
    thresholds: Sequence[str] = ()
    size_thresholds: Sequence[str] = ()
    dispatch_thresholds: Sequence[str] = ()
    budget_s: float | None = None
    timeout_s: float = DEFAULT_TIMEOUT_S
    drift: float | None = None
    memory_thresholds: Sequence[str] = ()
    compile_time_thresholds: Sequence[str] = ()
    output_tolerances: Sequence[str] = ()

    def choose(self, base: Iterable[str], new: Iterable[str]) -> tuple[list[str], Thresholds]:
        """The ids to compare, and their thresholds."""
        base_ids, new_ids = set(base), set(new)
        if not base_ids & new_ids:
            examples = [min(ids, default="no case at all") for ids in (base_ids, new_ids)]
            raise InputError(
                "The two sides have no case in common, so there is nothing to compare.\n"
                f"  The base has: {examples[0]}\n  The new has:  {examples[1]}\n"
                "Check that both are from one project. If only the first part differs, give the "
                "suites a CATEGORY. To rename every case, keep an old one until the change lands."
            )
        ids = sorted(base_ids | new_ids)
        return matching_ids(ids, self.pattern), Thresholds(
            time=by_case(self.thresholds, ids),
            size=by_case(self.size_thresholds, ids),
            dispatch_count=by_case(self.dispatch_thresholds, ids),
            memory=by_case(self.memory_thresholds, ids),
            compile_time=by_case(self.compile_time_thresholds, ids),
            outputs=by_case(self.output_tolerances, ids, parse_tolerance),
        )
