"""Comparing the two sides' outputs with each other, for a case that has no reference."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from iree_bench.answers.errors import (
    Array,
    holds_numbers,
    loses_the_pattern,
    relative_errors,
    with_sign_of,
)
from iree_bench.answers.inputs import RANGES, SIGNED, ValueRange
from iree_bench.answers.messages import shown
from iree_bench.compare.comparison import AnswerChange
from iree_bench.errors import BenchError
from iree_bench.timing.cases import Case, CaseError
from iree_bench.timing.outputs import read_output
from iree_bench.timing.staged import StagedCase
from iree_bench.tree import arrays
from iree_bench.tree.elements import ELEMENTS
from iree_bench.tree.flagfile import flag_values
from iree_bench.tree.values import Tensor, file_input, is_npy_file, parse_tensor


class _NotComparedError(Exception):
    """The text says why."""


def compare_answers(base: StagedCase, new: StagedCase, tolerance: float = 0.0) -> AnswerChange:
    """Raise CaseError if only the new side fails. Zeros prove little, so bare inputs are seeded."""
    try:
        if not _have_the_same_inputs(base.case, new.case):
            raise _NotComparedError("their inputs differ")
        if None in (base.case.result_types, new.case.result_types):
            raise _NotComparedError("a module does not say what it returns; build its tree again")
        changes = _changes(base, new, tolerance)
    except _NotComparedError as error:
        return AnswerChange("not compared", f"The two sides' outputs were not compared: {error}.")
    return max(changes, key=lambda c: (c.kind == "not finite", c.largest is None, c.largest))


def _changes(base: StagedCase, new: StagedCase, tolerance: float) -> list[AnswerChange]:
    """On the usual inputs and on negative ones; and on more while that has shown nothing."""
    is_one_model = len({c.record and c.record.source_sha256 for c in (base.case, new.case)}) == 1
    can_vary = any(map(_bare_tensor, flag_values(base.case.flags, "input")))
    changes: list[AnswerChange] = []
    overflows: list[AnswerChange] = []
    is_telling = False
    for values in (None, *RANGES) if can_vary else (None,):
        if is_telling and values != SIGNED:
            break
        if (before := _of_the_base(base, values)) is None:
            continue
        try:
            change = _difference(before, _outputs(new, values), tolerance)
        except CaseError as error:
            text = f"On seeded inputs, where the base works: {error}"
            raise CaseError(text, error.status) from error
        if change.kind == "not finite" and not is_one_model and values in (None, SIGNED):
            overflows.append(change)  # A changed model may do so on inputs that nobody gave it.
        elif any(map(holds_numbers, before)) or change.kind == "not finite":
            changes.append(change)
            is_telling = True
        elif change.kind != "same":
            changes.append(change)
    if not changes and not overflows:
        raise _NotComparedError("the base gives only zeros, NaN or infinity")
    return changes or overflows


def _of_the_base(base: StagedCase, values: ValueRange | None) -> list[Array] | None:
    """None where the model is not defined on these values, as a logarithm on negative ones."""
    try:
        outputs = _outputs(base, values)
    except CaseError as error:
        if values:
            return None
        raise _NotComparedError(f"the base fails on seeded inputs ({error})") from error
    return None if values and any(np.isnan(output).any() for output in outputs) else outputs


def _difference(before: Sequence[Array], after: Sequence[Array], tolerance: float) -> AnswerChange:
    pairs = [(old.ravel(), now.ravel()) for old, now in zip(before, after, strict=False)]
    for number, (old, now) in enumerate(pairs):
        was_finite = np.isfinite(old) if old.size == now.size else np.isfinite(old).all()
        if (spoilt := was_finite & ~np.isfinite(now)).any():
            first = int(spoilt.argmax())
            was = f"{old[first]:.9g}" if old.size == now.size else "finite"
            return AnswerChange(
                "not finite",
                f"The answer is no longer finite: value {first} of output {number} was {was}, and "
                f"is now {now[first]}. That holds for {spoilt.sum():,} of its {now.size:,} values.",
            )
    if [array.size for array in before] != [array.size for array in after]:
        old_shapes, new_shapes = ([array.shape for array in side] for side in (before, after))
        text = f"The outputs differ in shape: {old_shapes} in the base, and now {new_shapes}."
        return AnswerChange("different", text)
    worst = AnswerChange("same", "", 0.0)
    for number, (old, now) in ((n, pair) for n, pair in enumerate(pairs) if pair[0].size):
        # What the base already got wrong says nothing of the change.
        errors = relative_errors(with_sign_of(old, now), old, tolerance)
        errors[~np.isfinite(old)] = 0
        if errors.max() <= tolerance and loses_the_pattern(now, old):
            return AnswerChange("different", f"The values of output {number} vary in another way.")
        if errors.max() > (worst.largest or 0):
            at = int(errors.argmax())
            text = (
                f"The outputs differ by up to {errors[at]:.3g}: value {at} of output {number} was "
                f"{shown(old[at])}, and is now {shown(now[at])}."
            )
            worst = AnswerChange("different", text, float(errors[at]))
    return worst


def _outputs(staged: StagedCase, values: ValueRange | None) -> list[Array]:
    """With each bare input seeded: from `values`, or else as VERIFY seeds it."""
    types, inputs, files = staged.case.result_types or [], [], {}
    with tempfile.TemporaryDirectory(prefix="iree-bench-") as folder:
        for position, text in enumerate(flag_values(staged.case.flags, "input")):
            if tensor := _bare_tensor(text):
                path = Path(folder, f"input{position}{'.npy' if tensor.fits_npy else '.bin'}")
                _write_seeded(tensor, position, values, path)
                # Only the file's name, since the folder's may hold an @.
                files[text := file_input(tensor, path.name)] = path
            inputs.append(text)
        contents = staged.on_inputs(inputs, files).outputs(types)
    return [read_output(content, type_) for content, type_ in zip(contents, types, strict=True)]


def _write_seeded(tensor: Tensor, position: int, values: ValueRange | None, path: Path) -> None:
    try:
        array = values.values(tensor, position) if values else arrays.seeded_array(tensor, position)
        arrays.save(array, tensor.element, path)
    except BenchError as error:  # A package for a rare type is missing, or it holds no such value.
        raise CaseError(str(error)) from error


def _bare_tensor(text: str) -> Tensor | None:
    tensor = parse_tensor(text)
    return tensor if tensor and not tensor.contents and tensor.element in ELEMENTS else None


def _have_the_same_inputs(base: Case, new: Case) -> bool:
    """A flag may have changed their element types, and then they are equal but for rounding."""
    sides = [flag_values(case.flags, "input") for case in (base, new)]
    if len(sides[0]) != len(sides[1]):
        return False
    for position, (old_text, new_text) in enumerate(zip(*sides, strict=True)):
        old, now = _value(base, old_text, position), _value(new, new_text, position)
        if isinstance(old, bytes) or isinstance(now, bytes):
            if type(old) is not type(now) or old != now:
                return False
        elif old.shape != now.shape or not np.allclose(
            old, now, rtol=0 if old.dtype == now.dtype else 1e-2, atol=1e-6, equal_nan=True
        ):
            return False
    return True


def _value(case: Case, text: str, position: int) -> Array | bytes:
    """An input's numbers; or where we cannot read those, its bytes."""
    file = case.files.get(f"--input={text}")
    tensor = parse_tensor(text.partition("@")[0].removesuffix("="))
    with suppress(BenchError):
        if file and is_npy_file(file.name):
            tensor = tensor or arrays.tensor_in_npy(file)
        if tensor and (file or tensor.contents):
            return arrays.array_of(tensor, file)
        if tensor:
            return arrays.seeded_array(tensor, position)
    return file.read_bytes() if file else text.encode()
