"""The memory and the disk that `iree-bench run` needs for a large ONNX file.

    python build_tools/measure/large_model.py --gigabytes 1 [--external-data]

The model is a chain of 2048x2048 products, and the cache starts empty. Each process's peak is the
kernel's high-water mark of its resident memory, which includes mapped files. It is read every
20 ms, so it can miss what a process takes in its last moment. This needs Linux.
"""

import argparse
import multiprocessing
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import psutil

from iree_bench.processes import Child
from iree_bench.steps.cache.local import LocalCache

WIDTH = 2048
POLL_S = 0.02
TIMEOUT_S = 3600
SHOWN_FROM_BYTES = 50e6
OURS_TOGETHER = "our processes at one moment"


def write_model(path: Path, gigabytes: float, has_external_data: bool) -> None:
    layers = round(gigabytes * 1e9 / (4 * WIDTH * WIDTH))
    body = " ".join(f"x{n + 1} = MatMul(x{n}, w{n})" for n in range(layers))
    graph = f"main (float[1, {WIDTH}] x0) => (float[1, {WIDTH}] x{layers}) {{ {body} }}"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
    random = np.random.default_rng(0)
    for layer in range(layers):
        weight = random.standard_normal((WIDTH, WIDTH), np.float32) / np.float32(WIDTH**0.5)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, f"w{layer}"))
    onnx.save(model, path, save_as_external_data=has_external_data, location="weights.bin")


def name_of(process: psutil.Process) -> str:
    """The names of our own processes start with iree_bench."""
    words = process.cmdline()[:4]
    if not words or not Path(words[0]).name.startswith("python"):
        return Path(words[0]).name if words else ""
    modules = (word for word in words if word.startswith("iree_bench."))
    return next(modules, f"iree_bench ({Path(words[1]).name})")


def peaks_of(child: Child) -> Counter[str]:
    peaks: Counter[str] = Counter()
    root = psutil.Process(child.pid)
    while not child.has_ended():
        together = 0
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error, OSError):
                name, status = name_of(process), Path(f"/proc/{process.pid}/status").read_text()
                if name and (peak := re.search(r"VmHWM:\s*(\d+)", status)):
                    peaks[name] = max(peaks[name], int(peak[1]) * 1024)
                if name.startswith("iree_bench"):
                    together += process.memory_info().rss
        peaks[OURS_TOGETHER] = max(peaks[OURS_TOGETHER], together)
        time.sleep(POLL_S)
    return peaks


def bytes_on_disk(folder: Path) -> int:
    """A file with several hard links counts once."""
    stats = (path.stat() for path in folder.rglob("*") if path.is_file())
    return sum({stat.st_ino: stat.st_size for stat in stats}.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=1)
    parser.add_argument("--external-data", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model, cache = Path(folder, "big.onnx"), Path(folder, "cache")
        with multiprocessing.Pool(1) as pool:  # Its memory is given back before the run.
            pool.apply(write_model, (model, options.gigabytes, options.external_data))
        sizes = {"the model": bytes_on_disk(Path(folder))}
        command: list[str | Path] = [Path(sys.executable).with_name("iree-bench"), "run", model]
        env = {"IREE_BENCHMARK_CACHE_DIR": str(cache)}
        with Child(command, timeout_s=TIMEOUT_S, cwd=Path(folder), env=env) as child:
            peaks = peaks_of(child)
            finished = child.wait()
        sizes["the cache, on disk"] = bytes_on_disk(cache)
        entries = LocalCache(str(cache), "").stored_entries()
        sizes["the cache, against its limit"] = sum(entry.size for entry in entries)
    print(finished.stderr, finished.stdout, sep="")
    print(f"The run {finished.ending} after {finished.wall_s:.0f} s.")
    for name, size in (*peaks.most_common(), *sizes.items()):
        if size >= SHOWN_FROM_BYTES:
            print(f"{size / 1e9:6.2f} GB  {name}")
    sys.exit(finished.status)


if __name__ == "__main__":
    main()
