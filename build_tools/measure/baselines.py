"""Is a baseline's time, through its tool, that of a plain loop in its runtime?

    .venv/bin/python build_tools/measure/baselines.py TREE [--filter REGEX] [--rounds N]

For each LiteRT and onnxruntime case of a built tree, the tool and a loop as the runtime's own
guide shows it take turns on the same cores, each in a fresh process. The loop shares no code with
the tool's engines. It exits with 1 if a ratio is off by more than a tenth. On a busy machine
only the CPU time of one thread is steady.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from workbench import BIN, execute

from iree_bench.results.benchmark_output import parse_benchmark_output
from iree_bench.toolchain.engines import TOOL
from iree_bench.tree.flagfile import FLAGFILE, flag_values, parse_flagfile
from iree_bench.tree.reader import matching_ids, open_tree

_CALLS = 40
_LIMIT = 0.1

Calls = list[tuple[float, float]]  # The wall time and the CPU time of each, in ms.


def litert_call(model: str, threads: int, inputs: list[np.ndarray]) -> Callable[[], object]:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=model, num_threads=threads)
    interpreter.allocate_tensors()
    for tensor, array in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(tensor["index"], array)
    return lambda: interpreter.invoke()


def onnxruntime_call(model: str, threads: int, inputs: list[np.ndarray]) -> Callable[[], object]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    feed = {a.name: array for a, array in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feed)


PLAIN_CALLS = {"litert": litert_call, "onnxruntime": onnxruntime_call}


def print_plain_times() -> None:
    """In a case's folder. Its model needs VERIFY, so that the inputs are .npy files."""
    flags = parse_flagfile(Path(FLAGFILE).read_bytes())
    (engine,), (model,), (threads,) = (
        flag_values(flags, name) for name in ("engine", "module", "threads")
    )
    inputs = [np.load(value.removeprefix("@")) for value in flag_values(flags, "input")]
    call, times = PLAIN_CALLS[engine](model, int(threads), inputs), []
    for _ in range(_CALLS):
        cpu_start, start = time.process_time(), time.perf_counter()
        call()
        times.append((time.perf_counter() - start, time.process_time() - cpu_start))
    print(json.dumps([(wall * 1000, cpu * 1000) for wall, cpu in times]))


def plain_calls(folder: Path) -> Calls:
    command = [sys.executable, str(Path(__file__).resolve()), "--plain"]
    calls: Calls = json.loads(execute(command, {"ORT_DISABLE_TELEMETRY": "1"}, folder).stdout)
    return calls


def tool_calls(folder: Path) -> Calls:
    with tempfile.NamedTemporaryFile() as report:
        flags = ["--benchmark_min_time=1x", f"--benchmark_repetitions={_CALLS}"]
        command = [str(BIN / TOOL), f"--flagfile={FLAGFILE}", f"--benchmark_out={report.name}"]
        execute(command + flags, cwd=folder)
        return [(r.wall_ms, r.cpu_ms) for r in parse_benchmark_output(report.read()).repetitions]


def _medians(rows: Iterable[Sequence[float]]) -> list[float]:
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def _round(folder: Path) -> list[float]:
    """The two wall times and the ratios. A machine's speed drifts, so only neighbours compare."""
    (tool, tool_cpu), (plain, plain_cpu) = map(_medians, (tool_calls(folder), plain_calls(folder)))
    return [tool, plain, tool / plain, tool_cpu / plain_cpu]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tree", type=Path)
    parser.add_argument("--filter")
    parser.add_argument("--rounds", type=int, default=31)
    options = parser.parse_args()
    tree, cores, errors = open_tree(options.tree), sorted(os.sched_getaffinity(0)), []
    wanted = set(matching_ids([case.id for case in tree.cases], options.filter))
    print("| Model | Runtime | Threads | Tool, ms | Plain loop, ms | Ratio | CPU time's ratio |")
    print("|---" * 7 + "|")
    for case in tree.cases:
        facts = case.facts
        if not (case.id in wanted and facts and facts.engine in PLAIN_CALLS and facts.threads):
            continue
        os.sched_setaffinity(0, cores[-facts.threads :])
        folder = tree.root / case.id
        tool, plain, ratio, cpu_ratio = _medians(_round(folder) for _ in range(options.rounds))
        errors.append(abs(ratio - 1))
        figures = f"{tool:.3g} | {plain:.3g} | {ratio:.3f} | {cpu_ratio:.3f}"
        print(f"| {facts.model} | {facts.engine} | {facts.threads} | {figures} |", flush=True)
    if not errors:
        sys.exit("The tree has no LiteRT or onnxruntime baseline with a thread count.")
    print(f"Load average: {os.getloadavg()[0]:.1f}")
    return int(max(errors) > _LIMIT)


if __name__ == "__main__":
    if sys.argv[1:] == ["--plain"]:
        print_plain_times()
    else:
        sys.exit(main())
