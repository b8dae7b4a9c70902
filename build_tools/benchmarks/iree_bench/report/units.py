"""Figures as every report writes them."""

import statistics


def format_ms(milliseconds: float) -> str:
    if milliseconds >= 999.5:
        return f"{milliseconds / 1000:.2f} s"
    if milliseconds < 0.1:
        return f"{milliseconds * 1000:#.3g}".rstrip(".") + " us"
    return f"{milliseconds:#.3g}".rstrip(".") + " ms"


def format_rate(per_second: float, unit: str) -> str:
    return f"{per_second:,.0f} {unit}/s" if per_second >= 99.95 else f"{per_second:.3g} {unit}/s"


def format_spread(samples: list[float]) -> str:
    """The standard deviation, as a share of the mean."""
    return f"{statistics.stdev(samples) / statistics.fmean(samples):.1%}" if samples[1:] else ""


def format_change(ratio: float) -> str:
    """+5.0% for 1.05. From ten times on, the factor reads better."""
    return f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio - 1:+.1%}"


def format_interval(interval: tuple[float, float]) -> str:
    if interval[1] > 100 * interval[0]:
        return "too few samples"
    if interval[0] < 10 <= interval[1]:  # Both ends get one unit.
        return f"{interval[0]:.1f}x to {format_change(interval[1])}"
    return f"{format_change(interval[0])} to {format_change(interval[1])}"
