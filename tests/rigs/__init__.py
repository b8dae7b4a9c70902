"""Real servers and emulators for tests. `.ci/install-rigs` installs what they need."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import pytest

COMMAND_TIMEOUT_S = 120
# Ends a server even when the test process dies before it can clean up.
SERVER_LIFETIME_S = 1800


def require(available, reason):
    """Skip the test unless `available`; fail it where the rigs are meant to be there."""
    if available and os.environ.get("IREE_BENCH_HIDE_RIGS") != "1":
        return
    if os.environ.get("IREE_BENCH_REQUIRE_RIGS") == "1":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def rig_dir():
    """The folder into which `.ci/install-rigs` unpacks programs."""
    _note_user()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("IREE_BENCH_RIG_DIR") or cache / "iree-bench-rigs").absolute()


def _note_user():
    """List the running test for `.ci/check-skips`. This works in the test's children too."""
    folder, test = os.environ.get("IREE_BENCH_RIG_USERS"), os.environ.get("PYTEST_CURRENT_TEST")
    if folder and test:
        with Path(folder, "tests").open("a") as file:
            file.write(re.split(r"[\[ ]", test)[0] + "\n")


def require_file(path):
    require(path.exists(), f"{path} is missing. Run .ci/install-rigs.")
    return path


def require_program(name):
    # Debian keeps some programs in sbin, which is not on an ordinary user's PATH.
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")
    require(path, f"{name} is missing. Run .ci/install-rigs.")
    return Path(path)


def require_success(argv, need):
    """Like `require`, for what only an attempt can tell, such as the kernel's permission."""
    require_program(argv[0])
    attempt = subprocess.run(
        argv, check=False, capture_output=True, text=True, timeout=COMMAND_TIMEOUT_S
    )
    require(attempt.returncode == 0, f"This test needs {need}: {attempt.stderr.strip()}")


def run(argv):
    """Return the output of a command that has to succeed."""
    result = subprocess.run(
        argv,
        check=False,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=COMMAND_TIMEOUT_S,
    )
    if result.returncode != 0:
        command = shlex.join(map(str, argv))
        raise RuntimeError(f"{command} exited with {result.returncode}:\n{result.stderr}")
    return result.stdout


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, what, timeout_s=COMMAND_TIMEOUT_S):
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout_s} s for {what}.")
        time.sleep(0.02)


def is_alive(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def wait_for_end(*pids):
    """A process that was killed ends only when it next gets a core."""
    wait_until(lambda: not any(map(is_alive, pids)), f"the end of {pids}")


@contextlib.contextmanager
def scratch_folder(rig_name):
    with tempfile.TemporaryDirectory(prefix=f"rig-{rig_name}-") as folder:
        yield Path(folder)


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def env_with_path(folder):
    """This process's environment, with `folder` first on PATH."""
    return {**os.environ, "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


class Server:
    """A background process and its process group, which can be killed and started again."""

    def __init__(self, argv, *, log, is_ready, env=None):
        self._argv = [str(argument) for argument in argv]
        self._log = log
        self._is_ready = is_ready
        self._env = env
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        assert self._process is None, "The server is already running."
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                ["timeout", "--signal=KILL", str(SERVER_LIFETIME_S), *self._argv],
                # Never written to: a server that reads it learns when the test process is gone.
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=self._env,
                start_new_session=True,
            )
        try:
            wait_until(self._has_started, shlex.join(self._argv))
        except BaseException as error:
            self.kill()
            error.add_note(self._log.read_text(errors="replace"))
            raise

    def kill(self):
        process, self._process = self._process, None
        if process is None:
            return
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.stdin.close()
        process.wait(COMMAND_TIMEOUT_S)

    def _has_started(self):
        if self._process.poll() is not None:
            raise RuntimeError(f"{shlex.join(self._argv)} exited with {self._process.returncode}.")
        return self._is_ready()
