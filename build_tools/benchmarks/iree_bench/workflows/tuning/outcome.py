"""What a search found. `tune --json` writes this, and docs/tuning.md describes it."""

from typing import Literal

import msgspec

from iree_bench.results.runs import Invocation, Versus

FORMAT = 1

Fate = Literal[
    "plain",
    "faster",  # Than the best at that time, as are the next two.
    "no gain",
    "slower",
    "works",  # The first to, where the plain build does not.
    "identical",
    "wrong",
    "failed",
    "timeout",
    "skipped",
    "not tried",
    "removed",  # A flag of the winner's, as is the next.
    "needed",
]
# A gain that fresh samples confirmed; no gain; flags without which the model does not work; the
# best so far of a search that was cut short; nothing that works; no time for any candidate.
TuningOutcome = Literal["faster", "defaults", "repaired", "unconfirmed", "failed", "untried"]


class Tried(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    flags: list[str]  # All that it adds to the plain build's.
    threads: int
    fate: Fate
    reason: str = ""
    # Its time over the first working build's, by way of the best at that time.
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    ms: float | None = None
    share: float | None = None  # Of the plain build's time, in the work that it can affect.


class Baseline(msgspec.Struct, frozen=True):
    name: str
    ms: float
    versus: Versus  # The tuned model's time over this runtime's.


class Tuning(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    model: str
    machine: str
    compiler: str
    outcome: TuningOutcome
    flags: list[str]
    threads: int
    # Tuned over plain. None if the plain build cannot be timed.
    ratio: float | None
    interval: tuple[float, float] | None
    plain_ms: float | None
    tuned_ms: float | None
    baseline: Baseline | None
    tried: list[Tried]
    notes: list[str]
    cmake_lists: str
    compile_command: str
    seconds: float
    budget_s: float
    order: str = ""  # Why the candidates came in their order.
    needed_budget_s: float | None = None  # An estimate, if the budget ended the search.
    runtime_flags: list[str] = []  # What the tuned module needs on local-task.
    invocation: Invocation = Invocation()
