"""What `explain` found. Every text in it is fit to be published."""

from typing import Literal

import msgspec

from iree_bench.toolchain.identity import Toolchain

SIDES = ("base", "new")

# What a finding's programs showed by themselves.
AloneOutcome = Literal[
    "slower", "slightly slower", "not slower", "unclear", "only new", "not timed"
]


class Program(msgspec.Struct, frozen=True):
    """A dispatch as a module of its own. One submission runs it `batch` times."""

    text: str
    batch: int


class DispatchFacts(msgspec.Struct, frozen=True):
    name: str
    runs: int  # In one call of the model. The times are those of all its runs.
    model_ms: float | None  # None where the driver cannot tell.
    alone_ms: float | None = None
    program: Program | None = None
    obstacle: str = ""  # Why it was not timed alone.


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    """One piece of the model's work that takes longer, and each side's dispatches for it."""

    base: list[DispatchFacts]
    new: list[DispatchFacts]
    share: float  # Of the growth of all dispatches that grew.
    operations: list[str]  # Of the source.
    lowering_diff: list[str]  # Empty if the sides have the same configuration.
    outcome: AloneOutcome
    ratio: float | None = None  # Alone: new over base.
    interval: tuple[float, float] | None = None
    layers: list[str] = []  # The model's nodes that the new side's dispatches were formed around.

    @property
    def sides(self) -> tuple[list[DispatchFacts], list[DispatchFacts]]:
        return self.base, self.new


class SideFacts(msgspec.Struct, frozen=True, kw_only=True):
    compiler: Toolchain
    runtime: Toolchain
    wheels: list[str]  # What to ask pip for. Empty unless both tools came from wheels.
    source: str
    source_sha256: str
    inputs: list[str]
    flags: list[str]  # Of the model's compile, with private values masked.
    runtime_flags: list[str]
    variables: list[str]  # The names of those that the compiler honoured.
    program_flags: list[str]  # Those that the programs are compiled with.
    program_runtime_flags: list[str]
    driver: str
    dispatch_count: int | None
    ms: float


class Explanation(msgspec.Struct, frozen=True, kw_only=True):
    case: str
    machine: str
    base: SideFacts
    new: SideFacts
    ratio: float
    interval: tuple[float, float]
    method: str
    findings: list[Finding]
    unranked: list[str]  # Dispatches that could be timed neither in the model nor alone.
    notes: list[str]

    @property
    def sides(self) -> tuple[SideFacts, SideFacts]:
        return self.base, self.new
