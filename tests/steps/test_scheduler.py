import threading

import pytest

from iree_bench.steps import cgroups, scheduler
from iree_bench.steps.scheduler import Slots
from tests.projects import Project, constant_mlir, execute, rule


@pytest.mark.parametrize(
    ("first", "second", "together"), [(4, 6, True), (5, 6, False), (99, 1, False)]
)
def test_compiles_run_together_only_within_the_memory(first, second, together):
    slots, admitted = Slots(jobs=8, memory=10), threading.Event()

    def another():
        with slots.taken(second):
            admitted.set()

    with slots.taken(first):
        threading.Thread(target=another).start()
        assert admitted.wait(30 if together else 0.2) == together
    assert admitted.wait(30)


@pytest.mark.parametrize(
    ("generator", "options", "make_flags"),
    [
        ("Ninja", ["-j", "1"], "-j2"),
        ("Unix Makefiles", ["-j", "1"], ""),
        ("Unix Makefiles", [], "-j1"),
    ],
)
def test_one_job_compiles_one_at_a_time_and_the_longest_first(
    tmp_path, generator, options, make_flags
):
    project = Project(tmp_path, generator=generator)
    project.write("short.mlir", constant_mlir())
    padding = "".join(f"  %pad{n} = arith.constant {n} : i32\n" for n in range(50))
    project.write("long.mlir", constant_mlir().replace("  return", padding + "  return"))
    busy = tmp_path / "busy"
    project.use_compiler_wrapper(before=f"mkdir {busy} || exit; sleep 0.2; rmdir {busy}")
    project.declare(rule("MODULES short.mlir long.mlir TARGET_BACKEND vmvx")).configure()
    output = execute(
        [*project.build_command(), *options], env={**project.env, "MAKEFLAGS": make_flags}
    )
    assert output.index("Compiled long") < output.index("Compiled short")


@pytest.fixture
def large_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(scheduler, "_BUILD_TOOLS", ())
    monkeypatch.setattr(scheduler.os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(cgroups, "MOUNT", tmp_path)
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.delenv("MAKEFLAGS", raising=False)


@pytest.mark.parametrize(
    ("flags", "jobs"),
    [
        ("-j1", 1),
        ("kj3", 3),
        ("s -j4 --jobserver-auth=3,4", 4),
        ("--jobs=5", 5),
        ("s -- X=a\\ -j2", 64),
    ],
)
def test_makeflags(large_machine, monkeypatch, flags, jobs):
    monkeypatch.setenv("MAKEFLAGS", flags)
    assert scheduler.job_count() == jobs


@pytest.mark.parametrize(
    ("membership", "files", "jobs"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "50000 100000"}, 1),
        (
            "3:cpu,cpuacct:/outer",
            {"cpu/cpu.cfs_quota_us": "3000", "cpu/cpu.cfs_period_us": "1000"},
            3,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1000"}, 64),
    ],
)
def test_cgroup_limits(large_machine, tmp_path, membership, files, jobs):
    files = {
        **files,
        "membership": f"{membership}\n4:memory:/m",
        "memory/m/memory.limit_in_bytes": "1000",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert (scheduler.job_count(), scheduler.usable_memory()) == (jobs, 800)
