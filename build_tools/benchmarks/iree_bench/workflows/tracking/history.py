"""A history's folder. Files are only ever added, under names that no other job can choose.

So two jobs need no lock, in one folder or in two copies that git or a bucket joins later.
"""

import errno
import os
import re
import shutil
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import msgspec

from iree_bench import stored
from iree_bench.errors import BenchError, InputError
from iree_bench.files import (
    TEMPORARY_PREFIX,
    file_digest,
    remove,
    temporary_name,
    write_if_changed,
)
from iree_bench.results.history import (
    FORMAT,
    WHAT,
    Origin,
    TrackedCase,
    TrackedRun,
    origin_of,
)
from iree_bench.results.runs import Results
from iree_bench.text import decode, some_of

MARKER_FILE = "iree-bench-history.json"
RUNS_FOLDER, BLOBS_FOLDER = "runs", "blobs"
_MARKER = f'{{"format": {FORMAT}}}'
# The same bytes from every job, so that two first runs merge.
_FIXED_FILES = {
    MARKER_FILE: f"{_MARKER}\n",
    ".gitignore": f"{TEMPORARY_PREFIX}*\n",
    ".gitattributes": f"{BLOBS_FOLDER}/** binary\n",
}
_NUMBER = re.compile(r"\d{1,12}")
_ABANDONED_AFTER_S = 86400

T = TypeVar("T")
Source = Path | bytes


class _Format(msgspec.Struct):
    format: int


class _Rank(msgspec.Struct, gc=False):
    anchors: int = 0
    news: int = 0


class _CaseOutline(msgspec.Struct, gc=False):
    id: str
    state: _Rank


class _Outline(msgspec.Struct):
    """As much of a run as says whether the rest is needed. That keeps a long history quick."""

    format: int
    about: Results
    cases: list[_CaseOutline]


def is_history(folder: Path) -> bool:
    return (folder / MARKER_FILE).is_file()


class History:
    def __init__(self, folder: Path) -> None:
        """Nothing is written before `add`. A folder that is missing or empty is a new history."""
        self.folder = folder
        self.notes: list[str] = []  # Of damaged files.
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file. Give a history's folder, or a new one.")
        names = sorted(entry.name for entry in folder.iterdir()) if folder.exists() else []
        names = [name for name in names if not name.startswith((".git", TEMPORARY_PREFIX))]
        if is_history(folder):
            self._read(folder / MARKER_FILE, _Format)
        elif names:
            raise InputError(
                f"{folder} is not a history: it holds {some_of(names, 3)}, and no {MARKER_FILE}. "
                "Give a history's folder, or a new one."
            )
        files = (folder / RUNS_FOLDER).glob("[!.]*.json")
        self._files = {path.stem: path for path in sorted(files, key=lambda f: _place_of(f.stem))}
        self._origins: dict[str, Origin] = {}

    def check_writable(self) -> None:
        there = next(each for each in (self.folder, *self.folder.parents) if each.exists())
        if not there.is_dir() or not os.access(there, os.W_OK):
            code = errno.EACCES if there.is_dir() else errno.ENOTDIR
            raise OSError(code, os.strerror(code), str(there))

    def check_outputs(self, paths: Iterable[Path | None]) -> None:
        """A report may lie in the folder, but not among the history's own files."""
        folder = self.folder.resolve()
        for path in filter(None, paths):
            own = (folder / name for name in (*_FIXED_FILES, RUNS_FOLDER, BLOBS_FOLDER))
            if path.resolve() == folder or any(map(path.resolve().is_relative_to, own)):
                raise InputError(f"{path} belongs to the history. Choose another file.")

    def new_name(self) -> str:
        """Its number orders it after the runs that are here, whatever this machine's clock says."""
        number = max((_place_of(name)[0] for name in self._files), default=0) + 1
        return f"{number:06}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{os.urandom(4).hex()}"

    def runs(self) -> list[TrackedRun]:
        """The oldest first."""
        found = {name: self._read(path, TrackedRun) for name, path in self._files.items()}
        self._files = {name: self._files[name] for name, run in found.items() if run}
        return [msgspec.structs.replace(run, name=name) for name, run in found.items() if run]

    def latest(self) -> dict[str, TrackedCase]:
        """By id, the entry whose state counts."""
        outlines = {}
        for name, path in self._files.items():
            if outline := self._read(path, _Outline):
                outlines[name] = outline
                self._origins[name] = origin_of(name, outline.about)
        while True:
            if self._files and not outlines:  # New anchors would let any slowdown pass.
                raise InputError(
                    "\n".join(["No run of this history can be read.", *self.notes[:3]])
                )
            deciding = _deciding_runs(outlines)
            runs = {
                name: self._read(self._files[name], TrackedRun) for name in {*deciding.values()}
            }
            damaged = [name for name, run in runs.items() if run is None]
            if not damaged:
                found = ((name, case) for name, run in runs.items() if run for case in run.cases)
                return {case.id: case for name, case in found if deciding[case.id] == name}
            for name in damaged:
                del outlines[name]

    def origin(self, run: str) -> Origin | None:
        """After `latest`. For a run that is gone, the one before it still bounds a range."""
        if run in self._origins or not run:
            return self._origins.get(run)
        earlier = [name for name in self._origins if _place_of(name) < _place_of(run)]
        return self._origins[earlier[-1]] if earlier else None

    def blob(self, digest: str) -> Path:
        return self.folder / BLOBS_FOLDER / digest[:2] / digest

    def has_blob(self, digest: str) -> bool:
        with suppress(OSError):
            is_digest = re.fullmatch("[0-9a-f]{64}", digest)
            return bool(is_digest) and file_digest(self.blob(digest)) == digest
        return False

    def add(self, run: TrackedRun, blobs: Mapping[str, Source]) -> None:
        """All is written aside first. The run's file comes last, and nothing counts without it."""
        staging = self.folder / temporary_name()
        staging.mkdir(parents=True)
        try:
            targets = {d: self.blob(d) for d in blobs if not self.has_blob(d)}
            for digest in targets:
                _stage(blobs[digest], digest, staging / digest)
            (staging / run.name).write_bytes(msgspec.json.encode(run) + b"\n")
            targets[run.name] = self.folder / RUNS_FOLDER / f"{run.name}.json"
            for name, text in _FIXED_FILES.items():
                if not (self.folder / name).exists():
                    write_if_changed(self.folder / name, text.encode())
            for name, target in targets.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                (staging / name).replace(target)
        finally:
            remove(staging)
        for left in self.folder.glob(f"{TEMPORARY_PREFIX}*"):
            with suppress(OSError):
                if time.time() - left.stat().st_mtime > _ABANDONED_AFTER_S:
                    remove(left)

    def _read(self, path: Path, kind: type[T]) -> T | None:
        try:
            if not path.is_file() or path.stat().st_size > stored.MAX_FILE_BYTES:
                raise ValueError("it is no small file")
            raw = path.read_bytes()
            content = raw if raw.startswith(b'{"') else decode(raw)  # An editor may have saved it.
            try:
                document = msgspec.json.decode(content, type=kind)
            except msgspec.ValidationError:
                _refuse_later_format(path, msgspec.json.decode(content, type=_Format))
                raise
        except (OSError, ValueError, RecursionError) as error:
            # Without the marker, the folder would be no history.
            other = f"write {_MARKER} into it" if path.name == MARKER_FILE else "delete it"
            self.notes.append(
                f"{path} is damaged, and was skipped ({error}). Restore it, or {other}."
            )
            return None
        _refuse_later_format(path, document)
        return document


def _refuse_later_format(path: Path, document: object) -> None:
    """To skip such a run would bring back the anchors and alerts from before it."""
    if (version := getattr(document, "format", FORMAT)) > FORMAT:
        stored.convert(path, {"format": version}, _Format, WHAT, FORMAT)


def _place_of(name: str) -> tuple[int, str]:
    number = _NUMBER.match(name)
    return int(number[0]) if number else 0, name


def _deciding_runs(outlines: Mapping[str, _Outline]) -> dict[str, str]:
    """By id. A job that ends last must not undo what another has just accepted or raised."""
    ranks: dict[str, tuple[int, int]] = {}
    deciding: dict[str, str] = {}
    for name, outline in outlines.items():
        for case in outline.cases:
            if (rank := (case.state.anchors, case.state.news)) >= ranks.get(case.id, rank):
                ranks[case.id], deciding[case.id] = rank, name
    return deciding


def _stage(source: Source, digest: str, target: Path) -> None:
    if isinstance(source, bytes):
        target.write_bytes(source)
        return
    shutil.copyfile(source, target)
    if file_digest(target) != digest:
        raise BenchError(
            f"{source} changed while it was timed, so nothing was recorded. Let the build end, "
            "and track it again."
        )
