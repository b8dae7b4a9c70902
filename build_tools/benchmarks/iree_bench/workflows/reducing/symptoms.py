"""What went wrong, and whether that is the same as before."""

import re
from typing import Literal, NamedTuple

SymptomKind = Literal[
    "import-error", "compile-error", "compile-crash", "compile-timeout", "run-error", "wrong-answer"
]

# What cutting changes in an error: types, addresses, sizes, and the numbers in names.
_INCIDENTAL = re.compile(r"(?<=tensor)<.*>|(?<=memref)<.*>|0x[\da-f]+|\w*dispatch_\w+|%\w+|\d{4,}")


class Symptom(NamedTuple):
    kind: SymptomKind
    error: str = ""  # The tool's own words. A hang and a wrong answer have none.

    @property
    def needs_a_run(self) -> bool:
        return self.kind in ("run-error", "wrong-answer")

    def is_shown_by(self, other: "Symptom | None") -> bool:
        if other is None or other.kind != self.kind:
            return False
        ours, theirs = (_INCIDENTAL.sub("", each.error) for each in (self, other))
        if (
            self.kind == "import-error"
        ):  # It lists every operator that is left, and a cut has fewer.
            return _words(theirs) <= _words(ours)
        return ours == theirs


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
