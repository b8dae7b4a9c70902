"""The inputs that an answer is checked on, beside those that are timed."""

from typing import NamedTuple

import numpy as np

from iree_bench.answers.errors import Array
from iree_bench.tree.arrays import converted, precision_of, seeded_array
from iree_bench.tree.values import Tensor


class ValueRange(NamedTuple):
    name: str  # It completes "on ...".
    low: float
    high: float

    def values(self, tensor: Tensor, position: int) -> Array:
        """Integers are drawn anew from their usual range, since any other may be invalid."""
        seed = position + 1000 * (1 + RANGES.index(self))
        return seeded_array(tensor, seed, self.low, self.high)


SIGNED = ValueRange("inputs from -1 to 1", -1, 1)
# For a model that gives only zeros or NaN on the inputs before.
RANGES = (
    SIGNED,
    ValueRange("inputs near 0", 0, 1 / 1024),
    ValueRange("inputs from 1 to 100", 1, 100),
    ValueRange("inputs from -100 to -1", -100, -1),
)


def nudged(array: Array, element: str, seed: int) -> Array:
    """Each float moved up or down by about one rounding step of its type."""
    if array.dtype.kind not in "fc":
        return array
    step, largest = precision_of(element)
    factors = 1 + step * np.random.RandomState(seed).choice([-1.0, 1.0], array.shape)
    moved = np.where(np.abs(array) < largest / 2, array * factors, array)
    return converted(moved, element)
