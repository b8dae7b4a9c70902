"""`iree-bench-baseline`: the tool of a baseline's case.

Its start-up time and its memory are reported as the runtime's, so it loads little else.
"""

import gc
import importlib
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from iree_bench.baselines.options import parse_options
from iree_bench.baselines.timing import Stopwatch, finish_report, start_report
from iree_bench.errors import BenchError, InputError, UnreachableError, exit_status_of
from iree_bench.text import count
from iree_bench.toolchain.engines import ENGINES
from iree_bench.tree.flagfile import split_scope
from iree_bench.tree.values import is_npy_file, parse_tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from iree_bench.baselines.engine import Loaded


def main() -> int:
    # Loading NumPy would start a pool of threads, whose spinning counts as this process's time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return exit_status_of(_run)


def _run() -> None:
    options = parse_options(sys.argv[1:])
    options.threads = options.threads or _physical_cores()
    try:
        _measure(_load(options), options)
    except (BenchError, OSError):
        raise
    except Exception as error:  # Each runtime has error classes of its own.
        raise BenchError(
            f"{ENGINES[options.engine].title} cannot run {options.module.name}: {error}\n"
            "Check the model and its inputs, or remove BASELINES from its suite."
        ) from error


def _load(options: Namespace) -> "Loaded":
    from iree_bench.baselines.engine import LoadRequest

    side_files = {unquote(name): Path(file) for name, file in map(split_scope, options.parameters)}
    for file in (options.module, *side_files.values()):
        file.stat()
    inputs = list(map(_read_input, options.input))
    try:
        engine = importlib.import_module(f"iree_bench.baselines.{options.engine}")
    except ModuleNotFoundError as error:
        raise UnreachableError(f"{ENGINES[options.engine].missing} ({error})") from error
    loaded: Loaded = engine.load(
        LoadRequest(options.module, options.function, inputs, options.threads, side_files)
    )
    return loaded


def _measure(loaded: "Loaded", options: Namespace) -> None:
    gc.freeze()  # Or a collection would walk all of the runtime's objects in a timed call.
    stopwatch, (iterations, seconds) = Stopwatch(loaded.call), options.benchmark_min_time
    with (options.benchmark_out or Path(os.devnull)).open("w", encoding="utf-8") as report:
        start_report(report, {"engine": options.engine, "threads": options.threads})
        timed = [stopwatch.time(iterations) if iterations else stopwatch.time_at_least(seconds)]
        timed += (
            stopwatch.time(timed[0].iterations) for _ in range(options.benchmark_repetitions - 1)
        )
        name = f"BM_{options.function}/process_time/real_time"
        rows = [repetition.row(name, index) for index, repetition in enumerate(timed)]
        finish_report(report, rows)
    if options.output:
        _write_outputs(loaded.outputs(stopwatch.last_result), options.output)
    engine = ENGINES[options.engine]
    print(f"{engine.title} ({engine.settings}), {count(options.threads, 'thread')}")
    for row in rows:
        times = f"{row['real_time']:.4g} ms a call, {row['cpu_time']:.4g} ms of CPU"
        print(f"{name}  {times}, {count(timed[0].iterations, 'call')}")


def _read_input(text: str) -> "NDArray[Any]":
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
