"""Errors that reach the user as a message and an exit status, never as a traceback."""

import errno
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from iree_bench.text import plain


class BenchError(Exception):
    """Work that was asked for properly has failed. The text names the cause and the remedy."""

    exit_status = 1

    def __str__(self) -> str:
        return plain(super().__str__())

    @property
    def first_line(self) -> str:
        """The cause, without the remedy or the path of a log."""
        return str(self).partition("\n")[0]


class InputError(BenchError):
    """A declaration, argument or file is wrong."""

    exit_status = 2


class UnreachableError(BenchError):
    """A device or a tool is out of reach."""

    exit_status = 3


class DeviceLostError(UnreachableError):
    """The device went away in the middle of a run. No further case can be tried."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C in a function of the API. `so_far` is what it would return for the finished work."""

    def __init__(self, so_far: object) -> None:
        super().__init__()
        self.so_far = so_far


INTERRUPTED_STATUS = 130
_FULL_BELOW_BYTES = 1 << 20

_REMEDIES = {
    errno.ENOSPC: "Free some space (`iree-bench cache prune` may help) and try again.",
    errno.EDQUOT: "Free some space (`iree-bench cache prune` may help) and try again.",
    errno.EACCES: "Change its permissions, or choose another place.",
    errno.EROFS: "Choose a place that can be written.",
}


@contextmanager
def about(keyword: str) -> Iterator[None]:
    """Say where a wrong value was written."""
    try:
        yield
    except BenchError as error:
        raise InputError(f"{keyword}: {error}") from error


def raise_if_disk_is_full(folder: Path) -> None:
    """For when a tool has failed there. On a full disk it cannot even write why to its log."""
    disk = os.statvfs(folder)
    is_out_of_room = disk.f_blocks and disk.f_bavail * disk.f_frsize < _FULL_BELOW_BYTES
    if is_out_of_room or (disk.f_files and not disk.f_favail):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))


def describe_os_error(error: OSError) -> str:
    """Say what the system refused, where, and what to do."""
    path = error.filename2 or error.filename
    where = f"{path}: " if path else ""
    if not path and error.errno in (errno.ENOSPC, errno.EDQUOT):
        where = "The disk of the build folder, the cache or TMPDIR: "
    remedy = _REMEDIES.get(error.errno or 0, "Check the path and try again.")
    return plain(f"{where}{error.strerror or error}. {remedy}")


def exit_status_of(command: Callable[[], int | None]) -> int:
    """Run an entry point, and turn the errors that users can cause into a message."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        return command() or 0
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_status
    except BrokenPipeError:
        return 0  # The reader, such as `head`, has seen enough.
    except OSError as error:
        print(f"error: {describe_os_error(error)}", file=sys.stderr)
        return InputError.exit_status
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED_STATUS
