"""Processes that serve many launches, with a tool that stands in for a runtime."""

import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from iree_bench.devices.base import Launch, Resident
from iree_bench.devices.host import HostDevice
from tests.rigs import wait_until

TOOL = """
import os, sys, threading, time
from pathlib import Path
from iree_bench.baselines.serving import SERVE, serve

def launch(arguments):
    Path("pid").write_text(str(os.getpid()))
    exec(arguments[0])

serve(Path(sys.argv[1].removeprefix(SERVE)), launch)
"""
SPIN = "threading.Thread(target=lambda: [0 for _ in iter(int, 1) if 0], daemon=True).start()"


def launch(name, code="pass", timeout_s=60):
    tool = (sys.executable, "-c", TOOL)
    return Launch([*tool, code], timeout_s, collect=["pid"], resident=Resident(name, tool))


def pid_of(device, *arguments):
    (launched,) = device.run([launch(*arguments)])
    assert launched.finished.ok and launched.finished.peak_bytes
    return int(launched.files["pid"])


def state_of(pid):
    try:
        return psutil.Process(pid).status().replace("zombie", "gone")
    except psutil.NoSuchProcess:
        return "gone"


def test_one_process_serves_a_name_and_cannot_spin_between_launches():
    with HostDevice() as device:
        first, second = pid_of(device, "a", SPIN), pid_of(device, "b")
        assert first != second
        wait_until(lambda: state_of(first) == "stopped", "its stop", 30)
        turns = device.take_turns([launch(name, "time.sleep(0.03)") for name in "ab"], "pid", 0.01)
        assert [int(each.files["pid"]) for each in turns] == [first, second]
        wait_until(lambda: state_of(first) == state_of(second) == "stopped", "their stops", 30)
    assert state_of(first) == state_of(second) == "gone"


def test_a_crash_or_a_hang_ends_that_launch_and_the_next_starts_anew():
    with HostDevice() as device:
        first = pid_of(device, "a")
        (hung,) = device.run([launch("a", "time.sleep(99)", timeout_s=0.1)])
        assert hung.finished.timed_out and state_of(first) == "gone"
        (crashed,) = device.run([launch("a", "print('why', file=sys.stderr); os.abort()")])
        assert (crashed.finished.signal, crashed.finished.last_line) == (signal.SIGABRT, "why")
        assert pid_of(device, "a") != first


def test_idle_ones_make_room_where_memory_is_short(monkeypatch):
    with HostDevice() as device:
        first = pid_of(device, "a")
        monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1))
        assert pid_of(device, "a") == first
        pid_of(device, "b")
        assert state_of(first) == "gone"


@pytest.mark.slow
def test_it_dies_with_us():
    code = (
        "from tests.baselines.test_residents import *\n"
        "print(pid_of(HostDevice(), 'a'), flush=True); os.kill(os.getpid(), signal.SIGKILL)"
    )
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    killed = subprocess.run([sys.executable, "-c", code], capture_output=True, env=env, timeout=60)
    assert killed.returncode == -signal.SIGKILL
    wait_until(lambda: state_of(int(killed.stdout)) == "gone", "its end", 30)
