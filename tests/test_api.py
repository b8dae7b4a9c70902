import re
import sys

import click
import pytest

import iree_bench
from iree_bench.api_options import keywords_of
from iree_bench.cli.main import iree_bench as top
from tests.projects import ROOT, constant_mlir, execute, scale_mlir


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


FUNCTIONS = {
    "run": ["build_model", "run_cases"],
    "merge": ["merge_results"],
    "compare": ["compare_cases"],
    "presubmit": ["presubmit_change"],
    "track": ["track_cases"],
    "explain": ["explain_slowdown"],
    "reduce": ["reduce_model"],
    "profile": ["profile_model"],
    "tune": ["tune_model"],
    "bisect": ["bisect_changes"],
    "report": ["write_report"],
    "prune": ["prune_cache"],
}
ONLY_PRINT = {"cmake-dir", "list", "backends", "devices", "doctor", "stats", "why"}
SUBJECTS = {"model", "model_or_project", "folder", "tree", "base", "new", "parts", "results"}


def commands_in(group):
    for command in group.commands.values():
        yield from commands_in(command) if isinstance(command, click.Group) else [command]


@pytest.mark.parametrize("name", sorted({c.name for c in commands_in(top)} - ONLY_PRINT))
def test_the_api_has_the_options_of_the_command_line(name):
    names = {name, "compare"} if name == "presubmit" else {name}
    parameters = [p for c in commands_in(top) if c.name in names for p in c.params]
    options = {p.name for p in parameters if isinstance(p, click.Option)}
    offered = set().union(*(keywords_of(getattr(iree_bench, f)) for f in FUNCTIONS[name]))
    assert options - offered <= {"strict"}  # It is Comparison.passed_strictly.
    assert offered - options <= SUBJECTS | {"build_dir", "tolerance"}


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        ("run_cases", {"samples": 0}, "samples: 0 is not in the range"),
        ("run_cases", {"samples": 2.5}, "samples: '2.5' is not a valid integer"),
        ("run_cases", {"min_time_s": float("nan")}, "min_time_s: nan is not"),
        ("run_cases", {"timeout_s": -1}, "timeout_s: -1.0 is not in the range"),
        ("run_cases", {"resume": "no"}, "Give True or False"),
        ("run_cases", {"timeout": 3}, "no option timeout. Did you mean timeout_s"),
        ("run_cases", {"launcher": ["qemu"]}, "launcher cannot take"),
        ("build_model", {"threads": 0}, "threads: 0 is not in the range"),
        ("build_model", {"flags": "--a"}, r"Write flags=\['--a'\]"),
        ("build_model", {"inputs": "4xf32"}, "inputs takes a list"),
        ("build_model", {"compile_timeout_s": 0}, "compile_timeout_s: 0.0 is not"),
        ("build_model", {"samples": 3}, "no option samples"),
        ("build_model", {}, "a does not exist"),
        ("build_project", {"definitions": "A=1"}, "definitions takes a list"),
        ("compare_cases", {"budget_s": 0}, "budget_s: 0.0 is not"),
        ("compare_cases", {"drift_percent": -1}, "is not a percentage"),
        ("tune_model", {"max_threads": 0}, "max_threads: 0 is not"),
        ("tune_model", {"candidates": "--a"}, "candidates takes a list"),
        ("tune_model", {"tolerance": 1, "verify": "off"}, "Leave one out"),
        ("bisect_changes", {"metric": "speed"}, "'speed' is not one of"),
        ("explain_slowdown", {"output": "out", "budget_s": 0}, "budget_s: 0.0 is not"),
        ("merge_results", {}, "is no list of files"),
    ],
)
def test_the_api_makes_the_checks_of_the_command_line(
    function, options, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    subjects = ["a"] if function in ("tune_model", "bisect_changes") else ["a", "b"]
    with pytest.raises(iree_bench.BenchError, match=message):
        getattr(iree_bench, function)(*subjects, **options)
    assert not list(tmp_path.iterdir())


def test_a_report_is_written_from_stored_results(tmp_path):
    case = '{"id": "M/a", "status": "ok", "samples_ms": [2.5]}'
    (stored := tmp_path / "a.json").write_text(f'{{"format": 1, "created": "", "cases": [{case}]}}')
    iree_bench.write_report([stored], csv=tmp_path / "a.csv")
    assert re.search(r"M/a,.*2\.5", (tmp_path / "a.csv").read_text())


@pytest.mark.slow
def test_pruning_to_nothing_empties_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("IREE_BENCHMARK_CACHE_DIR", str(cache := tmp_path / "cache"))
    (tmp_path / "a.mlir").write_text(constant_mlir())
    iree_bench.build_model(tmp_path / "a.mlir", tmp_path / "out")
    assert list(cache.rglob("*.vmfb"))
    iree_bench.prune_cache(max_size="0")
    assert not list(cache.rglob("*.vmfb"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give either --releases"),
        ({"releases": "1..2", "build_command": "make"}, "Use it with --commits"),
        ({"commits": "a..b", "metric": "status", "budget_s": 1}, "measures nothing"),
    ],
)
def test_a_bisection_refuses_options_that_do_not_go_together(tmp_path, options, message):
    (model := tmp_path / "a.mlir").write_text(constant_mlir())
    with pytest.raises(iree_bench.BenchError, match=message):
        iree_bench.bisect_changes(model, **options)
