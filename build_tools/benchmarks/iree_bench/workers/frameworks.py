"""Running a model in its own framework, on one thread: the same sums in the same order anywhere."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from iree_bench.answers.errors import Array
from iree_bench.toolchain.model_formats import FORMATS
from iree_bench.workers.protocol import WorkerRequest

_OLDEST_ONNXRUNTIME_OPSET = 7
# These give NaN for some finite values.
_PARTIAL_ONNX_OPERATORS = ("Acos", "Acosh", "Asin", "Atanh", "Log", "Pow", "ReduceLogSum", "Sqrt")
# These can turn a NaN into a number, and runtimes differ in whether they do. A Where that drops
# one is the model's own guard.
_HIDING_ONNX_OPERATORS = re.compile(r"Max|Min|[Rr]elu|Clip|TopK|Cast|Quantize|Hard|Sign")
_HIDING_TORCH_OPERATORS = re.compile(r"max|min|relu|clamp|hard|sort|topk|sign|_to_copy")


class Evaluation(NamedTuple):
    outputs: list[Array]
    # A NaN reached an operator that can hide it, such as a maximum.
    met_nan: bool = False


# Inputs and outputs are in IREE's order. Every call starts from the model's first state.
Evaluate = Callable[[list[Array]], Evaluation]


def opened(
    request: WorkerRequest, scratch: Path, *, optimised: bool = False
) -> AbstractContextManager[Evaluate]:
    """The framework's plainest path, or else the one with its optimisations."""
    return _OPENERS[FORMATS[request["format"]].engine](request, scratch, optimised)


@contextmanager
def _litert(request: WorkerRequest, _: Path, optimised: bool) -> Iterator[Evaluate]:
    from iree_bench.workers.litert import Function

    content = Path(request["model"]).read_bytes()

    def evaluate(inputs: list[Array]) -> Evaluation:
        function = Function(content, request["entry"], optimised=optimised)
        outputs = function(inputs)
        return Evaluation(outputs, not optimised and _has_nan(function.float_values()))

    yield evaluate


@contextmanager
def _onnxruntime(request: WorkerRequest, scratch: Path, optimised: bool) -> Iterator[Evaluate]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Or loading it reports usage to its maker.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
    options.intra_op_num_threads = 1
    options.graph_optimization_level = (
        levels.ORT_ENABLE_ALL if optimised else levels.ORT_DISABLE_ALL
    )
    # A packed copy of the weights would double the memory, to speed up a few calls.
    options.add_session_config_entry("session.disable_prepacking", "1")
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        model, count = _for_onnxruntime(request, Path(folder), watching=not optimised)
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        names = [argument.name for argument in session.get_inputs()]

        def evaluate(inputs: list[Array]) -> Evaluation:
            results = session.run(None, dict(zip(names, inputs, strict=True)))
            return Evaluation(results[:count], _has_nan(results[count:]))

        yield evaluate
        session = None  # Free its memory, though the caller may still hold the function.


def _for_onnxruntime(request: WorkerRequest, folder: Path, *, watching: bool) -> tuple[Path, int]:
    """The file, and the number of its own outputs. With `watching`, more outputs follow those."""
    import onnx

    from iree_bench.workers.onnx_files import gather, load_without_data, upgraded

    path, edited = gather(request, folder), folder / "iree-bench-reference.onnx"
    model, more = load_without_data(path), onnx.ModelProto()
    opsets = (each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    # Any other gets the user's own file, so that a bad upgrade for IREE shows too.
    if any(version < _OLDEST_ONNXRUNTIME_OPSET for version in opsets):
        model = upgraded(model)
        (path := edited).write_bytes(model.SerializeToString())
    for name in _may_hide_a_nan(model.graph) if watching else ():
        more.graph.output.add(name=name)
    if more.graph.output:
        path = path if path == edited else shutil.copyfile(path, edited)
        with path.open("ab") as file:  # Protobuf merges what follows a message into it.
            file.write(more.SerializeToString())
    return path, len(model.graph.output)


def _may_hide_a_nan(graph: Any) -> list[str]:
    """The tensors that can hold a NaN, and that go into an operator which can hide it."""
    suspect: set[str] = set()
    watched: set[str] = set()
    for node in graph.node:
        inputs = suspect.intersection(node.input)
        if inputs or node.op_type in _PARTIAL_ONNX_OPERATORS:
            suspect.update(filter(None, node.output))
        if _HIDING_ONNX_OPERATORS.search(node.op_type):
            watched |= inputs
    return sorted(watched - {value.name for value in graph.output})


@contextmanager
def _pytorch(request: WorkerRequest, _: Path, optimised: bool) -> Iterator[Evaluate]:
    import torch
    from torch.export.graph_signature import InputKind
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils._python_dispatch import TorchDispatchMode

    from iree_bench.workers.pt2_programs import Programs, arrays_from

    torch.set_num_threads(1)
    function = Programs(Path(request["model"]), request["external_data"]).load(request["entry"])
    kinds = [spec.kind for spec in function.program.graph_signature.input_specs]

    class NanWatch(TorchDispatchMode):  # type: ignore[misc]
        met_nan = False

        def __torch_dispatch__(
            self, op: Any, _types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            if _HIDING_TORCH_OPERATORS.search(op.name()):
                tensors = (each for each in args if isinstance(each, torch.Tensor))
                self.met_nan |= any(tensor.isnan().any() for tensor in tensors)
            return op(*args, **(kwargs or {}))

    def evaluate(inputs: list[Array]) -> Evaluation:
        arguments = zip(kinds, function.bound(function.tensors_from(inputs)), strict=True)
        is_state = (InputKind.BUFFER, InputKind.CONSTANT_TENSOR)
        fresh = [value.clone() if kind in is_state else value for kind, value in arguments]
        torch.backends.mkldnn.enabled = optimised
        if optimised:
            return Evaluation(arrays_from(function.run(fresh)))
        with sdpa_kernel(SDPBackend.MATH), NanWatch() as watch:
            results = function.run(fresh)
        return Evaluation(arrays_from(results), watch.met_nan)

    with torch.no_grad():
        yield evaluate


@contextmanager
def _jax(request: WorkerRequest, _: Path, _optimised: bool) -> Iterator[Evaluate]:
    """An exported function runs only through XLA."""
    from iree_bench.workers import jax_exports

    jax_exports.use_threads(1)
    exported = jax_exports.read_export(Path(request["model"]))
    compiled: list[Callable[..., list[Array]]] = []

    def evaluate(inputs: list[Array]) -> Evaluation:
        placed = jax_exports.placed(exported, inputs)
        if not compiled:
            compiled.append(jax_exports.lowered(exported, placed, "cpu").compile())
        return Evaluation(jax_exports.arrays_from(compiled[0](*placed)))

    yield evaluate


def _has_nan(arrays: Iterable[Array]) -> bool:
    return any(np.isnan(array).any() for array in arrays)


_OPENERS = {"litert": _litert, "onnxruntime": _onnxruntime, "pytorch": _pytorch, "jax": _jax}
