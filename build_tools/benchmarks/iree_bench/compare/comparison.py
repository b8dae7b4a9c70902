"""The comparison file. docs/comparing.md describes the format."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

import msgspec

from iree_bench import stored
from iree_bench.files import write_atomically
from iree_bench.results.machine import Machine
from iree_bench.results.runs import Caveat, Invocation, Label, Results, StaticFigures

FORMAT = 1
_WHAT = "a comparison file"

# From the worst to the least remarkable.
Verdict = Literal[
    "failed", "regressed", "inconclusive", "improved", "added", "removed", "unchanged", "identical"
]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
Method = Literal["shared core", "taking turns", "alternating", "separate runs"]
ComparisonOutcome = Literal["passed", "failed", "undecided"]
# Why a case has its verdict. Its `reason` says it in words, on which nothing may depend.
ReasonCode = Literal[
    "",
    # With `failed`:
    "broken",
    "no-longer-runs",
    "not-finite",
    "outputs-differ",
    # With `regressed`, where it is not the time:
    "size",
    "dispatch-count",
    "memory",
    "compile-time",
    # With `removed` or `added`:
    "expected-failure",
    # A changed case that nothing was found out about:
    "noisy",
    "unfit-device",
    "broken-in-base",
    "broken-on-both-sides",
    "not-built",
    "machines-differ",
    "gate-not-measured",
    "interrupted",
]
Loss = Literal["removed", "expected-failure", "output-check"]


class DispatchChange(msgspec.Struct, frozen=True):
    name: str
    base_ms: float
    new_ms: float
    share: float  # Of the growth of all dispatches that grew.
    base_name: str = ""  # What the base has in its place, if that has another operation or shape.
    members: tuple[str, ...] = ()  # The new side's dispatches that `name` stands for, in full.
    layers: tuple[str, ...] = ()  # The model's nodes that they were formed around.


class MetricChange(msgspec.Struct, frozen=True):
    """Peak memory in bytes, or compile time in CPU seconds. Only a gated one has an interval."""

    base: float
    new: float
    interval: tuple[float, float] | None = None
    verdict: Verdict | None = None
    grown: list[DispatchChange] = []  # The compiler's passes that explain a regression.


class AnswerChange(msgspec.Struct, frozen=True):
    """The two sides' outputs against each other."""

    kind: Literal["same", "different", "not finite", "not compared"]
    text: str = ""
    largest: float | None = None  # As VERIFY counts an error. None if there is no such figure.


class CaseComparison(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    label: Label = Label("", "", "")  # Left out, it follows from the id.
    verdict: Verdict
    reason: str = ""
    code: ReasonCode = ""
    lost: Loss | None = None  # What the base checked, and the new side does not.
    caveats: dict[Caveat, str] = {}
    ratio: float | None = None  # New time over base time.
    interval: tuple[float, float] | None = None
    threshold: float | None = None  # 0.05 is 5%.
    method: Method | None = None  # None if the case was not timed.
    base_ms: float | None = None
    new_ms: float | None = None
    # In pairs, unless they are from separate runs. On a shared core they are CPU times.
    base_samples_ms: list[float] = []
    new_samples_ms: list[float] = []
    seconds: float = 0.0  # Spent timing it.
    conditions: dict[str, float] = {}  # The device's readings, as in a results file.
    dispatches: list[DispatchChange] = []
    base_static: StaticFigures | None = None
    new_static: StaticFigures | None = None
    answers: AnswerChange | None = None
    memory: MetricChange | None = None
    device_memory: MetricChange | None = None
    compile_time: MetricChange | None = None  # Only where both sides were compiled again.

    def __post_init__(self) -> None:
        if self.method and None in (self.ratio, self.interval, self.base_ms, self.new_ms):
            raise ValueError(f"{self.id} was timed, but lacks its ratio, interval or times")
        if not self.label.setting:
            msgspec.structs.force_setattr(self, "label", Label.of(self.id))
        if self.verdict == "removed" and not self.lost:
            msgspec.structs.force_setattr(self, "lost", "removed")

    @property
    def is_unjudged(self) -> bool:
        """Whether it changed, and we cannot say what the change did."""
        is_without_base = self.verdict == "added" and self.code in (
            "broken-in-base",
            "unfit-device",
        )
        return self.verdict == "inconclusive" or is_without_base


class Side(msgspec.Struct, frozen=True):
    name: str
    commit: str
    machine: Machine
    tools: dict[str, str]
    invocation: Invocation | None = None  # Of the run, if this side is a results file.

    @classmethod
    def of_run(cls, name: str, results: Results) -> Self:
        return cls(name, results.commit, results.machine, results.tools, results.invocation)


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    format: int
    created: str
    base: Side
    new: Side
    notes: list[str] = []  # What a reader must know before trusting the verdicts.
    cases: Annotated[list[CaseComparison], msgspec.Meta(min_length=1)]
    complete: bool = True  # False if it was cut short.
    options: tuple[str, ...] = ()  # Those of `compare` that decide how a case is judged.
    outcome: ComparisonOutcome | None = None  # Left out, it follows from the cases.

    def __post_init__(self) -> None:
        if self.outcome is None:
            failed = any(case.verdict in ("failed", "regressed") for case in self.cases)
            undecided = not self.complete or any(case.is_unjudged for case in self.cases)
            outcome = "failed" if failed else "undecided" if undecided else "passed"
            msgspec.structs.force_setattr(self, "outcome", outcome)

    @property
    def passed(self) -> bool:
        """Whether it lets a change through, as an undecided one does too. See `outcome`."""
        return self.outcome != "failed"

    @property
    def passed_strictly(self) -> bool:
        return self.outcome == "passed" and not any(case.lost for case in self.cases)

    @property
    def fails_only_by_strict(self) -> bool:
        return "--strict" in self.options and self.passed and not self.passed_strictly

    @property
    def counts(self) -> dict[Verdict, int]:
        counted = Counter(case.verdict for case in self.cases)
        return {verdict: counted[verdict] for verdict in VERDICTS if counted[verdict]}

    def worst_first(self) -> list[CaseComparison]:
        def rank(case: CaseComparison) -> tuple[int, bool, float, str]:
            change = (case.ratio or 1) * (1 if case.verdict == "improved" else -1)
            return VERDICTS.index(case.verdict), case.method is None, change, case.id

        return sorted(self.cases, key=rank)


def write_comparison(path: Path, comparison: Comparison) -> None:
    write_atomically(path, stored.encode(comparison))


def read_comparison(path: Path) -> Comparison:
    return stored.convert(path, stored.read_json(path, _WHAT), Comparison, _WHAT, FORMAT)
