"""What the measurements of our own tools share: scratch projects, and timed commands."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from iree_bench import processes
from iree_bench.processes import Finished
from iree_bench.suite.plan import ALL_TARGET

BIN = Path(sys.executable).parent
ROOT = Path(__file__).resolve().parents[2]
TIMEOUT_S = 3600

_HEADER = """cmake_minimum_required(VERSION 3.21)
project(measured NONE)
find_package(IreeBenchmarkSuite CONFIG REQUIRED)
"""


def execute(
    command: Sequence[str | Path], env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> Finished:
    """Run a command that has to succeed."""
    path = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    finished = processes.run(command, timeout_s=TIMEOUT_S, env={**path, **(env or {})}, cwd=cwd)
    if not finished.ok:
        sys.exit(f"{command[0]} {finished.ending}:\n{finished.stdout}{finished.stderr}")
    return finished


def write_project(source: Path, suites: str, files: Mapping[str, str]) -> None:
    source.mkdir(parents=True, exist_ok=True)
    for name, text in {**files, "CMakeLists.txt": _HEADER + suites}.items():
        (source / name).write_text(text, encoding="utf-8")


def build(
    source: Path, build_dir: Path, env: Mapping[str, str] | None = None, target: str = ALL_TARGET
) -> list[Finished]:
    """Configure and build. Return how each of the two went."""
    configure = [BIN / "cmake", "-S", str(source), "-B", str(build_dir), "-G", "Ninja"]
    compile_ = [BIN / "cmake", "--build", str(build_dir), "--target", target]
    return [execute(list(map(str, command)), env) for command in (configure, compile_)]
