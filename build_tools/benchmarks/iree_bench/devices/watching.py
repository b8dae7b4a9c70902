"""Reading what /proc said of a launch and of the machine, on this machine or on a device."""

import re

from iree_bench.devices.base import Watched
from iree_bench.processes import Finished


def launched_with(finished: Finished, files: dict[str, bytes], watched: str) -> Watched:
    """`watched` is every reading of the process's status file and of its threads' names."""
    launched = Watched(finished._replace(peak_bytes=peak_bytes_in(watched)), files)
    launched.workers = len(set(re.findall(r"iree-worker-\d+", watched)))
    return launched


def peak_bytes_in(statuses: str) -> int:
    return max(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses)), default=0) * 1024


def others_runnable(readings: str) -> int:
    """The fewest threads that wanted a core in any reading of /proc/loadavg, but for its reader."""
    return min(map(int, re.findall(r" (\d+)/\d+ ", readings)), default=1) - 1
