"""How far `reduce` cuts each model, at what cost, and whether its folders show the faults.

    python build_tools/measure/reducing.py MODEL... [-- OPTION...]
    python build_tools/measure/reducing.py --planted SEED...

Each model starts with an empty cache. Each folder is moved, and its script is run with nothing of
this package on PATH. --planted hides one node, which a wrapper around the compiler refuses without
a word of where it is, in a net of 1,000 nodes.
"""

import argparse
import json
import random
import resource
import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from workbench import BIN, TIMEOUT_S

from iree_bench import processes
from iree_bench.text import shorten
from iree_bench.toolchain.tools import find_compiler, find_runtime_folder

PLANTED_NODES = 1000


def measure(model: str, options: Sequence[str], work: Path, tools: Path | None = None) -> None:
    env = {"IREE_BENCHMARK_CACHE_DIR": str(work / "cache")}
    env |= {"IREE_HOST_BIN_DIR": str(tools)} if tools else {}
    command = [BIN / "iree-bench", "reduce", model, "-o", work / "out", "--json", work / "r.json"]
    before = _cpu_of_children()
    finished = processes.run([*map(str, command), *options], timeout_s=TIMEOUT_S, env=env)
    if not (work / "r.json").exists():
        sys.exit(finished.stderr)
    found = json.loads((work / "r.json").read_bytes())
    print(
        f"{found['model']}: {found['nodes']} nodes, {found['builds']} builds, "
        f"{finished.wall_s:.0f} s, {_cpu_of_children() - before:.0f} CPU s, "
        f"exit status {finished.status}, complete: {found['complete']}",
        *found["notes"],
    )
    for fault in found["faults"]:
        nodes = [f"{node['name']} ({node['op']})" for node in fault["nodes"]]
        print(f"  {fault['symptom']}: {shorten(', '.join(nodes))} {' '.join(fault['flags'])}")
        print(f"    {len(nodes)} nodes; at {len(fault['others'])} more places. {fault['message']}")
        print(f"    reproduce.sh: {_reproduced(Path(fault['folder']), work, tools)}", flush=True)


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _reproduced(folder: Path, work: Path, tools: Path | None) -> str:
    moved = shutil.move(folder, work / f"moved {folder.name}")
    folders = [tools, find_compiler(None).parent, find_runtime_folder(None), "/usr/bin", "/bin"]
    env = {"PATH": ":".join(map(str, filter(None, folders)))}
    finished = processes.run(["sh", f"{moved}/reproduce.sh"], timeout_s=TIMEOUT_S, env=env)
    lines = (finished.stderr + finished.stdout).splitlines()
    said = next((line for line in lines if "error" in line or "FAILED" in line), finished.last_line)
    return f"exit status {finished.status}: {shorten(said, 200)}"


def measure_planted(seed: int, work: Path) -> None:
    import onnx.parser

    place = random.Random(seed).randrange(PLANTED_NODES)
    ops = ["Softsign" if n == place else ("Neg", "Tanh")[n % 2] for n in range(PLANTED_NODES)]
    body = "\n".join(f"[layer_{n}] t{n + 1} = {op}(t{n})" for n, op in enumerate(ops))
    signature = f"main (float[4] t0) => (float[4] t{PLANTED_NODES})"
    text = f'<ir_version: 9, opset_import: ["": 20]> {signature} {{\n{body}\n}}'
    onnx.save(onnx.parser.parse_model(text), work / "planted.onnx")
    (wrapper := work / "tools/iree-compile").parent.mkdir()
    wrapper.write_text(
        f'#!/bin/sh\ncase " $* " in *" -o "*)\n  echo >>{shlex.quote(str(work / "compiles"))}\n'
        '  grep -q Softsign "$1" && echo "error: planted" >&2 && exit 1 ;;\nesac\n'
        f'exec {shlex.quote(str(find_compiler(None)))} "$@"\n'
    )
    wrapper.chmod(0o755)
    measure(str(work / "planted.onnx"), [], work, wrapper.parent)
    compiles = len((work / "compiles").read_bytes()) - 1  # The last one was that of reproduce.sh.
    print(f"  planted at layer_{place}; {compiles} compiles", flush=True)


def main() -> None:
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--planted", type=int, nargs="+", default=[], metavar="SEED")
    arguments = parser.parse_args(sys.argv[1:end])
    for model in arguments.models:
        with tempfile.TemporaryDirectory() as work:
            measure(model, sys.argv[end + 1 :], Path(work))
    for seed in arguments.planted:
        with tempfile.TemporaryDirectory() as work:
            measure_planted(seed, Path(work))


if __name__ == "__main__":
    main()
