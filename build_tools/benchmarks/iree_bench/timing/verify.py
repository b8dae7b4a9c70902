"""Checking a case's outputs against the right ones that its tree holds."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from iree_bench.answers.errors import absolute_errors, with_sign_of
from iree_bench.answers.judging import Judgement, Limit, judge
from iree_bench.answers.messages import Wording
from iree_bench.results.runs import Verification
from iree_bench.timing.cases import CaseError
from iree_bench.timing.outputs import load_array, mismatch_of, read_output
from iree_bench.tree.manifest import Expectation, InputSet


class _Checked(NamedTuple):
    """One output on one set of inputs."""

    number: int
    on: str
    judged: Judgement
    absolute_error: float
    limit: Limit
    wording: Wording


def verify_outputs(
    outputs: list[bytes],
    expectation: Expectation,
    root: Path,
    other_outputs: Sequence[list[bytes]] = (),
) -> Verification:
    """Raise if one is wrong. `other_outputs` are for the first of the expectation's `others`."""
    checked = [
        each
        for inputs, contents in zip(expectation.input_sets, [outputs, *other_outputs])  # noqa: B905
        for each in _check(contents, inputs, expectation, root)
    ]
    wrong = [each for each in checked if each.judged.agreement == "wrong"]
    # The timed inputs come first: a reader can run those by hand.
    telling = [each for each in checked if each.judged.could_fail]
    worst = max(
        wrong or telling or checked,
        key=lambda c: (wrong and not c.on, c.judged.error),
        default=None,
    )
    blind = _unchecked_outputs(checked)
    is_unchecked = not wrong and not telling
    result = Verification(
        passed=not wrong and not is_unchecked,
        largest_error=_finite(max((each.absolute_error for each in checked), default=0.0)),
        tolerance=expectation.tolerance,
        origin=expectation.origin,
        scores=_lowest_scores(checked),
        relative_error=_finite(worst.judged.error) if worst else None,
        noise=worst.limit.noise.largest if worst and worst.limit.noise else None,
        unchecked=_why_unchecked(blind) if is_unchecked else "",
        remark="" if wrong or is_unchecked else _remark(checked, blind, expectation.others),
    )
    if wrong and worst:
        why = worst.wording.why_wrong(worst.judged)
        if expectation.allowance:  # The advice is about IREE.
            why = f"{why.splitlines()[0]}\nThat is more than optimised kernels explain."
        raise CaseError(f"Wrong answer{worst.on}: {why}", verification=result)
    return result


def _check(
    contents: list[bytes], inputs: InputSet, expectation: Expectation, root: Path
) -> list[_Checked]:
    origin, on, checked = expectation.origin, f" on {inputs.name}" if inputs.name else "", []
    for number, name in inputs.outputs.items():
        type_, expected = expectation.output_types[number], load_array(root / name, name)
        actual = read_output(contents[number], type_, f"Output {number}")
        if mismatch := mismatch_of(actual, expected, type_, origin):
            raise CaseError(
                f"Wrong answer{on}: output {number} has {mismatch}.",
                verification=Verification(False, None, expectation.tolerance, origin),
            )
        if expected.size:
            actual = with_sign_of(expected, actual)
            checks = [check for check in expectation.checks if check.output == number]
            noise = inputs.noise.get(number)
            limit = Limit(
                expectation.tolerance,
                checks,
                noise,
                expectation.allows_noise,
                expectation.allowance,
            )
            judged, error = judge(actual, expected, limit), absolute_errors(actual, expected).max()
            if inputs.name and judged.agreement == "wrong" and judged.is_rounding:
                # The user's limit was not written for inputs that we chose.
                judged = judged._replace(agreement="within noise", could_fail=False)
            wording = Wording(number, actual, expected, limit, origin)
            checked.append(_Checked(number, on, judged, float(error), limit, wording))
    return checked


def _unchecked_outputs(checked: list[_Checked]) -> list[tuple[str, str]]:
    """Why, for each output whose check could not have failed on any inputs."""
    seen = {each.number for each in checked if each.judged.could_fail}
    return [c.wording.why_unchecked() for c in checked if c.number not in seen and not c.on]


def _why_unchecked(blind: list[tuple[str, str]]) -> str:
    why, remedy = blind[0] if blind else ("the outputs are empty", "")
    return f"The check could not have failed: {why}. {remedy}".rstrip()


def _remark(checked: list[_Checked], blind: list[tuple[str, str]], others: list[InputSet]) -> str:
    noisiest_first = sorted(checked, key=lambda each: -each.judged.error)
    # A baseline is expected to round in its own way.
    telling = (c for c in noisiest_first if c.judged.could_fail and not c.limit.allowance)
    remarks = (c.wording.remark(c.judged) for c in telling)
    parts = [next(filter(None, remarks), ""), *(f"Not checked: {why}." for why, _ in blind[:1])]
    parts += [
        f"Not checked on {s.name}, where the model is undefined." for s in others if not s.outputs
    ]
    return " ".join(filter(None, parts))


def _lowest_scores(checked: list[_Checked]) -> dict[str, float]:
    lowest: dict[str, float] = {}
    for each in checked:
        for found in each.judged.scores:
            name = f"{found.name} of output {each.number}"
            lowest[name] = min(found.value, lowest.get(name, math.inf))
    return lowest


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
