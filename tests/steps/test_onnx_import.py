"""The ONNX importer, called in this process."""

import re

import numpy as np
import onnx
import pytest

from iree_bench.errors import BenchError
from iree_bench.tree.signatures import public_functions
from iree_bench.workers import onnx_weights
from iree_bench.workers.import_onnx import import_onnx
from iree_bench.workers.onnx_shapes import pin_shapes
from iree_bench.workers.weights_file import WEIGHTS_FILE, weight_ranges
from tests.projects import COMPILER, RUNTIME, execute


def parsed(graph, opset=17):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> {graph}')


def imported(model, folder, *, has_data=False, flags=()):
    file, output = folder / "net.onnx", folder / "out"
    output.mkdir()
    onnx.save(model, file, save_as_external_data=has_data, location="data.bin")
    data = {"data.bin": folder / "data.bin"} if has_data else {}
    import_onnx({"model": file, "external_data": data, "shapes": [], "flags": flags}, output)
    return output


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("(string[2] x) => (int64[1] y) { y = Shape(x) }", 'input "x" holds strings'),
        ("(float[2] x) => (string[2] y) { y = Cast<to = 8>(x) }", 'output "y" holds strings'),
        ("(seq(float[2]) x) => (int64 y) { y = SequenceLength(x) }", "of the type sequence"),
    ],
)
def test_what_is_no_tensor_of_numbers_is_named(tmp_path, graph, message):
    with pytest.raises(BenchError, match=message) as refusal:
        imported(parsed(f"net {graph}"), tmp_path)
    assert "FUNCTION_INPUTS" not in str(refusal.value)


@pytest.mark.parametrize(
    ("body", "first_dimension"),
    [
        ("y = Relu(x)", 3),
        ("shape = Shape(x) y = Reshape(x, shape)", 3),
        ("y = Expand(x, n)", "batch"),
        ("some = NonZero(x) shape = Shape(some) y = ConstantOfShape(shape)", "batch"),
        ("mask = Cast<to = 9>(x) kept = Compress(x, mask) y = Relu(kept)", "batch"),
    ],
)
def test_only_outputs_that_are_sized_by_data_stay_dynamic(body, first_dimension):
    graph = parsed(f"net (float[batch] x, int64[1] n) => (float[batch] y) {{ {body} }}").graph
    pin_shapes(graph, [[3], [1]])
    (dimension,) = graph.output[0].type.tensor_type.shape.dim
    assert (dimension.dim_param or dimension.dim_value) == first_dimension


def with_weights():
    """y = x @ a @ b + c, where a is listed as an input too, and b is a Constant node."""
    a, b = np.random.default_rng(0).standard_normal((2, 64, 64), np.float32)
    body = "p = MatMul(x, a) q = MatMul(p, b) y = Add(q, c)"
    model = parsed(f"net (float[64,64] a, float[n,64] x) => (float[n,64] y) {{ {body} }}", 13)
    tensor = onnx.numpy_helper.from_array
    model.graph.initializer.extend([tensor(a, "a"), tensor(a[0], "c")])
    model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["b"], value=tensor(b)))
    return model, np.ones((1, 64), np.float32) @ a @ b + a[0]


@pytest.mark.parametrize("has_data", [False, True])
def test_a_large_model_s_weights_leave_its_mlir(tmp_path, monkeypatch, has_data):
    monkeypatch.setattr(onnx_weights, "LARGE_MODEL_BYTES", 32_000)
    model, expected = with_weights()
    output = imported(model, tmp_path, has_data=has_data)
    text = (output / "model.mlir").read_bytes()
    assert len(text) < 8000
    assert list(map(str, public_functions(text)["net"])) == ["1x64xf32"]
    assert len(weight_ranges(output / WEIGHTS_FILE)) == 2

    execute([COMPILER, "model.mlir", "--iree-hal-target-backends=vmvx", "-o=m.vmfb"], cwd=output)
    flags = ["--module=m.vmfb", f"--parameters=model={WEIGHTS_FILE}", "--function=net"]
    flags += ["--device=local-sync", "--input=1x64xf32=1", "--output=@y.npy"]
    execute([RUNTIME / "iree-run-module", *flags], cwd=output)
    np.testing.assert_allclose(np.load(output / "y.npy"), expected, atol=1e-3)


def test_a_small_model_keeps_its_weights(tmp_path):
    output = imported(with_weights()[0], tmp_path)
    assert [path.name for path in output.iterdir()] == ["model.mlir"]


def test_the_importer_s_own_way_out_is_left_to_it(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_weights, "LARGE_MODEL_BYTES", 1)
    output = imported(with_weights()[0], tmp_path, flags=["--externalize-params"])
    assert {path.name for path in output.iterdir()} == {"model.mlir", "parameters.irpa"}


def test_a_weight_that_is_cut_off_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_weights, "LARGE_MODEL_BYTES", 1)
    model, _ = with_weights()
    model.graph.initializer[0].raw_data = bytes(8)
    with pytest.raises(BenchError, match=re.escape('"a" has 8 bytes')):
        imported(model, tmp_path)
