"""Finding where a model stopped, or started, working."""

import json

import pytest

from tests.bisecting.histories import commit
from tests.projects import constant_mlir, failing_mlir, iree_bench


def test_both_steps_are_found_though_both_ends_fail(tmp_path):
    folder, found, page = tmp_path / "models", tmp_path / "found.json", tmp_path / "page.html"
    texts = ["func.func @old(", constant_mlir(), constant_mlir(), "func.func @new("]
    commits = [commit(folder, f"Number {n}", a_mlir=text) for n, text in enumerate(texts)]
    options = [f"--commits={commits[0]}..HEAD", "--metric=status", "--json", found, "--html", page]
    env = {"IREE_BENCHMARK_CACHE_DIR": tmp_path / "cache"}
    output = iree_bench("bisect", folder / "a.mlir", *options, env=env)

    document = json.loads(found.read_text())
    steps = [(step["status"], step["before"], step["after"]) for step in document["steps"]]
    assert steps == [("started", *commits[:2]), ("stopped", *commits[2:])]
    statuses = list(document["cases"][0]["statuses"].values())
    assert statuses == ["compile-error", "works", "works", "compile-error"]
    assert f"Stopped working at {commits[3][:10]}, after {commits[2][:10]}.\n" in output
    assert "answer was not checked" in output
    assert "Started working</span>" in page.read_text()


@pytest.mark.parametrize(
    ("text", "said"), [(constant_mlir(), "It works at both"), ("func.func @(", "It fails at all 2")]
)
@pytest.mark.slow
def test_a_range_without_a_step_says_which_way_it_went(tmp_path, text, said):
    folder = tmp_path / "models"
    first, _ = (commit(folder, f"Number {n}", a_mlir=f"// {n}\n{text}") for n in range(2))
    options = [f"--commits={first}..HEAD", "--metric=status", "--backend=vmvx"]
    env = {"IREE_BENCHMARK_CACHE_DIR": tmp_path / "cache"}
    assert said in iree_bench("bisect", folder / "a.mlir", *options, env=env, status=1)


@pytest.mark.slow
def test_a_model_that_builds_and_no_longer_runs_has_stopped_working(tmp_path):
    folder, found = tmp_path / "models", tmp_path / "found.json"
    first, last = (
        commit(folder, "Change", a_mlir=text) for text in (constant_mlir(), failing_mlir())
    )
    options = [f"--commits={first}..HEAD", "--metric=status", "--json", found]
    env = {"IREE_BENCHMARK_CACHE_DIR": tmp_path / "cache"}
    assert "planted" in iree_bench("bisect", folder / "a.mlir", *options, env=env)
    statuses = json.loads(found.read_text())["cases"][0]["statuses"]
    assert statuses == {first: "works", last: "run-error"}
