"""Whole searches with the real compiler. A wrapper around it makes some candidates misbehave."""

import json
import shlex

import pytest

from iree_bench import tune_model
from iree_bench.errors import BenchError
from iree_bench.report.tuning import render_text
from iree_bench.report.tuning_page import render_tuning_page
from iree_bench.workflows.building import BuildTimeoutError
from iree_bench.workflows.model_suite import ModelSuite
from iree_bench.workflows.tuning import clock, session
from iree_bench.workflows.tuning.builds import Builder
from iree_bench.workflows.tuning.options import TuneOptions
from iree_bench.workflows.tuning.tune import tune
from tests.projects import COMPILER, chain_mlir, execute, iree_bench, scale_mlir
from tests.tuning.test_stacks import RUNNING_SUM

REPEAT = "--iree-hal-benchmark-dispatch-repeat-count"
IDLE = "--iree-cuda-target=sm_80"  # It leaves the module as it is, so no timing decides its fate.
# The wrapper reads this flag's value as an order. The compiler ignores it.
ORDER = "--iree-cuda-target-features"
LIMIT = "--iree-llvmcpu-stack-allocation-limit"
STACK = f"{LIMIT}=131072"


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
    assert fates(result["tried"])[-2:] == ["identical", "removed"]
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
    assert (reports[0].outcome, reports[0].flags) == ("unconfirmed", [IDLE, f"{REPEAT}=1"])
    assert "not confirmed" in render_text(reports[0])


def test_hang_costs_one_candidate_and_only_a_longer_search_repeats_it(
    project, use_wrapper, monkeypatch
):
    use_wrapper("*=hang*) sleep 600;;")
    monkeypatch.setattr(clock.Clock, "limit_for", lambda *_: 1)
    model = project.write("a.mlir", scale_mlir())
    options = {"candidates": [f"{ORDER}=hang"], "built_in": False, "backend": "vmvx"}
    for budget_s, compiles in ((300, 2), (300, 0), (450, 1)):
        result = tune_model(model, budget_s=budget_s, **options)
        assert fates(result.tried) == ["plain", "timeout"]
        assert (result.outcome, result.flags, result.ratio) == ("untried", [], 1)
        assert len(project.take_compiles()) == compiles
    assert "Nothing was tried" in render_tuning_page(result)
    assert f"--budget {result.needed_budget_s:g}" in render_text(result)


def test_real_profile_orders_the_candidates(warm_project, monkeypatch):
    monkeypatch.setenv("IREE_BENCHMARK_CACHE_DIR", str(warm_project.cache))

    def stop(_builder, new, *_):
        raise BuildTimeoutError(str(new))

    monkeypatch.setattr(Builder, "build", stop)
    result = tune_model(warm_project.write("a.mlir", chain_mlir(8)))
    assert result.order.startswith("The plain build's time goes to: matrix products")
    assert (result.tried[1].name, result.tried[1].share) == ("data tiling", pytest.approx(1, 0.1))
    text = render_text(result)
    assert result.order in text and "Affects" in text and "Nothing was tried" in text


@pytest.mark.slow
def test_large_stack_gets_its_limit_and_threads_to_match(project, use_wrapper, monkeypatch):
    """The model needs 600,000 bytes. The plain build has a limit for it, and does more work."""
    use_wrapper("")
    monkeypatch.setattr(session, "_CONFIRMATION_S", 1)
    model, limit = project.write("a.mlir", RUNNING_SUM), f"{LIMIT}=1048576"
    result = tune_model(
        model,
        threads=2,
        flags=[limit, f"{REPEAT}=16"],
        candidates=[f"{REPEAT}=1 {LIMIT}=32768"],
        built_in=False,
        budget_s=75,
    )
    assert fates(result.tried)[:3] == ["plain", "failed", "faster"]
    assert result.tried[2].flags == [f"{REPEAT}=1", limit]
    assert result.runtime_flags == ["--task_worker_stack_size=2097152"]
    assert result.runtime_flags[0] in render_text(result)


@pytest.mark.slow
def test_difference_that_passes_the_check_is_reported(project, use_wrapper):
    model = project.write("a.mlir", scale_mlir(2, 1 << 16))
    near = shlex.quote(str(project.write("near.mlir", scale_mlir(2.0002, 1 << 16))))
    use_wrapper(f'*count=1\\ *) shift; exec {shlex.quote(str(COMPILER))} {near} "$@";;')
    options = {"flags": [f"{REPEAT}=16"], "candidates": [f"{REPEAT}=1"], "built_in": False}
    result = tune_model(model, budget_s=30, **options)
    assert result.outcome == "faster"
    assert "Tuned against plain: The outputs differ by up to" in render_text(result)


@pytest.mark.slow
def test_failed_plain_build_gets_its_remedy_where_a_framework_checks_it(project, use_wrapper):
    onnx = pytest.importorskip("onnx")
    error = "error: exceeded stack allocation limit of 32768 bytes for function. Got 70000 bytes"
    use_wrapper(f"*{STACK}*) ;; *) echo '{error}'; exit 1;;")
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
