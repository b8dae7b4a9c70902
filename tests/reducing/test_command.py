"""The command, with the real compiler behind a wrapper that plants faults."""

import json
import shlex
from types import SimpleNamespace

import onnx
import onnx.parser
import pytest

import iree_bench as api
from iree_bench.report.next_steps import after_failed_run
from iree_bench.results.runs import CaseResult, Invocation
from iree_bench.workflows.reducing.cuts import CutOracle
from tests.projects import (
    COMPILER,
    RUNTIME,
    constant_mlir,
    execute,
    failing_mlir,
    iree_bench,
    rule,
    scale_mlir,
)

NET = """<ir_version: 9, opset_import: ["": 20]> main (float[4] x) => (float[4] y)
<float[4] w = {1, 2, 3, 4}> { ["it's `shifted`"] t = Sub(x, w)  [flipped] y = Neg(t) }"""
# It refuses Sub, and takes Neg for Identity.
PLANTED = """
grep -q onnx.Sub "$1" && echo "error: no pattern for onnx.Sub" >&2 && exit 1
copy=$(mktemp); sed s/onnx.Neg/onnx.Identity/ "$1" >"$copy"; shift; set -- "$copy" "$@"
"""


def reduce(project, model, *options, status=1):
    command = ["reduce", model, "-o", "faults", "--json", "faults/found.json", *options]
    output = iree_bench(*command, status=status, env=project.env, cwd=project.folder)
    return json.loads((project.folder / "faults/found.json").read_text()), output


def reproduce(folder, *tools, status):
    """With nothing of this package on the path."""
    path = ":".join(map(str, [*tools, COMPILER.parent, RUNTIME, "/usr/bin", "/bin"]))
    return execute(["env", "-i", f"PATH={path}", folder / "reproduce.sh"], status=status)


def test_each_fault_gets_a_folder_that_shows_it_until_it_is_fixed(project):
    project.use_compiler_wrapper(PLANTED)
    project.env["TMPDIR"] = project.folder
    model = project.write("net.onnx", onnx.parser.parse_model(NET).SerializeToString())
    found, output = reduce(project, model)
    assert (found["nodes"], found["complete"]) == (2, True)
    assert [(f["symptom"], f["nodes"], f["flags"]) for f in found["faults"]] == [
        ("compile-error", [{"name": "it's `shifted`", "op": "Sub"}], []),
        ("wrong-answer", [{"name": "flipped", "op": "Neg"}], []),
    ]
    commands = [shlex.split(line) for line in output.splitlines() if "iree-bench bisect" in line]
    assert [(project.folder / words[2]).is_file() for words in commands] == [True, True]

    error, wrong = (
        (project.folder / fault["folder"]).rename(project.folder / f"moved {number}")
        for number, fault in enumerate(found["faults"])
    )
    tools = project.env["IREE_HOST_BIN_DIR"]
    assert "no pattern for onnx.Sub" in reproduce(error, tools, status="fails")
    assert "[FAILED] result[0]" in reproduce(wrong, tools, status="fails")
    assert "did not show" in reproduce(wrong, status=0)
    assert [node.op_type for node in onnx.load(wrong / "model.onnx").graph.node] == ["Neg"]
    assert "**It holds 16 B of that model's own weights**" in (error / "README.md").read_text()
    assert "It holds none of that model's weights" in (wrong / "README.md").read_text()
    assert "| Inputs of the whole model | `4xf32` |" in (error / "README.md").read_text()
    assert "Its inputs were 4xf32." in output
    assert str(project.folder) not in (error / "README.md").read_text()


@pytest.mark.slow
def test_the_first_wrong_tensor_names_a_node_in_the_middle(project):
    project.use_compiler_wrapper(PLANTED)
    project.env["TMPDIR"] = project.folder
    text = """<ir_version: 9, opset_import: ["": 20]> main (float[4] x) => (float[4] y)
    { a = Exp(x)  b = Sqrt(a)  [flipped] c = Neg(b)  d = Sigmoid(c)  y = Add(d, b) }"""
    model = project.write("net.onnx", onnx.parser.parse_model(text).SerializeToString())
    found, output = reduce(project, model)
    assert [fault["nodes"] for fault in found["faults"]] == [[{"name": "flipped", "op": "Neg"}]]
    assert "looked at 5 results" in output
    report = (project.folder / found["faults"][0]["folder"] / "README.md").read_text()
    assert "They can reveal its other weights and its inputs" in report


@pytest.mark.parametrize("ending", ["budget", "Ctrl-C"])
def test_a_search_that_is_cut_short_keeps_what_it_has(project, monkeypatch, ending):
    def interrupt(*_):
        raise KeyboardInterrupt

    project.use_compiler_wrapper("kill -SEGV $$")
    model = project.write("net.mlir", scale_mlir())
    if ending == "budget":
        found, output = reduce(project, model, "--budget", "0.01")
    else:
        monkeypatch.setattr(CutOracle, "observe", interrupt)
        found, output = reduce(project, model, status=130)
    (fault,) = found["faults"]
    assert (found["complete"], fault["symptom"]) == (False, "compile-crash")
    assert "incomplete" in output
    assert (project.folder / fault["folder"] / "model.mlir").read_text() == scale_mlir()


def test_a_failed_build_prints_the_command(project):
    project.use_compiler_wrapper("echo error: planted >&2; exit 1")
    model = project.write("a net.mlir", scale_mlir())
    suite = 'MODULES "a net.mlir" TARGET_BACKEND vmvx TRANSLATION_FLAGS --iree-opt-level=O1'
    line = project.make(rule(suite), status=1).partition("nodes at fault: ")[2].splitlines()[0]
    options = ["--backend=vmvx", "--compile-flag=--iree-opt-level=O1", "-o", "faults-a net"]
    assert shlex.split(line) == ["iree-bench", "reduce", str(model), *options]


@pytest.mark.parametrize(("engine", "is_printed"), [("iree", True), ("litert", False)])
def test_a_model_that_fails_its_run_gets_the_command(engine, is_printed):
    results = SimpleNamespace(cases=[CaseResult(id="a", status="failed", engine=engine)])
    invocation = Invocation("-a.tflite", True, ("--samples=2", "--on=android"))
    hint = "To find the nodes at fault: iree-bench reduce ./-a.tflite --on=android -o faults--a\n"
    assert after_failed_run(results, invocation) == (hint if is_printed else "")


def test_a_sound_model_has_no_folder_and_is_not_called_right_unchecked(warm_project, monkeypatch):
    monkeypatch.setenv("IREE_BENCHMARK_CACHE_DIR", str(warm_project.cache))
    model, folder = warm_project.write("net.mlir", constant_mlir()), warm_project.folder / "faults"
    found = api.reduce_model(model, folder)
    assert (found.faults, found.complete, found.notes) == (
        [],
        True,
        ["Its answer was not checked."],
    )
    assert not folder.exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["gone.onnx", "-o", "new"], "gone.onnx"),
        (["Cat", "-o", "new"], "Cat is a folder"),
        (["Cat/net.mlir", "-o", "Cat"], "holds files that reduce did not write"),
        (["Cat/net.mlir", "-o", "new", "--json", "Cat/net.mlir"], "is one of the inputs"),
    ],
)
def test_bad_input_is_refused_before_any_work(project, arguments, said):
    model = project.write("net.mlir", scale_mlir())
    assert said in iree_bench("reduce", *arguments, status=2, env=project.env, cwd=project.folder)
    assert model.read_text() == scale_mlir()
    assert not project.cache.exists()


@pytest.mark.slow
def test_a_hang_is_cut_down_and_its_folder_warns_of_slow_compiles(project):
    project.use_compiler_wrapper(
        'grep -q onnx.Neg "$1" && exec sleep 300; echo error: no >&2; exit 1'
    )
    model = project.write("net.onnx", onnx.parser.parse_model(NET).SerializeToString())
    found, output = reduce(project, model, "--compile-timeout=2")
    fault = found["faults"][0]
    assert (fault["symptom"], fault["nodes"]) == (
        "compile-timeout",
        [{"name": "flipped", "op": "Neg"}],
    )
    assert "raise --compile-timeout" in output
    assert "looks like a hang" in (project.folder / fault["folder"] / "README.md").read_text()


@pytest.mark.slow
def test_mlir_is_cut_down_and_the_rest_is_only_built(project):
    project.use_compiler_wrapper('grep -aq negf "$1" && kill -SEGV $$')
    text = scale_mlir().replace("  return %y", "  %z = arith.negf %y : tensor<4xf32>\n  return %z")
    found, output = reduce(project, project.write("net.mlir", text), "--backend=vmvx")
    (fault,) = found["faults"]
    assert (fault["symptom"], [n["op"] for n in fault["nodes"]]) == (
        "compile-crash",
        ["arith.negf"],
    )
    assert "It was built and not run" in output


@pytest.mark.slow
def test_a_model_for_another_device_is_built_and_not_called_right(warm_project):
    model = warm_project.write("a.mlir", constant_mlir())
    _, output = reduce(warm_project, model, "--backend=metal-spirv", status=0)
    assert "as far as it was tried" in output
    assert "It was not run" in output


@pytest.mark.slow
def test_a_model_that_fails_to_run_keeps_its_whole_as_the_reproducer(project):
    found, output = reduce(project, project.write("a.mlir", failing_mlir()))
    (fault,) = found["faults"]
    assert (fault["symptom"], found["complete"]) == ("run-error", False)
    assert "The model cannot be cut" in output
    assert "planted" in reproduce(project.folder / fault["folder"], status="fails")


@pytest.mark.slow
def test_mlir_that_does_not_parse_cannot_be_cut(project):
    found, output = reduce(project, project.write("a.mlir", "func.func @main("))
    assert (found["nodes"], found["complete"]) == (None, False)
    assert "The model cannot be cut. It is not valid MLIR" in output
