"""Valid models build. For the others, the first error is shown, with advice that is right."""

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema

from iree_bench.processes import Finished
from iree_bench.steps.compile.errors import explain_failure
from iree_bench.toolchain.compiler import Compiler
from tests.projects import COMPILER, execute, iree_bench, rule, scale_mlir

OLD_RESHAPE = """func.func @main(%x: tensor<4xf32>) -> tensor<2x2xf32> {
  %y = tosa.reshape %x {new_shape = array<i64: 2, 2>} : (tensor<4xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}"""


def onnx_add(element):
    graph = f"net ({element}[4] x) => ({element}[4] y) {{ y = Add(x, x) }}"
    text = f'<ir_version: 8, opset_import: ["" : 17]> {graph}'
    return onnx.parser.parse_model(text).SerializeToString()


def tflite_with_a_variable():
    """y = x + v, where a subgraph that is called once sets v to 0 1 2 3."""

    def make(kind, **fields):
        thing = getattr(schema, f"{kind}T")()
        vars(thing).update(fields)
        return thing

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
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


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
    demote = "TRANSLATION_FLAGS --iree-input-demote-f32-to-f16"
    output = project.make(
        rule("MODULES invalid.mlirbc old.mlir TARGET_BACKEND vmvx")
        + rule("MODULES hopper.mlir TARGET_BACKEND cuda TARGET_ARCHITECTURE GPU-CUDA-sm_90")
        + rule(f"MODULES half.onnx TARGET_BACKEND vmvx {demote}"),
        status="fails",
    )
    for expected in (
        "'arith.muli' op operand #0",
        "'tosa.reshape' op expected 2 operands",
        "missing GPU target",
        "Use sm_80",
        "Use --iree-input-demote-f32-to-f16=false",
    ):
        assert expected in output
    assert output.count("written for a compiler other than") == 1
    assert "was written by" not in output


def test_an_error_before_a_timeout_is_shown():
    finished = Finished(-9, "", "model.mlir:1:1: error: the first\n", timed_out=True)
    assert "error: the first" in explain_failure(finished, Compiler(COMPILER))
