"""Which cases of a tree a build wrote, and which its user made by hand."""

import os
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from iree_bench.files import TEMPORARY_PREFIX, stays_inside
from iree_bench.stored import read_optional
from iree_bench.tree.flagfile import FLAGFILE
from iree_bench.tree.manifest import Manifest

# While a build changes the set of cases, this lists the old ones and the new. So what a killed
# build leaves is never taken for the user's.
JOURNAL_FILE = TEMPORARY_PREFIX + "cases"


def declared_ids(records: Manifest) -> set[str]:
    return {case.id for case in records.cases}.union(filter(stays_inside, records.not_built))


def journalled_ids(root: Path) -> set[str]:
    return set(filter(stays_inside, read_optional(root / JOURNAL_FILE, list[str]) or ()))


def hand_made_ids(root: Path, declared: Container[str]) -> list[str]:
    unfinished = journalled_ids(root)
    ids = (
        f"{category.name}/{suite.name}/{case.name}"
        for category in _folders_in(str(root))
        for suite in _folders_in(category.path)
        for case in _folders_in(suite.path)
    )
    others = (case_id for case_id in ids if case_id not in declared and case_id not in unfinished)
    return sorted(case_id for case_id in others if os.access(root / case_id / FLAGFILE, os.F_OK))


def _folders_in(folder: str) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from (entry for entry in entries if entry.name[0] != "." and entry.is_dir())
