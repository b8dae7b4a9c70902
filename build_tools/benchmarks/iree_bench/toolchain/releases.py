"""The IREE release that a project pins, and getting its tools beside the installed ones."""

import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from iree_bench import processes
from iree_bench.errors import UnreachableError
from iree_bench.text import decode
from iree_bench.toolchain import tools
from iree_bench.urls import redact

# Each wheel's version, by the wheel's name.
Pins = dict[str, str]

_PIN_FILES = ("pyproject.toml", "requirements*.txt", "constraints*.txt")
_PIN = re.compile(r"\biree[-_.]base[-_.](compiler|runtime)(?:\[.*?\])?\s*==\s*(\d[\w.+!]*+)(?!\*)")
_PROGRAMS = {
    "iree-base-compiler": (tools.COMPILER_FOLDER, (tools.COMPILER, "iree-opt")),
    "iree-base-runtime": (tools.RUNTIME_FOLDER, (tools.BENCHMARK_TOOL, tools.RUN_TOOL)),
}
_INSTALL_TIMEOUT_S = 3600


def pins_in(folders: Iterable[Path]) -> Pins:
    """The exact versions that pip's files in these folders ask for. The last mention decides."""
    files = (f for folder in folders for name in _PIN_FILES for f in sorted(folder.glob(name)))
    text = "\n".join(decode(file.read_bytes()) for file in files if file.is_file())
    found = _PIN.findall(re.sub(r"#.*", "", text.lower()))
    return {f"iree-base-{part}": version for part, version in found}


def not_installed(pins: Pins) -> Pins:
    installed = {}
    for wheel in pins:
        with suppress(metadata.PackageNotFoundError):
            installed[wheel] = metadata.version(wheel)
    return {wheel: version for wheel, version in pins.items() if installed.get(wheel) != version}


def provide_tools(pins: Pins, folder: Path) -> None:
    """Make `folder` fit for IREE_HOST_BIN_DIR: the pinned wheels' tools, and else the installed."""
    requirements = [f"{wheel}=={version}" for wheel, version in pins.items()]
    command = [sys.executable, "-P", "-m", "pip", "install", "--quiet", "--no-input", "--no-deps"]
    command += ["--no-compile", "--only-binary=:all:", "--disable-pip-version-check"]
    finished = processes.run(
        [*command, "--target", folder / "wheels", *requirements], timeout_s=_INSTALL_TIMEOUT_S
    )
    if not finished.ok:
        raise UnreachableError(
            f"pip cannot get {' and '.join(requirements)}: {redact(finished.last_line)}\n"
            "Check the version and pip's index; for a nightly release, set PIP_FIND_LINKS."
        )
    for wheel, (relative, names) in _PROGRAMS.items():
        home = folder / "wheels/iree" / relative if wheel in pins else tools.wheel_folder(relative)
        for name in names:
            if home and (home / name).is_file():
                (folder / name).symlink_to(home / name)
