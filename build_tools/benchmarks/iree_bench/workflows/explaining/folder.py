"""The output folder. It replaces an earlier explanation, and never a file of the user's."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from iree_bench.errors import InputError
from iree_bench.files import bytes_digest, check_writable, file_digest, write_atomically
from iree_bench.text import decode, some_of

# What was written, in the format of sha256sum.
_LIST = ".iree-bench-explain"


def check_folder(folder: Path) -> list[Path]:
    """The files of an earlier explanation. Raise if the folder holds anything else."""
    if not folder.is_dir():
        if os.path.lexists(folder):
            raise InputError(f"{folder} is not a folder. Give -o a new or empty folder.")
        check_writable(next(p for p in (folder, *folder.absolute().parents) if p.parent.exists()))
        return []
    ours = set()
    with suppress(FileNotFoundError):
        ours = set(decode((folder / _LIST).read_bytes()).splitlines())
    earlier = []
    for parent, folders, names in os.walk(folder):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        paths = [Path(parent, name) for name in (*names, *links)]
        paths = [path for path in paths if path != folder / _LIST]
        if foreign := [path for path in paths if not _is_listed(path, folder, ours)]:
            listed = some_of(sorted(str(path.relative_to(folder)) for path in foreign), 3)
            raise InputError(
                f"{folder} holds files that explain did not write, or that were edited since: "
                f"{listed}. Nothing was changed. Give -o a new or empty folder."
            )
        earlier += paths
    check_writable(folder / _LIST)
    return earlier


def write_folder(folder: Path, files: Mapping[str, str]) -> None:
    """In an order that leaves only listed files, wherever it is interrupted."""
    for path in check_folder(folder):
        path.unlink()
        for parent in path.relative_to(folder).parents[:-1]:
            with suppress(OSError):  # It is not empty yet.
                (folder / parent).rmdir()
    lines = (f"{bytes_digest(text.encode())}  {name}\n" for name, text in files.items())
    write_atomically(folder / _LIST, "".join(lines))
    for name, text in files.items():
        write_atomically(folder / name, text)
        if text.startswith("#!"):
            mode = (folder / name).stat().st_mode
            (folder / name).chmod(mode | (mode & 0o444) >> 2)


def _is_listed(path: Path, folder: Path, ours: set[str]) -> bool:
    name = f"  {path.relative_to(folder)}"
    if path.is_symlink() or not path.is_file() or not any(line.endswith(name) for line in ours):
        return False
    return file_digest(path) + name in ours
