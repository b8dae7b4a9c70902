"""Workflows learn why a configure or a build failed from data, and not from its output."""

import threading
from dataclasses import replace

import pytest

from iree_bench.digests import DigestMemo
from iree_bench.errors import BenchError, InputError
from iree_bench.steps.cache.entries import Key, write_info
from iree_bench.steps.cache.local import LocalCache
from iree_bench.steps.cache.store import StepStore
from iree_bench.steps.console import Console
from iree_bench.tree.failures import recorded_error
from iree_bench.workflows.building import ConfigureError, build_project, configure_project
from iree_bench.workflows.model_project import build_model_in
from iree_bench.workflows.model_suite import ModelSuite
from iree_bench.workflows.tuning.builds import Builder
from iree_bench.workflows.tuning.clock import Clock
from tests.projects import constant_mlir, rule


def quiet(_line):
    pass


@pytest.fixture
def suite(project, monkeypatch):
    monkeypatch.setenv("IREE_BENCHMARK_CACHE_DIR", str(project.cache))
    return ModelSuite(str(project.write("a.mlir", constant_mlir())), backend="vmvx")


def test_the_planners_error_reaches_a_models_user_and_is_not_kept(project, suite):
    with pytest.raises(InputError) as caught:
        build_model_in(project.folder / "out", replace(suite, backend="vmvz"), quiet)
    assert "vmvz" in str(caught.value)
    assert "TARGET_BACKEND is --backend" in str(caught.value)
    assert "CMake" not in str(caught.value)

    (project.folder / "out/source/CMakeLists.txt").write_text("not CMake")
    with pytest.raises(ConfigureError):
        configure_project(project.folder / "out/source", project.folder / "out/build")
    assert recorded_error(project.folder / "out/build") is None


@pytest.mark.usefixtures("suite")
def test_an_unknown_target_is_bad_input(project):
    project.declare(rule("MODULES a.mlir TARGET_BACKEND vmvx"))
    with pytest.raises(InputError, match='The target "nothing" is not in'):
        build_project(project.source, project.build_dir, target="nothing")


def test_a_search_stops_at_an_import_error_with_its_advice(project, suite):
    onnx = pytest.importorskip("onnx")
    text = '<ir_version: 8, opset_import: ["": 17]> g (string[1] x) => (string[1] y)'
    file = project.folder / "words.onnx"
    onnx.save(onnx.parser.parse_model(text + "{ y = Identity(x) }"), file)
    builder = Builder(replace(suite, source=str(file)), project.folder / "out", Clock(600), quiet)
    with pytest.raises(BenchError, match=r"(?s)holds strings.*Export the part"):
        builder.build_plain()


@pytest.mark.slow
def test_a_longer_search_compiles_again_what_timed_out(project, suite, monkeypatch):
    project.use_compiler_wrapper(before="sleep 300")
    monkeypatch.setenv("IREE_HOST_BIN_DIR", str(project.env["IREE_HOST_BIN_DIR"]))
    suite, folder = replace(suite, compile_timeout_s=1), project.folder / "out"
    compiles = []
    for budget_s in (300, 300, 600):
        assert Builder(suite, folder, Clock(budget_s), quiet).build_plain().timed_out
        compiles.append(len(project.take_compiles()))
    assert compiles == [1, 0, 1]


def test_a_step_stops_waiting_for_another_build_at_its_limit(tmp_path):
    cache, key = LocalCache(str(tmp_path / "cache"), ""), Key("compile", {})
    store = StepStore(tmp_path / "work", DigestMemo(tmp_path / "memo"), cache, None, Console())
    arguments = key, lambda folder: write_info(folder, 1)
    step = threading.Thread(target=store.run, args=arguments, kwargs={"wait_s": 0.1})
    with cache.working_on(key, 0):
        step.start()
        step.join(60)
        assert store.origins == {key.name: "made"}
