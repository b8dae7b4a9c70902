"""Letting processes of this machine take turns. `rotate` in device.sh does it on a device."""

import signal
import time
from collections.abc import Mapping
from pathlib import Path

from iree_bench.devices.residents import ResidentProcess
from iree_bench.processes import Child, signal_group

Started = Child | ResidentProcess

_READY_POLL_S = 0.002
# Seldom, since waking up takes a core from the process that is being timed.
_END_POLL_S = 0.04


def rotate(ready_files: Mapping[Started, Path], turn_s: float) -> None:
    """Hold each process once its file has content. Then let one run at a time, until all end.

    Each leads a process group, so that a signal also reaches the tool behind a wrapper script.
    """
    children = list(ready_files)
    starting = set(children)
    while starting:
        time.sleep(_READY_POLL_S)
        for child in [c for c in starting if _has_content(ready_files[c]) or c.has_ended()]:
            signal_group(child.pid, signal.SIGSTOP)
            starting.remove(child)
    while children := [child for child in children if not child.has_ended()]:
        for child in children:
            signal_group(child.pid, signal.SIGCONT)
            _wait_for_turn_to_end(child, turn_s)
            if children[1:]:
                signal_group(child.pid, signal.SIGSTOP)


def _wait_for_turn_to_end(child: Started, turn_s: float) -> None:
    deadline = time.monotonic() + turn_s
    while (left_s := deadline - time.monotonic()) > 0 and not child.has_ended():
        time.sleep(min(left_s, _END_POLL_S))


def _has_content(file: Path) -> bool:
    return file.exists() and file.stat().st_size > 0
