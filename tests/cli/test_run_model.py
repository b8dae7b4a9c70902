"""`iree-bench run MODEL`."""

import csv
import json
import re

import numpy as np
import pytest

from iree_bench.steps.cache.local import LocalCache
from iree_bench.suite.sources import resolve_file
from tests.projects import Project, constant_mlir, iree_bench
from tests.steps.test_formats import write_onnx

QUICK = ("--samples=1", "--min-time=0.001")


@pytest.fixture
def run(tmp_path):
    folder = tmp_path / "Müller's ${models}"
    folder.mkdir()

    def run(*arguments, status=0, command="run"):
        env = {"IREE_BENCHMARK_CACHE_DIR": tmp_path / "cache"}
        return iree_bench(command, *arguments, cwd=folder, env=env, status=status)

    run.folder = folder
    return run


def test_model_is_timed_beside_its_runtime_and_can_be_kept(run, tmp_path):
    write_onnx(run.folder / "my net.onnx", 0.01)
    np.save(run.folder / "x.npy", np.ones((3, 16), np.float32))
    # Long enough for the 20 calls that p90 needs.
    output = run("my net.onnx", "--input=x.npy", "-o", "out.json", *QUICK, "--min-time=0.05")
    assert "1 compiled" in output
    assert re.search(r"x (faster|slower) than onnxruntime \(|no clear difference from", output)
    assert "(3x16xf32)" in output
    assert "had IREE's inputs, cores and thread count" in output
    ours, theirs = json.loads((run.folder / "out.json").read_text())["cases"]
    assert ours["verification"]["passed"]
    assert ours["versus"]["id"] == theirs["id"]
    assert ours["versus"]["interval"][0] <= ours["versus"]["ratio"] <= ours["versus"]["interval"][1]
    assert ours["cores"] == theirs["cores"]
    for case in (ours, theirs):
        assert case["inputs"] == ["3x16xf32"]
        assert 0 < case["latency_ms"]["p50"] <= case["latency_ms"]["p90"]
        assert case["startup_ms"] > 0
        assert case["peak_memory_bytes"]

    # The printed lines build the same module, from the user's folder.
    (run.folder / "CMakeLists.txt").write_text(output.partition("CMakeLists.txt:\n\n")[2])
    kept = Project(tmp_path)
    kept.source = run.folder
    kept.configure()
    assert "0 compiled" in kept.build()
    assert kept.case_ids() == [ours["id"], theirs["id"]]

    table = run("out.json", command="report")
    assert table in output
    run("out.json", "--csv=out.csv", command="report")
    first, _ = csv.DictReader((run.folder / "out.csv").read_text().splitlines())
    assert float(first["versus_ratio"]) == ours["versus"]["ratio"]


def test_second_run_compiles_nothing_and_an_edit_is_noticed(run):
    (run.folder / "a.mlir").write_text(constant_mlir(2))
    arguments = ("a.mlir", "--backend=vmvx", "--threads=2", *QUICK)
    assert "1 compiled" in run(*arguments)
    output = run(*arguments)
    assert "0 compiled" in output
    assert "unchecked" in output
    assert "--task_topology_group_count=2" in output
    (run.folder / "a.mlir").write_text(constant_mlir(3))
    assert "1 compiled" in run(*arguments)
    assert [path.name for path in run.folder.iterdir()] == ["a.mlir"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["a.mlr"], "Did you mean a.mlir?"),
        (["photo.png"], "is not TFLite"),
        (["notes.txt"], "is not TFLite"),
        (["a.mlir", "--function=nope"], "ENTRY_FUNCTION is --function"),
        (["a.mlir", "--backend=llvm"], 'error: TARGET_BACKEND "llvm" is not a backend'),
        (["a.mlir", "--backend=cuda", "--threads=2"], "Leave out --threads"),
        (["a.mlir", "-o", "a.mlir"], "is the input"),
        (["a.mlir", "--verify=cosine"], "--verify cosine needs a limit"),
        (["a.mlir", "--min-time=nan"], "nan is not a number"),
        ([".", "--threads=2"], "--threads is for a model"),
    ],
)
def test_bad_input(run, arguments, expected):
    (run.folder / "a.mlir").write_text(constant_mlir())
    (run.folder / "photo.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
    (run.folder / "notes.txt").write_text("Dear reader")
    output = run(*arguments, status=2)
    assert expected in output
    assert "CMake Error" not in output
    assert "ninja" not in output
    assert (run.folder / "a.mlir").read_text() == constant_mlir()


def test_a_tilde_that_names_no_user_is_part_of_a_name(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (model := tmp_path / "~draft.mlir").touch()
    assert resolve_file("SOURCE", "~draft.mlir", tmp_path) == str(model)
    assert resolve_file("SOURCE", "~/~draft.mlir", tmp_path / "elsewhere") == str(model)
    assert LocalCache("~draft", "").root.name == "~draft"


def test_work_is_evicted_like_any_entry_but_not_while_it_is_used(tmp_path):
    cache = LocalCache(str(tmp_path), "1kB")
    with cache.working_folder("project", "a") as folder:
        (folder / "module").write_bytes(bytes(2000))
        assert cache.prune(0) == []
    cache.keep_within_limit()
    assert not folder.exists()


@pytest.mark.slow
def test_remedies_name_the_options_and_no_file_is_lost(run):
    write_onnx(run.folder / "net.onnx", 0.01)
    for command in ("run", "tune"):
        output = run("net.onnx", "--input=1x2xf32", status=2, command=command)
        assert output.count("FUNCTION_INPUTS is --input") == 1
        assert output.index("it takes") < output.index("FUNCTION_INPUTS is --input")
    (run.folder / "mine.txt").write_text("Mine.")
    output = run("net.onnx", "--verify=cosine=0.99", "--filter=/iree", "-o", "mine.txt", *QUICK)
    assert "VERIFY_COSINE 0.99" in output
    assert "cosine similarity" in output
    assert (run.folder / "mine.txt.1.bak").read_text() == "Mine."
    results = (run.folder / "mine.txt").read_text()
    (run.folder / "copy.json").write_text(results)
    run("copy.json", "copy.json", "--json=mine.txt", command="compare")
    assert (run.folder / "mine.txt.2.bak").read_text() == results
