"""Child processes, each with a time limit, none of which outlives us."""

import atexit
import errno
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple, Self

from iree_bench.errors import UnreachableError, raise_if_disk_is_full

# A compiler error can come with megabytes of IR. More than this stays in the log file.
_MAX_OUTPUT_BYTES = 16 << 20

_running: set["Child"] = set()
_stopping = threading.Event()
_guards: dict[int, "_Guard"] = {}  # By process id, since a fork needs one of its own.
_guards_lock = threading.Lock()


class Finished(NamedTuple):
    """How a process ended. A negative status is the signal that killed it."""

    status: int
    stdout: str
    stderr: str
    timed_out: bool = False
    wall_s: float = 0.0
    cpu_s: float = 0.0
    peak_bytes: int = 0

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.timed_out

    @property
    def signal(self) -> signal.Signals | None:
        """The fatal signal, also where a shell (128 + N) or a Python launcher (256 - N) tells."""
        for number in (-self.status, self.status - 128, 256 - self.status):
            if 0 < number < 32:
                return signal.Signals(number)
        return None

    @property
    def ending(self) -> str:
        if self.timed_out:
            return f"was stopped after {self.wall_s:.0f} s"
        return f"died of {self.signal.name}" if self.signal else f"exited with status {self.status}"

    @property
    def last_line(self) -> str:
        lines = (self.stderr.strip() or self.stdout.strip()).splitlines()
        return lines[-1].strip()[:400] if lines else "it printed nothing"


class Child:
    """A running process. It stays in our process group, so that Ctrl-C reaches it too.

    Output goes to files: a pipe would block us for as long as any grandchild holds it open.
    With `log`, both streams go there and come back as `stderr`. A variable that is None in `env`
    is removed. With `own_group`, a signal to the group `pid` reaches all that it starts.
    """

    def __init__(
        self,
        command: Sequence[str | Path],
        *,
        timeout_s: float,
        cwd: Path | None = None,
        env: Mapping[str, str | None] | None = None,
        stdin: Path | None = None,
        log: Path | None = None,
        own_group: bool = False,
    ) -> None:
        raise_if_stopping()
        variables = {**os.environ, **(env or {}), _guard().mark: "1"}
        self._stdout = tempfile.TemporaryFile()  # noqa: SIM115 - closed in __exit__
        self._stderr = log.open("w+b") if log else tempfile.TemporaryFile()  # noqa: SIM115
        self._has_log = bool(log)
        self._timed_out = False
        self._started = time.monotonic()
        try:
            with (stdin or Path(os.devnull)).open("rb") as source:
                self._process = subprocess.Popen(
                    command,
                    cwd=cwd,
                    env={name: value for name, value in variables.items() if value is not None},
                    stdin=source,
                    stdout=self._stderr if log else self._stdout,
                    stderr=self._stderr,
                    process_group=0 if own_group else None,
                )
        except OSError as error:
            self._close_files()
            raise UnreachableError(_why_not_started(command[0], error)) from error
        self.pid = self._process.pid
        _running.add(self)
        self._timer = threading.Timer(timeout_s, self._expire)
        self._timer.daemon = True
        self._timer.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        self.kill()
        self._process.wait()
        _running.discard(self)
        self._close_files()

    def has_ended(self) -> bool:
        """Whether `wait` would return at once."""
        return os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def wait(self) -> Finished:
        _, raw_status, usage = os.wait4(self._process.pid, 0)
        self._process.returncode = os.waitstatus_to_exitcode(raw_status)
        raise_if_stopping()
        if not self._has_log and self._process.returncode > 0:
            raise_if_disk_is_full(Path(tempfile.gettempdir()))  # Its output went there.
        return Finished(
            status=self._process.returncode,
            stdout=_read(self._stdout),
            stderr=_read(self._stderr),
            timed_out=self._timed_out,
            wall_s=time.monotonic() - self._started,
            cpu_s=usage.ru_utime + usage.ru_stime,
            peak_bytes=usage.ru_maxrss * 1024,
        )

    def kill(self) -> None:
        """Kill the process and everything that it started."""
        if self._process.returncode is None:
            _kill_with_descendants(self.pid)

    def _expire(self) -> None:
        self._timed_out = True
        self.kill()

    def _close_files(self) -> None:
        self._stdout.close()
        self._stderr.close()


class _Guard:
    """Ends what is left of our descendants when we end, even if that is by SIGKILL.

    They inherit a variable, the mark. A shell sleeps on a pipe that closes when we die, and then
    looks for it. Nothing is done for each child, so nothing wakes up beside a timed launch.
    """

    def __init__(self) -> None:
        self.mark = f"IREE_BENCH_PARENT_{os.urandom(8).hex()}"
        self._pid, self._session = os.getpid(), os.getsid(0)
        sweep = [sys.executable, "-P", "-m", __name__, self.mark, str(self._session)]
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", 'read _; exec "$@"', "iree-bench-guard", *sweep],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # A signal to our whole group must not reach it.
        )
        atexit.register(self._close)

    def _close(self) -> None:
        if os.getpid() == self._pid:
            _kill_marked(self.mark, self._session)
            self._shell.kill()
            self._shell.communicate()


def _guard() -> _Guard:
    with _guards_lock:
        if os.getpid() not in _guards:
            _guards[os.getpid()] = _Guard()
        return _guards[os.getpid()]


def _kill_marked(mark: str, session: int) -> None:
    """A daemon, such as adb's server, has left the session. It serves others too, so it stays."""
    import psutil

    def is_marked(pid: int) -> bool:
        with suppress(psutil.Error, OSError):
            return os.getsid(pid) == session and mark in psutil.Process(pid).environ()
        return False

    killed: set[int] = set()
    while found := set(filter(is_marked, psutil.pids())) - killed:
        for pid in found:
            _kill_with_descendants(pid)
        killed |= found


def _kill_with_descendants(pid: int) -> None:
    import psutil

    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        parent.suspend()  # It must not start anything while its children are listed.
        for process in [*parent.children(recursive=True), parent]:
            with suppress(psutil.Error):
                process.kill()


def run(
    command: Sequence[str | Path],
    *,
    timeout_s: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: Path | None = None,
    log: Path | None = None,
) -> Finished:
    """Run a command to its end. `env` is added to our own environment."""
    with Child(command, timeout_s=timeout_s, cwd=cwd, env=env, stdin=stdin, log=log) as child:
        return child.wait()


def signal_group(pid: int, number: signal.Signals) -> None:
    """For a child with `own_group`, which may have ended."""
    with suppress(ProcessLookupError):
        os.killpg(pid, number)


def stop_all() -> None:
    """Kill the children of every thread, and raise KeyboardInterrupt in those threads."""
    _stopping.set()
    for child in list(_running):
        child.kill()


def allow_children() -> None:
    """Undo `stop_all`, once the threads that it stopped have ended."""
    _stopping.clear()


def raise_if_stopping() -> None:
    if _stopping.is_set():
        raise KeyboardInterrupt


def pause(seconds: float) -> None:
    _stopping.wait(seconds)
    raise_if_stopping()


def treat_termination_as_interrupt() -> None:
    """Clean up after SIGTERM and SIGHUP, as CI systems send them, just as after Ctrl-C."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


def _read(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(_MAX_OUTPUT_BYTES).decode(errors="replace")


def _why_not_started(program: str | Path, error: OSError) -> str:
    if error.errno == errno.ENOEXEC:
        return f"{program} is not a program for this machine. Use a build for this CPU."
    return f"{program} cannot be started: {error.strerror}. Install it, or correct its path."


if __name__ == "__main__":  # The guard's shell calls this.
    _kill_marked(sys.argv[1], int(sys.argv[2]))
