"""Where the IREE tools are."""

import importlib.util
from pathlib import Path

from iree_bench.errors import UnreachableError

COMPILER = "iree-compile"
BENCHMARK_TOOL = "iree-benchmark-module"
RUN_TOOL = "iree-run-module"
COMPILER_WHEEL = "iree-base-compiler"
RUNTIME_WHEEL = "iree-base-runtime"

# The native programs. The wheels' launchers in bin/ would add 0.25 s to every call.
COMPILER_FOLDER = "compiler/_mlir_libs"
RUNTIME_FOLDER = "_runtime_libs"


def find_in(folder: Path, name: str) -> Path | None:
    """Find a tool in a folder of tools, an install prefix or an IREE build directory."""
    for candidate in (folder / name, folder / "bin" / name, folder / "tools" / name):
        if candidate.is_file():
            return candidate.absolute()
    return None


def find_compiler(host_bin_dir: Path | None) -> Path:
    """The user's compiler if they named one. It is never silently replaced by the wheel's."""
    if host_bin_dir is not None:
        if compiler := find_in(host_bin_dir, COMPILER):
            return compiler
        raise UnreachableError(
            f"IREE_HOST_BIN_DIR is {host_bin_dir}, which holds no {COMPILER}. Point it at the "
            "tools of your IREE build, or leave it empty to use the iree-base-compiler wheel."
        )
    if folder := wheel_compiler_folder():
        return folder / COMPILER
    raise UnreachableError(
        f"{COMPILER} was not found. Run `pip install iree-base-compiler`, or set "
        "IREE_HOST_BIN_DIR to the tools of your IREE build."
    )


def wheel_compiler_folder() -> Path | None:
    return wheel_folder(COMPILER_FOLDER)


def find_runtime_folder(host_bin_dir: Path | None) -> Path | None:
    """The runtime's tools: the user's if their build has any, otherwise the wheel's."""
    if host_bin_dir is not None:
        for name in (BENCHMARK_TOOL, RUN_TOOL):
            if tool := find_in(host_bin_dir, name):
                return tool.parent
    return wheel_folder(RUNTIME_FOLDER)


def wheel_folder(relative: str) -> Path | None:
    # `iree` is a namespace package, so this imports nothing.
    spec = importlib.util.find_spec("iree")
    for location in (spec and spec.submodule_search_locations) or ():
        if (folder := Path(location, relative)).is_dir():
            return folder
    return None
