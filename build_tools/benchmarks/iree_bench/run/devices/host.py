"""This machine, perhaps behind an emulator."""

import os
import platform
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from iree_bench.errors import UnreachableError
from iree_bench.processes import Child
from iree_bench.run.devices.base import Device, Launch, Launched
from iree_bench.run.devices.machine import FACT_FILES, describe_machine

_CAN_PIN = hasattr(os, "sched_setaffinity")
_MEMORY_POLL_S = 0.005


class HostDevice(Device):
    def __init__(self, launcher: Sequence[str] = (), emulated_architecture: str | None = None):
        """`launcher` goes before every command. It may emulate the CPU that the tools are for."""
        if launcher and not shutil.which(launcher[0]):
            raise UnreachableError(f"The launcher {launcher[0]} was not found. Install it.")
        cores = os.sched_getaffinity(0) if _CAN_PIN else range(os.cpu_count() or 1)
        system = f"{platform.system()} {platform.release()}"
        machine = describe_machine(
            _read_facts(), cores, architecture=platform.machine(), system=system
        )
        if launcher:
            machine = msgspec.structs.replace(
                machine,
                launcher=list(launcher),
                architecture=emulated_architecture or machine.architecture,
                cpu_features=[],
            )
        self.machine = machine
        self._running: list[Child] = []
        # Each launch has a folder of its own, where a relative path would mean something else.
        self._launcher = [
            str(Path(word).absolute()) if "/" in word and Path(word).exists() else word
            for word in launcher
        ]

    def place(self, files: Sequence[Path]) -> list[str]:
        return [str(file.absolute()) for file in files]

    def place_tool(self, tool: Path) -> str:
        return str(tool)

    def run(self, launches: Sequence[Launch]) -> list[Launched]:
        with ExitStack() as stack:
            stack.callback(self._running.clear)
            started = []
            for launch in launches:
                folder = Path(
                    stack.enter_context(tempfile.TemporaryDirectory(prefix="iree-bench-"))
                )
                command = [*self._launcher, *launch.command]
                with _pinned_to(launch.cores):
                    child = Child(command, timeout_s=launch.timeout_s, cwd=folder, env=launch.env)
                self._running.append(child)
                started.append((launch, stack.enter_context(child), folder))
            return [_finish(*process) for process in started]

    def stop(self) -> None:
        for child in list(self._running):
            child.kill()

    def close(self) -> None:
        """Nothing was changed."""


def _read_facts() -> dict[str, str]:
    facts = {}
    for path in (path for pattern in FACT_FILES for path in Path("/").glob(pattern[1:])):
        with suppress(OSError):
            facts[str(path)] = path.read_text(encoding="utf-8", errors="replace")
    return facts


@contextmanager
def _pinned_to(cores: Sequence[int]) -> Iterator[None]:
    """A child inherits the affinity of the thread that starts it."""
    if not cores or not _CAN_PIN:
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def _finish(launch: Launch, child: Child, folder: Path) -> Launched:
    # The kernel's own figure for a child starts at the size of its parent, which is us.
    peaks = [0]
    done = threading.Event()

    def watch() -> None:
        with suppress(OSError):
            while not done.wait(_MEMORY_POLL_S):
                status = Path(f"/proc/{child.pid}/status").read_bytes()
                peaks.extend(int(kb) * 1024 for kb in re.findall(rb"VmHWM:\s*(\d+)", status))

    if launch.watch_memory:
        threading.Thread(target=watch, daemon=True).start()
    try:
        finished = child.wait()._replace(peak_bytes=max(peaks))
    finally:
        done.set()
    paths = (folder / name for name in launch.collect)
    return Launched(finished, {path.name: path.read_bytes() for path in paths if path.is_file()})
