import re
import sys

import pytest

import iree_bench
from tests.projects import ROOT, execute, scale_mlir


def test_the_example_of_the_docs(tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)
    assert len(example.splitlines()) <= 15
    (tmp_path / "example.py").write_text(example)
    (tmp_path / "a.mlir").write_text(scale_mlir())
    env = {"IREE_BENCHMARK_CACHE_DIR": tmp_path / "cache"}
    output = execute([sys.executable, "example.py", "a.mlir"], cwd=tmp_path, env=env)
    assert re.search(r"Models/a/iree-local-sync\S+ [\d.]+ ms\n", output)
    assert output.split()[-1] in ("passed", "undecided")
    assert iree_bench.read_results(tmp_path / "plain.json").cases[0].inputs == ["4xf32"]
    assert len(iree_bench.open_tree(str(tmp_path / "tuned/build")).cases) == 1


def test_a_model_that_does_not_build_raises(tmp_path, monkeypatch):
    monkeypatch.setenv("IREE_BENCHMARK_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "a.mlir").write_text("func.func @main(")
    with pytest.raises(iree_bench.BenchError, match="did not build"):
        iree_bench.build_model(tmp_path / "a.mlir", tmp_path / "out")


def test_an_output_that_cannot_be_written_is_refused_before_any_run(tmp_path):
    (case := tmp_path / "tree/Models/a/iree__CPU__mode").mkdir(parents=True)
    (case / "flagfile").touch()
    with pytest.raises(IsADirectoryError):
        iree_bench.run_cases(tmp_path / "tree", tmp_path, on="no such device")


def test_every_offered_name_exists():
    assert all(callable(getattr(iree_bench, name)) for name in iree_bench.__all__)
