"""How often the range of a step in a trend holds the true commit, over simulated histories.

    scripts/venv.sh python build_tools/measure/trend_ranges.py [--histories N]

Each history has one run a commit, and its steps at random places. Every reported step counts, so
a false one is a miss.
"""

import argparse
import math
import statistics
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from iree_bench.compare.trend import find_steps

ERROR_RATE = 0.025 / 10  # That of a page with ten cases.
NOISES = (0.01, 0.02, 0.03, 0.05)

Noise = Callable[[np.random.Generator, int], NDArray[np.float64]]
# Each has a standard deviation of 1.
SHAPES: dict[str, Noise] = {
    "normal": lambda random, runs: random.standard_normal(runs),
    "one-sided": lambda random, runs: random.standard_exponential(runs),
    "heavy-tailed": lambda random, runs: random.standard_t(4, runs) / math.sqrt(2),
}
# The number of runs, and the ratios of the steps.
HISTORIES = ((60, (1.1,)), (60, (1.05,)), (20, (1.1,)), (60, (1.2, 0.9)))


def simulate(
    runs: int, ratios: tuple[float, ...], noise: float, shape: Noise, histories: int
) -> str:
    random = np.random.default_rng(0)
    hits, widths = 0, []
    for _ in range(histories):
        places = sorted(random.choice(range(3, runs - 2), len(ratios), replace=False))
        times = np.exp(noise * shape(random, runs))
        for place, ratio in zip(places, ratios, strict=True):
            times[place:] *= ratio
        for step in find_steps(dict(enumerate(times)), ERROR_RATE):
            hits += any(step.span[0] < place <= step.span[1] for place in places)
            widths.append(step.span[1] - step.span[0])
    if not widths:
        return "none found"
    return f"{hits / len(widths):.1%} of {len(widths):,}, {statistics.median_low(widths)}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--histories", type=int, default=500)
    histories = parser.parse_args().histories
    print("The share of ranges that hold the true commit, and their median length in commits")
    print(" " * 36 + "".join(f"{f'{noise:.0%} noise':>20}" for noise in NOISES))
    for name, shape in SHAPES.items():
        for runs, ratios in HISTORIES:
            steps = " and ".join(f"{ratio - 1:+.0%}" for ratio in ratios)
            cells = (simulate(runs, ratios, noise, shape, histories) for noise in NOISES)
            print(f"{f'{name}, {runs} runs, {steps}':<36}" + "".join(f"{c:>20}" for c in cells))


if __name__ == "__main__":
    main()
