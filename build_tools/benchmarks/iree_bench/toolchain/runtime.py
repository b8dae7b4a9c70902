"""A folder of the runtime's tools, for this machine or for another."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from iree_bench.digests import current_digest
from iree_bench.errors import UnreachableError
from iree_bench.files import bytes_digest, first_bytes
from iree_bench.toolchain.identity import Toolchain
from iree_bench.toolchain.programs import linked_libraries
from iree_bench.toolchain.tools import BENCHMARK_TOOL, RUN_TOOL, find_in, find_runtime_folder


class MissingToolError(UnreachableError):
    """A folder of tools lacks the one that was asked for."""


class Runtime:
    """It remembers what it finds. Make a new one once the tools may have been replaced."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UnreachableError(
                f"{folder} is not a folder. Name one that holds {BENCHMARK_TOOL}."
            )
        self.folder = folder.absolute()
        self._identities: dict[str, str] = {}

    @classmethod
    def installed(cls) -> "Runtime":
        """The wheel's tools, or else those on PATH."""
        on_path = shutil.which(BENCHMARK_TOOL)
        if folder := find_runtime_folder(None) or (on_path and Path(on_path).parent):
            return cls(folder)
        raise UnreachableError(
            f"{BENCHMARK_TOOL} was not found. Run `pip install iree-base-runtime`, or name the "
            "folder of your own build with --tool-dir."
        )

    def tool(self, name: str) -> Path:
        if path := find_in(self.folder, name):
            return _native_tool(path)
        raise MissingToolError(
            f"The tool {name} is not in {self.folder}. Build it, or name the folder that holds "
            "it with --tool-dir."
        )

    def any_tool(self) -> Path:
        """A tool that can list drivers and devices."""
        has_only_run_tool = find_in(self.folder, RUN_TOOL) and not find_in(
            self.folder, BENCHMARK_TOOL
        )
        return self.tool(RUN_TOOL if has_only_run_tool else BENCHMARK_TOOL)

    def identity(self, name: str) -> str:
        """A digest of the tool and of IREE's libraries that it loads."""
        if name not in self._identities:
            tool = self.tool(name)
            libraries = [path for path in linked_libraries(tool) if "iree" in path.name.lower()]
            digests = map(current_digest, [tool, *libraries])
            self._identities[name] = bytes_digest(" ".join(digests).encode())
        return self._identities[name]

    @property
    def version(self) -> str:
        return self._in_version_file(r'^VERSION = "(.*)"') or "unknown"

    @property
    def toolchain(self) -> Toolchain:
        digest = self.identity(BENCHMARK_TOOL) if find_in(self.folder, BENCHMARK_TOOL) else ""
        commit = self._in_version_file(r'"IREE": "(\w+)"')
        return Toolchain(self.version.removeprefix("unknown"), commit, digest)

    def _in_version_file(self, pattern: str) -> str:
        """The tools have no --version. A wheel says it in a file beside them."""
        with suppress(OSError, UnreachableError):
            text = self.any_tool().resolve().with_name("version.py").read_text(encoding="utf-8")
            if match := re.search(pattern, text, re.MULTILINE):
                return match[1]
        return ""


def _native_tool(path: Path) -> Path:
    """A wheel's launcher in bin/ says nothing of the runtime, and adds Python to every launch."""
    is_launcher = b"iree._runtime" in first_bytes(path, 1024)
    native = path.parent.parent.glob(f"lib*/python*/*-packages/iree/_runtime_libs/{path.name}")
    return next(native, path) if is_launcher else path
