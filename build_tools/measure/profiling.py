"""Does `iree-bench profile` put the right layer first, and account for a call's time?

python build_tools/measure/profiling.py planted onnx|tflite|pt2 [NETS]
python build_tools/measure/profiling.py model MODEL [OPTION ...]
"""

import random
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from faulty_nets import TfliteNet
from workbench import BIN, execute

from iree_bench.report.profile import about_alone, headline, method, totals
from iree_bench.workflows.profiling.profile import Profile

LAYERS, CHANNELS, SIZE = 8, 32, 16
# Every layer is a convolution and an activation. The planted one has the larger window.
WINDOW, SLOW_WINDOW = 3, 7


def weights(window: int, seed: int) -> np.ndarray:
    shape = (CHANNELS, CHANNELS, window, window)
    return np.random.default_rng(seed).normal(0, 0.2 / window, shape).astype(np.float32)


def write_onnx(path: Path, windows: Sequence[int]) -> None:
    import onnx
    from onnx import helper, numpy_helper

    nodes, constants = [], []
    for n, window in enumerate(windows):
        constants.append(numpy_helper.from_array(weights(window, n), f"w{n}"))
        pads = [window // 2] * 4
        nodes.append(helper.make_node("Conv", [f"x{n}", f"w{n}"], [f"c{n}"], f"conv{n}", pads=pads))
        nodes.append(helper.make_node("Relu", [f"c{n}"], [f"x{n + 1}"]))
    ends = [
        [helper.make_tensor_value_info(f"x{n}", onnx.TensorProto.FLOAT, [1, CHANNELS, SIZE, SIZE])]
        for n in (0, len(windows))
    ]
    graph = helper.make_graph(nodes, "main", ends[0], ends[1], constants)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9), path
    )


def write_tflite(path: Path, windows: Sequence[int]) -> None:
    net, options = TfliteNet([1, SIZE, SIZE, CHANNELS]), schema.Conv2DOptionsT()
    options.strideH = options.strideW = 1
    for n, window in enumerate(windows):
        operands = [weights(window, n).transpose(0, 2, 3, 1), np.zeros(CHANNELS)]
        net.add("CONV_2D", list(map(net.constant, operands)), options, name=f"conv{n}")
        net.add("RELU")
    net.save(path)


def write_pt2(path: Path, windows: Sequence[int]) -> None:
    import torch

    net = torch.nn.Sequential()
    for n, window in enumerate(windows):
        net.add_module(f"conv{n}", torch.nn.Conv2d(CHANNELS, CHANNELS, window, padding=window // 2))
        net.add_module(f"relu{n}", torch.nn.ReLU(inplace=True))
    example = torch.zeros(1, CHANNELS, SIZE, SIZE)
    torch.export.save(torch.export.export(net.eval(), (example,)), path)


WRITERS = {"onnx": write_onnx, "tflite": write_tflite, "pt2": write_pt2}


def profile_of(model: str | Path, options: Sequence[str], folder: Path) -> tuple[Profile, float]:
    file = folder / "profile.json"
    finished = execute([BIN / "iree-bench", "profile", model, *options, "--json", file])
    return msgspec.json.decode(file.read_bytes(), type=Profile), finished.wall_s


def planted(kind: str, nets: int, folder: Path) -> None:
    hits = 0
    for seed in range(nets):
        place, model = random.Random(seed).randrange(LAYERS), folder / f"net{seed}.{kind}"
        WRITERS[kind](model, [SLOW_WINDOW if n == place else WINDOW for n in range(LAYERS)])
        found, _ = profile_of(model, [], folder)
        first, second = found.layers[:2]
        hits += bool(found.baseline) and first.name.partition("/")[0] == f"conv{place}"
        print(
            f"planted conv{place}, first {first.name} ({first.loss_ms:+.3f} ms), "
            f"then {second.name} ({second.loss_ms:+.3f} ms)",
            flush=True,
        )
    print(f"{kind}: {hits} of {nets}")


def real(model: str, options: Sequence[str], folder: Path) -> None:
    found, seconds = profile_of(model, options, folder)
    print(f"{found.model}, in {seconds:.0f} s: {headline(found)}. {totals(found)}")
    for layer in found.layers[:3]:
        print(
            f"  {layer.name} ({layer.op}): {layer.ms:.3g} ms, baseline {layer.baseline_ms or 0:.3g}"
        )
    print(*method(found), *found.notes, about_alone(found), sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        match sys.argv[1:]:
            case ["planted", kind, *nets] if kind in WRITERS:
                planted(kind, int(nets[0]) if nets else 10, Path(scratch))
            case ["model", model, *options]:
                real(model, options, Path(scratch))
            case _:
                sys.exit(__doc__)
