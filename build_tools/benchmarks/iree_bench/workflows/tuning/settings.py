"""One point of a search: the flags that it adds to the plain build's, and a thread count."""

from typing import NamedTuple

from iree_bench.files import bytes_digest
from iree_bench.toolchain.flags import name_and_value
from iree_bench.workflows.tuning.candidates import Candidate


class Setting(NamedTuple):
    flags: tuple[str, ...]
    threads: int

    @property
    def variant(self) -> str:
        """Its name under VARIANTS. The plain build has none."""
        return f"v{bytes_digest(repr(self.flags).encode())[:12]}" if self.flags else ""

    def plus(self, candidate: Candidate) -> "Setting":
        """Flags are sorted, so that every way to the same set meets in the cache."""
        replaced = set(map(_name_of, candidate.flags))
        kept = [flag for flag in self.flags if _name_of(flag) not in replaced]
        flags = sorted([*kept, *candidate.flags], key=_name_of)
        return Setting(tuple(flags), candidate.threads or self.threads)

    def without(self, flag: str) -> "Setting":
        return self._replace(flags=tuple(each for each in self.flags if each != flag))


def _name_of(flag: str) -> str:
    return name_and_value(flag)[0]
