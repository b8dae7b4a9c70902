"""Making a tree on disk equal to its description, touching only what differs.

Paths are plain strings and calls are those of `os` here: with 100,000 cases, pathlib would cost
more than the file system does.
"""
# ruff: noqa: PTH102, PTH104, PTH106, PTH112, PTH123

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from iree_bench import stored
from iree_bench.digests import DigestMemo
from iree_bench.errors import InputError
from iree_bench.files import remove, temporary_name, write_if_changed
from iree_bench.tree import manifest
from iree_bench.tree.flagfile import FLAGFILE, TOOL_FILE
from iree_bench.tree.leftovers import remove_leftovers
from iree_bench.tree.manifest import CaseRecord, Manifest, ModuleRecord
from iree_bench.tree.ownership import JOURNAL_FILE, declared_ids, journalled_ids
from iree_bench.tree.payloads import Payload as Payload
from iree_bench.tree.payloads import place_payloads
from iree_bench.tree.reader import read_manifest


class CaseFiles(NamedTuple):
    flagfile: bytes
    tool: bytes


@dataclass
class TreeContents:
    """All that a tree should hold. Keys are paths below its root."""

    cases: list[CaseRecord] = field(default_factory=list)
    not_built: list[str] = field(default_factory=list)
    case_files: dict[str, CaseFiles] = field(default_factory=dict)
    payloads: dict[str, Payload] = field(default_factory=dict)
    modules: dict[str, ModuleRecord] = field(default_factory=dict)
    compile_cpu_s: dict[str, float] = field(default_factory=dict)
    twins: dict[str, ModuleRecord] = field(default_factory=dict)


def write_tree(root: Path, contents: TreeContents, memo: DigestMemo) -> bool:
    """Return whether anything changed. A flagfile never names a file that is not there."""
    records = Manifest(
        manifest.FORMAT, contents.modules, contents.cases, contents.not_built, contents.twins
    )
    encoded = stored.encode(records)
    owned = declared_ids(records) | journalled_ids(root)
    if _read(str(root / manifest.MANIFEST_FILE)) != encoded:
        with suppress(InputError):
            owned |= declared_ids(read_manifest(root))
        write_if_changed(root / JOURNAL_FILE, msgspec.json.encode(owned))
    changed = place_payloads(root, contents.payloads, memo)
    staging = root / temporary_name()
    try:
        for suite, cases in _by_suite(contents.case_files).items():
            changed |= _write_suite(f"{root}/{suite}", cases, str(staging))
    finally:
        remove(staging)
    changed |= write_if_changed(root / manifest.MANIFEST_FILE, encoded)
    times = msgspec.json.encode(contents.compile_cpu_s)
    changed |= write_if_changed(root / manifest.COMPILE_TIMES_FILE, times)
    changed |= remove_leftovers(root, owned, contents.case_files, contents.payloads)
    remove(root / JOURNAL_FILE)
    return changed


def _by_suite(case_files: dict[str, CaseFiles]) -> dict[str, dict[str, CaseFiles]]:
    suites: dict[str, dict[str, CaseFiles]] = {}
    for case_id, files in case_files.items():
        suite, _, case = case_id.rpartition("/")
        suites.setdefault(suite, {})[case] = files
    return suites


def _write_suite(folder: str, cases: dict[str, CaseFiles], staging: str) -> bool:
    """New files are written at the free path `staging`, and then renamed into place."""
    if not os.path.isdir(folder):
        os.mkdir(staging)
        for case, files in cases.items():
            _create_case(f"{staging}/{case}", files)
        os.rename(staging, folder)  # One rename publishes all the cases of a new suite.
        return True
    changed = False
    for case, files in cases.items():
        path = f"{folder}/{case}"
        if (_read(f"{path}/{FLAGFILE}"), _read(f"{path}/{TOOL_FILE}")) == files:
            continue
        changed = True
        _create_case(staging, files)
        if os.path.isdir(path):
            for name in (FLAGFILE, TOOL_FILE):
                os.rename(f"{staging}/{name}", f"{path}/{name}")
            os.rmdir(staging)
        else:
            os.rename(staging, path)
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
