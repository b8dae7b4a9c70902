"""What a reader must know of a comparison, and a pass could otherwise hide."""

from iree_bench.compare.comparison import CaseComparison, Side
from iree_bench.text import count


def notes_on(base: Side, new: Side, cases: list[CaseComparison]) -> list[str]:
    notes = [
        f"The {tool} differs: {base.tools[tool]} in the base, and now {new.tools[tool]}."
        for tool in ("compiler", "runtime")
        if tool in base.tools and tool in new.tools and base.tools[tool] != new.tools[tool]
        # A tree without modules does not say which compiler failed.
        if tool == "runtime" or "unknown" not in (base.tools[tool], new.tools[tool])
    ]
    if untimed := sum(case.code in ("broken-in-base", "broken-on-both-sides") for case in cases):
        notes.append(
            f"{untimed:,} of {count(len(cases), 'case')} could not be compared, because of a "
            "failure in the base. A slowdown there would go unseen."
        )
    if busy := sum("busy" in case.caveats for case in cases):
        notes.append(
            f"The machine was busy during {count(busy, 'case')}, or its host was. The times of "
            "those are too long, and a small change is harder to see."
        )
    if left := sum(case.code == "interrupted" for case in cases):
        notes.append(f"This comparison is incomplete: it ended with {count(left, 'case')} to do.")
    return notes
