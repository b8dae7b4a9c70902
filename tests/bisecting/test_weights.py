"""What a step is blamed on when only a model's external weights or its flags are new."""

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


@pytest.mark.slow
def test_a_new_flag_is_named_unless_its_step_is_within_the_threshold(project):
    suite = 'MODULES "SOURCE;net.onnx;VERIFY;{}" TARGET_BACKEND llvm-cpu {}'.format
    write_model(project.source, np.ones((128, 128)))
    project.declare(rule(suite("1e-3", "")))
    first = commit(project.source, "Start")
    project.declare(rule(suite("1e-2", "TRANSLATION_FLAGS --iree-llvmcpu-debug-symbols=false")))
    commit(project.source, "Strip")
    (step,) = bisect_changes(project.source, commits=f"{first}..HEAD", metric="size").steps
    assert step.notes == [
        "The expected outputs or their limits changed. "
        "Flags added: --iree-llvmcpu-debug-symbols=false."
    ]
    options = {"commits": f"{first}..HEAD", "metric": "size", "threshold_percent": 1e4}
    (case,) = bisect_changes(project.source, **options).cases
    assert "are within the threshold" in case.reason
