"""The one rule for whether an output is right."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from iree_bench.answers.errors import (
    Array,
    Errors,
    holds_indices,
    holds_numbers,
    loses_the_pattern,
    overall_error,
    relative_errors,
    root_mean_square,
)
from iree_bench.answers.similarity import Score, score
from iree_bench.tree.manifest import Allowance, Check, Cosine, Noise

# Another order of sums is another draw of the same noise, and we have seen only a few draws.
_MARGIN = 3.0
# Long sums in sequence, and short polynomials for exp or erf, round more coarsely than a framework.
# A sensitive model shows that in a few values, while the error as a whole stays tiny.
_COARSER_MARGIN, _TINY = 30.0, 1e-3
# An output that cancels is nothing but noise, whose size depends much on the order of sums.
_CANCELLED_MARGIN = 100.0
# Runtimes requantise in their own ways, of which the reference's noise shows only one.
_QUANTISED_STEPS, _QUANTISED_COSINE, _LOWEST_COSINE = 2, 0.98, 0.8

Agreement = Literal["within limit", "within noise", "wrong"]


class Limit(NamedTuple):
    """What one output is held to."""

    tolerance: float
    checks: Sequence[Check] = ()  # Any of these replace the tolerance.
    noise: Noise | None = None
    allows_noise: bool = False
    allowance: Allowance = ""


class Judgement(NamedTuple):
    agreement: Agreement
    error: float  # The largest, in the units of the tolerance.
    is_rounding: bool  # The reference differs from itself by about as much.
    could_fail: bool  # Zeros in its place would have done worse.
    scores: list[Score]


def judge(actual: Array, expected: Array, limit: Limit) -> Judgement:
    """The two have one shape, which is not empty."""
    ours, zeros = (_judge(values, expected, limit) for values in (actual, np.zeros_like(actual)))
    is_cancelled = zeros.is_rounding and expected.dtype.kind in "fc"
    if is_cancelled and limit.noise and ours.error <= _CANCELLED_MARGIN * limit.noise.largest:
        ours = ours._replace(is_rounding=True)
        if limit.allows_noise and ours.agreement == "wrong" and not limit.checks:
            ours = ours._replace(agreement="within noise")
    could_fail = zeros.agreement not in ("within limit", ours.agreement) and holds_numbers(expected)
    if ours.agreement == "within limit" and _only_its_size_is_right(actual, expected, limit, ours):
        # A limit that the user wrote holds, but then a constant would have passed.
        return ours._replace(agreement="wrong" if limit.allows_noise else ours.agreement)
    return ours._replace(could_fail=could_fail)


def noise_of(draws: Sequence[Array], expected: Array) -> Noise:
    """How far other runs of the framework lie from its reference. Nothing excuses a NaN."""
    noise = Noise()
    for draw in (draw for draw in draws if draw.shape == expected.shape and draw.size):
        errors = relative_errors(draw, expected)
        if math.isfinite(overall := overall_error(errors, expected)):
            noise = Noise(
                max(noise.largest, float(errors.max())),
                max(noise.overall, overall),
                min(noise.cosine, score(Cosine(0, 1), draw, expected).value),
            )
    return noise


def _only_its_size_is_right(actual: Array, expected: Array, limit: Limit, ours: Judgement) -> bool:
    if ours.is_rounding or limit.checks or not loses_the_pattern(actual, expected):
        return False
    constant = np.where(np.isfinite(expected), np.median(expected[np.isfinite(expected)]), expected)
    return _judge(constant, expected, limit).agreement == "within limit"


def _judge(actual: Array, expected: Array, limit: Limit) -> Judgement:
    errors, noise = relative_errors(actual, expected, limit.tolerance), limit.noise
    largest = float(errors.max())
    # One unstable value must not excuse an error of its size in all the others.
    overall = overall_error(errors, expected)
    margin = _COARSER_MARGIN if overall <= _TINY else _MARGIN
    is_rounding = bool(
        noise
        and overall <= margin * noise.overall
        and (largest <= margin * noise.largest or holds_indices(expected))
    )
    scores = [score(check, actual, expected) for check in limit.checks]
    agreement: Agreement = "wrong"
    if scores:
        agreement = "wrong" if any(found.problem for found in scores) else "within limit"
    elif largest <= limit.tolerance:
        agreement = "within limit"
    elif is_rounding and limit.allows_noise and not _is_past_one_step(expected, largest):
        agreement = "within noise"
    if agreement == "wrong" and limit.allowance:
        is_quantised = limit.allowance == "quantised"
        is_allowed = (
            _is_requantised(actual, expected, errors, noise) if is_quantised else is_rounding
        )
        agreement = "within noise" if is_allowed else "wrong"
    return Judgement(agreement, largest, is_rounding, False, scores)


def _is_requantised(actual: Array, expected: Array, errors: Errors, noise: Noise | None) -> bool:
    """Single values may be far off. Three times such noise could hide a damaged model."""
    noise = noise or Noise()
    if expected.dtype.kind in "iu" and expected.itemsize <= 2 and errors.max() <= _QUANTISED_STEPS:
        return True
    if errors.max() <= noise.largest and root_mean_square(errors) <= noise.overall:
        return True
    least = max(_LOWEST_COSINE, min(_QUANTISED_COSINE, 1 - _MARGIN * (1 - noise.cosine)))
    return not score(Cosine(0, least), actual, expected).problem


def _is_past_one_step(expected: Array, error: float) -> bool:
    """Fast kernels can be tens of quantisation steps off, and that much would hide real faults."""
    return expected.dtype.kind in "iu" and expected.itemsize == 1 and error > 1
