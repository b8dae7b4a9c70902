"""`iree-bench-baseline`: the tool of a baseline's case.

Its start-up time and its memory are reported as the runtime's, so it loads little else.
"""

import gc
import importlib
import os
import re
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from iree_bench.baselines.options import parse_options
from iree_bench.baselines.serving import SERVE, serve
from iree_bench.baselines.timing import (
    Repetition,
    Stopwatch,
    dispatch_row,
    finish_report,
    start_report,
)
from iree_bench.errors import BenchError, InputError, UnreachableError, exit_status_of
from iree_bench.text import count, shorten
from iree_bench.toolchain.engines import ENGINES
from iree_bench.tree.flagfile import split_scope
from iree_bench.tree.values import is_npy_file, parse_tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from iree_bench.baselines.engine import Loaded

_MOST_ERROR_CHARACTERS = 600
_FEWEST_PROFILED_CALLS = 3


def main() -> int:
    # Loading NumPy would start a pool of threads, whose spinning counts as this process's time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # onnxruntime reports its own start, before its API can tell it not to.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    return exit_status_of(_run)


def _run() -> None:
    arguments, model = sys.argv[1:], _HeldModel()
    if arguments and arguments[0].startswith(SERVE):
        replies = Path(arguments[0].removeprefix(SERVE))
        serve(replies, lambda each: _launch(model, parse_options(each)))
    else:
        options = parse_options(arguments)
        _print_times(_launch(model, options), options)


class _HeldModel:
    """The launches of one process differ only in their inputs, outputs and number of calls."""

    def __init__(self) -> None:
        self._loaded: Loaded | None = None
        self._inputs: list[NDArray[Any]] = []

    def ready_for(self, options: Namespace) -> "Loaded":
        inputs = list(map(read_input, options.input))
        if self._loaded and not _are_equal(inputs, self._inputs):
            if self._loaded.feed and _types_of(inputs) == _types_of(self._inputs):
                self._loaded.feed(inputs)
            else:
                self._loaded = None
        self._loaded, self._inputs = self._loaded or _load(options, inputs), inputs
        return self._loaded


def _launch(model: _HeldModel, options: Namespace) -> list[Repetition]:
    options.threads = options.threads or _physical_cores()
    try:
        return _measure(model.ready_for(options), options)
    except (BenchError, OSError):
        raise
    except Exception as error:  # Each runtime has error classes of its own.
        # OpenVINO starts with the places in its source that passed the error on.
        said = " ".join(re.sub(r"Exception from \S+:\n", "", str(error)).split()) or repr(error)
        title = ENGINES[options.engine].title
        raise BenchError(
            f"{title} cannot run the model: {shorten(said, _MOST_ERROR_CHARACTERS)}\n"
            "Check the model and its inputs, or choose other BASELINES (--baseline)."
        ) from error


def _load(options: Namespace, inputs: "list[NDArray[Any]]") -> "Loaded":
    from iree_bench.baselines.engine import LoadRequest

    engine, on_gpu = ENGINES[options.engine], bool(options.device)
    side_files = {unquote(name): Path(file) for name, file in map(split_scope, options.parameters)}
    for file in (options.module, *side_files.values()):
        file.stat()
    if on_gpu:
        if not engine.gpu_settings:
            raise InputError(f"{engine.title} runs only on the CPU. Leave out --device.")
        _show_only(options.device)
    if engine.compiles_cpp and (obstacle := engine.obstacle()):
        raise UnreachableError(obstacle)
    request = LoadRequest(
        options.module, options.function, inputs, options.threads, side_files, on_gpu, options.tf32
    )
    try:
        module = importlib.import_module(f"iree_bench.baselines.{options.engine.replace('-', '_')}")
        loaded: Loaded = module.load(request)
    except ModuleNotFoundError as error:
        raise UnreachableError(f"{engine.missing} ({error})") from error
    return loaded


def _show_only(gpu: str) -> None:
    """IREE's number for a GPU counts among those that are visible."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None and gpu.isdecimal():
        gpu = "".join(visible.split(",")[int(gpu) :][:1])
    os.environ["CUDA_VISIBLE_DEVICES"] = gpu


def _measure(loaded: "Loaded", options: Namespace) -> list[Repetition]:
    gc.freeze()  # Or a collection would walk all of the runtime's objects in a timed call.
    stopwatch, (iterations, seconds) = Stopwatch(loaded.call), options.benchmark_min_time
    context = {"engine": options.engine, "threads": options.threads, "notes": loaded.notes}
    context |= {"compile_s": loaded.compile_s, "is_from_cache": loaded.is_from_cache}
    with (options.benchmark_out or Path(os.devnull)).open("w", encoding="utf-8") as report:
        start_report(report, context)
        timed = [stopwatch.time(iterations) if iterations else stopwatch.time_at_least(seconds)]
        timed += (
            stopwatch.time(timed[0].iterations) for _ in range(options.benchmark_repetitions - 1)
        )
        kernels = _kernel_rows(loaded, timed[0].iterations) if options.dispatch_statistics else []
        finish_report(report, _rows(timed, options) + kernels)
    if options.output:
        _write_outputs(loaded.outputs(stopwatch.last_result), options.output)
    return timed


def _rows(timed: list[Repetition], options: Namespace) -> list[dict[str, object]]:
    name = f"BM_{options.function}/process_time/real_time"
    return [repetition.row(name, index) for index, repetition in enumerate(timed)]


def _kernel_rows(loaded: "Loaded", calls: int) -> list[dict[str, object]]:
    import statistics

    if not loaded.profile:
        raise InputError("This runtime has no profiler here. Leave out --dispatch_statistics.")
    return [
        dispatch_row(kernel.kind, statistics.median(times)) | {"label": kernel.label}
        for kernel, times in loaded.profile(max(calls, _FEWEST_PROFILED_CALLS)).items()
    ]


def _print_times(timed: list[Repetition], options: Namespace) -> None:
    engine = ENGINES[options.engine].described(on_gpu=bool(options.device), tf32=options.tf32)
    print(engine if options.device else f"{engine}, {count(options.threads, 'thread')}")
    for row in _rows(timed, options):
        times = f"{row['real_time']:.4g} ms a call, {row['cpu_time']:.4g} ms of CPU"
        print(f"{row['name']}  {times}, {count(timed[0].iterations, 'call')}")


def _types_of(arrays: "list[NDArray[Any]]") -> list[object]:
    return [(array.dtype, array.shape) for array in arrays]


def _are_equal(these: "list[NDArray[Any]]", those: "list[NDArray[Any]]") -> bool:
    pairs = zip(these, those, strict=False)
    return _types_of(these) == _types_of(those) and all(
        a.tobytes() == b.tobytes() for a, b in pairs
    )


def read_input(text: str) -> "NDArray[Any]":
    from iree_bench.tree import arrays

    declared, has_file, name = text.partition("@")
    file = Path(name) if has_file else None
    tensor = parse_tensor(declared.removesuffix("="))
    if file and not declared:
        tensor = arrays.tensor_in_npy(file)
    if tensor is None:
        raise InputError(f"--input={text} is not a tensor. Write 1x4xf32, 2xi32=1 2 or @FILE.npy.")
    return arrays.array_of(tensor, file).copy()


def _write_outputs(outputs: "Sequence[NDArray[Any]]", targets: list[str]) -> None:
    import numpy as np

    if len(targets) > len(outputs):
        raise InputError(f"The model has only {count(len(outputs), 'output')}. Remove an --output.")
    for output, target in zip(outputs, targets, strict=False):
        if not target.startswith("@"):
            raise InputError(f"--output={target} names no file. Write --output=@FILE.npy.")
        with Path(target[1:]).open("wb") as file:
            np.save(file, output) if is_npy_file(target) else file.write(output.tobytes())


def _physical_cores() -> int:
    """IREE's default is a worker for each."""
    import psutil

    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else psutil.cpu_count()
    return min(usable or 1, psutil.cpu_count(logical=False) or usable or 1)


if __name__ == "__main__":
    sys.exit(main())
