"""TFLite and ONNX models, from their files to verified cases."""

import json

import numpy as np
import onnx
import pytest

from iree_bench.workers import onnx_files
from tests.projects import iree_bench, rule, run_by_hand

REFUSED = {
    "trained_lstm.tflite": "tfl.unidirectional_sequence_lstm.",
    "split_concat.tflite": "cannot be imported: type of return operand",
    "multi_signature_model.tflite": "several entry functions: add, mul, sub",
}


def suite_of(record, backend="llvm-cpu"):
    return rule(f'MODULES "{record}" TARGET_BACKEND {backend}')


def verified(project):
    results = project.folder / "results.json"
    iree_bench("run", project.build_dir, "-o", results, "--samples=1", "--min-time=0.01")
    return [case["verification"]["passed"] for case in json.loads(results.read_text())["cases"]]


@pytest.mark.slow
def test_every_public_model_runs_or_is_refused_with_its_cause(project, corpus):
    models = sorted([*corpus.glob("*.tflite"), *corpus.glob("*.onnx")])
    output = project.make("".join(map(suite_of, models)), status="fails")
    assert [cause for cause in REFUSED.values() if cause not in output] == []
    assert len(project.case_ids()) == len(models) - len(REFUSED)
    for case_id in project.case_ids():
        run_by_hand(project.tree / case_id)


def test_tflite_matches_litert(project, corpus):
    project.make(
        suite_of(f"SOURCE;{corpus}/hello_world_float.tflite;FUNCTION_INPUTS;5x1xf32;VERIFY")
        + suite_of(f"SOURCE;{corpus}/multi_signature_model.tflite;ENTRY_FUNCTION;sub;VERIFY")
        + suite_of(f"SOURCE;{corpus}/micro_speech_quantized.tflite;VERIFY")
    )
    assert verified(project) == [True] * 3


def test_parameters_that_the_compiler_exports_travel_in_the_tree(project, corpus):
    flags = "TRANSLATION_FLAGS --iree-parameter-export=model=weights.irpa"
    project.make(suite_of(f"SOURCE;{corpus}/pretrainedResnet.tflite;VERIFY", f"llvm-cpu {flags}"))
    assert project.flags()[-1].startswith("--parameters=model=../../data/")
    assert verified(project) == [True]


@pytest.mark.parametrize(
    ("name", "lost_bytes", "says"),
    [
        ("pretrainedResnet.tflite", 5000, "cut off or damaged"),
        ("pretrainedResnet.tflite", 6, "cut off or damaged"),
        ("light_squeezenet.onnx", 5000, "cut off or damaged"),
        ("light_squeezenet.onnx", 6, "cut off, or is not an ONNX model"),  # It lacks its opset.
    ],
)
def test_truncated_model_is_nothing_to_excuse_or_reduce(project, corpus, name, lost_bytes, says):
    content = (corpus / name).read_bytes()
    project.write(name, content[:-lost_bytes])
    output = project.make(suite_of(name, f"vmvx XFAIL {name.split('.')[0]} known"), status="fails")
    assert says in output and "iree-bench reduce" not in output


def write_onnx(path, scale):
    """y = x @ w, with a dynamic batch, an old opset, and w in a file of its own."""
    model = onnx.parser.parse_model(
        '<ir_version: 7, opset_import: ["" : 11]> '
        "net (float[batch, 16] x) => (float[batch, 16] y) { y = MatMul(x, w) }"
    )
    weights = np.arange(256, dtype=np.float32).reshape(16, 16) * scale
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    path.with_name("w.bin").unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=True, location="w.bin", size_threshold=0)


def test_external_data_that_is_short_or_missing_is_named_and_not_excused(project):
    write_onnx(project.source / "net.onnx", 1)
    data = project.write("w.bin", bytes(1000))
    output = project.make(suite_of("net.onnx", "vmvx XFAIL net known"), status="fails")
    assert 'w.bin is cut off: it has 1,000 bytes, and the weight "w" ends at 1,024' in output
    data.unlink()
    assert f"keeps weights in {data}, which does not exist" in project.build(status="fails")


@pytest.mark.slow
def test_onnx_with_external_data_and_a_dynamic_batch(project):
    write_onnx(project.source / "net.onnx", 1)
    project.make(
        suite_of("SOURCE;net.onnx;VERIFY")
        + suite_of(
            "NAME;b;SOURCE;net.onnx;FUNCTION_INPUTS;3x16xf32;VERIFY;IMPORT_FLAGS;--externalize-params"
        )
    )
    assert np.load(project.case_folder("Cat/net") / project.flags("Cat/net")[3][9:]).shape == (
        1,
        16,
    )
    assert project.flags("Cat/b")[-1].endswith(".irpa")
    assert verified(project) == [True, True]

    before = set(project.modules())
    write_onnx(project.source / "net.onnx", 2)  # Only w.bin differs.
    project.build()
    assert set(project.modules()) != before
    assert verified(project) == [True, True]


def test_a_spare_core_makes_the_reference_during_the_compile(project):
    write_onnx(project.source / "net.onnx", 1)
    is_made = 'ls -d "$IREE_BENCHMARK_CACHE_DIR"/entries/reference-*'
    project.use_compiler_wrapper(f"timeout 120 sh -c 'until {is_made}; do sleep 1; done' || exit")
    project.env["MAKEFLAGS"] = "-j2"
    project.make(suite_of("SOURCE;net.onnx;VERIFY"))
    assert len(project.take_compiles()) == 1
    assert verified(project) == [True]


def test_stablehlo_in_the_generic_form_with_demoted_inputs(project):
    project.write(
        "a.mlir",
        '"func.func"() <{function_type = (tensor<?x2xf64>) -> tensor<?x2xf64>,'
        ' sym_name = "f"}> ({\n'
        "^bb0(%x: tensor<?x2xf64>):\n"
        '  %y = "stablehlo.add"(%x, %x) : (tensor<?x2xf64>, tensor<?x2xf64>) -> tensor<?x2xf64>\n'
        '  "func.return"(%y) : (tensor<?x2xf64>) -> ()\n'
        "}) : () -> ()\n",
    )
    project.make(suite_of("a.mlir"))
    assert project.flags()[2:] == ["--function=f", "--input=1x2xf32"]
    run_by_hand(project.case_folder())


def test_external_data_is_found_inside_a_branch(tmp_path):
    model = onnx.parser.parse_model(
        """<ir_version: 9, opset_import: ["" : 20]> net (bool c) => (float[1] y) {
        y = If(c) <then_branch = a () => (float[1] p) <float[1] w = {1}> { p = Identity(w) },
                   else_branch = b () => (float[1] q) { q = Constant<value = float[1] {2}>() }> }"""
    )
    (weight,) = model.graph.node[0].attribute[0].g.initializer
    weight.external_data.add(key="location", value="w.bin")
    (file := tmp_path / "net.onnx").write_bytes(model.SerializeToString())
    onnx_files.list_external_data({"model": str(file)}, tmp_path)
    assert [json.loads(each.read_text()) for each in tmp_path.glob("*.json")] == [["w.bin"]]
