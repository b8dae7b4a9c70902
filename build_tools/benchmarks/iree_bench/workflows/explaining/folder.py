"""A folder of output. It replaces the same command's earlier one, and never a user's file."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from iree_bench.errors import InputError
from iree_bench.files import bytes_digest, check_writable, file_digest, staged, write_atomically
from iree_bench.text import decode, some_of


def check_folder(folder: Path, command: str = "explain") -> list[Path]:
    """The files that the command wrote there earlier. Raise if the folder holds anything else."""
    if folder == Path("-"):
        raise InputError(f"{command} writes a folder, which - cannot stand for. Give -o a name.")
    if not folder.is_dir():
        if os.path.lexists(folder):
            raise InputError(f"{folder} is not a folder. Give -o a new or empty folder.")
        check_writable(next(p for p in (folder, *folder.absolute().parents) if p.parent.exists()))
        return []
    ours, listing = set(), _listing_in(folder, command)
    with suppress(FileNotFoundError):
        ours = set(decode(listing.read_bytes()).splitlines())
    earlier = []
    for parent, folders, names in os.walk(folder):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        paths = [Path(parent, name) for name in (*names, *links)]
        paths = [path for path in paths if path != listing]
        if foreign := [path for path in paths if not _is_listed(path, folder, ours)]:
            listed = some_of(sorted(str(path.relative_to(folder)) for path in foreign), 3)
            raise InputError(
                f"{folder} holds files that {command} did not write, or that were edited since: "
                f"{listed}. Nothing was changed. Give -o a new or empty folder."
            )
        earlier += paths
    check_writable(listing)
    return earlier


def kept_outside(folder: Path, path: Path) -> Path:
    if path.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{path} lies in {folder}, which is written anew. Give -o a new folder.")
    return path


def write_folder(folder: Path, files: Mapping[str, str | Path], command: str = "explain") -> None:
    """Each is a text, or a file to copy. An interrupt at any point leaves only listed files."""
    for path in check_folder(folder, command):
        path.unlink()
        for parent in path.relative_to(folder).parents[:-1]:
            with suppress(OSError):  # It is not empty yet.
                (folder / parent).rmdir()
    lines = (f"{_digest_of(content)}  {name}\n" for name, content in files.items())
    write_atomically(_listing_in(folder, command), "".join(lines))
    for name, content in files.items():
        _write(folder / name, content)


def _listing_in(folder: Path, command: str) -> Path:
    """What was written, in the format of sha256sum."""
    return folder / f".iree-bench-{command}"


def _digest_of(content: str | Path) -> str:
    return file_digest(content) if isinstance(content, Path) else bytes_digest(content.encode())


def _write(target: Path, content: str | Path) -> None:
    if isinstance(content, Path):
        with staged(target) as temporary:
            shutil.copyfile(content, temporary)
        return
    write_atomically(target, content)
    if content.startswith("#!"):
        mode = target.stat().st_mode
        target.chmod(mode | (mode & 0o444) >> 2)


def _is_listed(path: Path, folder: Path, ours: set[str]) -> bool:
    name = f"  {path.relative_to(folder)}"
    if path.is_symlink() or not path.is_file() or not any(line.endswith(name) for line in ours):
        return False
    return file_digest(path) + name in ours
