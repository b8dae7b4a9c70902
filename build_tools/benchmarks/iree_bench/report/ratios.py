"""How a case compares with its baseline or its plain case, in words."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence

from iree_bench.results.runs import CaseResult, Versus
from iree_bench.text import count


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


def ratios_of(case: CaseResult) -> list[str]:
    found = filter(None, (case.versus_plain, case.versus))
    wrong = "" if case.status == "ok" else ", but with a wrong answer"
    return [describe_ratio(v.ratio, v.interval, v.name or v.id) + wrong for v in found]


def geometric_means(cases: Iterable[CaseResult]) -> list[str]:
    """A line for each setting in which several models of a category have the same rival."""
    groups: dict[tuple[str, str, str], list[Versus]] = defaultdict(list)
    for case in cases:
        category, name = case.label.category, case.label.setting
        for versus in filter(None, (case.versus_plain, case.versus)):
            if case.status == "ok":
                groups[category, name, versus.name].append(versus)
    return [
        f"{category}/*/{name}, {count(len(ratios), 'model')}: "
        + describe_ratio(*_geometric_mean(ratios), other)
        for (category, name, other), ratios in groups.items()
        if ratios[1:]
    ]


def fairness(cases: Iterable[CaseResult]) -> list[str]:
    """What a reader needs to trust the ratios to baselines."""
    settings = dict.fromkeys(case.settings for case in cases if case.settings)
    return [
        f"{text} had IREE's inputs, cores and thread count, and was timed in turn with it."
        for text in settings
    ]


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
