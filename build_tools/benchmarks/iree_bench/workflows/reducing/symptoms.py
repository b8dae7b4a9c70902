"""What went wrong, and whether that is the same as before."""

import re
from typing import Literal, NamedTuple

SymptomKind = Literal[
    "import-error", "compile-error", "compile-crash", "compile-timeout", "run-error", "wrong-answer"
]

# What cutting changes in an error: types, addresses, sizes, and the numbers in names.
_INCIDENTAL = re.compile(r"(?<=tensor)<.*>|(?<=memref)<.*>|0x[\da-f]+|\w*dispatch_\w+|%\w+|\d{4,}")
# An error may end with the whole operation, cut off at some length. We add an ONNX operator's name.
_OPERATION = re.compile(r": %[\w:]+ = .*?(?=( \(onnx\.\w+\))?$)")
_CUT_OFF = " ..."


class Symptom(NamedTuple):
    kind: SymptomKind
    error: str = ""  # The tool's own words. A hang and a wrong answer have none.

    @property
    def needs_a_run(self) -> bool:
        return self.kind in ("run-error", "wrong-answer")

    def is_shown_by(self, other: "Symptom | None") -> bool:
        if other is None or other.kind != self.kind:
            return False
        ours, theirs = _gist(self.error), _gist(other.error)
        # An import's error lists every operator that is left, and a cut has fewer.
        if self.kind == "import-error":
            return _words(theirs) <= _words(ours)
        return ours == theirs or _starts(ours, theirs) or _starts(theirs, ours)


def _gist(error: str) -> str:
    return _INCIDENTAL.sub("", _OPERATION.sub("", error, count=1))


def _starts(cut_off: str, other: str) -> bool:
    """Where a long error is cut off depends on the numbers in it, and may be within a word."""
    start = cut_off.removesuffix(_CUT_OFF).rpartition(" ")[0]
    return cut_off.endswith(_CUT_OFF) and other.startswith(start)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
