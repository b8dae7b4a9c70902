"""Which cases are timed together."""

from collections.abc import Iterable

from iree_bench.tree.manifest import CaseRecord


def partners_of(record: CaseRecord) -> tuple[str, ...]:
    """The ids of the cases that it has a ratio to: its baselines, and its plain case."""
    facts = record.facts
    return tuple(filter(None, (*facts.baselines, facts.plain))) if facts else ()


def groups_of(records: Iterable[CaseRecord]) -> dict[str, str]:
    """By id, a name that is the same for all that are linked by ratios, directly or not."""
    groups: dict[str, set[str]] = {}
    for record in records:
        linked = (groups.get(each, {each}) for each in (record.id, *partners_of(record)))
        joined = set[str]().union(*linked)
        groups |= dict.fromkeys(joined, joined)
    return {case_id: min(group) for case_id, group in groups.items()}
