"""No child outlives us."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from iree_bench import processes
from tests.projects import BIN, environment, execute, scale_mlir
from tests.rigs import is_alive, wait_for_end, wait_until

# Each line leaves a process that is hard to find in another way, and notes its id. The kernel sends
# SIGHUP to a group that loses its parent while a member is stopped. All ignore it, or it would do
# the guard's work, and by ending the shell make a daemon of the one in its own session.
FAMILY = """
trap "" HUP
sleep 300 & echo $! >>pids
(sleep 300 & echo $! >>pids)
env -i sleep 300 & echo $! >>pids
setsid sleep 300 & echo $! >>pids
sleep 300 & kill -STOP $!; echo $! >>pids
echo $$ >>pids; touch ready; wait
"""
PARENT = """
import sys
from iree_bench.processes import Child
with Child(["sh", "-c", sys.argv[1]], timeout_s=300, own_group=True) as child:
    child.wait()
"""


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_sigkill_ends_every_descendant(tmp_path, kill):
    command = [sys.executable, "-c", PARENT, FAMILY]
    with subprocess.Popen(command, cwd=tmp_path, process_group=0) as parent:
        wait_until((tmp_path / "ready").exists, "the family")
        pids = list(map(int, (tmp_path / "pids").read_text().split()))
        assert list(map(is_alive, pids)) == 6 * [True]
        os.killpg(pids[-1], signal.SIGHUP)  # Not every kernel sends it to the whole group.
        kill(parent.pid, signal.SIGKILL)
    wait_for_end(*pids)


def test_a_normal_end_leaves_only_daemons(tmp_path):
    script = "sleep 300 & echo $! >left; setsid sh -c 'sleep 300 & echo $! >daemon'"
    execute([sys.executable, "-c", PARENT, script], cwd=tmp_path)
    left, daemon = (int((tmp_path / name).read_text()) for name in ("left", "daemon"))
    wait_for_end(left)
    assert is_alive(daemon)
    os.kill(daemon, signal.SIGKILL)


def test_launches_do_not_wake_the_guard():
    processes.run(["true"], timeout_s=60)
    children = filter(lambda child: is_alive(child.pid), psutil.Process().children())
    (guard,) = (child for child in children if "iree-bench-guard" in child.cmdline())
    wait_until(lambda: guard.status() == psutil.STATUS_SLEEPING, "the guard to sleep")
    before = guard.num_ctx_switches()
    for _ in range(20):
        processes.run(["true"], timeout_s=60)
    assert guard.num_ctx_switches() == before


def test_sigkill_of_a_command_ends_its_build(project):
    ready = project.folder / "ready"
    project.use_compiler_wrapper(f": >{ready}; sleep 300")
    command = [BIN / "iree-bench", "run", project.write("a.mlir", scale_mlir())]
    with subprocess.Popen(command, env=environment(project.env)) as parent:
        wait_until(ready.exists, "a compile")
        family = psutil.Process(parent.pid).children(recursive=True)
        assert {"ninja", "iree-compile"} <= {process.name() for process in family}
        parent.kill()
    wait_for_end(*(process.pid for process in family))
