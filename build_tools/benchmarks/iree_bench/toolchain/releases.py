"""Getting the tools of another IREE release, beside the installed ones."""

import sys
from importlib import metadata
from pathlib import Path

from iree_bench import processes
from iree_bench.errors import UnreachableError
from iree_bench.toolchain import tools
from iree_bench.toolchain.pins import Pin
from iree_bench.urls import redact

_PROGRAMS = {
    tools.COMPILER_WHEEL: (tools.COMPILER_FOLDER, (tools.COMPILER, "iree-opt")),
    tools.RUNTIME_WHEEL: (tools.RUNTIME_FOLDER, (tools.BENCHMARK_TOOL, tools.RUN_TOOL)),
}
_INSTALL_TIMEOUT_S = 3600


def is_installed(pin: Pin) -> bool:
    try:
        return pin.versions.contains(metadata.version(pin.wheel), prereleases=True)
    except metadata.PackageNotFoundError:
        return False


def provide_tools(pins: list[Pin], folder: Path) -> None:
    """Make `folder` fit for IREE_HOST_BIN_DIR: the pinned wheels' tools, and else the installed."""
    requirements = list(map(str, pins))
    command = [sys.executable, "-P", "-m", "pip", "install", "--quiet", "--no-input", "--no-deps"]
    command += ["--no-compile", "--only-binary=:all:", "--disable-pip-version-check"]
    finished = processes.run(
        [*command, "--target", folder / "wheels", *requirements], timeout_s=_INSTALL_TIMEOUT_S
    )
    if not finished.ok:
        raise UnreachableError(
            f"pip cannot get {' and '.join(requirements)}: {redact(finished.last_line)}\n"
            "Check the version and pip's index; for a nightly release, set PIP_FIND_LINKS. Or "
            "name the tools yourself: the base's with --base-host-bin-dir."
        )
    for wheel, (relative, names) in _PROGRAMS.items():
        is_pinned = any(pin.wheel == wheel for pin in pins)
        home = folder / "wheels/iree" / relative if is_pinned else tools.wheel_folder(relative)
        for name in names:
            if home and (home / name).is_file():
                (folder / name).symlink_to(home / name)
