"""Input shapes in a build's output, and the checks that a record asks for."""

import onnx
import pytest

from iree_bench.tree.manifest import Cosine
from iree_bench.tree.reader import open_tree
from tests.projects import iree_bench, rule

ANY_LENGTH = """func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  return %x : tensor<?x?xf32>
}"""


def write_negation(path, shape):
    text = f"net (float[{shape}] x) => (float[{shape}] y) {{ y = Neg(x) }}"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}'), path)


@pytest.mark.slow
def test_pinning_a_length_warns_in_every_build(project):
    write_negation(project.source / "tokens.onnx", "batch, length, 1")
    write_negation(project.source / "batch.onnx", "batch, 1")
    project.write("any.mlir", ANY_LENGTH)
    project.write("meant.mlir", ANY_LENGTH)
    models = (
        '"SOURCE;tokens.onnx;VERIFY_COSINE;0.9" "SOURCE;batch.onnx;VERIFY;auto" '
        '"SOURCE;any.mlir;VERIFY;auto" "SOURCE;meant.mlir;FUNCTION_INPUTS;1x1xf32"'
    )
    for output in (project.make(rule(f"MODULES {models} TARGET_BACKEND vmvx")), project.build()):
        assert output.count("warning:") == 2
        assert "FUNCTION_INPUTS 1x128x1xf32" in output
        assert "any.mlir has a dynamic dimension" in output
        assert "Inputs of tokens: 1x1x1xf32" in output
    assert "full-inference  1x1x1xf32" in iree_bench("list", project.tree)

    expected = {case.facts.model: case.expectation for case in open_tree(project.tree).cases}
    assert expected["tokens"].checks == (Cosine(0, 0.9),)
    assert (expected["batch"].tolerance, expected["any"]) == (1e-3, None)
