"""The file of one run of `track`. docs/tracking.md describes the format."""

from pathlib import Path
from typing import Literal

import msgspec

from iree_bench import stored
from iree_bench.results.runs import Milliseconds, Positive, Results, Versus
from iree_bench.toolchain.identity import Toolchain

FORMAT = 1
WHAT = "a run of a history"
TIME = "latency"  # Its name in the table of metrics.

# From the worst to the least remarkable.
Standing = Literal[
    "failing",
    "slower",
    "not measured",
    "not judged",
    "faster",
    "anchored",
    "unchanged",
    "identical",
    "removed",
    "skipped",
]
Interval = tuple[Positive, Positive]


class KeptBuild(msgspec.Struct, frozen=True):
    """One case as some run had it, with its runtime."""

    blob: str  # The SHA-256 of its description.
    run: str
    work: str  # A digest of its fingerprint.


class Origin(msgspec.Struct, frozen=True):
    """One end of an alert's range."""

    run: str
    commit: str = ""
    compiler: Toolchain = Toolchain()
    runtime: Toolchain = Toolchain()


class Alert(msgspec.Struct, frozen=True, kw_only=True):
    case: str
    kind: Literal["slower", "failed", "lost"]
    ratio: Positive | None = None  # These are for `slower`.
    interval: Interval | None = None
    metric: str = ""
    against: Literal["", "anchor", "best"] = ""
    growth: Positive | None = None  # Since the alert that it replaces.
    reason: str = ""
    last_good: Origin | None = None
    first_bad: Origin
    commands: list[str] = []  # A history holds none, since they follow from the rest.


class OpenSlowdown(msgspec.Struct, frozen=True):
    alert: Alert
    mark: KeptBuild  # The best build since the alert. To be worse again is to be slower than it.
    machine: str


class Watch(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is known of one metric of a case, since its anchor."""

    level_in: str  # The last run that was level with the build that the next one must match.
    best: KeptBuild | None = None  # Confirmed better than the anchor.
    slowdown: OpenSlowdown | None = None


class CaseState(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that the next run needs. It is in each run's file, so a lost file costs only its run."""

    # Of two runs that did not see each other, that with more anchors counts, then with more news.
    anchors: int = 0
    news: int = 0
    anchor: KeptBuild | None = None
    scale: Positive = 1.0  # The anchor's time over the first anchor's.
    level: Positive = 1.0  # The same for the build that was last timed.
    watches: dict[str, Watch] = {}  # By metric.
    outage: Alert | None = None  # It failed, or was lost.
    worked_in: str = ""

    @property
    def kept_builds(self) -> list[KeptBuild]:
        marks = (watch.slowdown.mark for watch in self.watches.values() if watch.slowdown)
        return list(filter(None, [self.anchor, *(w.best for w in self.watches.values()), *marks]))

    @property
    def open_alerts(self) -> list[Alert]:
        slowdowns = [watch.slowdown.alert for watch in self.watches.values() if watch.slowdown]
        return [self.outage, *slowdowns] if self.outage else slowdowns


class TrackedCase(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    standing: Standing
    reason: str = ""
    ratio: Positive | None = None  # Its time over that of the anchor that the run began with.
    interval: Interval | None = None
    scale: Positive = 1.0  # Of that anchor.
    is_repeat: bool = False  # The ratio is an earlier run's, which had the same build.
    ms: Milliseconds | None = None
    was_busy: bool = False  # The machine, which makes `ms` too long.
    peak_memory_bytes: int | None = None
    module_bytes: int | None = None
    dispatch_count: int | None = None
    compile_cpu_s: float | None = None
    baselines: list[Versus] = []
    # Digests of what the verdict, and the ratios to baselines, hold for.
    judged_for: str = ""
    baselines_for: str = ""
    state: CaseState

    @property
    def level(self) -> float | None:
        """Its time over the first anchor's."""
        return self.ratio and self.ratio * self.scale


class TrackedRun(msgspec.Struct, frozen=True, kw_only=True):
    format: int
    name: str
    history: str  # The folder, as the user wrote it.
    about: Results  # Without cases.
    notes: list[str]
    alerts: list[Alert]  # The new ones.
    open_alerts: list[Alert]  # Those of earlier runs.
    cases: list[TrackedCase]


def origin_of(name: str, about: Results) -> Origin:
    return Origin(name, about.commit, about.compiler, about.runtime)


def read_tracked_run(path: Path) -> TrackedRun:
    return stored.convert(path, stored.read_json(path, WHAT), TrackedRun, WHAT, FORMAT)
