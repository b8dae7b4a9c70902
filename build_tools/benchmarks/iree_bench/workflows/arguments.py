"""Checking an argument that names a file, a folder or a URL."""

import shlex
from pathlib import Path

from iree_bench.errors import InputError
from iree_bench.text import did_you_mean
from iree_bench.tree.manifest import TREE_FOLDER
from iree_bench.urls import scheme_of

RESULTS_FILE = "results.json"  # In the folder that `run` was given.


def check_exists(location: str, remedy: str) -> None:
    """A URL passes, since only its download can tell."""
    path = Path(location)
    if not scheme_of(location) and not path.exists():
        beside = [entry.name for entry in path.parent.glob("*")]
        raise InputError(f"{path} does not exist.{did_you_mean(path.name, beside)} {remedy}")


def results_file_at(path: Path) -> Path:
    """A tree stands for the results that `run` left in it."""
    if not path.is_dir():
        return path
    for file in (path / RESULTS_FILE, path / TREE_FOLDER / RESULTS_FILE):
        if file.is_file():
            return file
    raise InputError(
        f"{path} is a folder, and there is no {path / RESULTS_FILE}. Give a results file, or "
        f"write that one with: {shlex.join(['iree-bench', 'run', str(path)])}"
    )


def refuse_semicolon(folder: Path, remedy: str) -> None:
    if ";" in str(full := folder.absolute()):
        raise InputError(f"{full} has a semicolon, at which CMake splits a path. {remedy}")
