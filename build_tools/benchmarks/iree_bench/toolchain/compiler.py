"""One iree-compile: what it can do, and an identity that changes whenever its code does."""

import base64
import os
import re
import shlex
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from iree_bench import processes
from iree_bench.digests import DigestMemo, stamp_of
from iree_bench.errors import UnreachableError
from iree_bench.files import bytes_digest, first_bytes
from iree_bench.toolchain.programs import linked_libraries
from iree_bench.toolchain.tools import COMPILER, wheel_compiler_folder

_QUERY_TIMEOUT_S = 60
_LINKER_VARIABLE = "IREE_LLVM_EMBEDDED_LINKER_PATH"
_SHELL_SYNTAX = re.compile(r"[^\w@%+=:,./-]")
_COMPILER_LIBRARIES = re.compile(r"lib(IREE|LLVM|MLIR|iree)")


class Compiler:
    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def version(self) -> str:
        output = self._ask("--version")
        match = re.search(r"IREE compiler version (.*)", output)
        return match[1].strip() if match else "unknown"

    @cached_property
    def mlir_version(self) -> str:
        match = re.search(r"LLVM version (\S+)", self._ask("--version"))
        return f"MLIR{match[1]}" if match else "unknown"

    @cached_property
    def backends(self) -> list[str]:
        listing = self._ask("--iree-hal-list-target-backends")
        return re.findall(r"^  (\S+)$", listing, re.MULTILINE)

    @cached_property
    def flags(self) -> frozenset[str]:
        """The names of all its flags, without dashes."""
        return frozenset(self._needs_value)

    def takes_value(self, flag: str) -> bool | None:
        """Whether the word after this flag is its value. None if it has no such flag."""
        return self._needs_value.get(flag)

    @cached_property
    def _needs_value(self) -> dict[str, bool]:
        listed = re.findall(r"^\s+--?([\w-]+)([= ]<)?", self._ask("--help-hidden"), re.MULTILINE)
        # The options of passes come later, and some have the name of a flag.
        return {name: bool(value) for name, value in reversed(listed)}

    @cached_property
    def parts(self) -> list[Path]:
        """Every file whose bytes decide what it produces. The program itself is often a stub."""
        programs = [self.path.resolve(), *_programs_behind_script(self.path)]
        found = list(programs)
        for program in programs:
            found += [p for p in linked_libraries(program) if _COMPILER_LIBRARIES.match(p.name)]
        for folder in dict.fromkeys(path.parent for path in found):
            found += [*folder.glob("iree-lld"), *sorted(folder.glob("iree_platform_libs/*/*"))]
        return list(dict.fromkeys(found))

    def identity(self, memo: DigestMemo) -> str:
        """The same for the same bytes, wherever they are installed."""
        digests = [_digest_from_wheel_record(part) or memo.digest(part) for part in self.parts]
        return bytes_digest(" ".join([self.version, *digests]).encode())

    def stamp(self) -> list[str]:
        """A cheap value that differs once the compiler was rebuilt or reinstalled."""
        return [stamp_of(part) if part.exists() else "" for part in self.parts]

    def _ask(self, flag: str) -> str:
        finished = processes.run([self.path, flag], timeout_s=_QUERY_TIMEOUT_S)
        if not finished.ok:
            raise UnreachableError(
                f"`{self.path} {flag}` {finished.ending}: {finished.last_line}\n"
                "Rebuild or reinstall the compiler, or correct IREE_HOST_BIN_DIR."
            )
        return finished.stdout


def environment_for(compiler: Path) -> dict[str, str]:
    """IREE puts the paths of its linker and its temporary files into a shell command, unquoted."""
    environment: dict[str, str] = {}
    if not compiler.exists():
        return environment
    linker = [compiler.resolve(), *_programs_behind_script(compiler)][-1].with_name("iree-lld")
    is_chosen = bool(os.environ.get(_LINKER_VARIABLE))
    if _SHELL_SYNTAX.search(str(linker)) and linker.exists() and not is_chosen:
        environment[_LINKER_VARIABLE] = shlex.quote(str(linker))
    if _SHELL_SYNTAX.search(os.environ.get("TMPDIR", "")):
        environment["TMPDIR"] = "/tmp"
    return environment


def compile_command(
    compiler: Path,
    folder: Path,
    source: str,
    flags: list[str],
    out: str,
    environment: Mapping[str, str] | None = None,
) -> str:
    # The source's path goes into the module, so the command has to run in the source's folder.
    words = [str(compiler), source, *flags, "-o", out]
    settings = {**environment_for(compiler), **(environment or {})}
    return f"cd {shlex.quote(str(folder))} && {shell_command(settings, words)}"


def shell_command(environment: Mapping[str, str], words: list[str]) -> str:
    variables = "".join(f"{name}={shlex.quote(value)} " for name, value in environment.items())
    return variables + shlex.join(words)


def _programs_behind_script(path: Path) -> list[Path]:
    """The compilers that a wrapper script or a wheel's launcher starts."""
    head = first_bytes(path, 64 * 1024)
    if not head.startswith(b"#!"):
        return []
    script = os.fsdecode(head)
    if "iree.compiler.tools" in script:
        prefix = path.resolve().parent.parent
        folders = [*prefix.glob("lib*/python*/*-packages/iree/compiler/_mlir_libs")]
        folder = folders[0] if folders else wheel_compiler_folder()
        return [folder / COMPILER] if folder else []
    named = re.findall(rf"""(?:(?<=["'])/[^"'\n]*|/\S*)/{COMPILER}[\w.-]*""", script)
    programs = [p.resolve() for p in map(Path, named) if p.is_file() and os.access(p, os.X_OK)]
    return [program for program in programs if program != path.resolve()]


def _digest_from_wheel_record(path: Path) -> str | None:
    """Save hashing 330 MB: a wheel lists its files' digests, valid until a file is touched."""
    if path.parent.parts[-3:] != ("iree", "compiler", "_mlir_libs"):
        return None
    site_packages = path.parents[3]
    status = path.stat()
    pattern = rf"^{re.escape(str(path.relative_to(site_packages)))},sha256=(\S+),{status.st_size}$"
    for record in site_packages.glob("iree_base_compiler-*.dist-info/RECORD"):
        match = re.search(pattern, record.read_text(encoding="utf-8"), re.MULTILINE)
        if match and status.st_ctime_ns <= record.stat().st_ctime_ns:
            return base64.urlsafe_b64decode(match[1] + "=").hex()
    return None
