"""The measurements so far. A search that is run again reads them, and so resumes.

Each is kept under the bytes of what was measured, so an edit in between cannot make one stale.
"""

from collections.abc import Callable
from pathlib import Path

import msgspec

from iree_bench.compare.comparison import MetricChange
from iree_bench.files import bytes_digest, write_atomically
from iree_bench.stored import read_optional


class Journal:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._known = read_optional(file, dict[str, MetricChange]) or {}

    def __len__(self) -> int:
        return len(self._known)

    def get(self, facts: object, measure: Callable[[], MetricChange]) -> MetricChange:
        key = bytes_digest(repr(facts).encode())
        if key not in self._known:
            self._known[key] = measure()
            write_atomically(self._file, msgspec.json.encode(self._known))
        return self._known[key]
