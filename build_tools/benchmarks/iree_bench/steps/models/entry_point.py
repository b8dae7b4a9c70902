"""Choosing the entry function and its inputs, or checking those that the user gave."""

import math
import re
from typing import NamedTuple

from iree_bench.errors import InputError, about
from iree_bench.steps.cache.entries import HeldFile
from iree_bench.text import did_you_mean, some_of
from iree_bench.tree.signatures import Argument, Signature
from iree_bench.tree.values import Tensor, numbers_of, shape_fits, signless

# The types into which the compiler's flags can turn a function's own.
_RETYPED = {
    "f64": ("f32", "f16"),
    "f32": ("f16",),
    "f16": ("f32",),
    "bf16": ("f32",),
    "i64": ("i32",),
    "complex<f64>": ("complex<f32>",),
}
_TAKES_TENSORS = re.compile(r"(?!.*!torch\.str)(!hal\.buffer|(!torch\.v?)?tensor|tuple|!\w+$)")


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
    functions: dict[str, list[Argument]],
    function: str,
    inputs: list[Value],
    shown: str,
    results: dict[str, list[Argument]] | None = None,
) -> EntryPoint:
    name = function or _default_function(functions, shown)
    if name not in functions:
        raise InputError(
            f'{shown} has no ENTRY_FUNCTION "{name}".{did_you_mean(name, functions)} '
            f"It has: {some_of(functions, 20)}."
        )
    arguments = functions[name]
    if not inputs:
        signature = Signature(arguments, (results or {}).get(name, []))
        return EntryPoint(name, [_default_value(a, name, signature) for a in arguments])
    check_inputs(inputs, arguments, None, f"{name} of {shown}")
    return EntryPoint(name, inputs)


def check_inputs(
    inputs: list[Value], arguments: list[Argument], compiled: list[Argument] | None, function: str
) -> None:
    """`compiled` is what the module takes. Until then, any type that flags can give fits."""
    if not _all_fit(inputs, arguments, compiled, is_input=True):
        raise InputError(
            f"FUNCTION_INPUTS do not fit the function {function}.\n"
            f"  it takes: {','.join(map(str, compiled or arguments)) or 'nothing'}\n"
            f"  given:    {','.join(map(str, inputs))}\n"
            "Correct them, or leave FUNCTION_INPUTS out to have them read from the model."
        )


def check_outputs(
    outputs: list[Value], results: list[Argument], compiled: list[Argument], function: str
) -> None:
    if not _all_fit(outputs, results, compiled, is_input=False):
        raise InputError(
            f"EXPECTED_OUTPUTS do not fit the function {function}.\n"
            f"  it returns: {','.join(map(str, compiled)) or 'nothing'}\n"
            f"  given:      {','.join(map(str, outputs))}\n"
            "Give one value for each result, in its shape and type."
        )


def check_elements(tensor: Tensor, keyword: str) -> None:
    """A tensor's values are all written out, or one stands for all, and its type holds them."""
    with about(keyword):
        numbers_of(tensor)


def _default_function(functions: dict[str, list[Argument]], shown: str) -> str:
    if "main" in functions:
        return "main"
    if len(functions) == 1:
        return next(iter(functions))
    raise InputError(
        f"{shown} has several entry functions: {some_of(functions, 20)}. Choose one in the "
        f'model\'s record: MODULES "SOURCE;<file>;ENTRY_FUNCTION;{next(iter(functions))}"'
    )


def _default_value(argument: Argument, function: str, signature: Signature) -> Value:
    shaped, stored = argument, argument.stores_result
    if argument.is_buffer and stored is not None and stored < len(signature.results):
        shaped = signature.results[stored]
    # A buffer for a result of unknown size could be too small.
    if shaped.shape is not None and not (argument.is_buffer and None in shaped.shape):
        sizes = tuple(1 if size is None else size for size in shaped.shape)
        return Value(Tensor(sizes, shaped.element, is_buffer=argument.is_buffer))
    if argument.is_scalar:
        return Value(None, number="0")
    if not _TAKES_TENSORS.match(argument.text):
        raise InputError(
            f"The function {function} takes a {argument.text}, and a benchmark can pass only "
            "tensors and numbers."
        )
    example = "&4xf32" if argument.is_buffer else "4xf32"
    raise InputError(
        f"The function {function} takes a {argument.text}, whose shape cannot be read from the "
        f"model. Give FUNCTION_INPUTS, with a value such as {example} for it."
    )


def _all_fit(
    values: list[Value], written: list[Argument], compiled: list[Argument] | None, *, is_input: bool
) -> bool:
    if compiled is not None and len(compiled) != len(written):
        written = compiled  # The compiler has flattened a tuple.
    if len(values) != len(written):
        return False
    for position, (value, argument) in enumerate(zip(values, written, strict=True)):
        own = signless(argument.element or argument.scalar_element)
        elements = {own, *(_RETYPED.get(own, ()) if compiled is None else ())}
        if compiled:
            elements.add(signless(compiled[position].element or compiled[position].scalar_element))
        if is_input and own == "i1":
            elements.add("i8")  # As the runtime's own tools take it.
        if not _fits(value.tensor, argument, elements, is_input=is_input):
            return False
    return True


def _fits(tensor: Tensor | None, argument: Argument, elements: set[str], *, is_input: bool) -> bool:
    if tensor is None:  # A bare number. As an output it may stand for a tensor of one element.
        is_single = argument.shape is not None and set(argument.shape) <= {1, None}
        return argument.is_scalar or (is_single and not is_input)
    if argument.shape is None and not argument.is_scalar:  # Its type says nothing of its contents.
        return argument.is_buffer or not tensor.is_buffer
    if tensor.is_buffer or signless(tensor.element) not in elements:
        return False
    if argument.shape is None:
        return math.prod(tensor.shape) == 1 and not (is_input and tensor.shape)
    return shape_fits(tensor.shape, argument.shape)
