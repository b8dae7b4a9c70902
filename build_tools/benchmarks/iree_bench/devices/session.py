"""One use of a remote device, which is undone however it ends.

A session has a folder on the device, with its launches and the journal of what it has pinned. A
shell there, the keeper, waits for the end of our connection and then ends the session, so that also
happens when we are killed or the cable is pulled. If the keeper dies too, the next session does it.
"""

import logging
import os
import re
import shlex
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import psutil

from iree_bench.devices.link import COMMAND_TIMEOUT_S, Link, Reply
from iree_bench.errors import DeviceLostError, UnreachableError
from iree_bench.files import bytes_digest

_LOGIN_TIMEOUT_S = 90  # Someone may be typing a password.
_CLOSE_TIMEOUT_S = 20
_PROGRAMS = "df env grep head ln setsid sha256sum tar taskset"
_NAME = re.compile(r"^(run-([0-9a-f]{8})-(\d+)-\d+) (yes|no) (yes|no)$", re.MULTILINE)
_KEEPER = """{{
for program in {programs}; do
  command -v $program >/dev/null || {{ echo "unfit: it has no $program"; exit; }}
done
session={folder}/sessions/{name}-$$
mkdir -p "$session" && cd "$session" && printf %s {functions} >device.sh && echo >open ||
  {{ rm -rf "$session"; echo "unfit: no space or no permission in ${{session%/*/*}}"; exit; }}
session=$PWD
. ./device.sh
trap 'trap "" HUP; end_session "$session" </dev/null >/dev/null 2>&1' EXIT
trap exit HUP TERM PIPE
echo "session: $session"
read -r _
exit
}}
"""

_log = logging.getLogger(__name__)


class Session:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.is_pinned_by_another = False
        self._host = bytes_digest(socket.gethostname().encode())[:8]
        self._keeper_output = tempfile.TemporaryFile()  # noqa: SIM115 - closed in _release_keeper
        # It must outlive Ctrl-C: over ssh it carries the commands that clean up.
        self._keeper = subprocess.Popen(
            ["sh", "-c", 'trap "" INT TERM HUP; exec "$@"', "sh", *link.first_shell_command()],
            stdin=subprocess.PIPE,
            stdout=self._keeper_output,
            stderr=subprocess.STDOUT,
        )
        try:
            self.folder = self._start_keeper()
            self.root = self.folder.rsplit("/", 2)[0]
            self._end_abandoned_sessions()
        except BaseException:
            self._release_keeper(patience_s=1)
            raise

    def run(self, script: str, timeout_s: float = COMMAND_TIMEOUT_S) -> Reply:
        """Run a script that may use the functions of device.sh."""
        reply = self.link.run(self._with_functions(script), timeout_s)
        # Even if the device is back, what was pinned and placed can no longer be relied on.
        if self._keeper.poll() is not None:
            raise self.link.lost("the connection closed")
        return reply

    def check(self, script: str, purpose: str, timeout_s: float = COMMAND_TIMEOUT_S) -> Reply:
        """Run a script that has to succeed. `purpose` completes "Asked to"."""
        reply = self.run(script, timeout_s)
        if reply.status:
            raise UnreachableError(
                f"Asked to {purpose}, {self.link.name} said: {reply.complaint}\n"
                f"Check that {self.root} there can be written, and has free space."
            )
        return reply

    def as_root(self, script: str) -> str:
        """A script that runs `script` as root."""
        return shlex.join([*self._root_command, self._with_functions(script)])

    def close(self, last_script: str = "") -> None:
        """Stop what is running, put back what was pinned, and then run `last_script`."""
        script = self._with_functions(f'end_session "$session" || exit\n{last_script}')
        with _uninterrupted():
            try:
                with suppress(DeviceLostError):  # Its keeper or the next session sees to it.
                    self._report_ending(self.link.run(script, _CLOSE_TIMEOUT_S))
            finally:
                self._release_keeper(patience_s=_CLOSE_TIMEOUT_S / 4)

    @cached_property
    def _root_command(self) -> Sequence[str]:
        for command in self.link.root_commands:
            if self.run(shlex.join([*command, "id -u"])).text.strip() == "0":
                return command
        tried = " and ".join(f"`{' '.join(words[:2])}`" for words in self.link.root_commands[1:])
        raise UnreachableError(
            f"Pinning frequencies needs root, and {self.link.name} refused {tried}. Allow one, "
            "or leave out --pin-cpu-freq and --pin-gpu-freq."
        )

    def _with_functions(self, script: str) -> str:
        return f'session={shlex.quote(self.folder)}; . "$session/device.sh" || exit\n{script}'

    def _start_keeper(self) -> str:
        script = _KEEPER.format(
            programs=_PROGRAMS,
            folder=self.link.folder,
            name=f"run-{self._host}-{os.getpid()}",
            functions=shlex.quote(Path(__file__).with_name("device.sh").read_text("utf-8")),
        )
        assert self._keeper.stdin
        with suppress(BrokenPipeError):
            self._keeper.stdin.write(os.fsencode(script))
            self._keeper.stdin.flush()
        deadline = time.monotonic() + _LOGIN_TIMEOUT_S
        while True:
            is_over = self._keeper.poll() is not None or time.monotonic() > deadline
            output = os.fsdecode(os.pread(self._keeper_output.fileno(), 1 << 20, 0))
            if ready := re.search(r"session: (/.*/sessions/run-.*)\n", output):
                return ready[1]
            if is_over:
                raise UnreachableError(self._why_not_started(output))
            time.sleep(0.01)

    def _why_not_started(self, output: str) -> str:
        if unfit := re.search(r"unfit: (.*)", output):
            remedy = "Install it" if unfit[1].startswith("it has") else "Free some, or grant it"
            return f"Cannot use {self.link.name}: {unfit[1]}. {remedy}, and try again."
        cause = (output.strip().splitlines() or ["it did not answer"])[-1].rstrip(".")
        return f"Cannot reach {self.link.name}: {cause}. {self.link.advice}"

    def _end_abandoned_sessions(self) -> None:
        listing = self.check("list_sessions", "list its sessions").text
        for name, host, pid, is_alive, has_pinned in _NAME.findall(listing):
            folder = f"{self.root}/sessions/{name}"
            if folder == self.folder:
                continue
            # After a break in the network, a keeper may wait for hours for a runner that is gone.
            if is_alive == "yes" and (host != self._host or psutil.pid_exists(int(pid))):
                _log.warning("Another run is using %s, which disturbs timings.", self.link.name)
                self.is_pinned_by_another |= has_pinned == "yes"
                continue
            reply = self.run(f"end_session {shlex.quote(folder)}")
            self._report_ending(reply)
            self.is_pinned_by_another |= reply.status != 0

    def _report_ending(self, reply: Reply) -> None:
        if reply.status:
            _log.warning(
                "Could not put %s back as it was: %s\nThe next run tries again. A restart of the "
                "device also resets its frequencies.",
                self.link.name,
                reply.complaint,
            )

    def _release_keeper(self, patience_s: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._keeper.communicate(timeout=patience_s)
        self._keeper.kill()
        self._keeper.wait()
        self._keeper_output.close()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """A second Ctrl-C, or the SIGTERM that CI sends after one, must not cut the clean-up short."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
