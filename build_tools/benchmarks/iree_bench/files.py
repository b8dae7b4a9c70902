"""Atomic writes, digests and locks."""

import errno
import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from iree_bench.processes import raise_if_stopping

TEMPORARY_PREFIX = ".partial-"
CHUNK_BYTES = 1 << 20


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
def staged(target: Path) -> Iterator[Path]:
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


def write_atomically(target: Path, content: bytes | str) -> None:
    with staged(target) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)


def write_if_changed(target: Path, content: bytes) -> bool:
    """Write atomically, unless the file already holds `content`. Return whether it was written."""
    with suppress(OSError):
        if target.read_bytes() == content:
            return False
    write_atomically(target, content)
    return True


def check_writable(target: Path) -> None:
    """Raise now the error that writing `target` would raise later."""
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(target))
    probe = target.with_name(temporary_name())
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        probe.touch()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from error
    probe.unlink()


def link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def bytes_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def stays_inside(relative: str) -> bool:
    """Whether a path that came from outside stays below the folder that it is joined to."""
    parts = relative.replace("\\", "/").split("/")
    return parts[0] != "" and ".." not in parts and "\0" not in relative


@contextmanager
def locked(path: Path, patience_s: float) -> Iterator[bool]:
    """Hold a lock that ends with the process. Yield False if it cannot be had in time."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    except OSError:
        descriptor = None
    try:
        yield descriptor is not None and _wait_for_lock(descriptor, patience_s)
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _wait_for_lock(descriptor: int, patience_s: float) -> bool:
    deadline = time.monotonic() + patience_s
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            raise_if_stopping()
            time.sleep(0.05)
        else:
            return True
