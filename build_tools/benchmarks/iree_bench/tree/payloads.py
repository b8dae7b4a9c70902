"""Putting modules and data files into a tree. What users do to a tree must not reach the cache."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from iree_bench.digests import DigestMemo
from iree_bench.files import link_or_copy, replaced
from iree_bench.tree.manifest import DATA_FOLDER

_LARGE_BYTES = 1 << 20


class Payload(NamedTuple):
    """A module or a data file, and its source in the build's work folder."""

    source: Path
    sha256: str


def place_payloads(root: Path, payloads: dict[str, Payload], memo: DigestMemo) -> bool:
    """Return whether anything changed."""
    changed = False
    placed: dict[str, Path] = {}
    for name, payload in payloads.items():
        target = root / name
        is_data = target.parent.name == DATA_FOLDER
        is_shared = is_data and payload.source.stat().st_size >= _LARGE_BYTES
        if not target.is_file() or memo.digest(target) != payload.sha256:
            changed = True
            with replaced(target) as temporary:
                if is_shared:
                    link_or_copy(placed.get(payload.sha256) or _unshared(payload.source), temporary)
                else:
                    shutil.copyfile(payload.source, temporary)
        elif is_shared and payload.sha256 not in placed and not target.samefile(payload.source):
            # Another step has given the same bytes. Where links fail, both files stay.
            with suppress(OSError), replaced(payload.source) as temporary:
                temporary.hardlink_to(target)
        if is_shared:
            placed[payload.sha256] = target
    return changed


def _unshared(source: Path) -> Path:
    """Give the work folder bytes of its own, where it shares them with a cache or an older tree.

    An edit in the tree then harms only the work folder, which the next build checks and repairs.
    """
    if source.stat().st_nlink > 1:
        with replaced(source) as temporary:
            shutil.copyfile(source, temporary)
    return source
