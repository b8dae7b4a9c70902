"""The results file. docs/running.md describes the format."""

import statistics
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from iree_bench import stored
from iree_bench.errors import InputError
from iree_bench.files import write_atomically
from iree_bench.results.machine import Machine
from iree_bench.results.old_results import convert_old_results, is_old_results
from iree_bench.toolchain.identity import Toolchain
from iree_bench.toolchain.vmfb import Sizes
from iree_bench.tree.manifest import IREE, CaseFacts, Throughput

FORMAT = 1
_WHAT = "a results file"
# How a file without codes marks an XFAIL. It is what those files hold, so it never changes.
_STORED_XFAIL = "it is expected not to compile (XFAIL): "

Status = Literal["ok", "failed", "timeout", "skipped"]
# Why a case has no time. Its `reason` says it in words, on which nothing may depend.
ResultCode = Literal["", "expected-failure", "build-failed", "unfit-device", "run-failed"]
Caveat = Literal["busy", "threads", "no-ratio", "unchecked", "check", "percentiles", "compile"]
Milliseconds = Annotated[float, msgspec.Meta(gt=0, lt=1e12)]
Positive = Annotated[float, msgspec.Meta(gt=0)]


class Fingerprint(msgspec.Struct, frozen=True):
    """Digests of all that decides what a case does. Equal fingerprints are the same work."""

    module: str
    flags: str
    inputs: str
    runtime: str


class Verification(msgspec.Struct, frozen=True):
    passed: bool  # Only if the check could have failed.
    largest_error: float | None  # None if the outputs could not be compared, or one is no number.
    tolerance: float
    origin: str
    scores: dict[str, float] = {}  # Of its other checks, such as a cosine similarity.
    relative_error: float | None = None  # The worst, in the units of the tolerance.
    noise: float | None = None  # How far the reference differs from itself there, in those units.
    unchecked: str = ""  # Why it neither passed nor failed.
    remark: str = ""  # What to know of one that passed.

    @property
    def is_wrong(self) -> bool:
        return not self.passed and not self.unchecked


class StaticFigures(msgspec.Struct, frozen=True):
    """What is known of a module without running it."""

    sizes: Sizes
    dispatch_count: int | None = None
    transient_bytes: int | None = None
    compile_cpu_s: float | None = None


class Percentiles(msgspec.Struct, frozen=True, omit_defaults=True):
    """Of single calls, in milliseconds. One is absent where there were too few calls."""

    p50: Milliseconds | None = None
    p90: Milliseconds | None = None
    p99: Milliseconds | None = None


class Versus(msgspec.Struct, frozen=True):
    """A case's time over another's, from timing the two together."""

    id: str
    ratio: Positive
    interval: tuple[Positive, Positive]
    name: str = ""  # What reports call the other, as "LiteRT".
    notes: tuple[str, ...] = ()  # How the two sides' work differs, or was made equal.


class Label(msgspec.Struct, frozen=True):
    """How reports name and group a case."""

    category: str
    model: str
    setting: str  # Its configuration, target and mode.

    @classmethod
    def of(cls, case_id: str) -> "Label":
        return cls(*["", "", *case_id.rsplit("/", 2)][-3:])

    @property
    def suite(self) -> str:
        return "/".join(filter(None, (self.category, self.model)))


class CaseResult(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    label: Label = Label("", "", "")  # Left out, it follows from the id.
    facts: CaseFacts | None = None  # As its tree gives them.
    status: Status
    reason: str = ""
    code: ResultCode = ""
    engine: str = IREE
    settings: str = ""  # Of a baseline: its version, and how it was set up.
    inputs: list[str] = []  # Their types, as "1x128xi64".
    throughput: Throughput | None = None  # What one call handles.
    caveats: dict[Caveat, str] = {}
    samples_ms: list[Milliseconds] = []  # One for each launch. A wrong answer has them on request.
    # "process" for a tool that does not time itself: a sample then includes its start-up.
    timed: Literal["function", "process"] = "function"
    iterations: int = 0  # Behind each sample.
    latency_ms: Percentiles | None = None
    startup_ms: Milliseconds | None = None
    compile_ms: Milliseconds | None = None  # Of a baseline. It is no part of a sample.
    versus: Versus | None = None  # The first of `versus_all`.
    versus_all: list[Versus] = []  # Against each baseline.
    versus_plain: Versus | None = None  # Of a variant.
    cores: list[int] = []
    verification: Verification | None = None
    peak_memory_bytes: int | None = None
    peak_device_bytes: int | None = None
    dispatches_ms: dict[str, float] = {}
    conditions: dict[str, float] = {}
    fingerprint: Fingerprint | None = None
    static: StaticFigures | None = None

    def __post_init__(self) -> None:
        if not self.label.setting:
            msgspec.structs.force_setattr(self, "label", Label.of(self.id))

    @property
    def rivals(self) -> list[Versus]:
        """The ratios to its baselines, the fastest one first. Older files have only `versus`."""
        found = self.versus_all or ([self.versus] if self.versus else [])
        return sorted(found, key=lambda versus: -versus.ratio)

    @property
    def fails_its_run(self) -> bool:
        """What goes wrong in another runtime costs only that row."""
        is_excused = self.engine != IREE and self.code != "build-failed"
        return self.status in ("failed", "timeout") and not is_excused

    @property
    def median_ms(self) -> float:
        return statistics.median(self.samples_ms)

    @property
    def per_second(self) -> float | None:
        """How many of `throughput.unit`."""
        if self.throughput and self.samples_ms:
            return self.throughput.count * 1000 / self.median_ms
        return None


class Invocation(msgspec.Struct, frozen=True):
    """What `iree-bench run` was given, as far as it decides how a case is measured."""

    subject: str = ""  # The tree or the model, as the user wrote it.
    is_model: bool = False
    options: tuple[str, ...] = ()  # Such as "--samples=3".


class Results(msgspec.Struct, frozen=True, kw_only=True):
    format: int
    created: str = ""  # In ISO 8601.
    commit: str = ""
    commit_date: str = ""  # In ISO 8601, where it is known.
    dirty: bool = False  # The working tree had changes from that commit.
    shard: str = ""  # Such as 1/4, if this is one part of a run.
    machine: Machine = Machine()
    tools: dict[str, str] = {}
    compiler: Toolchain = Toolchain()
    runtime: Toolchain = Toolchain()
    invocation: Invocation = Invocation()
    # False while cases are still to come: the run is going on, or was interrupted.
    complete: bool = True
    cases: list[CaseResult]


def write_results(path: Path, results: Results) -> None:
    write_atomically(path, stored.encode(results))


def read_results(path: Path) -> Results:
    """Read our own format, or the one that IREE's Android runner wrote."""
    document = stored.read_json(path, _WHAT)
    if "base" in document and "new" in document:
        raise InputError(f"{path} is a comparison, not {_WHAT}. Give what `iree-bench run` wrote.")
    if is_old_results(document):
        document = convert_old_results(path, document)
    results = stored.convert(path, document, Results, _WHAT, FORMAT)
    results = msgspec.structs.replace(results, cases=list(map(_with_code, results.cases)))
    seen = set()
    for case in results.cases:
        if case.id in seen or (case.status == "ok" and not case.samples_ms):
            problem = "twice" if case.id in seen else "as ok, but without samples"
            raise InputError(f"{path} lists {case.id} {problem}. Run the cases again.")
        seen.add(case.id)
    return results


def _with_code(case: CaseResult) -> CaseResult:
    """The first release stored no codes."""
    if case.code or case.status == "ok":
        return case
    code: ResultCode = "run-failed" if case.fingerprint else "build-failed"
    if case.status == "skipped":
        code = "expected-failure" if case.reason.startswith(_STORED_XFAIL) else "unfit-device"
    return msgspec.structs.replace(case, code=code)
