"""From each case's own verdict to the comparison, for trees and for result files alike."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import msgspec

from iree_bench.compare.comparison import FORMAT, CaseComparison, Comparison, Side
from iree_bench.compare.gates import apply_gates
from iree_bench.compare.notes import notes_on
from iree_bench.compare.thresholds import Thresholds
from iree_bench.compare.untimed import Standing, blaming_old_failure, loss_between, nothing_works


def finished(
    case: CaseComparison, sides: Sequence[Standing], thresholds: Thresholds
) -> CaseComparison:
    base, new = sides
    case = msgspec.structs.replace(
        case, lost=loss_between(base, new), base_static=base.static, new_static=new.static
    )
    return apply_gates(case, thresholds)


def conclude(
    sides: Sequence[Side],
    verdicts: Sequence[CaseComparison],
    standings: Mapping[str, Sequence[Standing]],
    thresholds: Thresholds,
    notes: Sequence[str] = (),
) -> Comparison:
    is_complete = all(case.code != "interrupted" for case in verdicts)
    failure = nothing_works((c, standings[c.id][1]) for c in verdicts) if is_complete else ""
    cases = [
        finished(blaming_old_failure(case) if failure else case, standings[case.id], thresholds)
        for case in verdicts
    ]
    return Comparison(
        format=FORMAT,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        base=sides[0],
        new=sides[1],
        notes=[*filter(None, [failure]), *notes, *notes_on(sides[0], sides[1], cases)],
        cases=cases,
        complete=is_complete,
        outcome="failed" if failure else None,
    )
