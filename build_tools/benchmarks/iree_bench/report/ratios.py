"""How a case compares with its baseline or its plain case, in words."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence

from iree_bench.report.units import format_ms
from iree_bench.results.runs import CaseResult, Versus
from iree_bench.text import count

_FASTEST = "the fastest baseline"


def describe_ratio(ratio: float, interval: tuple[float, float], other: str) -> str:
    """Such as "2.7x faster than LiteRT (2.6 to 2.8)". `ratio` is our time over theirs."""
    low, high = interval
    if low <= 1 <= high:
        return f"no clear difference from {other} ({_range(low, high, 2)} of its time)"
    word = "slower"
    if ratio < 1:
        word, ratio, low, high = "faster", 1 / ratio, 1 / high, 1 / low
    digits = 2 if low < 1.5 else 1 if low < 100 else 0
    return f"{ratio:.{digits}f}x {word} than {other} ({_range(low, high, digits)})"


def identical_variants(cases: Iterable[CaseResult]) -> set[str]:
    """The ids of those whose flags changed no byte of the plain case's module."""
    by_id = {case.id: case for case in cases}
    return {
        case.id
        for case in by_id.values()
        if case.fingerprint and case.versus_plain and case.versus_plain.id in by_id
        if case.fingerprint == by_id[case.versus_plain.id].fingerprint
    }


def ratios_of(case: CaseResult, *, is_identical: bool = False) -> list[str]:
    """Against its plain case, and then its baselines, the fastest first."""
    wrong = "" if case.status == "ok" else ", but with a wrong answer"
    texts = []
    for versus in filter(None, (case.versus_plain, *case.rivals)):
        text = describe_ratio(versus.ratio, versus.interval, versus.name or versus.id)
        if is_identical and versus is case.versus_plain:
            text = "identical to the plain case: its flags do not change the module"
        if case.rivals[1:] and versus is case.rivals[0]:
            text += f", {_FASTEST}"
        texts.append(". ".join(filter(None, [text + wrong, " ".join(versus.notes)])))
    return texts


def ranking_of(case: CaseResult) -> str:
    """IREE and the baselines that have a ratio to it, if those are several."""
    if not case.rivals[1:] or case.status != "ok":
        return ""
    times = [(case.median_ms / each.ratio, each.name or each.id) for each in case.rivals]
    ranked = sorted([*times, (case.median_ms, "IREE")])
    return "Fastest first: " + ", ".join(f"{name} {format_ms(ms)}" for ms, name in ranked)


def geometric_means(cases: Iterable[CaseResult]) -> list[str]:
    """A line for each setting in which several models of a category have the same rival."""
    groups: dict[tuple[str, str, str], list[Versus]] = defaultdict(list)
    contested = set()
    for case in (case for case in cases if case.status == "ok"):
        place = case.label.category, case.label.setting
        for versus in filter(None, (case.versus_plain, *case.rivals)):
            groups[*place, versus.name].append(versus)
        groups[*place, _FASTEST] += case.rivals[:1]
        if case.rivals[1:]:
            contested.add(place)
    return [
        f"{category}/*/{name}, {count(len(ratios), 'model')}: "
        + describe_ratio(*_geometric_mean(ratios), other)
        + (". Some of these ratios have notes." if any(each.notes for each in ratios) else "")
        for (category, name, other), ratios in groups.items()
        if ratios[1:] and (other != _FASTEST or (category, name) in contested)
    ]


def fairness(cases: Sequence[CaseResult]) -> list[str]:
    """What a reader needs to trust the ratios to baselines."""
    rivals = {versus.id for case in cases for versus in case.rivals}
    return list(dict.fromkeys(_how_timed(c) for c in cases if c.settings and c.id in rivals))


def _how_timed(baseline: CaseResult) -> str:
    is_on_gpu = baseline.facts and baseline.facts.on_gpu
    same = "GPU, with its inputs already there" if is_on_gpu else "inputs, cores and thread count"
    return f"{baseline.settings} had IREE's {same}, and was timed in turn with it."


def _geometric_mean(ratios: Sequence[Versus]) -> tuple[float, tuple[float, float]]:
    """The interval is the noise of these measurements. It says nothing of other models."""
    mean = statistics.geometric_mean(each.ratio for each in ratios)
    half_widths = (math.log(each.interval[1] / each.interval[0]) / 2 for each in ratios)
    reach = math.exp(math.hypot(*half_widths) / len(ratios))
    return mean, (mean / reach, mean * reach)


def _range(low: float, high: float, digits: int) -> str:
    """Rounded outwards, so that it still holds."""
    scale = 10**digits
    low, high = math.floor(round(low * scale, 6)), math.ceil(round(high * scale, 6))
    return f"{low / scale:.{digits}f} to {high / scale:.{digits}f}"
