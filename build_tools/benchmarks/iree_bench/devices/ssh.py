"""Linux boards and servers, through the system's ssh with the user's own configuration."""

import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from iree_bench import processes
from iree_bench.devices.base import free_port
from iree_bench.devices.link import COMMAND_TIMEOUT_S, Link
from iree_bench.devices.session import Session
from iree_bench.devices.survey import describe_remote
from iree_bench.errors import InputError, UnreachableError
from iree_bench.processes import Finished
from iree_bench.results.machine import Machine

_URL = re.compile(
    r"ssh://(?P<user>[^\s/:-][^\s/:]*@)?(?:\[(?P<address>[\w:.%]+)\]|(?P<host>\w[\w.+%-]*))"
    r"(?::(?P<port>\d+))?(?P<folder>/.*)?"
)
_DEFAULT_FOLDER = '"${XDG_CACHE_HOME:-$HOME/.cache}/iree-benchmarks"'


class SshLink(Link):
    """The first shell logs in, and all later commands share its connection."""

    root_commands = (("sh", "-c"), ("sudo", "-n", "sh", "-c"))

    def __init__(self, url: str, socket_folder: Path) -> None:
        match = _URL.fullmatch(url)
        if not match:
            raise InputError("--on has no valid host. Write ssh://[USER@]HOST[:PORT][/FOLDER].")
        if not shutil.which("ssh"):
            raise UnreachableError("ssh was not found. Install OpenSSH's client.")
        self.name = (match["user"] or "") + (match["address"] or match["host"])
        port = ["-p", match["port"]] if match["port"] else []
        folder = (match["folder"] or "").rstrip("/")
        self.folder = shlex.quote(f"{folder}/iree-benchmarks") if folder else _DEFAULT_FOLDER
        self.advice = f"Check that `{shlex.join(['ssh', *port, self.name])}` logs in."
        self._options = [*port, "-T", "-S", str(socket_folder / "ssh"), "-oRemoteCommand=none"]

    def first_shell_command(self) -> list[str]:
        options = ["-oControlMaster=yes", "-oControlPersist=no", "-oServerAliveInterval=10"]
        return ["ssh", *self._options, *options, self.name, "sh"]

    def shell_command(self) -> list[str]:
        return [*self._ssh(), "sh"]

    def push(self, file: Path, target: str, timeout_s: float) -> Finished:
        # A small board may have neither scp nor sftp.
        command = [*self._ssh(), f"cat >{shlex.quote(target)}"]
        return processes.run(command, timeout_s=timeout_s, stdin=file)

    @contextmanager
    def forward(self, device_port: int) -> Iterator[int]:
        port = free_port()
        route = f"-L127.0.0.1:{port}:127.0.0.1:{device_port}"
        finished = processes.run(self._ssh("-Oforward", route), timeout_s=COMMAND_TIMEOUT_S)
        if not finished.ok:
            raise self.lost(f"ssh forwards no port: {finished.last_line}")
        try:
            yield port
        finally:
            processes.run(self._ssh("-Ocancel", route), timeout_s=COMMAND_TIMEOUT_S)

    def _ssh(self, *options: str) -> list[str]:
        return ["ssh", *self._options, "-oControlMaster=no", "-oBatchMode=yes", *options, self.name]


def describe_board(session: Session) -> Machine:
    script = (
        "uname -m; uname -sr; grep Cpus_allowed_list /proc/self/status || echo\n"
        "cat /proc/device-tree/model 2>/dev/null || true"
    )
    answer = session.check(script, "describe itself")
    architecture, system, allowed, model = answer.text.split("\n", 3)
    return describe_remote(
        session, architecture=architecture, system=system, model=model.strip("\0"), allowed=allowed
    )
