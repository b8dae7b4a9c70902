"""What each case's last compile was made from and what it cost.

This answers "why was this compiled again?", and tells the scheduler what to expect.
"""

import shlex
from contextlib import suppress
from pathlib import Path

import msgspec

from iree_bench.files import write_if_changed
from iree_bench.stored import read_optional
from iree_bench.tree.manifest import STATE_FOLDER

REASONS_FILE = f"{STATE_FOLDER}/compiled.json"
_FILE = "history.json"
_MACHINE_RECORDS = 5000


class PastCompile(msgspec.Struct, frozen=True):
    facts: dict[str, str]
    cpu_s: float
    peak_bytes: int


class CompileHistory:
    """The build directory's own past comes first; a new one borrows the machine's."""

    def __init__(self, state_folder: Path, cache_folder: Path) -> None:
        self._own_file, self._machine_file = state_folder / _FILE, cache_folder / _FILE
        self._own = _read(self._own_file)
        self._machine = _read(self._machine_file)
        self._news: dict[str, PastCompile] = {}

    def last(self, case_id: str) -> PastCompile | None:
        return self._own.get(case_id) or self._machine.get(case_id)

    def record(self, case_id: str, compile_: PastCompile) -> None:
        if self._own.get(case_id) != compile_:
            self._news[case_id] = compile_

    def save(self) -> None:
        if not self._news:
            return
        older = [item for item in _read(self._machine_file).items() if item[0] not in self._news]
        newest = dict([*older, *self._news.items()][-_MACHINE_RECORDS:])
        for file, records in (
            (self._own_file, self._own | self._news),
            (self._machine_file, newest),
        ):
            with suppress(OSError):
                write_if_changed(file, msgspec.json.encode(records))


def why_compiled(last: PastCompile | None, facts: dict[str, str]) -> list[str]:
    if last is None:
        return ["this case had not been built on this machine before"]
    labels = [
        label for label in {**last.facts, **facts} if last.facts.get(label) != facts.get(label)
    ]
    reasons = [_difference(name, last.facts.get(name), facts.get(name)) for name in labels]
    return reasons or ["nothing changed, but its cache entry was evicted, damaged or out of reach"]


def _difference(label: str, old: str | None, new: str | None) -> str:
    if old is None or new is None:
        return f"{label} {'now counts' if old is None else 'no longer counts'}"
    if label == "flags":
        before, after = shlex.split(old), shlex.split(new)
        changes = [f"added {flag}" for flag in after if flag not in before]
        changes += [f"removed {flag}" for flag in before if flag not in after]
        return "flags changed: " + (", ".join(changes) or "their order")
    if label == "compiler version":
        return f"compiler version changed from {old} to {new}"
    return f"{label} changed"


def _read(file: Path) -> dict[str, PastCompile]:
    return read_optional(file, dict[str, PastCompile]) or {}
