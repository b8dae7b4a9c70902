"""Atomic writes, digests and locks."""

import errno
import hashlib
import mmap
import os
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from iree_bench.processes import pause

TEMPORARY_PREFIX = ".partial-"
CHUNK_BYTES = 1 << 20
_MAX_LINKS = 40
_LOCK_POLL_S = 0.05


def temporary_name() -> str:
    return TEMPORARY_PREFIX + os.urandom(8).hex()


def remove(path: Path) -> None:
    """Remove a file or a folder, as far as that is possible."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()


@contextmanager
def replaced(target: Path) -> Iterator[Path]:
    """Yield a path beside `target`. The file or folder made there takes its place on success."""
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(temporary_name())
    try:
        yield temporary
        temporary.replace(target)
    except BaseException as error:
        remove(temporary)
        if isinstance(error, OSError) and str(error.filename) in ("None", str(temporary)):
            error.filename = str(target)
        raise


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Like `replaced`, for a path that a user chose: a link, device or pipe stays what it is."""
    if is_stream(target):
        with _sent_to(target) as temporary:
            yield temporary
    else:
        real = _behind_links(target)
        with replaced(real) as temporary:
            yield temporary
            with suppress(OSError):
                shutil.copymode(real, temporary)


def is_stream(path: Path) -> bool:
    """Whether a path is a device, a pipe or an open file such as /dev/stdout. Write it once."""
    try:
        mode = path.stat().st_mode
    except OSError:
        return False
    return not stat.S_ISDIR(mode) and (not stat.S_ISREG(mode) or _descriptor(path) is not None)


def output_path(text: str) -> Path:
    """As a user names a file to write: - is the standard output."""
    return Path("/dev/stdout" if text == "-" else text)


def is_standard_output(path: Path) -> bool:
    return is_stream(path) and _descriptor(path) == 1


def _behind_links(path: Path) -> Path:
    """Follow a link, even to a file that is not there yet. Stop at one of our open files."""
    given = path
    for _ in range(_MAX_LINKS):
        if not path.is_symlink() or _is_descriptor(path):
            return path
        path = path.parent / path.readlink()
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), str(given))


def _is_descriptor(path: Path) -> bool:
    return path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd")


def _descriptor(path: Path) -> int | None:
    real = _behind_links(path)
    return int(real.name) if _is_descriptor(real) else None


@contextmanager
def _sent_to(stream: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="iree-bench-") as folder:
        yield (temporary := Path(folder, temporary_name()))
        sys.stdout.flush()
        # Opening /dev/stdout anew would empty the file that the shell has redirected it to.
        descriptor = _descriptor(stream)
        try:
            with (
                temporary.open("rb") as source,
                stream.open("wb")
                if descriptor is None
                else os.fdopen(os.dup(descriptor), "wb") as sink,
            ):
                shutil.copyfileobj(source, sink)
        except OSError as error:
            # Without its number, a reader that has left is an error too: the output is lost.
            raise OSError(None, error.strerror, str(stream)) from error


def write_atomically(target: Path, content: bytes | str) -> None:
    with staged(target) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)


def write_if_changed(target: Path, content: bytes) -> bool:
    """Write atomically, unless the file already holds `content`. Return whether it was written."""
    with suppress(OSError):
        if target.read_bytes() == content:
            return False
    with replaced(target) as temporary:
        temporary.write_bytes(content)
    return True


def check_writable(target: Path) -> None:
    """Raise now the error that writing `target` would raise later."""
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(target))
    if is_stream(target):  # Not tried: opening a pipe and closing it would end its reader's input.
        if _descriptor(target) is None and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(target))
        return
    probe = _behind_links(target).with_name(temporary_name())
    try:
        probe.parent.mkdir(parents=True, exist_ok=True)
        probe.touch()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from error
    probe.unlink()


def link_or_copy(source: Path | str, target: Path | str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def first_bytes(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def bytes_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def with_home(text: str) -> Path:
    """A user's path with ~ expanded. As in a shell, a ~name that is no user's stays as it is."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 - Path's own raises for that.


def stays_inside(relative: str) -> bool:
    """Whether a path that came from outside stays below the folder that it is joined to."""
    parts = relative.replace("\\", "/").split("/")
    return parts[0] != "" and ".." not in parts and "\0" not in relative


@contextmanager
def locked(path: Path, patience_s: float) -> Iterator[bool]:
    """Hold a lock that ends with the process. Yield False if it cannot be had in time."""
    import filelock  # A machine that only runs cases need not have it.

    lock, deadline = filelock.FileLock(path), time.monotonic() + patience_s
    with ExitStack() as held:
        with suppress(OSError):  # The lock's folder cannot be written.
            while True:
                with suppress(filelock.Timeout):
                    held.enter_context(lock.acquire(blocking=False))
                if lock.is_locked or time.monotonic() >= deadline:
                    break
                pause(_LOCK_POLL_S)
        yield lock.is_locked


@contextmanager
def mapped(path: Path) -> Iterator[mmap.mmap]:
    """The bytes of a file that is not empty, to search without reading it into memory."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield content
