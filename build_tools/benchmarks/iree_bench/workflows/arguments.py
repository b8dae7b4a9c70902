"""Checking an argument that names a file, a folder or a URL."""

from pathlib import Path

from iree_bench.errors import InputError
from iree_bench.text import did_you_mean
from iree_bench.urls import scheme_of


def check_exists(location: str, remedy: str) -> None:
    """A URL passes, since only its download can tell."""
    path = Path(location)
    if not scheme_of(location) and not path.exists():
        beside = [entry.name for entry in path.parent.glob("*")]
        raise InputError(f"{path} does not exist.{did_you_mean(path.name, beside)} {remedy}")
