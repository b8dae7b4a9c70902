"""Choosing the entry function and its inputs, or checking those that the user gave."""

import math
from typing import NamedTuple

from iree_bench.errors import BenchError
from iree_bench.steps.cache.entries import HeldFile
from iree_bench.steps.signatures import Argument
from iree_bench.text import count, did_you_mean, some_of
from iree_bench.tree.values import Tensor, elements_of, is_number, signless


class Value(NamedTuple):
    """An input or an expected output: a tensor, perhaps from a file; or else a plain number."""

    tensor: Tensor | None
    file: HeldFile | None = None
    number: str = ""

    def __str__(self) -> str:
        return self.tensor.type if self.tensor else self.number


class EntryPoint(NamedTuple):
    function: str
    inputs: list[Value]


def choose_entry_point(
    functions: dict[str, list[Argument]], function: str, inputs: list[Value], shown: str
) -> EntryPoint:
    name = function or _default_function(functions, shown)
    if name not in functions:
        raise BenchError(
            f'{shown} has no ENTRY_FUNCTION "{name}".{did_you_mean(name, functions)} '
            f"It has: {some_of(functions, 20)}."
        )
    arguments = functions[name]
    if not inputs:
        return EntryPoint(name, [_default_value(argument, name) for argument in arguments])
    if len(inputs) != len(arguments) or not all(map(_fits, inputs, arguments)):
        raise BenchError(
            f"FUNCTION_INPUTS do not fit the function {name} of {shown}.\n"
            f"  it takes: {','.join(map(str, arguments)) or 'nothing'}\n"
            f"  given:    {','.join(map(str, inputs))}\n"
            "Correct them, or leave FUNCTION_INPUTS out to have them read from the model."
        )
    return EntryPoint(name, inputs)


def check_elements(tensor: Tensor, keyword: str) -> None:
    """A tensor's values are all written out, or one stands for all."""
    elements, size = elements_of(tensor), math.prod(tensor.shape)
    if len(elements) not in (0, 1, size) or not all(map(is_number, elements)):
        raise BenchError(
            f"{keyword}: {tensor.type} needs {count(size, 'number')}, or one for all, but has "
            f'"{tensor.contents[:60]}".'
        )


def _default_function(functions: dict[str, list[Argument]], shown: str) -> str:
    if len(functions) == 1 or "main" in functions:
        return "main" if "main" in functions else next(iter(functions))
    raise BenchError(
        f"{shown} has several entry functions: {some_of(functions, 20)}. Choose one in the "
        f'model\'s record: MODULES "SOURCE;<file>;ENTRY_FUNCTION;{next(iter(functions))}"'
    )


def _default_value(argument: Argument, function: str) -> Value:
    if argument.shape is not None:
        sizes = tuple(1 if size is None else size for size in argument.shape)
        return Value(Tensor(sizes, argument.element))
    if argument.is_scalar:
        return Value(None, number="0")
    raise BenchError(
        f"The function {function} takes a {argument.text}, whose shape cannot be read from the "
        "model. Give FUNCTION_INPUTS."
    )


def _fits(value: Value, argument: Argument) -> bool:
    if argument.shape is None:
        return not argument.is_scalar or value.tensor is None
    if value.tensor is None or len(value.tensor.shape) != len(argument.shape):
        return False
    sizes = zip(value.tensor.shape, argument.shape, strict=True)
    given, wanted = signless(value.tensor.element), signless(argument.element)
    # Compile flags can change a float's width. Either width is right, and the inputs will follow.
    is_demoted = (wanted, given) in (("f32", "f16"), ("f64", "f32")) and value.file is None
    return (given == wanted or is_demoted) and all(b in (None, a) for a, b in sizes)
