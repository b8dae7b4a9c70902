"""What a step is blamed on when only a model's external weights are new."""

import numpy as np
import onnx
import pytest

from iree_bench import bisect_changes
from tests.bisecting.histories import commit
from tests.projects import rule


def write_model(folder, weights):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> '
        "net (float[1, 128] x) => (float[1, 128] y) { y = MatMul(x, w) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights.astype("f4"), "w"))
    (folder / "w.bin").unlink(missing_ok=True)
    onnx.save(model, folder / "net.onnx", save_as_external_data=True, location="w.bin")


@pytest.mark.slow
def test_new_external_weights_are_not_called_inputs(project):
    project.declare(rule('MODULES "SOURCE;net.onnx;VERIFY" TARGET_BACKEND vmvx'))
    write_model(project.source, np.ones((128, 128)))  # The compiler stores one of these.
    first = commit(project.source, "Start")
    write_model(project.source, np.random.default_rng(0).random((128, 128)))
    commit(project.source, "Train")
    (step,) = bisect_changes(project.source, commits=f"{first}..HEAD", metric="size").steps
    assert "The weights changed." in step.notes
