"""Whole searches with the real compiler. A wrapper around it makes some candidates misbehave."""

import json
import shlex

import pytest

from iree_bench import tune_model
from iree_bench.errors import BenchError
from iree_bench.report.tuning import render_text
from iree_bench.report.tuning_page import render_tuning_page
from iree_bench.workflows.model_suite import ModelSuite
from iree_bench.workflows.tuning import clock
from iree_bench.workflows.tuning.options import TuneOptions
from iree_bench.workflows.tuning.tune import tune
from tests.projects import COMPILER, execute, iree_bench, scale_mlir

REPEAT = "--iree-hal-benchmark-dispatch-repeat-count"
IDLE = "--iree-vm-bytecode-module-strip-source-map"
# The wrapper reads this flag's value as an order. The compiler ignores it.
ORDER = "--iree-cuda-target-features"
STACK = "--iree-llvmcpu-stack-allocation-limit=131072"


@pytest.fixture
def use_wrapper(project, monkeypatch):
    def use(cases):
        project.use_compiler_wrapper(f'case "$*" in {cases} esac')
        for name, value in project.env.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.setenv("MAKEFLAGS", "-j8")  # One batch, and so few builds.

    return use


def fates(tried):
    return [each["fate"] if isinstance(each, dict) else each.fate for each in tried]


@pytest.mark.slow
def test_search_finds_the_gain_and_an_interrupted_second_one_compiles_nothing(project, use_wrapper):
    model = project.write("a <b>.mlir", scale_mlir(2, 1 << 16))
    other = shlex.quote(str(project.write("other.mlir", scale_mlir(3, 1 << 16))))
    use_wrapper(
        f'*=wrong*) shift; exec {shlex.quote(str(COMPILER))} {other} "$@";; '
        "*=crash*) kill -SEGV $$;;"
    )
    own = [f"{ORDER}=wrong", f"{ORDER}=crash", f"{ORDER}=same", f"{REPEAT}=1 {IDLE}"]
    result_file, page = project.folder / "result.json", project.folder / "page.html"
    options = ["--no-built-in", f"--compile-flag={REPEAT}=16", *(f"--candidate={c}" for c in own)]

    output = iree_bench(
        "tune",
        model,
        *options,
        "--json",
        result_file,
        "--html",
        page,
        cwd=project.folder,
        env=project.env,
    )

    result = json.loads(result_file.read_text())
    assert fates(result["tried"])[:5] == ["plain", "wrong", "failed", "identical", "faster"]
    assert fates(result["tried"])[-2:] == ["needed", "removed"]
    assert (result["outcome"], result["flags"]) == ("faster", [f"{REPEAT}=1"])
    assert result["interval"][0] <= result["ratio"] <= result["interval"][1]
    assert "faster than plain" in output
    assert f"TRANSLATION_FLAGS {REPEAT}=16 {REPEAT}=1\n" in output
    assert "a &lt;b&gt;.mlir" in page.read_text()
    execute(["sh", "-c", result["compile_command"]])
    assert (project.folder / "tuned.vmfb").stat().st_size

    def interrupt(tried):
        if tried.fate == "faster":
            raise KeyboardInterrupt

    project.take_compiles()
    suite, reports = ModelSuite(str(model), flags=(f"{REPEAT}=16",)), []
    with pytest.raises(KeyboardInterrupt):
        tune(suite, TuneOptions(candidates=own, built_in=False), print, interrupt, reports.append)
    assert project.take_compiles() == []
    assert (reports[0].outcome, reports[0].flags) == ("unconfirmed", [f"{REPEAT}=1", IDLE])
    assert "not confirmed" in render_text(reports[0])


def test_hang_costs_one_candidate_and_only_once(project, use_wrapper, monkeypatch):
    use_wrapper("*=hang*) sleep 600;;")
    monkeypatch.setattr(clock.Clock, "limit_for", lambda *_: 1)
    model = project.write("a.mlir", scale_mlir())
    for compiles in (2, 0):
        result = tune_model(model, candidates=[f"{ORDER}=hang"], built_in=False, backend="vmvx")
        assert fates(result.tried) == ["plain", "timeout"]
        assert (result.outcome, result.flags, result.ratio) == ("defaults", [], 1)
        assert len(project.take_compiles()) == compiles
    assert "The defaults are best" in render_tuning_page(result)


@pytest.mark.slow
def test_failed_plain_build_gets_its_remedy_where_a_framework_checks_it(project, use_wrapper):
    onnx = pytest.importorskip("onnx")
    use_wrapper(f"*{STACK}*) ;; *) echo 'error: exceeded stack allocation limit'; exit 1;;")
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[4] x) => (float[4] y) { y = Relu(x) }'
    model = project.write("a.onnx", onnx.parser.parse_model(text).SerializeToString())

    result = tune_model(model, budget_s=300, candidates=[STACK], built_in=False)

    assert fates(result.tried) == ["failed", "works"]
    assert result.tried[1].name == "plain, larger stack"
    assert (result.outcome, result.flags, result.ratio) == ("repaired", [STACK], None)
    assert result.baseline.name == "onnxruntime"
    assert "The plain build fails" in render_text(result)


def test_model_that_nothing_can_check_ends_with_its_plain_build(project, use_wrapper):
    use_wrapper("")
    result = tune_model(project.write("a.mlir", "func.func @main() { nonsense }"))
    assert (result.outcome, fates(result.tried)) == ("failed", ["failed"])
    assert "nonsense" in result.notes[0]


def test_budget_stops_a_build(project, use_wrapper):
    use_wrapper("*) sleep 600;;")
    with pytest.raises(BenchError, match="Raise --budget"):
        tune_model(project.write("a.mlir", scale_mlir()), budget_s=0.1)
