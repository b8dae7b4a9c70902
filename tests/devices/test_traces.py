"""Tracy captures. The traced tools broadcast, so every test is in a network of its own."""

import sys
import tarfile

import pytest

from tests.devices.remote import results_by_mode, run_arguments, traces_in
from tests.projects import BIN, ROOT, RUNTIME, execute
from tests.rigs import write_script
from tests.rigs.netns import loopback_only
from tests.rigs.sshd import require_ssh_host

TRACED = RUNTIME.with_name("_runtime_libs_tracy")
BESIDE_SSHD = """
import subprocess, sys
from tests.rigs.sshd import ssh_host
with ssh_host() as board:
    sys.exit(subprocess.run(sys.argv[1:], env=board.env, timeout=200).returncode)
"""


@pytest.fixture
def trace(suite, tmp_path):
    def run(on, *options, tools=TRACED, status=0):
        options = ("--traced-tool-dir", tools, "--capture-tarball", tmp_path / "t.tgz", *options)
        arguments = run_arguments(suite, on, None, "odd", tmp_path / "results.json", *options)
        if on != "host":
            require_ssh_host()
        server = [sys.executable, "-c", BESIDE_SSHD] if on != "host" else []
        with loopback_only() as prefix:
            return execute(
                [*prefix, *server, BIN / "iree-bench", *arguments], status=status, cwd=ROOT
            )

    return run


def test_a_trace_comes_through_ssh(trace, tmp_path):
    trace("ssh://rig-host")
    case = results_by_mode(tmp_path / "results.json")["odd"]
    assert traces_in(tmp_path / "t.tgz") == [f"{case['id']}.tracy"]


def test_a_resumed_run_keeps_its_traces(trace, tmp_path):
    trace("host")
    write_script(tmp_path / "capture", "exit 1")
    trace("host", "--resume", "--trace-capture-tool", tmp_path / "capture")
    assert len(traces_in(tmp_path / "t.tgz")) == 1


@pytest.mark.parametrize("on", ["host", pytest.param("ssh://rig-host", marks=pytest.mark.slow)])
def test_the_traced_tool_does_not_wait_for_a_capture_that_failed(trace, tmp_path, on):
    write_script(tmp_path / "capture", "echo incompatible protocol; exit 1")
    options = ("--trace-capture-tool", tmp_path / "capture", "--timeout", "9999")
    assert "incompatible protocol" in trace(on, *options, status=1)
    assert results_by_mode(tmp_path / "results.json")["odd"]["status"] == "ok"
    with tarfile.open(tmp_path / "t.tgz") as tar:
        assert not tar.getnames()


def test_the_capture_does_not_wait_for_a_tool_that_failed(trace, tmp_path):
    write_script(tmp_path / "broken/iree-benchmark-module", "echo out of order >&2; exit 1")
    assert "out of order" in trace("host", "--timeout", "9999", tools=tmp_path / "broken", status=1)


def test_tools_without_tracy_are_refused(trace):
    assert "built without Tracy" in trace("host", tools=RUNTIME, status=3)
