"""Cutting each format. The worker is called in this process, and nothing is compiled."""

import json
import random

import numpy as np
import onnx
import onnx.parser
import pytest

from iree_bench.graphs import model_file
from iree_bench.graphs.graph import Graph
from iree_bench.graphs.model_file import ModelFile
from iree_bench.tree.arrays import seeded_array
from iree_bench.workers import graph as worker
from iree_bench.workflows.reducing.hints import placed_at

ONNX_NET = """
<ir_version: 9, opset_import: ["": 20]>
net (float[N,6] x, bool flag) => (float[N,6] y, float[A,B] z)
<float[6] bias = {1, 2, 3, 4, 5, 6}> {
  [measure] size = Shape(x)
  flat = Constant<value=int64[1]{-1}>()
  [flatten] line = Reshape(x, flat)
  [restore] same = Reshape(line, size)
  [negate] minus = Neg(bias)
  [shift] moved = Add(same, minus)
  [branch] y = If(flag) <
    then_branch = a () => (float[N,6] p) { p = Mul(moved, bias) },
    else_branch = b () => (float[N,6] q) { q = Relu(same) }>
  [gather] both = SequenceConstruct(y, moved)
  [join] z = ConcatFromSequence<axis=0>(both)
}"""
MLIR_NET = """
util.global private @w = #flow.parameter.named<"model"::"w"> : tensor<4xf32>
func.func private @inner(%x: tensor<4xf32>) -> tensor<4xf32> {
  %secret = arith.constant dense<[1.5, 2.5, 3.5, 4.5]> : tensor<4xf32>
  %w = util.global.load @w : tensor<4xf32>
  %a = arith.mulf %x, %secret : tensor<4xf32>
  %b = arith.addf %a, %w : tensor<4xf32>
  %c = arith.mulf %b, %b : tensor<4xf32>
  return %c : tensor<4xf32>
}
func.func @main(%x: tensor<4xf32>) -> (tensor<4xf32> {some.name = "y"}) {
  %y = call @inner(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}"""


@pytest.fixture(autouse=True)
def worker_in_this_process(monkeypatch):
    def run_worker(_name, request, output, _log):
        output.mkdir(parents=True, exist_ok=True)
        worker.work(json.loads(json.dumps(request, default=str)), output)

    monkeypatch.setattr(model_file, "run_worker", run_worker)


def opened(file, folder):
    listing = file.listing(folder / "listing")
    inputs = [folder / f"x{n}.npy" for n in range(len(listing.inputs))]
    for seed, (name, path) in enumerate(zip(listing.inputs, inputs, strict=True)):
        np.save(path, seeded_array(listing.types[name], seed))
    values = file.values(inputs, folder / "values")
    return Graph(listing, values), values


def assert_cut_computes_the_same(file, graph, values, pieces, folder):
    order = graph.order(pieces, values)
    file.cut(order, folder)
    cut = ModelFile(file.format, folder / file.cut_name, {}, "", [])
    again = cut.values([values[name].file for name in order.inputs], folder / "values")
    outputs = cut.listing(folder / "listing").outputs
    assert outputs
    for ours, theirs in zip(outputs, order.outputs, strict=True):
        np.testing.assert_array_equal(np.load(again[ours].file), np.load(values[theirs].file))


@pytest.fixture
def onnx_net(tmp_path):
    model, path = onnx.parser.parse_model(ONNX_NET), tmp_path / "net.onnx"
    weight = model.graph.initializer[0]
    weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight), weight.name))
    onnx.save(model, path, save_as_external_data=True, location="w.bin", size_threshold=0)
    file = ModelFile("onnx", path, {"w.bin": tmp_path / "w.bin"}, "", [(2, 6), ()])
    return file, *opened(file, tmp_path)


def test_any_onnx_cut_computes_what_the_model_did(onnx_net, tmp_path):
    everything = onnx_net[1].everything
    for n, pieces in enumerate([*zip(everything), everything, everything[::2], everything[1::2]]):
        assert_cut_computes_the_same(*onnx_net, pieces, tmp_path / str(n))
        onnx.checker.check_model(tmp_path / str(n) / "model.onnx", full_check=True)


def test_constants_and_shapes_stay_constants_and_control_flow_is_one_node(onnx_net):
    _, graph, values = onnx_net
    pieces = {" ".join(node.name for node in graph.nodes([p])): p for p in graph.everything}
    assert list(pieces)[-2:] == ["branch", "gather join"]
    orders = {name: graph.order([piece], values) for name, piece in pieces.items()}
    assert (list(orders["restore"].inputs), list(orders["restore"].constants)) == (
        ["line"],
        ["size"],
    )
    assert list(orders["shift"].constants) == ["minus"]
    assert set(orders["branch"].inputs) == {"flag", "moved", "same"}
    assert graph.listing.count == 9


def test_a_size_that_depends_on_data_stays_dynamic_in_a_cut(tmp_path):
    text = """<ir_version: 9, opset_import: ["": 20]> net (float[2,3] x) => (int64[2,N] y) {
        places = NonZero(x)  y = Neg(places) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "net.onnx")
    file = ModelFile("onnx", tmp_path / "net.onnx", {}, "", [])
    graph, values = opened(file, tmp_path)
    assert file.cut(graph.order([1], values), tmp_path / "cut").more_inputs == ["1xi64=6"]
    cut = onnx.load(tmp_path / "cut/model.onnx")
    onnx.checker.check_model(cut, full_check=True)
    assert [node.op_type for node in cut.graph.node] == ["Slice", "Neg"]
    assert [size.dim_value for size in cut.graph.value_info[0].type.tensor_type.shape.dim] == [2, 0]


def test_a_cut_tells_how_much_of_the_weights_it_holds(onnx_net, tmp_path):
    file, graph, values = onnx_net
    held = [file.cut(graph.order([p], values), tmp_path / "cut").weight_bytes for p in range(6)]
    assert held == [0, 0, 0, 24, 24, 24]


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        ("mobilenet_v1_0.25_128_quant", ""),
        ("simple_add_dynamic_shape", ""),
        ("split_concat", ""),
        ("trained_lstm", ""),
        ("multi_signature_model", "Add"),
    ],
)
def test_any_tflite_cut_computes_what_the_model_did(corpus, tmp_path, name, entry):
    file = ModelFile("tflite", corpus / f"{name}.tflite", {}, entry, [])
    graph, values = opened(file, tmp_path)
    some = random.Random(0).sample(graph.everything, (len(graph.everything) + 1) // 2)
    for n, pieces in enumerate([some, graph.everything[-1:]]):
        assert_cut_computes_the_same(file, graph, values, pieces, tmp_path / str(n))


def test_an_mlir_cut_has_only_what_its_nodes_need(tmp_path):
    (path := tmp_path / "net.mlir").write_text(MLIR_NET)
    file = ModelFile("mlir", path, {}, "main", [])
    graph = Graph(file.listing(tmp_path / "listing"), {})
    assert [n.op for n in graph.listing.nodes] == ["arith.mulf", "arith.addf", "arith.mulf"]
    for piece, arguments, weights in [(0, 1, 16), (1, 2, 0)]:
        assert file.cut(graph.order([piece], {}), tmp_path / "cut").weight_bytes == weights
        text = (tmp_path / "cut/model.mlir").read_text()
        assert ("1.5" in text, "util.global" in text) == (bool(weights), False)
        listing = file._replace(path=tmp_path / "cut/model.mlir").listing(tmp_path / "again")
        assert [len(listing.nodes), len(listing.inputs)] == [1, arguments]
    assert placed_at("net.mlir:8:8", path, graph, graph.everything) == (2,)
