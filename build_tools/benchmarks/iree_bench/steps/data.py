"""The data of a case: its inputs, and the outputs that they must give."""

from pathlib import Path
from typing import NamedTuple

from iree_bench.errors import BenchError
from iree_bench.steps.cache.entries import HeldFile, Key, held, write_info
from iree_bench.steps.context import Context
from iree_bench.steps.entry_point import EntryPoint, Value, check_elements
from iree_bench.steps.fetch.formats import refuse_stand_ins
from iree_bench.steps.importing import Original
from iree_bench.steps.signatures import Argument
from iree_bench.steps.user_files import snapshot
from iree_bench.steps.worker import WorkerError, package_version, run_worker
from iree_bench.suite.plan import Model
from iree_bench.tree.values import Tensor, parse_tensor, signless

_ARRAY = "array.npy"


class Reference(NamedTuple):
    inputs: list[Value]
    outputs: list[HeldFile]
    origin: str


def read_value(context: Context, text: str, keyword: str) -> Value:
    """One entry of FUNCTION_INPUTS or EXPECTED_OUTPUTS, as the plan spells it."""
    declared, is_file, path = text.partition("@")
    tensor = parse_tensor(declared.removesuffix("="))
    if not is_file:
        if tensor:
            check_elements(tensor, keyword)
        return Value(tensor, number="" if tensor else text)
    file = snapshot(context, Path(path))
    tensor = tensor or _tensor_in_npy(context, file)
    return Value(tensor, _as_npy(context, Value(tensor, file), tensor.element))


def make_reference(
    context: Context, model: Model, original: Original, entry: EntryPoint
) -> Reference:
    if model.expected_outputs:
        values = [read_value(context, text, "EXPECTED_OUTPUTS") for text in model.expected_outputs]
        outputs = [_stored(context, value) for value in values]
        return Reference(entry.inputs, outputs, "EXPECTED_OUTPUTS")
    if original.format == "tflite":
        framework, version = "LiteRT", package_version("ai_edge_litert", "ai-edge-litert")
    elif original.format == "onnx":
        framework, version = "onnxruntime", package_version("onnxruntime", "onnxruntime", "onnx")
    else:
        raise BenchError(
            "VERIFY needs a framework to ask for the right outputs, and MLIR has none. Give "
            "EXPECTED_OUTPUTS as well, or remove VERIFY."
        )
    files = [_stored(context, value, seed) for seed, value in enumerate(entry.inputs)]
    facts = {"entry": entry.function, "inputs": " ".join(file.sha256 for file in files)}
    key = Key("reference", {**original.facts(), **facts, "framework": version})

    def produce(folder: Path) -> None:
        request = {"entry": entry.function, "inputs": [file.path for file in files]}
        log = context.logs / f"{key.name}.log"
        try:
            run_worker("reference", original.request() | request, folder, log)
        except WorkerError as error:
            raise BenchError(
                f"{framework} cannot run {model.shown_source} for VERIFY: {error}\n"
                "Give EXPECTED_OUTPUTS instead, or remove VERIFY."
            ) from error

    result = context.store.run(key, produce)
    outputs = [held(result, f"{position}.npy") for position in range(len(result.index.files))]
    inputs = [Value(value.tensor, file) for value, file in zip(entry.inputs, files, strict=True)]
    return Reference(inputs, outputs, framework)


def with_elements_of(
    context: Context, inputs: list[Value], arguments: list[Argument]
) -> list[Value]:
    """The inputs in the element types that a module takes, which its flags may have changed."""
    converted = []
    for value, argument in zip(inputs, arguments, strict=False):
        if value.tensor and signless(argument.element) not in ("", signless(value.tensor.element)):
            file = value.file and _as_npy(context, value, argument.element)
            value = Value(value.tensor._replace(element=argument.element), file)
        converted.append(value)
    return converted + inputs[len(converted) :]


def _stored(context: Context, value: Value, seed: int | None = None) -> HeldFile:
    """A value as a file. With a seed, a bare shape stands for random values and not for zeros."""
    if value.file:
        return value.file
    tensor = value.tensor or Tensor((), "f64", value.number)
    return _as_npy(context, Value(tensor), tensor.element, None if tensor.contents else seed)


def _as_npy(context: Context, value: Value, element: str, seed: int | None = None) -> HeldFile:
    tensor, file = value.tensor, value.file
    assert tensor is not None

    def produce(folder: Path) -> None:
        from iree_bench.steps import arrays

        if seed is None:
            array = arrays.array_of(tensor, file.path if file else None)
        else:
            array = arrays.seeded_array(tensor, seed)
        arrays.save(array, element, folder / _ARRAY)

    facts = {"tensor": str(tensor), "file": file.sha256 if file else "", "seed": str(seed)}
    key = Key("array", facts | {"as": element})
    return held(context.store.run(key, produce, cached=False), _ARRAY)


def _tensor_in_npy(context: Context, file: HeldFile) -> Tensor:
    def produce(folder: Path) -> None:
        from iree_bench.steps import arrays

        refuse_stand_ins(file.path, file.path.name)
        write_info(folder, arrays.tensor_in_npy(file.path))

    key = Key("array-type", {"file": file.sha256})
    return context.store.run(key, produce, cached=False).info(Tensor)
