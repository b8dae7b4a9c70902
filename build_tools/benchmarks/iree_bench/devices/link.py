"""A way to a remote shell. adb and ssh are the two."""

import logging
import os
import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from iree_bench import processes
from iree_bench.errors import DeviceLostError
from iree_bench.processes import Finished

COMMAND_TIMEOUT_S = 60.0

_log = logging.getLogger(__name__)


class Reply(NamedTuple):
    status: int
    output: bytes
    complaint: str  # The last line of its error stream.

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")


class Link(ABC):
    name: str  # For messages, such as "the phone R5CT".
    folder: str  # Where our files go, as a word for the device's shell.
    advice: str  # What to check when it is out of reach.
    root_commands: Sequence[Sequence[str]]  # Those that may run one more argument as root.

    @abstractmethod
    def shell_command(self) -> list[str]:
        """A command of this machine that hands its input to `sh` on the device."""

    def first_shell_command(self) -> list[str]:
        """The same, for the shell that stays open for as long as the device is in use."""
        return self.shell_command()

    @abstractmethod
    def push(self, file: Path, target: str, timeout_s: float) -> Finished:
        """Copy a file to the device."""

    @abstractmethod
    def forward(self, device_port: int) -> AbstractContextManager[int]:
        """Yield a loopback port of this machine that leads to one of the device."""

    def run(self, script: str, timeout_s: float = COMMAND_TIMEOUT_S) -> Reply:
        """Run a script. It goes in as input, which no login shell or adb splits a second time."""
        _log.debug("On %s: %s", self.name, script)
        # adb exits with 0 when the phone goes away, and login scripts print things. In braces,
        # a script that is cut off does not run at all.
        mark = os.urandom(8).hex()
        framed = f'{{ echo {mark}; (\n{script}\n); echo "{mark} $?"; }} </dev/null\n'
        with tempfile.TemporaryDirectory(prefix="iree-bench-") as folder:
            source, sink = Path(folder, "script"), Path(folder, "output")
            source.write_bytes(os.fsencode(framed))
            # The output is binary and may be large, so it bypasses `Finished`.
            command = ["sh", "-c", 'exec "$@" >"$0"', str(sink), *self.shell_command()]
            finished = processes.run(command, timeout_s=timeout_s, stdin=source)
            parts = sink.read_bytes().split(mark.encode())
        if len(parts) == 3 and (status := re.match(rb" (\d+)\n", parts[2])):
            return Reply(int(status[1]), parts[1][1:], finished.last_line)
        if finished.timed_out:
            raise self.lost(f"it did not answer for {timeout_s:.0f} s")
        raise self.lost(finished.last_line if finished.stderr.strip() else "the connection closed")

    def lost(self, cause: str) -> DeviceLostError:
        return DeviceLostError(f"Lost {self.name}: {cause.rstrip('.')}. {self.advice}")
