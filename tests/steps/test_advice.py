"""Valid models build. For the others, the first error is shown, with advice that is right."""

import flatbuffers
import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema

from iree_bench.errors import BenchError
from iree_bench.processes import Finished
from iree_bench.steps.compile.errors import explain_failure
from iree_bench.steps.models.entry_point import choose_entry_point
from iree_bench.steps.models.left_over import refuse_left_over_operators
from iree_bench.toolchain.compiler import Compiler
from iree_bench.tree.signatures import Argument
from tests.projects import COMPILER, execute, iree_bench, rule, scale_mlir

OLD_RESHAPE = """func.func @main(%x: tensor<4xf32>) -> tensor<2x2xf32> {
  %y = tosa.reshape %x {new_shape = array<i64: 2, 2>} : (tensor<4xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}"""


def onnx_add(element):
    graph = f"net ({element}[4] x) => ({element}[4] y) {{ y = Add(x, x) }}"
    text = f'<ir_version: 8, opset_import: ["" : 17]> {graph}'
    return onnx.parser.parse_model(text).SerializeToString()


def make(kind, **fields):
    thing = getattr(schema, f"{kind}T")()
    vars(thing).update(fields)
    return thing


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def tflite_with_a_custom_operator(name):
    custom = schema.BuiltinOperator.CUSTOM
    main = make("SubGraph", name="main", inputs=[0], outputs=[1])
    main.tensors = [make("Tensor", name=tensor, shape=[4]) for tensor in "xy"]
    main.operators = [make("Operator", inputs=[0], outputs=[1], customOptions=[1, 2])]
    code = make("OperatorCode", builtinCode=custom, deprecatedBuiltinCode=custom, customCode=name)
    return packed(
        make("Model", version=3, subgraphs=[main], buffers=[make("Buffer")], operatorCodes=[code])
    )


def tflite_with_a_variable():
    """y = x + v, where a subgraph that is called once sets v to 0 1 2 3."""
    names = ["CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ADD", "ASSIGN_VARIABLE"]

    def operator(name, inputs, outputs, options="", **fields):
        made = make("Operator", opcodeIndex=names.index(name), inputs=inputs, outputs=outputs)
        if options:
            made.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            made.builtinOptions = make(options, **fields)
        return made

    resource = make("Tensor", name="handle", shape=[], type=schema.TensorType.RESOURCE)
    handle = operator("VAR_HANDLE", [], [0], "VarHandleOptions", sharedName="v", container="")
    main = make("SubGraph", name="main", inputs=[1], outputs=[3])
    main.tensors = [resource, *(make("Tensor", name=name, shape=[4]) for name in "xvy")]
    main.operators = [
        operator("CALL_ONCE", [], [], "CallOnceOptions", initSubgraphIndex=1),
        handle,
        operator("READ_VARIABLE", [0], [2]),
        operator("ADD", [1, 2], [3], "AddOptions"),
    ]
    start = make("SubGraph", name="NoOp", inputs=[], outputs=[])
    start.tensors = [resource, make("Tensor", name="first", shape=[4], buffer=1)]
    start.operators = [handle, operator("ASSIGN_VARIABLE", [0, 1], [])]
    model = make("Model", version=3, subgraphs=[main, start])
    model.buffers = [make("Buffer"), make("Buffer", data=np.arange(4, dtype="f4").view("u1"))]
    model.operatorCodes = [
        make("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127))
        for code in (getattr(schema.BuiltinOperator, name) for name in names)
    ]
    return packed(model)


def test_a_tflite_variable_and_onnx_in_float64_run(project):
    project.write("v.tflite", tflite_with_a_variable())
    project.write("d.onnx", onnx_add("double"))
    project.make(
        rule(
            'MODULES "SOURCE;v.tflite;FUNCTION_INPUTS;4xf32=1;EXPECTED_OUTPUTS;4xf32=1 2 3 4" '
            '"SOURCE;d.onnx;FUNCTION_INPUTS;4xf64=1e100;EXPECTED_OUTPUTS;4xf64=2e100" '
            "TARGET_BACKEND llvm-cpu DRIVER local-sync"
        )
    )
    assert "2 ok" in iree_bench("run", project.build_dir, "--samples=1", "--min-time=0.01")


def test_each_failure_has_its_first_error_and_only_advice_that_fits(project):
    invalid = project.write("x.mlir", scale_mlir().replace("mulf", "muli"))
    unverified = ["--mlir-very-unsafe-disable-verifier-on-parsing", "--verify-each=false"]
    bytecode = ["--emit-bytecode", "-o", project.source / "invalid.mlirbc"]
    execute([COMPILER.with_name("iree-opt"), invalid, *unverified, *bytecode])
    project.write("old.mlir", OLD_RESHAPE)
    project.write("hopper.mlir", scale_mlir())
    project.write("half.onnx", onnx_add("float"))
    project.write("edge.tflite", tflite_with_a_custom_operator("edgetpu-custom-op"))
    project.write("plain.mlir", scale_mlir())
    demote = "TRANSLATION_FLAGS --iree-input-demote-f32-to-f16"
    output = project.make(
        rule("MODULES invalid.mlirbc old.mlir edge.tflite TARGET_BACKEND vmvx")
        + rule("MODULES plain.mlir TARGET_BACKEND vmvx TRANSLATION_FLAGS --compile-to=flow")
        + rule("MODULES hopper.mlir TARGET_BACKEND cuda TARGET_ARCHITECTURE GPU-CUDA-sm_90")
        + rule(f"MODULES half.onnx TARGET_BACKEND vmvx {demote}"),
        status="fails",
    )
    for expected in (
        "'arith.muli' op operand #0",
        "'tosa.reshape' op expected 2 operands",
        "missing GPU target",
        "Use sm_80",
        "compiled for an Edge TPU",
        "Remove --compile-to=flow",
        "Use --iree-input-demote-f32-to-f16=false",
    ):
        assert expected in output
    assert output.count("written for a compiler other than") == 1
    assert "was written by" not in output
    assert "LSTM" not in output


def test_an_error_before_a_timeout_is_shown():
    finished = Finished(-9, "", "model.mlir:1:1: error: the first\n", timed_out=True)
    assert "error: the first" in explain_failure(finished, Compiler(COMPILER))


@pytest.mark.parametrize(
    ("operator", "advice"),
    [
        ("tfl.unidirectional_sequence_lstm", "Unroll the LSTM or RNN before the export."),
        ("FlexErf", "Convert the model without SELECT_TF_OPS."),
        ("aten._linalg_eigh", "\nExport the model without them."),
    ],
)
def test_a_left_over_operator_gets_its_own_remedy(operator, advice):
    with pytest.raises(BenchError) as refusal:
        refuse_left_over_operators(operator.encode(), rb".+", "net")
    assert advice in str(refusal.value)
    assert ("LSTM" in str(refusal.value)) == ("lstm" in operator)


@pytest.mark.parametrize(
    ("argument", "inputs_help"),
    [
        ("!hal.buffer_view", True),
        ("tensor<*xf32>", True),
        ("!torch.vtensor<[2],!torch.str>", False),
        ("!util.list<?>", False),
    ],
)
def test_inputs_are_asked_for_only_where_they_would_help(argument, inputs_help):
    with pytest.raises(BenchError) as refusal:
        choose_entry_point({"main": [Argument(argument)]}, "", [], "net")
    assert ("FUNCTION_INPUTS" in str(refusal.value)) == inputs_help


def explained(log):
    return explain_failure(Finished(1, "", log), Compiler(COMPILER))


def test_versions_are_not_blamed_for_bytecode_that_was_read():
    note = "\nnote: in bytecode version 6 produced by: MLIR15"
    assert "MLIR15" not in explained(f"a:0: error: 'tosa.add' op operands do not match{note}")
    assert "MLIR15" in explained(f"a:0: error: 'tosa.add' op expected 3 operands{note}")


def test_the_unsupported_operator_is_that_of_the_error():
    assert "does not support onnx.Det " in explained(
        'a:1: warning: odd\n  %0 = torch.operator "onnx.Add"\n'
        "a:2: error: failed to legalize operation 'torch.operator'\n"
        '  %1 = torch.operator "onnx.Det"\n'
    )
