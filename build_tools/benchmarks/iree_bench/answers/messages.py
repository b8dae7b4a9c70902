"""A judgement in words: what is wrong, whether that is rounding, and what to do next."""

import math

import numpy as np

from iree_bench.answers.errors import (
    Array,
    holds_indices,
    holds_numbers,
    relative_errors,
    root_mean_square,
)
from iree_bench.answers.judging import Judgement, Limit
from iree_bench.answers.similarity import score
from iree_bench.tree.manifest import Cosine

EXPECTED_OUTPUTS = "EXPECTED_OUTPUTS"
# Lower precision or an approximated function can cost this much. Rounding in f32 does not.
_SMALL_ERROR = 0.05
_NEAR_THE_NOISE = 10
_CLOSE_COSINE = 0.95
_FEWEST_FOR_A_COSINE = 10
# A framework that differs from itself by this much is rounding to quantisation steps.
_COARSE_NOISE = 0.01


class Wording:
    """Of one output. `origin` says whose the right values are."""

    def __init__(
        self, number: int, actual: Array, expected: Array, limit: Limit, origin: str
    ) -> None:
        self._name = f"output {number}"
        self._actual = actual
        self._expected = expected
        self._limit = limit
        self._origin = origin

    def why_wrong(self, judged: Judgement) -> str:
        problems = [found.problem for found in judged.scores if found.problem]
        if not problems and judged.error <= self._limit.tolerance:
            return (
                f"{self._name} is near its right size, but its values do not vary as those of "
                f"{self._origin} do.\nThat is a fault, too large for rounding. {self._next_step()}"
            )
        what = f"against {self._origin}, {self._name} {problems[0]}." if problems else self._worst()
        return f"{what}\n{self._cause(judged)}" if judged.error else what

    def why_unchecked(self) -> tuple[str, str]:
        """The reason, and the remedy."""
        other_inputs = "Give inputs that show more, with FUNCTION_INPUTS (--input)."
        if not holds_numbers(self._expected):
            return (
                f"{self._origin} gives only zeros, NaN or infinity for {self._name}",
                other_inputs,
            )
        if self._limit.allows_noise and self._limit.noise:
            return (
                f"{self._name} is no larger than the rounding noise of {self._origin}",
                other_inputs,
            )
        return f"the limit is so wide that a constant would pass for {self._name}", "Tighten it."

    def remark(self, judged: Judgement) -> str:
        """On an output that passed, where the reference's own noise is past the limit."""
        if judged.agreement == "within noise":
            return (
                f"The error of {self._name}, {judged.error:.2g}, is above the tolerance of "
                f"{self._limit.tolerance:g}, but it is rounding: {self._own_noise()}."
            )
        if self._limit.checks or not self._limit.allows_noise:
            return self._limit_out_of_reach()
        return ""

    def _worst(self) -> str:
        tolerance = self._limit.tolerance
        errors = relative_errors(self._actual, self._expected, tolerance)
        index = np.unravel_index(errors.argmax(), errors.shape)
        return (
            f"{(errors > tolerance).sum():,} of the {errors.size:,} values of {self._name} are "
            f"outside the tolerance of {tolerance:g}. The worst, with an error of "
            f"{errors[index]:.3g}, is at {[int(i) for i in index]}: {shown(self._actual[index])} "
            f"where {self._origin} says {shown(self._expected[index])}."
        )

    def _cause(self, judged: Judgement) -> str:
        if math.isinf(judged.error):
            return f"A misplaced NaN or infinity is a fault, not rounding. {self._next_step()}"
        if judged.is_rounding:
            parts = [f"That is rounding: {self._own_noise()}.", self._limit_out_of_reach()]
            return " ".join([*filter(None, parts), self._how_to_accept(judged)])
        beside = f" ({self._own_noise()})" if self._limit.noise else ""
        if self._close_cosine() or (judged.error < _SMALL_ERROR and not self._limit.checks):
            return (
                f"The error is small{beside}. Lower precision or an approximated function can "
                f"cause that, and so can a fault. {self._how_to_accept(judged)}"
            )
        return f"That is a fault, too large for rounding{beside}. {self._next_step()}"

    def _next_step(self) -> str:
        if self._origin == EXPECTED_OUTPUTS:
            return "Check those values, and that they belong to these inputs."
        return "`iree-bench reduce` finds the nodes and the flags that cause it."

    def _own_noise(self) -> str:
        noise = self._limit.noise
        assert noise
        if any(isinstance(check, Cosine) for check in self._limit.checks):
            return f"{self._origin} scores {noise.cosine:.5g} against itself"
        if holds_indices(self._expected):
            return f"{self._origin} differs from itself in {noise.overall:.1%} of the values"
        return f"{self._origin} differs from itself by {noise.largest:.2g}"

    def _limit_out_of_reach(self) -> str:
        noise, limit = self._limit.noise, self._limit
        for check in limit.checks:
            if noise and isinstance(check, Cosine) and noise.cosine < check.least:
                return (
                    f"{self._origin} itself cannot meet the cosine of {check.least:g} for "
                    f"{self._name}: its own runs agree only to {noise.cosine:.5g}."
                )
        if noise and not limit.checks and noise.largest > limit.tolerance:
            return (
                f"{self._origin} itself cannot meet the tolerance of {limit.tolerance:g} for "
                f"{self._name}: its own runs differ by {noise.largest:.2g}."
            )
        return ""

    def _how_to_accept(self, judged: Judgement) -> str:
        if cosine := self._close_cosine():
            least = f"{math.floor(cosine * 100 - 0.5) / 100:g}"
            return (
                f"Its cosine similarity is {cosine:.4f}. To accept that, write VERIFY_COSINE "
                f"{least} (--verify cosine={least})."
            )
        if self._limit.checks:
            return "To accept it, loosen the check."
        is_float = self._expected.dtype.kind in "fc"
        if judged.is_rounding and (is_float or holds_indices(self._expected)):
            return "To allow for that noise, write VERIFY auto (--verify auto)."
        wider = f"{2 * judged.error:.1g}" if is_float else f"{judged.error:.0f}"
        return f"To accept it, write VERIFY {wider} (--verify {wider})."

    def _close_cosine(self) -> float | None:
        """Only for a quantised model, where single values may be far off in a right answer."""
        noise, expected = self._limit.noise, self._expected
        is_8_bit = expected.dtype.kind in "iu" and expected.itemsize == 1
        overall = root_mean_square(relative_errors(self._actual, expected))
        is_coarse = is_8_bit or (
            noise and noise.overall > max(_COARSE_NOISE, overall / _NEAR_THE_NOISE)
        )
        if not is_coarse or holds_indices(expected) or expected.size < _FEWEST_FOR_A_COSINE:
            return None
        found = score(Cosine(0, _CLOSE_COSINE), self._actual, expected)
        return None if found.problem else found.value


def shown(number: np.generic) -> str:
    return f"{number:.9g}" if number.dtype.kind in "fc" else str(int(number.item()))
