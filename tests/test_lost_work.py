"""Nothing that the user wrote, or that was measured, is lost; and errors name their cause."""

import csv
import json
import os
import re
import shutil
import subprocess
import tempfile

import pytest

import iree_bench
from iree_bench.cli import comparing
from iree_bench.errors import InputError, describe_os_error
from iree_bench.run.runner import Run
from iree_bench.workflows import model_project
from iree_bench.workflows.model_suite import ModelSuite
from tests import projects
from tests.bisecting.histories import commit
from tests.projects import BIN, Project, environment, files_in, rule, scale_mlir

QUICK = {"samples": 1, "min_time_s": 0.001}
# As the release before the seal wrote it.
EARLIER = """cmake_minimum_required(VERSION 3.21)
project(benchmarks NONE)
find_package(IreeBenchmarkSuite CONFIG REQUIRED)

set(MODEL
  SOURCE "/my models/a.mlir"
  VERIFY auto)
iree_mlir_benchmark_suite(
  CATEGORY Models
  MODULES "${MODEL}"
  TARGET_BACKEND llvm-cpu
  DRIVER local-sync
  BENCHMARK_MODES 1-thread
  BASELINES auto)
"""


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("IREE_BENCHMARK_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def model(project):
    return project.write("a.mlir", scale_mlir())


@pytest.fixture(scope="module")
def build_dir(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("two"))
    project.write("a.mlir", scale_mlir())
    project.write("b.mlir", scale_mlir(3))
    project.declare(rule("MODULES a.mlir b.mlir TARGET_BACKEND vmvx DRIVER local-sync"))
    project.build_dir.mkdir()
    (project.build_dir / "build.log").write_text("Mine")
    cache = f"IREE_BENCHMARK_CACHE_DIR={project.cache}"
    iree_bench.build_project(project.source, project.build_dir, [cache])
    return project.build_dir


def test_build_project_leaves_a_log_of_the_user(build_dir):
    assert (build_dir / "build.log").read_text() == "Mine"


@pytest.mark.parametrize("name", ["source/CMakeLists.txt", "build/CMakeCache.txt", "edited"])
def test_build_model_leaves_the_files_of_the_user(tmp_path, model, name):
    folder = tmp_path / "out"
    if name == "edited":
        ModelSuite(str(model)).write_project(folder / "source")
        file = folder / "source/CMakeLists.txt"
        file.write_text(file.read_text().replace("llvm-cpu", "vmvx"))
    else:
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_bytes(b"# Caf\xe9")
    before = files_in(folder)
    with pytest.raises(InputError, match="Nothing was changed"):
        iree_bench.build_model(model, folder)
    assert files_in(folder) == before


def test_build_model_reuses_its_folder_and_one_of_the_last_release(tmp_path, model):
    (source := tmp_path / "out/source").mkdir(parents=True)
    (source / "CMakeLists.txt").write_text(EARLIER)
    for threads in (1, 2):
        (case,) = iree_bench.build_model(model, "out", backend="vmvx", threads=threads).cases
        assert f"{threads}-thread" in case.id
    assert [file.read_text() for file in source.glob("*.bak")] == [EARLIER]


def test_ctrl_c_keeps_the_finished_cases(build_dir, tmp_path, monkeypatch, capsys):
    measure = Run._measure

    def interrupted(run, group):
        if any("/b/" in record.id for record, _ in group):
            raise KeyboardInterrupt
        return measure(run, group)

    for output in (None, tmp_path / "r.json"):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as caught:
            patch.setattr(Run, "_measure", interrupted)
            iree_bench.run_cases(build_dir, output, **QUICK)
        so_far = caught.value.so_far
        assert ([case.status for case in so_far.cases], so_far.complete) == (["ok"], False)
        file = output or re.search(r"finished work is in (.+)", capsys.readouterr().err)[1]
        assert iree_bench.read_results(file).cases == so_far.cases
    resumed = iree_bench.run_cases(build_dir, output, resume=True, **QUICK)
    assert (resumed.cases[0], len(resumed.cases)) == (so_far.cases[0], 2)


def test_ctrl_c_keeps_the_finished_comparisons(build_dir, monkeypatch):
    def interrupt(_ratio):
        raise KeyboardInterrupt

    monkeypatch.setattr(comparing, "format_change", interrupt)  # For the first case's line.
    options = {"measure_identical": True, "threshold_percent": 900, "budget_s": 5}
    with pytest.raises(iree_bench.Interrupted) as caught:
        iree_bench.compare_cases(build_dir, build_dir, json="c.json", **options)
    assert sum(case.ratio is not None for case in caught.value.so_far.cases) == 1
    assert iree_bench.read_comparison("c.json").cases == caught.value.so_far.cases


def test_a_dash_is_the_standard_output_and_a_tree_stands_for_its_results(build_dir, tmp_path):
    def output_of(*arguments):
        command = [BIN / "iree-bench", *arguments]
        return subprocess.check_output(command, env=environment(), text=True, timeout=120)

    assert f"no {build_dir}/results.json" in projects.iree_bench("report", build_dir, status=2)
    results = output_of("run", build_dir, "--samples=1", "--min-time=0.001", "-o", "-")
    assert len(json.loads(results)["cases"]) == 2
    (build_dir / "results.json").write_text(results)
    rows = csv.DictReader(output_of("report", build_dir, "--csv", "-").splitlines())
    assert [row["status"] for row in rows] == ["ok", "ok"]
    assert len(json.loads(output_of("compare", build_dir, build_dir, "--json=-"))["cases"]) == 2
    assert not (tmp_path / "-").exists()

    iree_bench.write_report([build_dir], csv="r.csv")
    assert len((tmp_path / "r.csv").read_text().splitlines()) == 3
    assert len(iree_bench.merge_results([build_dir], "all.json").cases) == 2


def test_a_compile_timeout_names_its_option(project, model):
    project.use_compiler_wrapper("sleep 300")
    output = projects.iree_bench("run", model, "--compile-timeout=0.2", env=project.env, status=1)
    assert "Raise --compile-timeout." in output
    assert "TIMEOUT" not in output
    assert "XFAIL" not in output


def test_tune_and_bisect_name_the_compile_timeout(project, model, monkeypatch):
    project.use_compiler_wrapper("sleep 300")
    monkeypatch.setenv("IREE_HOST_BIN_DIR", str(project.env["IREE_HOST_BIN_DIR"]))
    options = {"built_in": False, "candidates": ["--iree-opt-level=O1"]}
    found = iree_bench.tune_model(model, compile_timeout_s=0.2, **options)
    assert "at its --compile-timeout" in repr(found)

    for subject in ("One", "Two"):
        commit(project.source, subject)
    found = iree_bench.bisect_changes(model, commits="HEAD~1..HEAD", compile_timeout_s=0.2)
    assert "at its --compile-timeout" in found.skipped[0].reason


def test_the_lines_of_a_build_arrive_while_it_runs(project, tmp_path, monkeypatch):
    """The script ends only once its own announcement has come through Ninja."""
    script = project.write(
        "export.py",
        "import pathlib, sys, time\n"
        f"while not pathlib.Path({str(tmp_path / 'heard')!r}).exists(): time.sleep(0.02)\n"
        "assert sys.argv[2:] == ['--width', 'a \"b\" $c']\n"
        f"pathlib.Path(sys.argv[1]).write_text({scale_mlir()!r})\n",
    )

    def hear(line):
        if "Running export.py --width" in line:
            (tmp_path / "heard").touch()

    monkeypatch.setattr(model_project, "_QUIET_S", 0)
    suite = ModelSuite(str(script), backend="vmvx", script_args=["--width", 'a "b" $c'])
    say = model_project.when_slow(hear)
    (case,) = model_project.build_model_in(tmp_path / "out", suite, say, timeout_s=120).cases
    assert case.state == "built"


@pytest.mark.parametrize("word", ["", "NAME"])
def test_a_script_argument_that_would_be_dropped_is_refused(model, word):
    with pytest.raises(InputError, match="would not pass"):
        iree_bench.build_model(model, "out", script_args=["--name", word])


def test_a_semicolon_in_a_path_is_named(tmp_path, project, model, monkeypatch):
    (odd := tmp_path / "a;b").mkdir()
    shutil.copy(model, odd)
    project.declare("")
    for call in (
        lambda: iree_bench.build_model(odd / "a.mlir", "out"),
        lambda: iree_bench.build_model(model, odd),
        lambda: iree_bench.build_project(project.source, odd),
        lambda: iree_bench.presubmit_change(project.source, work_dir=odd),
    ):
        with pytest.raises(InputError, match=r"a;b\S* has a semicolon"):
            call()
    for name in ("run", "tune"):
        output = projects.iree_bench(name, model, env={"IREE_BENCHMARK_CACHE_DIR": odd}, status=2)
        assert "semicolon, at which CMake splits a path. Set IREE_BENCHMARK_CACHE_DIR" in output
    project.build_dir = odd / "by hand"
    assert "semicolon" in project.configure(status=1)


def test_a_full_disk_is_named_where_the_tool_could_not_say_so(project, monkeypatch):
    project.write("CMakeLists.txt", "oops(")
    full = os.statvfs_result((4096, 4096, 1000, 0, 0, 10, 5, 5, 0, 255))
    monkeypatch.setattr(os, "statvfs", lambda _path: full)
    with pytest.raises(OSError, match="No space left") as caught:
        iree_bench.build_project(project.source, project.build_dir)
    assert re.match(rf"{project.build_dir}.*Free some space", describe_os_error(caught.value))
