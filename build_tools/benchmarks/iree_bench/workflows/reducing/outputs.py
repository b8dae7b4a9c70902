"""Judging each output of a case by itself, to tell which are wrong, and on which inputs."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from iree_bench.answers.errors import absolute_errors, relative_errors
from iree_bench.timing.cases import CaseError
from iree_bench.timing.outputs import load_array, read_output
from iree_bench.timing.staged import StagedCase
from iree_bench.timing.verify import verify_outputs
from iree_bench.tree.manifest import Expectation, InputSet
from iree_bench.workflows.reducing.symptoms import Symptom


class JudgedOutput(NamedTuple):
    number: int
    error: float
    is_wrong: bool
    expected: Path
    content: bytes


class FailedRun(NamedTuple):
    inputs: int  # 0 for the timed inputs, and from 1 for the expectation's others.
    staged: StagedCase  # On those inputs.
    wrong: list[JudgedOutput]  # The worst first. Empty if the call itself failed.


def judged_outputs(staged: StagedCase) -> list[JudgedOutput]:
    """On the timed inputs."""
    expectation = staged.case.expectation
    return list(_judged(staged, expectation, expectation.input_sets[0])) if expectation else []


def failed_run(staged: StagedCase, symptom: Symptom) -> FailedRun:
    """The first set of inputs on which a case that failed its trial fails again."""
    expectation = staged.case.expectation
    if expectation is None or (symptom.kind == "run-error" and not expectation.others):
        return FailedRun(0, staged, [])
    for number, inputs in enumerate(expectation.input_sets):
        on_these = staged.on_inputs(inputs.inputs) if number else staged
        try:
            wrong = [each for each in _judged(on_these, expectation, inputs) if each.is_wrong]
        except CaseError:
            return FailedRun(number, on_these, [])
        if wrong:
            return FailedRun(number, on_these, sorted(wrong, key=lambda each: -each.error))
    return FailedRun(0, staged, [])


def absolute_limit(output: JudgedOutput, expectation: Expectation) -> float:
    """For IREE's own check, which has no relative measure: half the error of the worst value."""
    expected = load_array(output.expected, "An expected output")
    actual = read_output(output.content, expectation.output_types[output.number])
    if actual.shape == expected.shape:
        worst = relative_errors(actual, expected).argmax()
        if math.isfinite(error := absolute_errors(actual, expected).flat[worst]):
            return float(error) / 2
    return expectation.tolerance * float(np.abs(expected[np.isfinite(expected)]).max(initial=1))


def _judged(staged: StagedCase, whole: Expectation, inputs: InputSet) -> Iterator[JudgedOutput]:
    contents, root = staged.outputs(whole.output_types), staged.case.root
    for number, file in inputs.outputs.items():
        alone = [replace(inputs, outputs={number: file})]
        expectation = replace(whole, outputs=[], noise=[], types=whole.output_types, others=alone)
        try:
            is_wrong, error = (
                False,
                verify_outputs([], expectation, root, [contents]).relative_error,
            )
        except CaseError as wrong:
            if not wrong.verification:
                raise
            is_wrong, error = True, wrong.verification.relative_error
        if error is None:  # It is no number, or there are no values.
            error = math.inf if is_wrong else 0.0
        yield JudgedOutput(number, error, is_wrong, root / file, contents[number])
