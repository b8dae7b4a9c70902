"""What a reader must know of a comparison, and a pass could otherwise hide."""

from iree_bench.compare.comparison import CaseComparison, Side
from iree_bench.compare.untimed import FAILS_IN_BASE, FAILS_ON_BOTH_SIDES
from iree_bench.text import count


def notes_on(base: Side, new: Side, cases: list[CaseComparison]) -> list[str]:
    notes = [
        f"The {tool} differs: {base.tools[tool]} in the base, and now {new.tools[tool]}."
        for tool in ("compiler", "runtime")
        if tool in base.tools and tool in new.tools and base.tools[tool] != new.tools[tool]
    ]
    prefixes = (FAILS_IN_BASE, FAILS_ON_BOTH_SIDES)
    if untimed := sum(case.reason.startswith(prefixes) for case in cases):
        notes.append(
            f"{untimed:,} of {count(len(cases), 'case')} could not be compared, because of a "
            "failure in the base. A slowdown there would go unseen."
        )
    return notes
