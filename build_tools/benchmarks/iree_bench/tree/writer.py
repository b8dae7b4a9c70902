"""Making a tree on disk equal to its description, touching only what differs.

Paths are plain strings and calls are those of `os` here: with 100,000 cases, pathlib would cost
more than the file system does.
"""
# ruff: noqa: PTH102, PTH112, PTH120, PTH123

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from iree_bench import stored
from iree_bench.digests import DigestMemo
from iree_bench.files import TEMPORARY_PREFIX, remove, staged, write_if_changed
from iree_bench.tree import manifest
from iree_bench.tree.flagfile import FLAGFILE, TOOL_FILE
from iree_bench.tree.manifest import CaseRecord, Manifest, ModuleRecord

_PAYLOAD_FOLDERS = (manifest.MODULE_FOLDER, manifest.DATA_FOLDER)


class Payload(NamedTuple):
    """A module or a data file, to be copied into the tree."""

    source: Path
    sha256: str


class CaseFiles(NamedTuple):
    flagfile: bytes
    tool: bytes


@dataclass
class TreeContents:
    """All that a tree should hold. Keys are paths below its root."""

    cases: list[CaseRecord] = field(default_factory=list)
    case_files: dict[str, CaseFiles] = field(default_factory=dict)
    payloads: dict[str, Payload] = field(default_factory=dict)
    modules: dict[str, ModuleRecord] = field(default_factory=dict)
    compile_cpu_s: dict[str, float] = field(default_factory=dict)


def write_tree(root: Path, contents: TreeContents, memo: DigestMemo) -> bool:
    """Return whether anything changed. A flagfile never names a file that is not there."""
    changed = False
    for name, payload in contents.payloads.items():
        changed |= _place_payload(root / name, payload, memo)
    for suite, cases in _by_suite(contents.case_files).items():
        changed |= _write_suite(root / suite, cases)
    records = Manifest(manifest.FORMAT, contents.modules, contents.cases)
    changed |= write_if_changed(root / manifest.MANIFEST_FILE, stored.encode(records))
    times = msgspec.json.encode(contents.compile_cpu_s)
    changed |= write_if_changed(root / manifest.COMPILE_TIMES_FILE, times)
    return _remove_leftovers(root, contents) or changed


def _place_payload(target: Path, payload: Payload, memo: DigestMemo) -> bool:
    if target.is_file() and memo.digest(target) == payload.sha256:
        return False
    # A copy and not a link: what users do to a tree must not reach the cache.
    with staged(target) as temporary:
        shutil.copyfile(payload.source, temporary)
    return True


def _by_suite(case_files: dict[str, CaseFiles]) -> dict[str, dict[str, CaseFiles]]:
    suites: dict[str, dict[str, CaseFiles]] = {}
    for case_id, files in case_files.items():
        suite, _, case = case_id.rpartition("/")
        suites.setdefault(suite, {})[case] = files
    return suites


def _write_suite(folder: Path, cases: dict[str, CaseFiles]) -> bool:
    if not folder.is_dir():
        # One rename publishes all the cases of a new suite.
        with staged(folder) as temporary:
            temporary.mkdir()
            for case, files in cases.items():
                _create_case(f"{temporary}/{case}", files)
        return True
    changed = False
    for case, files in cases.items():
        path = f"{folder}/{case}"
        if (_read(f"{path}/{FLAGFILE}"), _read(f"{path}/{TOOL_FILE}")) == files:
            continue
        changed = True
        if os.path.isdir(path):
            write_if_changed(Path(path, FLAGFILE), files.flagfile)
            write_if_changed(Path(path, TOOL_FILE), files.tool)
        else:
            with staged(Path(path)) as temporary:
                _create_case(str(temporary), files)
    return changed


def _create_case(folder: str, files: CaseFiles) -> None:
    os.mkdir(folder)
    for name, content in ((FLAGFILE, files.flagfile), (TOOL_FILE, files.tool)):
        descriptor = os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            while content:
                content = content[os.write(descriptor, content) :]
        finally:
            os.close(descriptor)


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return None


def _remove_leftovers(root: Path, contents: TreeContents) -> bool:
    """Remove what earlier builds wrote. Any other file that a user put here stays."""
    leftovers = list(_leftovers(str(root), contents))
    # Flagfiles go before the modules that they name.
    for path in sorted(leftovers, key=lambda path: not path.endswith(FLAGFILE)):
        remove(Path(path))
    for path in leftovers:
        with suppress(OSError):
            os.removedirs(os.path.dirname(path))  # It stops at the root, which has a manifest.
    return bool(leftovers)


def _leftovers(root: str, contents: TreeContents) -> Iterable[str]:
    partial: list[str] = []

    def entries(folder: str) -> Iterator[os.DirEntry[str]]:
        for entry in list(os.scandir(folder)):
            if entry.name.startswith(TEMPORARY_PREFIX):
                partial.append(entry.path)
            else:
                yield entry

    def folders(folder: str) -> list[os.DirEntry[str]]:
        return [entry for entry in entries(folder) if entry.is_dir(follow_symlinks=False)]

    for category in folders(root):
        for suite in folders(category.path):
            prefix = f"{category.name}/{suite.name}/"
            if suite.name in _PAYLOAD_FOLDERS:
                files = entries(suite.path)
                yield from (f.path for f in files if prefix + f.name not in contents.payloads)
                continue
            for case in folders(suite.path):
                files = entries(case.path)
                stale = [f.path for f in files if f.name in (FLAGFILE, TOOL_FILE)]
                if prefix + case.name not in contents.case_files:
                    yield from stale
    yield from partial
