"""Finding the files and folders that a text names, and taking their digests."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from iree_bench.errors import BenchError
from iree_bench.files import bytes_digest, first_bytes
from iree_bench.steps.context import Context
from iree_bench.steps.user_files import digest_of_user_file
from iree_bench.toolchain.programs import linked_libraries

# What a flag, a pass or a pass's option with such a name names is written, not read.
WRITES = re.compile(r"dump|export|splat|output|reproducer|print|remarks|timing|listing|log-")
# With such a name, even a bare word is a path. Elsewhere `cuda` is not the folder of that name.
_READS = re.compile(
    r"path|dir|file|(?<!compile)-from|library|bitcode|import$|load-plugin|substitute|-with$",
    re.IGNORECASE,
)
# What may stand around a path: in a list, a pass pipeline, an attribute or a command.
_DELIMITER = re.compile(r"""[\s,=@:;'"(){}\[\]<>]""")
_PASS = re.compile(r"([\w-]+)\s*\{[^{}]*$")
_OPTION = re.compile(r"([\w-]+)=[^\s=]*$")
_SYSTEM_FOLDERS = ("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/")
_MAX_NAME_LENGTH = 255
_MAX_FOLDER_FILES = 10_000


def find_paths(name: str, text: str, folder: Path) -> Iterator[slice]:
    """Where the value of the flag `name` names something that exists, and is read.

    A path may itself hold delimiters, as in `job@2/my spec.mlir`, so the longest one wins.
    """
    ends = [*(match.start() for match in _DELIMITER.finditer(text)), len(text)]
    done = 0
    for index, start in enumerate([0, *(end + 1 for end in ends[:-1])]):
        end = _end_of_path(text, start, ends[index:], folder) if start >= done else None
        if end is None:
            continue
        owner = name
        if pass_ := _PASS.search(text, 0, start):
            option = _OPTION.search(text, 0, start)
            owner = f"{pass_[1]} {option[1] if option else ''}"
        is_bare = not re.search(r"[/.]", text[start:end])
        if is_bare and (text[end : end + 1] == "=" or not _READS.search(owner)):
            continue
        done = end
        if not WRITES.search(owner):
            yield slice(start, end)


def is_program(path: Path) -> bool:
    """A linker or a plugin, say, which would not work away from its installation."""
    head = first_bytes(path, 4)
    can_run = os.access(path, os.X_OK) or ".so" in path.suffixes
    return can_run and head.startswith((b"\x7fELF", b"#!"))


def digest_in_place(context: Context, path: Path) -> str:
    """Of a file, of a program with its own libraries, or of all that a folder leads to."""
    if path.is_dir():
        files = _files_below(path, build_dir=context.store.work.parents[1])
        labels = [str(file.relative_to(path)) for file in files]
    else:
        libraries = linked_libraries(path) if is_program(path) else []
        files = [path, *(p for p in libraries if not str(p).startswith(_SYSTEM_FOLDERS))]
        labels = [file.name for file in files]
    lines = [f"{n} {digest_of_user_file(context, f)}" for n, f in zip(labels, files, strict=True)]
    return bytes_digest("\n".join(lines).encode(errors="surrogateescape"))


def _end_of_path(text: str, start: int, ends: list[int], folder: Path) -> int | None:
    found = None
    for end in ends:
        path = os.path.join(folder, text[start:end])  # noqa: PTH118 - Path would drop a last "/."
        parent, name = os.path.split(path)
        # Unlike Path's, these tests take any text, however long.
        if len(name) > _MAX_NAME_LENGTH or not os.path.isdir(parent):  # noqa: PTH112
            break
        if end > start and (os.path.isfile(path) or os.path.isdir(path)):  # noqa: PTH112, PTH113
            found = end
    return found


def _files_below(top: Path, build_dir: Path) -> list[Path]:
    """Links are followed, except back up, and the build's own files are left out."""
    files: list[Path] = []
    pending = [(top, {top.resolve(), build_dir.resolve()})]
    seen = 0
    while pending:
        folder, closed = pending.pop()
        for path in folder.iterdir():
            if (seen := seen + 1) > _MAX_FOLDER_FILES:
                raise BenchError(
                    f"The compile reads {top}, which holds over {_MAX_FOLDER_FILES:,} files. "
                    "Each would have to be checked on every build; name a smaller folder."
                )
            if path.name == "__pycache__":  # A script that the compile runs may write it.
                continue
            if path.is_file():
                files.append(path)
            elif path.is_dir() and (real := path.resolve()) not in closed:
                pending.append((path, closed | {real}))
    return sorted(files)
