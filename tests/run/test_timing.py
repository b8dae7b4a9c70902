"""What stands between a launch and a true figure: warm-up, layout, turns, and a busy machine."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

from tests.projects import (
    BIN,
    RUNTIME,
    Project,
    by_model,
    chain_mlir,
    environment,
    iree_bench,
    rule,
    scale_mlir,
)
from tests.rigs import wait_until, write_script

QUICK = ("--samples=2", "--min-time=0.01")
# The first call takes 30 million steps, and later ones take one.
SLOW_START = """
util.global private mutable @steps = 30000000 : i32
func.func @main(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %steps = util.global.load @steps : i32
  %y = scf.for %n = %zero to %steps step %one iter_args(%z = %x) -> i32 : i32 {
    %square = arith.muli %z, %z : i32
    %next = arith.addi %square, %n : i32
    scf.yield %next : i32
  }
  util.global.store %one, @steps : i32
  return %y : i32
}
"""
LARGE_SECOND_FUNCTION = chain_mlir(3).replace("64x64", "2048x2048").replace("@main", "@other")


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("timing"))
    project.write("a.mlir", scale_mlir() + LARGE_SECOND_FUNCTION)
    project.write("cold.mlir", SLOW_START)
    cores = len(os.sched_getaffinity(0))
    suites = {
        "one": "DRIVER local-sync",
        "pool": "BENCHMARK_MODES 2-thread RUNTIME_FLAGS --task_topology_group_count=2",
        "lonely": "BENCHMARK_MODES 2-thread RUNTIME_FLAGS --task_topology_group_count=1",
        "crowded": f"RUNTIME_FLAGS --task_topology_group_count={cores + 1}",
    }
    body = "".join(
        rule(f'MODULES "NAME;{name};SOURCE;a.mlir" TARGET_BACKEND vmvx {more}')
        for name, more in suites.items()
    )
    project.make(body + rule("MODULES cold.mlir TARGET_BACKEND vmvx DRIVER local-sync"))
    return project.tree


@pytest.fixture
def run(tree, tmp_path):
    def run(pattern, *options):
        file = tmp_path / "results.json"
        output = iree_bench("run", tree, f"--filter=Cat/({pattern})/", *QUICK, "-o", file, *options)
        return by_model(file), output

    return run


def spy(folder, script):
    write_script(
        folder / "tools/iree-benchmark-module", f'{script}\n{RUNTIME}/iree-benchmark-module "$@"'
    )
    return "--tool-dir", folder / "tools"


def test_every_sample_is_warm(run):
    case = run("cold")[0]["cold"]
    assert case["iterations"] > 4  # So it was not planned by the first call's time either.
    assert max(case["samples_ms"]) < 10  # The first call takes hundreds.


def test_each_launch_has_its_own_layout_and_no_folder_name(run, tmp_path):
    log = tmp_path / "log"
    tools = spy(
        tmp_path, f"echo $(wc -c <flagfile) $(env | wc -c) $(grep module= flagfile) >>{log}"
    )
    run("one", *tools, "--samples=8")
    columns = list(zip(*(line.split() for line in log.read_text().splitlines()), strict=True))
    assert all(len(set(column)) > 5 for column in columns)
    assert "benchmark_suites" not in log.read_text()


def test_threads_that_are_not_what_they_seem_get_a_note(run):
    cases, output = run("one|lonely|crowded")
    assert "threads" not in cases["one"]["caveats"]
    assert "meant for 2 threads, but ran with 1 worker" in cases["lonely"]["caveats"]["threads"]
    assert "threads had only" in output


def test_device_memory_is_the_function_s_own(run):
    assert run("one")[0]["one"]["peak_device_bytes"] < 100_000


def test_busy_machine_is_named(run, tree):
    with ExitStack() as stack:
        for _ in range(os.cpu_count() + 1):
            spinner = subprocess.Popen(["nice", sys.executable, "-c", "while True: pass"])
            stack.callback(stack.enter_context(spinner).kill)
        assert "The machine was busy" in run("one")[1]
        options = ("--filter=Cat/one", "--measure-identical", "--budget=0.1", "--threshold=900")
        assert "The machine was busy" in iree_bench("compare", tree, tree, *options)


def test_threads_take_turns(tree, tmp_path):
    options = ("--filter=Cat/pool", "--measure-identical", "--budget=0.5", "--threshold=900")
    iree_bench("compare", tree, tree, *options, "--json", tmp_path / "out.json")
    assert by_model(tmp_path / "out.json")["pool"]["method"] == "taking turns"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_stopped_process_is_left_behind(tree, tmp_path, how):
    command = [BIN / "iree-bench", "compare", tree, tree, "--filter=Cat/pool", "--threshold=0"]
    command += ["--measure-identical", *spy(tmp_path, "")]  # The tool is a wrapper's child.
    held = []

    def find_held():
        try:
            family = psutil.Process(process.pid).children(recursive=True)
            held[:] = [child for child in family if child.status() == psutil.STATUS_STOPPED]
        except psutil.NoSuchProcess:
            return False
        return len(held) >= 2

    with subprocess.Popen(command, env=environment({"TMPDIR": tmp_path})) as process:
        wait_until(find_held, "a stopped tool and its wrapper")
        process.send_signal(how)

    def have_ended():
        try:
            return all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in held)
        except psutil.NoSuchProcess:
            return False

    wait_until(have_ended, "their end")


def test_second_run_loses_no_measured_case(run, tree, tmp_path):
    first, _ = run("one|pool")
    hang = spy(tmp_path, f"touch {tmp_path}/hangs; exec sleep 300")
    command = [BIN / "iree-bench", "run", tree, "-o", tmp_path / "results.json", *hang]
    with subprocess.Popen(command, env=environment()) as process:
        wait_until((tmp_path / "hangs").exists, "a launch")
        process.send_signal(signal.SIGINT)
    assert by_model(tmp_path / "results.json") == first

    run("one|pool")
    assert not list(tmp_path.glob("*.bak"))
    assert "1 more measured case. It is kept as" in run("one")[1]
    assert len(json.loads((tmp_path / "results.json.1.bak").read_text())["cases"]) == 2
