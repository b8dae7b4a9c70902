"""Comparing the two sides' outputs with each other, for a case that has no reference."""

import dataclasses
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from iree_bench.compare.comparison import AnswerChange
from iree_bench.errors import BenchError
from iree_bench.timing.cases import Case, CaseError
from iree_bench.timing.staged import StagedCase
from iree_bench.timing.verify import read_output
from iree_bench.tree import arrays
from iree_bench.tree.values import is_npy_file, parse_tensor

Array = NDArray[Any]

_INPUT = "--input="
# These hold for the case's own inputs, or would take the outputs away.
_OUTPUT_FLAGS = ("--expected_output=", "--output=")
_SMALL = 1 / 1024


class _NotComparedError(Exception):
    """The text says why."""


def compare_answers(base: StagedCase, new: StagedCase) -> AnswerChange:
    """Raise CaseError if only the new side fails. Zeros prove little, so bare inputs are seeded."""
    try:
        if not _have_the_same_inputs(base.case, new.case):
            raise _NotComparedError("their inputs differ")
        change = _compare(base, new, 1.0)
        records = base.case.record, new.case.record
        if change.kind == "not finite" and len({r and r.source_sha256 for r in records}) > 1:
            # A changed model may only overflow on inputs that nobody gave it.
            return _compare(base, new, _SMALL)
        return change
    except _NotComparedError as error:
        return AnswerChange("not compared", f"The two sides' outputs were not compared: {error}.")


def _compare(base: StagedCase, new: StagedCase, scale: float) -> AnswerChange:
    if None in (base.case.result_types, new.case.result_types):
        raise _NotComparedError("a module does not say what it returns; build its tree again")
    try:
        before = _outputs(base, scale)
    except CaseError as error:
        raise _NotComparedError(f"the base fails on seeded inputs ({error})") from error
    if any(array.size for array in before) and not any(np.isfinite(a).any() for a in before):
        if scale == _SMALL:
            raise _NotComparedError("none of the base's values is finite")
        return _compare(base, new, _SMALL)
    try:
        after = _outputs(new, scale)
    except CaseError as error:
        raise CaseError(f"On seeded inputs, where the base works: {error}", error.status) from error
    return _difference(before, after)


def _difference(before: Sequence[Array], after: Sequence[Array]) -> AnswerChange:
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
    for number, (old, now) in enumerate(pairs):
        # What the base already got wrong says nothing of the change.
        errors = np.where(np.isfinite(old), _relative_errors(now, old), 0)
        if errors.size and errors.max() > (worst.largest or 0):
            at = int(errors.argmax())
            text = (
                f"The outputs differ by up to {errors[at]:.3g}: value {at} of output {number} was "
                f"{old[at].item():.9g}, and is now {now[at].item():.9g}."
            )
            worst = AnswerChange("different", text, float(errors[at]))
    return worst


def _relative_errors(now: Array, old: Array) -> Array:
    """As VERIFY counts: an integer's difference, and a float's over 1 + its size."""
    if old.dtype.kind in "biu" and now.dtype.kind in "biu":
        # Python's integers, since large ones that differ would be equal as floats.
        differs = old != now
        errors = np.zeros(old.shape)
        errors[differs] = np.abs(now[differs].astype(object) - old[differs].astype(object))
        return errors
    wide = old.astype(np.result_type(old, now, np.float64))
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(np.nan_to_num(np.abs(now - wide) / (1 + np.abs(wide))))


def _outputs(staged: StagedCase, scale: float) -> list[Array]:
    types = staged.case.result_types or []
    with tempfile.TemporaryDirectory(prefix="iree-bench-") as folder:
        try:
            case = _seeded(staged.case, Path(folder), scale)
        except BenchError as error:  # A package for a rare type is missing.
            raise _NotComparedError(str(error)) from error
        contents = StagedCase(case, staged.station, staged.timeout_s).outputs(types)
    return [read_output(content, type_) for content, type_ in zip(contents, types, strict=True)]


def _seeded(case: Case, folder: Path, scale: float) -> Case:
    flags, files, position = [], dict(case.files), 0
    for flag in case.flags:
        if flag.startswith(_INPUT):
            text = flag.removeprefix(_INPUT)
            if (tensor := parse_tensor(text)) and (
                written := arrays.write_seeded_input(text, position, folder)
            ):
                path, value = written
                if (array := arrays.seeded_array(tensor, position)).dtype.kind in "fc":
                    arrays.save(array * scale, tensor.element, path)
                # Only the file's name, since the folder's may hold an @.
                flag = _INPUT + value.removesuffix(str(path)) + path.name
                files[flag] = path
            position += 1
        if not flag.startswith(_OUTPUT_FLAGS):
            flags.append(flag)
    return dataclasses.replace(case, flags=flags, files=files)


def _have_the_same_inputs(base: Case, new: Case) -> bool:
    """A flag may have changed their element types, and then they are equal but for rounding."""
    sides = [[flag for flag in case.flags if flag.startswith(_INPUT)] for case in (base, new)]
    if len(sides[0]) != len(sides[1]):
        return False
    for position, (old_flag, new_flag) in enumerate(zip(*sides, strict=True)):
        old, now = _value(base, old_flag, position), _value(new, new_flag, position)
        if isinstance(old, bytes) or isinstance(now, bytes):
            if type(old) is not type(now) or old != now:
                return False
        elif old.shape != now.shape or not np.allclose(
            old, now, rtol=1e-2 * (old.dtype != now.dtype), atol=1e-6, equal_nan=True
        ):
            return False
    return True


def _value(case: Case, flag: str, position: int) -> Array | bytes:
    """An input's numbers; or where we cannot read those, its bytes."""
    file = case.files.get(flag)
    tensor = parse_tensor(flag.removeprefix(_INPUT).partition("@")[0].removesuffix("="))
    with suppress(BenchError):
        if file and is_npy_file(file.name):
            tensor = tensor or arrays.tensor_in_npy(file)
        if tensor and (file or tensor.contents):
            return arrays.array_of(tensor, file)
        if tensor:
            return arrays.seeded_array(tensor, position)
    return file.read_bytes() if file else flag.encode()
