"""A model's outputs according to its own framework, on several sets of inputs, with their noise."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from iree_bench.answers.errors import Array, holds_numbers
from iree_bench.answers.inputs import RANGES, SIGNED, ValueRange, nudged
from iree_bench.answers.judging import noise_of
from iree_bench.errors import BenchError
from iree_bench.tree.manifest import InputSet, Noise
from iree_bench.tree.values import Tensor
from iree_bench.workers.frameworks import Evaluate, Evaluation, opened
from iree_bench.workers.protocol import WorkerRequest, serve, write_info

_DRAWS = 2
# A small output can come out the same by luck.
_SMALL_OUTPUT, _DRAWS_IF_SMALL = 64, 8
_MOST_SIGNED_ALONE = 4


class _Run(NamedTuple):
    name: str
    inputs: list[Array]
    outputs: dict[int, Array]  # By their number: those that are defined on these inputs.


def write_reference(request: WorkerRequest, output: Path) -> None:
    """`seeded` says of each input whether we chose its values, and `elements` gives its type."""
    inputs, elements = [np.load(path) for path in request["inputs"]], request["elements"]
    with opened(request, output) as evaluate:
        timed = _Run("", inputs, dict(enumerate(evaluate(inputs).outputs)))
        runs = [timed, *_Search(evaluate, timed, elements).other_runs(request["seeded"])]
    try:
        noises = _noises(request, output, runs, optimised=True)
    except BenchError:
        raise
    except Exception:  # A framework's fast path can lack an operator that its plain one has.
        noises = _noises(request, output, runs, optimised=False)
    folders = [output / str(number) for number in range(len(runs))]
    write_info(output, list(map(_save, runs, noises, folders)))


class _Search:
    """For inputs that exercise the model, and on which it is defined."""

    def __init__(self, evaluate: Evaluate, timed: _Run, elements: Sequence[str]) -> None:
        self._evaluate = evaluate
        self._timed = timed
        self._elements = elements
        self._floats = [n for n, array in enumerate(timed.inputs) if array.dtype.kind in "fc"]

    def other_runs(self, seeded: Sequence[bool]) -> Iterator[_Run]:
        ours = [position for position, is_seeded in enumerate(seeded) if is_seeded]
        signed = self._signed([position for position in self._floats if position in ours])
        yield from signed
        blank = self._timed.outputs.keys() - _with_numbers([self._timed, *signed])
        # The user's own integers stay, since other indices or sizes may be invalid.
        positions = sorted({*ours, *self._floats})
        for values in RANGES:
            if blank and blank & _with_numbers([run := self._run(values, positions)]):
                blank -= _with_numbers([run])
                yield run

    def _signed(self, positions: list[int]) -> list[_Run]:
        """All at once; or where one of them must be positive, each by itself."""
        together = self._run(SIGNED, positions)
        runs = [together] if positions else []
        if len(together.outputs) < len(self._timed.outputs) and positions[1:]:
            runs += [self._run(SIGNED, [each]) for each in positions[:_MOST_SIGNED_ALONE]]
        # One without outputs lets reports say that negative values were not checked.
        return [run for run in runs if run.outputs] or runs[:1]

    def _run(self, values: ValueRange, positions: list[int]) -> _Run:
        inputs = list(self._timed.inputs)
        try:
            for n in positions:
                inputs[n] = values.values(Tensor(inputs[n].shape, self._elements[n]), n)
            outputs, met_nan = self._evaluate(inputs) if positions else Evaluation([])
        except Exception:  # Each framework has its own way to refuse a value.
            outputs, met_nan = Evaluation([])
        timed = self._timed.outputs
        defined = {n: each for n, each in enumerate(outputs) if _is_defined(each, timed[n])}
        is_hidden = met_nan and len(defined) == len(outputs)
        return _Run(values.name, inputs, {} if is_hidden else defined)


def _is_defined(output: Array, timed: Array) -> bool:
    """Frameworks differ in how far a NaN spreads. Only a mask's infinities are to be expected."""
    is_mask = output.shape == timed.shape and np.array_equal(np.isinf(output), np.isinf(timed))
    return not np.isnan(output).any() and (is_mask or not np.isinf(output).any())


def _with_numbers(runs: Sequence[_Run]) -> set[int]:
    return {n for run in runs for n, output in run.outputs.items() if holds_numbers(output)}


def _noises(
    request: WorkerRequest, scratch: Path, runs: list[_Run], *, optimised: bool
) -> list[dict[int, Noise]]:
    with opened(request, scratch, optimised=optimised) as evaluate:
        _refuse_randomness(evaluate, runs[0].inputs)
        return [_noise(evaluate, run, request["elements"]) for run in runs]


def _refuse_randomness(evaluate: Evaluate, inputs: list[Array]) -> None:
    pairs = zip(evaluate(inputs).outputs, evaluate(inputs).outputs, strict=True)
    if any(one.tobytes() != other.tobytes() for one, other in pairs):
        raise BenchError(
            "it draws random numbers, so no output is the right one. If that is dropout, export "
            "the model for inference, as after model.eval()."
        )


def _noise(evaluate: Evaluate, run: _Run, elements: Sequence[str]) -> dict[int, Noise]:
    count = _DRAWS
    if not any(array.dtype.kind in "fc" for array in run.inputs):
        count = 1
    elif any(output.size < _SMALL_OUTPUT for output in run.outputs.values()):
        count = _DRAWS_IF_SMALL
    pairs = list(enumerate(zip(run.inputs, elements, strict=True)))
    draws = [
        evaluate([nudged(array, element, draw * len(pairs) + n) for n, (array, element) in pairs])
        for draw in range(count if run.outputs else 0)
    ]
    return {
        n: noise_of([np.atleast_1d(draw.outputs[n]) for draw in draws], np.atleast_1d(output))
        for n, output in run.outputs.items()
    }


def _save(run: _Run, noise: dict[int, Noise], folder: Path) -> InputSet:
    def saved(name: str, array: Array) -> str:
        np.save(folder / name, array)
        return f"{folder.name}/{name}"

    folder.mkdir()
    is_new = run.name and run.outputs
    inputs = [saved(f"input{n}.npy", array) for n, array in enumerate(run.inputs) if is_new]
    outputs = {n: saved(f"output{n}.npy", array) for n, array in run.outputs.items()}
    return InputSet(run.name, inputs, outputs, noise)


if __name__ == "__main__":
    serve(write_reference)
