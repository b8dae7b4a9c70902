"""A run's answer: which engine and variant is fastest for each model, and by how much."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from iree_bench.report.ratios import describe_ratio, identical_variants
from iree_bench.results.runs import CaseResult, Versus
from iree_bench.text import count
from iree_bench.tree.manifest import IREE

_OURS = "IREE"


class Placing(NamedTuple):
    """Of a plain case, its variants and their baselines. Only those were timed together."""

    best: CaseResult  # Of IREE's. A variant only if it is clearly faster than the plain case.
    setting: str  # Of the plain case.
    has_variants: bool
    winner: str  # "IREE" or a baseline's name. Empty if that is not clear, or there is no baseline.
    text: str
    notes: list[str]

    @property
    def sentence(self) -> str:
        """`text` by itself. A runtime's name keeps its spelling."""
        is_name = not self.text.startswith(("plain ", "no "))
        return f"{self.text}." if is_name else f"{self.text[0].upper()}{self.text[1:]}."

    @property
    def gap(self) -> float:
        """IREE's best time over that of the fastest baseline, or else of the plain case."""
        versus = next(iter(self.best.rivals), self.best.versus_plain)
        return versus.ratio if versus else 1.0


def placings_of(cases: Sequence[CaseResult]) -> list[Placing]:
    """IREE's largest loss comes first. A case with a wrong answer takes no part."""
    families: dict[str, list[CaseResult]] = defaultdict(list)
    for case in cases:
        if case.engine == IREE and case.status == "ok":
            families[case.versus_plain.id if case.versus_plain else case.id].append(case)
    identical = identical_variants(cases)
    found = [
        _placing(plain, [case for case in family if case is not plain], identical)
        for plain_id, family in families.items()
        for plain in family
        if plain.id == plain_id and (plain.rivals or family[1:])
    ]
    return sorted(found, key=lambda placing: (not placing.best.rivals, -placing.gap))


def answer_of(placings: Sequence[Placing]) -> str:
    """One sentence for them all."""
    if not placings[1:]:
        return "".join(f"For {name_of(each.best)}, {each.text}" for each in placings)
    contested = [each for each in placings if each.best.rivals]
    models = {each.best.label.suite for each in contested or placings}
    total = len(contested or placings)
    whole = count(total, "model" if len(models) == total else "case")
    if not contested:
        gains = sum(each.best.versus_plain is not None for each in placings)
        return f"A variant beats the plain case for {gains:,} of {whole}"
    leads = defaultdict(list)
    for each in contested:
        leads[each.winner].append(max(each.gap, 1 / each.gap))
    unclear, parts = len(leads.pop("", [])), list[str]()
    for name, factors in sorted(leads.items(), key=lambda pair: -len(pair[1])):
        share = f"{name} for {len(factors):,}"
        if not parts:
            share = f"{name} is fastest for {len(factors):,} of {whole}"
        ends = dict.fromkeys(
            f"{end:.{2 if end < 1.5 else 1}f}x" for end in (min(factors), max(factors))
        )
        parts.append(f"{share}, by {' to '.join(ends)}")
    if unclear and parts:
        parts.append(f"{unclear:,} {'is' if unclear == 1 else 'are'} too close to call")
    return "; ".join(parts) or f"No runtime is clearly fastest for any of {whole}"


def name_of(case: CaseResult) -> str:
    return case.label.model or case.label.setting


def _placing(plain: CaseResult, variants: list[CaseResult], identical: set[str]) -> Placing:
    gains = [
        (case, versus)
        for case in variants
        if (versus := case.versus_plain) and versus.interval[1] < 1 and case.id not in identical
    ]
    gains.sort(key=lambda pair: pair[1].ratio)
    best = gains[0][0] if gains else plain
    winner, text = _outcome(best, has_variants=bool(variants))
    notes = [note for versus in best.rivals[:1] for note in versus.notes]
    notes += [
        f"The variant {_variant_name(case)} may be as fast as {_variant_name(best)}."
        for case, versus in gains[1:]
        if versus.interval[0] <= gains[0][1].interval[1]
    ]
    if variants and not gains and best.rivals:
        notes.append("No variant is clearly faster than the plain case.")
    if not (best.verification and best.verification.passed):
        notes.append("IREE's answer is unchecked.")
    if "busy" in best.caveats:
        notes.append(best.caveats["busy"])
    return Placing(best, plain.label.setting, bool(variants), winner, text, notes)


def _outcome(best: CaseResult, *, has_variants: bool) -> tuple[str, str]:
    """The winner, and a sentence that starts in lower case, unless with a name."""
    gain = _against(best.versus_plain) if best.versus_plain else ""
    ours = "plain IREE" if has_variants else _OURS
    if gain or (best.facts and best.facts.variant):
        ours = f"IREE's variant {_variant_name(best)}"
    if not best.rivals:
        if gain:
            return "", f"{ours} is fastest: {gain}"
        return "", "no variant is clearly faster than the plain case"
    rival = best.rivals[0]
    low, high = rival.interval
    more = f"; that variant is {gain}" if gain else ""
    if low > 1:
        name, loss = (
            rival.name or rival.id,
            describe_ratio(1 / rival.ratio, (1 / high, 1 / low), ours),
        )
        return name, f"{name} is fastest: {loss}{more}"
    if close := next((each for each in best.rivals if each.interval[1] >= 1), None):
        return "", f"{ours} shows {_against(close)}{more}"
    return _OURS, f"{ours} is fastest: {_against(rival)}" + (f", and {gain}" if gain else "")


def _against(versus: Versus) -> str:
    return describe_ratio(versus.ratio, versus.interval, versus.name or versus.id)


def _variant_name(case: CaseResult) -> str:
    return (case.facts and case.facts.variant) or case.id.rpartition(",")[2]
