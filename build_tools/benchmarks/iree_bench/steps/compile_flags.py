"""The files that compile flags name: their bytes belong in the key, and their paths do not."""

import os
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from iree_bench.errors import BenchError
from iree_bench.files import bytes_digest
from iree_bench.steps.cache.entries import HeldFile
from iree_bench.steps.context import Context
from iree_bench.steps.user_files import digest_of_user_file, snapshot
from iree_bench.text import decode
from iree_bench.toolchain.cpu import host_cpu_identity

# What these flags name is written, not read.
_OUTPUT_FLAG = re.compile(r"dump|export|splat|output|reproducer|print|remarks|timing")
_FOLDER_FLAG = re.compile(r"path|dir|from")
_HOST_VALUE = re.compile(r"=(host|native)\b")
# Dumps are wanted here, and the system's linker and ptxas are this machine's.
_USES_THIS_MACHINE = re.compile(r"^--?[\w-]*(dump|link-embedded=(false|0)|use-ptxas)")
_MAX_FOLDER_FILES = 10_000


class ResolvedFlags(NamedTuple):
    """Flags that are right for a compile which runs in a folder directly below the work folder."""

    flags: list[str]
    facts: dict[str, str]
    held_files: list[HeldFile]  # Named by the flags, relative to that folder.
    # Whether they name the CPU, a program or a folder of this machine.
    needs_this_machine: bool


def resolve_flags(context: Context, flags: tuple[str, ...], folder: Path) -> ResolvedFlags:
    held_files: list[HeldFile] = []
    facts: dict[str, str] = {}
    in_place: list[Path] = []
    real_flags, key_flags = [], []

    def resolve(name: str, word: str) -> tuple[str, str]:
        """A word of a flag's value as the compiler gets it, and as the key holds it."""
        path = folder / word
        looks_like_path = "/" in word or "." in word or _FOLDER_FLAG.search(name)
        # Unlike Path.exists, this takes a word that is too long for a path.
        if not word or not looks_like_path or not os.path.exists(path):  # noqa: PTH110
            return word, word
        label = f"file {len(facts) + 1}, {path.name}"
        if path.is_dir() or _is_program(path):
            in_place.append(path)
            facts[label] = _digest_in_place(context, path)
            return str(path), f"<{path.name}>"
        file = snapshot(context, path)
        held_files.append(file)
        facts[label] = file.sha256
        return f"../{file.path.relative_to(context.store.work)}", f"<{path.name}>"

    name = ""
    for flag in _expand_response_files(flags, folder):
        if flag.startswith("-"):
            name, equals, value = flag.partition("=")
            prefix = name + equals
        else:
            prefix, value = "", flag  # The value of the flag before it.
        if _OUTPUT_FLAG.search(name):
            words = [(value, value)]
        elif os.path.exists(folder / value):  # noqa: PTH110
            words = [resolve(name, value)]
        else:  # Such as scope=weights.irpa or spec.mlir@entry.
            words = [resolve(name, word) for word in re.split(r"([,=@])", value)]
        real_flags.append(prefix + "".join(real for real, _ in words))
        key_flags.append(prefix + "".join(in_key for _, in_key in words))

    facts["flags"] = shlex.join(key_flags)
    if targets_host := bool(_HOST_VALUE.search(" ".join(key_flags).replace(" host", "=host"))):
        facts["host CPU"] = host_cpu_identity()
    is_bound = targets_host or bool(in_place) or any(map(_USES_THIS_MACHINE.search, real_flags))
    return ResolvedFlags(real_flags, facts, held_files, is_bound)


def _expand_response_files(flags: tuple[str, ...], folder: Path, depth: int = 0) -> list[str]:
    expanded = []
    for flag in flags:
        if not flag.startswith("@"):
            expanded.append(flag)
            continue
        path = folder / flag[1:]
        try:
            words = tuple(shlex.split(decode(path.read_bytes())))
        except (OSError, ValueError) as error:
            raise BenchError(f"The flags in {path} cannot be read: {error}") from error
        if depth > 8:
            raise BenchError(f"{path} names itself, directly or not. Remove that line.")
        expanded += _expand_response_files(words, folder, depth + 1)
    return expanded


def _is_program(path: Path) -> bool:
    """A linker, say, which would not work away from its installation."""
    with path.open("rb") as file:
        return os.access(path, os.X_OK) and file.read(4).startswith((b"\x7fELF", b"#!"))


def _digest_in_place(context: Context, path: Path) -> str:
    if path.is_file():
        return digest_of_user_file(context, path)
    files: list[Path] = []
    for file in path.rglob("*"):
        files.append(file)
        if len(files) > _MAX_FOLDER_FILES:
            raise BenchError(
                f"A compile flag names {path}, which holds over {_MAX_FOLDER_FILES:,} files. "
                "Each would have to be checked on every build; name a smaller folder."
            )
    lines = [
        f"{file.relative_to(path)} {digest_of_user_file(context, file)}"
        for file in sorted(files)
        if file.is_file()
    ]
    return bytes_digest("\n".join(lines).encode(errors="surrogateescape"))
