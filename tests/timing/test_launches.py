"""What stands between a launch and a true figure: warm-up, layout, turns, and a busy machine."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from iree_bench.devices import host
from iree_bench.devices.host import HostDevice
from iree_bench.devices.station import Station
from iree_bench.timing.admission import admit
from iree_bench.timing.cases import load_case
from iree_bench.timing.schedules import Schedule
from iree_bench.toolchain.runtime import Runtime
from iree_bench.tree.reader import open_tree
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
from tests.rigs import wait_for_end, wait_until, write_script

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
def tree(tmp_path_factory, shared_cache):
    project = Project(tmp_path_factory.mktemp("timing"), cache=shared_cache)
    project.write("a.mlir", scale_mlir() + LARGE_SECOND_FUNCTION)
    project.write("cold.mlir", SLOW_START)
    cores = len(os.sched_getaffinity(0))
    suites = {
        "one": "DRIVER local-sync",
        "pool": "BENCHMARK_MODES 2-thread RUNTIME_FLAGS --task_topology_group_count=2",
        "single": "BENCHMARK_MODES 1-thread RUNTIME_FLAGS --task_topology_group_count=1",
        "named": "BENCHMARK_MODES 1-thread",
        "own": f"RUNTIME_FLAGS --task_topology_cpu_ids={min(os.sched_getaffinity(0))}",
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


def test_samples_are_planned_by_a_warm_call(run):
    case = run("cold")[0]["cold"]
    assert case["iterations"] > 4  # The first call alone is longer than a sample.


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


@pytest.mark.parametrize("name", ["single", "named", "own"])
def test_every_thread_may_run_only_on_the_recorded_core(tree, name):
    opened = open_tree(tree)
    (record,) = (record for record in opened.cases if record.facts.model == name)
    with HostDevice() as device, ThreadPoolExecutor() as pool:
        staged = admit(load_case(opened, record), Station(device, Runtime(RUNTIME)), 60).staged
        pool.submit(device.run, [staged.launch(Schedule(10**9, 1))])
        threads = []

        def has_a_worker():
            for tool in psutil.Process().children():
                with suppress(psutil.Error, OSError):
                    found = [psutil.Process(each.id) for each in tool.threads()]
                    if any(each.name().startswith("iree-worker") for each in found):
                        threads[:] = found
            return threads and Path(f"/proc/{threads[0].pid}/cwd/report.json").exists()

        try:
            wait_until(has_a_worker, "a worker")
            assert len(staged.cores) == 1
            assert [each.cpu_affinity() for each in threads] == [staged.cores] * len(threads)
        finally:
            device.stop()


def test_two_runs_at_once_choose_different_cores():
    cores = (os.getpid() * 2, os.getpid() * 2 + 1)  # No other test will claim these.
    with HostDevice() as first, HostDevice() as second:
        assert first.choose_cores(cores, 1) == [cores[1]]
        assert second.choose_cores(cores, 1) == [cores[0]]
        first.close()
        assert second.choose_cores(cores, 1) == [cores[0]]
        assert HostDevice().choose_cores(cores, 1) == [cores[1]]


@pytest.mark.parametrize(
    ("steps_ms", "expected_ms"),
    [
        pytest.param([0, 0, 0, 4], 4, id="ulimit -t"),
        pytest.param([0, 10], 10, id="gVisor"),
        pytest.param([0, 0.04, 0.8, 0.03, 0, 0.05, 0.1, 4], 4, id="ulimit -t on a busy machine"),
        pytest.param([0.001], 0, id="fine"),
        pytest.param([0.001, 3, *[0.001] * 99], 0, id="fine, with an interrupt"),
    ],
)
def test_the_cpu_clock_s_step_is_found(monkeypatch, steps_ms, expected_ms):
    readings_ms = itertools.accumulate(itertools.cycle(steps_ms))
    clock = SimpleNamespace(process_time=lambda: next(readings_ms) / 1000)
    monkeypatch.setattr(host, "time", clock)
    assert HostDevice().cpu_clock_step_ms == pytest.approx(expected_ms)


def test_a_missing_tool_fails_only_its_own_case_in_a_comparison(tree, tmp_path):
    new = shutil.copytree(tree, tmp_path / "new")
    next(new.glob("Cat/one/*/tool")).write_text("no-such-tool")
    iree_bench("compare", tree, new, "--json", tmp_path / "out.json", status=1)
    cases = by_model(tmp_path / "out.json")
    assert "no-such-tool is not in" in cases.pop("one")["reason"]
    assert {case["verdict"] for case in cases.values()} == {"identical"}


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
    wait_for_end(*(child.pid for child in held))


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
