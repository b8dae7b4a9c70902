"""What a bisection found. docs/bisecting.md describes the file."""

from typing import Literal

import msgspec

from iree_bench.results.machine import Machine
from iree_bench.results.runs import Invocation

FORMAT = 1
STATUS = "status"  # Whether a case works. It is no figure, so it is not in METRICS.

SearchOutcome = Literal["found", "same", "unclear", "unusable"]
Part = Literal["compiler", "runtime", "suite"]


class Revision(msgspec.Struct, frozen=True):
    name: str  # A version, or a commit's full hash.
    subject: str | None = None  # Of a commit.

    @property
    def label(self) -> str:
        return self.name if self.subject is None else self.name[:10]


class Ratio(msgspec.Struct, frozen=True):
    """The newer figure over the older."""

    ratio: float
    interval: tuple[float, float]


class RevisionStep(msgspec.Struct, frozen=True, kw_only=True):
    case: str
    before: str
    after: str
    ratio: float = 1.0
    interval: tuple[float, float] = (1.0, 1.0)
    status: Literal["", "stopped", "started"] = ""  # Working, if that is what was searched.
    between: list[str] = []  # If it has any, the step is a range: these are suspects too.
    causes: list[Part] = []  # Empty where it could not be told.
    shares: dict[Part, Ratio] = {}  # Where one side's module ran on the other's runtime.
    notes: list[str] = []


class Skipped(msgspec.Struct, frozen=True):
    case: str
    revision: str
    reason: str


class CaseSearch(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    outcome: SearchOutcome
    reason: str = ""  # Why it has no step.
    change: Ratio | None = None  # Between the ends.
    # By revision, the oldest first: milliseconds, bytes, or for compile time CPU seconds.
    values: dict[str, float] = {}
    statuses: dict[str, str] = {}  # In their place: "works", or a symptom.
    notes: list[str] = []


class Bisection(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    created: str
    metric: str  # A key of METRICS, or STATUS.
    threshold: float
    machine: Machine
    steps: list[RevisionStep]
    skipped: list[Skipped]
    cases: list[CaseSearch]
    revisions: list[Revision]
    invocation: Invocation = Invocation()

    @property
    def was_searched(self) -> bool:
        return any(case.outcome != "unusable" for case in self.cases)
