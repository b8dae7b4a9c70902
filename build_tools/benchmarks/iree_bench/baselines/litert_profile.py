"""LiteRT's profiler, which only its C API has. XNNPACK's events tell a kind, and no node."""

import ctypes
from collections import defaultdict
from ctypes import c_char, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import ai_edge_litert

from iree_bench.baselines.engine import LoadRequest
from iree_bench.errors import BenchError
from iree_bench.toolchain.kernels import Kernel
from iree_bench.workers.litert import pin_shapes

_CPU, _FOR_WRITING = 1, 1
_OPERATOR, _OF_A_DELEGATE = 2, 8  # Types of event.
_TENSOR_TYPE = c_char * 1024  # It is only passed on, so any room that is large enough will do.
_KEEP = ctypes.CFUNCTYPE(None, c_void_p)(lambda _payload: None)
_PRODUCTS = ("CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL")
# The operators that XNNPACK's kernels stand for, where a kernel's name is not its operator's.
_OPS = {
    "Convolution": ("CONV_2D", "DEPTHWISE_CONV_2D"),
    "Fully Connected": _PRODUCTS,
    "Batch Matrix Multiply": _PRODUCTS,
    "Deconvolution": ("TRANSPOSE_CONV", "Convolution2DTransposeBias"),
    "Max Pooling": ("MAX_POOL_2D",),
    "Average Pooling": ("AVERAGE_POOL_2D",),
    "Clamp": ("RELU", "RELU6", "RELU_N1_TO_1"),
    "Sigmoid": ("LOGISTIC",),
    "HardSwish": ("HARD_SWISH",),
    "Multiply": ("MUL",),
    "Subtract": ("SUB",),
    "Divide": ("DIV",),
    "Constant Pad": ("PAD", "PADV2"),
    "Slice": ("SLICE", "STRIDED_SLICE"),
    "Static Reshape": ("RESHAPE", "EXPAND_DIMS", "SQUEEZE"),
    "Copy": ("CONCATENATION", "SPLIT"),
}


class _Event(ctypes.Structure):
    """ProfiledEventData, of litert/c/litert_profiler_event.h."""

    _fields_ = (
        ("tag", c_char_p),
        ("type", c_int),
        ("start_us", c_uint64),
        ("elapsed_us", c_uint64),
        ("memory", c_size_t * 6),
        ("metadata", c_uint64 * 2),
        ("source", c_int),
    )


class _Library:
    def __init__(self) -> None:
        folder = Path(ai_edge_litert.__file__).parent
        if not (file := next(folder.glob("libLiteRt.*"), None)):
            raise BenchError("This LiteRT has no libLiteRt, which holds its profiler.")
        self._library = ctypes.CDLL(str(file))

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, f"LiteRt{name}")(*arguments):
            raise BenchError(f"LiteRT's profiler failed: LiteRt{name} gave the status {status}.")

    def get(self, name: str, *arguments: object, kind: Any = c_void_p) -> Any:
        self.call(name, *arguments, ctypes.byref(result := kind()))
        return result

    def destroy(self, compiled: object) -> None:
        self._library.LiteRtDestroyCompiledModel(compiled)

    def items(self, owner: object, count: str, item: str) -> list[c_void_p]:
        total = self.get(count, owner, kind=c_size_t).value
        return [self.get(item, owner, c_size_t(number)) for number in range(total)]


def kernel_times(request: LoadRequest, calls: int) -> dict[Kernel, list[float]]:
    c, shapes = _Library(), [list(array.shape) for array in request.inputs]
    content = pin_shapes(request.model.read_bytes(), request.function, shapes)
    environment = c.get("CreateEnvironment", 0, None)
    model = c.get("CreateModelFromBuffer", environment, content, c_size_t(len(content)))
    options = c.get("CreateOptions")
    c.call("SetOptionsHardwareAccelerators", options, _CPU)
    settings = {
        b"runtime_options_string": b"enable_profiling = true\n",
        b"cpu_options": b"num_threads = %d\n" % request.threads,
    }
    for name, text in settings.items():
        c.call("AddOpaqueOptions", options, c.get("CreateOpaqueOptions", name, text, _KEEP))
    compiled = c.get("CreateCompiledModel", environment, model, options)
    try:
        arguments = _arguments(c, environment, model, compiled, request)
        profiler, times = c.get("CompiledModelGetProfiler", compiled), defaultdict(list)
        c.call("RunCompiledModel", compiled, *arguments)  # The first call has more events.
        for _ in range(calls):
            c.call("StartProfiler", profiler)
            c.call("RunCompiledModel", compiled, *arguments)
            c.call("StopProfiler", profiler)
            for position, event in enumerate(_events(c, profiler)):
                times[_kernel(position, event)].append(event.elapsed_us / 1000)
    finally:
        c.destroy(compiled)  # Its threads would stay.
    return times


def _arguments(
    c: _Library, environment: object, model: object, compiled: object, request: LoadRequest
) -> list[object]:
    """Of a call: the signature's number, and the count and the buffers of inputs and outputs."""
    signatures = c.items(model, "GetNumModelSignatures", "GetModelSignature")
    keys = [c.get("GetSignatureKey", each, kind=c_char_p).value.decode() for each in signatures]
    number = c_size_t(keys.index(request.function) if keys[1:] else 0)
    signature = signatures[number.value]
    graph = c.get("GetSignatureSubgraph", signature)
    in_order = [each.value for each in c.items(graph, "GetNumSubgraphInputs", "GetSubgraphInput")]
    values, arguments = dict(request.inputs_for(in_order)), list[object]([number])
    for side in ("Input", "Output"):
        buffers = []
        tensors = c.items(signature, f"GetNumSignature{side}s", f"GetSignature{side}TensorByIndex")
        for position, tensor in enumerate(tensors):
            type_ = c.get("GetRankedTensorType", tensor, kind=_TENSOR_TYPE)
            getter = f"GetCompiledModel{side}BufferRequirements"
            needs = c.get(getter, compiled, number, c_size_t(position))
            buffer = c.get("CreateManagedTensorBufferFromRequirements", environment, type_, needs)
            if side == "Input":
                _fill(c, buffer, values[tensor.value].tobytes())
            buffers.append(buffer)
        arguments += [c_size_t(len(buffers)), (c_void_p * len(buffers))(*buffers)]
    return arguments


def _fill(c: _Library, buffer: object, content: bytes) -> None:
    room = c.get("GetTensorBufferSize", buffer, kind=c_size_t).value
    c.call("LockTensorBuffer", buffer, ctypes.byref(address := c_void_p()), _FOR_WRITING)
    ctypes.memmove(address, content, min(room, len(content)))
    c.call("UnlockTensorBuffer", buffer)


def _events(c: _Library, profiler: object) -> list[_Event]:
    count = c.get("GetNumProfilerEvents", profiler, kind=c_int).value
    c.call("GetProfilerEvents", profiler, count, events := (_Event * count)())
    return [event for event in events if event.type in (_OPERATOR, _OF_A_DELEGATE)]


def _kernel(position: int, event: _Event) -> Kernel:
    tag = event.tag.decode(errors="replace")
    if tag in ("WHILE", "IF"):
        raise BenchError("LiteRT's profiler counts the work in a loop or a branch twice.")
    name = tag.partition(" (")[0]
    return Kernel(position, tag, ops=_OPS.get(name, (name, name.upper().replace(" ", "_"))))
