"""Figures as every report writes them."""

import statistics


def format_ms(milliseconds: float) -> str:
    if milliseconds >= 1000:
        return f"{milliseconds / 1000:.2f} s"
    if milliseconds < 0.1:
        return f"{milliseconds * 1000:#.3g}".rstrip(".") + " us"
    return f"{milliseconds:#.3g}".rstrip(".") + " ms"


def format_spread(samples: list[float]) -> str:
    """The standard deviation, as a share of the mean."""
    return f"{statistics.stdev(samples) / statistics.fmean(samples):.1%}" if samples[1:] else ""
