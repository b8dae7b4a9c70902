"""Runs a user's script, and notes the files that Python opens for it.

    python watch_reads.py NOTES PROJECT SCRIPT ARGUMENTS...

NOTES gets a line of JSON for each file in PROJECT or in the script's folder: its path and its
digest, which is empty for a missing file and null for one that the script writes. This imports
nothing of ours, so that the script starts as it would by itself, under any Python from 3.9.
"""

import hashlib
import json
import os
import runpy
import site
import sys
import sysconfig
from contextlib import suppress
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any


def main() -> None:
    _, notes_file, project, script, *arguments = sys.argv
    folder = Path(script).parent
    watched = [Path(project), folder, Path(project).resolve(), Path(script).resolve().parent]
    libraries = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    notes = os.open(notes_file, os.O_WRONLY | os.O_APPEND)
    seen: set[Path] = set()

    def watch(event: str, details: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(details[0], int):
            return
        name = os.fsdecode(details[0])
        with suppress(ValueError):
            name = source_from_cache(name)
        path = Path(os.path.normpath(Path(name).absolute()))
        if not any(map(path.is_relative_to, watched)) or any(map(path.is_relative_to, libraries)):
            return
        digest: str | None = None
        if not details[2] & (os.O_WRONLY | os.O_RDWR):
            if path in seen:
                return
            seen.add(path)  # Before the digest, whose own open comes here too.
            digest = _digest(path)
        os.write(notes, json.dumps([str(path), digest]).encode() + b"\n")

    sys.addaudithook(watch)
    sys.argv = [script, *arguments]
    ours = Path(__file__).resolve().parent
    others = [entry for entry in sys.path if Path(entry).resolve() != ours]
    sys.path[:] = [str(Path(script).resolve().parent), *others]
    runpy.run_path(script, run_name="__main__")


def _digest(path: Path) -> str:
    if not path.is_file():
        return ""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


if __name__ == "__main__":
    main()
