"""Configuring and building a CMake project, as a user would."""

import shlex
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from iree_bench.errors import BenchError, InputError, raise_if_disk_is_full
from iree_bench.files import remove, write_atomically
from iree_bench.locations import cmake_package_dir
from iree_bench.processes import Child, Finished, run
from iree_bench.suite.plan import ALL_TARGET
from iree_bench.text import indent
from iree_bench.tree import manifest
from iree_bench.workflows.arguments import refuse_semicolon
from iree_bench.workflows.progress import Say

BUILD_TIMEOUT_S = 12 * 3600
_POLL_S = 0.05
_LOG_FILE = Path(manifest.STATE_FOLDER, "cmake.log")


class ConfigureError(BenchError):
    """CMake refused the project."""


class BuildTimeoutError(BenchError):
    """The build was stopped at its time limit. The steps that it had finished are kept."""


def build_project(
    source: Path,
    build_dir: Path,
    *,
    target: str = ALL_TARGET,
    definitions: Sequence[str] = (),
    say: Say = lambda _line: None,
    timeout_s: float = BUILD_TIMEOUT_S,
) -> Finished:
    """A module that fails is not fatal here: the tree says so. `say` gets the build's lines."""
    configure_project(source, build_dir, definitions)
    return build_configured(source, build_dir, target, say, timeout_s)


def configure_project(source: Path, build_dir: Path, definitions: Sequence[str] = ()) -> None:
    for folder in (source, build_dir):
        refuse_semicolon(folder, "Rename that folder, or choose another.")
    tools = Path(sys.executable).parent
    cmake, ninja = _program("cmake"), _program("ninja")
    settings = [f"IreeBenchmarkSuite_DIR={cmake_package_dir()}"]
    if (tools / "iree-bench-build").exists():  # A copy of a checkout would look for its own .venv.
        settings.append(f"IREE_BENCH_COMMAND={tools / 'iree-bench-build'}")
    configure = [cmake, "-S", str(source), "-B", str(build_dir)]
    if not (build_dir / "CMakeCache.txt").exists():
        configure += ["-GNinja", f"-DCMAKE_MAKE_PROGRAM={ninja}"]
    configure += [f"-D{setting}" for setting in [*settings, *definitions]]
    finished = _run(configure, build_dir, lambda _line: None, BUILD_TIMEOUT_S)
    if not finished.ok:
        raise ConfigureError(_failure(configure, finished))


def build_configured(
    source: Path, build_dir: Path, target: str, say: Say, timeout_s: float = BUILD_TIMEOUT_S
) -> Finished:
    command = [_program("cmake"), "--build", str(build_dir)]
    pending = build_dir / manifest.PENDING_FILE
    write_atomically(pending, "")
    finished = _run([*command, "--target", target], build_dir, say, timeout_s)
    # A failed module is in the tree. After a kill, or another target's failure, the tree is old.
    has_tree = (build_dir / manifest.TREE_FOLDER / manifest.MANIFEST_FILE).exists()
    if finished.ok or (has_tree and not pending.exists()):
        return finished
    query: list[str | Path] = [_program("ninja"), "-C", build_dir, "-t", "query", target]
    if (build_dir / "build.ninja").exists() and run(query, timeout_s=timeout_s).status == 1:
        raise InputError(
            f'The target "{target}" is not in {source}. This lists those that are: '
            f"{shlex.join(['cmake', '--build', str(build_dir), '-t', 'help'])}"
        )
    failure = _failure(command, finished)
    raise BenchError(f"The build stopped before it had built the suites: {failure}")


def _program(name: str) -> str:
    """CMake's wheel has a launcher in bin/, which would start Python each time."""
    from cmake import CMAKE_BIN_DIR

    own = Path(CMAKE_BIN_DIR, name) if name == "cmake" else Path(sys.executable).with_name(name)
    return str(own) if own.exists() else name


def _failure(command: list[str], finished: Finished) -> str:
    step = shlex.join(["cmake", *command[1:3]])
    return f"`{step}` {finished.ending}.\n{indent(finished.stderr)}"


def _run(command: list[str], build_dir: Path, say: Say, timeout_s: float) -> Finished:
    remove(build_dir / manifest.ERROR_FILE)
    log = build_dir / _LOG_FILE
    log.parent.mkdir(parents=True, exist_ok=True)
    with Child(command, timeout_s=timeout_s, log=log) as child, log.open("rb") as written:
        pending, is_over = b"", False
        while not is_over:
            time.sleep(_POLL_S)
            is_over = child.has_ended()
            *lines, pending = (pending + written.read()).split(b"\n")
            for line in lines:
                say(line.decode(errors="replace"))
        finished = child.wait()
    if not finished.ok:
        raise_if_disk_is_full(log.parent)
    if finished.timed_out:
        raise BuildTimeoutError(_failure(command, finished))
    return finished
