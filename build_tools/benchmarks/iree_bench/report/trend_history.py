"""The trend page of a history: ratios to the anchor, where plain runs have only their times."""

import math
from collections import defaultdict
from typing import get_args

import msgspec

from iree_bench.compare.comparison import Side
from iree_bench.report.cases_page import render_cases_page
from iree_bench.report.commands import Command
from iree_bench.report.frame import Opening, format_moment
from iree_bench.report.ratios import describe_ratio
from iree_bench.report.trend_alerts import (
    Tracked,
    accept_command,
    answer_of,
    commands_for,
    describe,
    next_commands,
    range_of,
)
from iree_bench.report.trend_changes import run_for_page
from iree_bench.results.history import Alert, Standing, TrackedCase
from iree_bench.results.runs import Label, Versus
from iree_bench.text import count, shorten

Entries = dict[int, TrackedCase]  # By position among the runs.


class _Series(msgspec.Struct, frozen=True):
    """With an item for each run. A point is a ratio, or why there is none."""

    points: list[float | str | None]
    intervals: list[tuple[float, float] | None]


class _AlertRow(msgspec.Struct, frozen=True):
    word: str
    text: str
    ratio: float | None
    span: tuple[int, int]
    is_open: bool
    ranges: list[str]
    commands: list[Command]


class _Row(_Series, frozen=True):
    id: str
    label: Label
    outcome: Standing
    reason: str
    change: float | None  # From the first anchor.
    times: list[float | None]
    busy: list[int]  # Positions among the runs, as are `anchors`.
    # The latest that are known.
    latest_ms: float | None
    peak_memory_bytes: int | None
    module_bytes: int | None
    compile_cpu_s: float | None
    failures: dict[int, str]
    anchors: list[int]
    alerts: list[_AlertRow]
    baselines: dict[str, _Series]
    ratios: list[str]
    accept: Command


def render_history_page(tracked: Tracked) -> str:
    entries, raised = defaultdict[str, Entries](dict), defaultdict[str, list[Alert]](list)
    for position, run in enumerate(tracked.runs):
        for case in run.cases:
            entries[case.id][position] = case
        for alert in run.alerts:
            raised[alert.case].append(alert)
    places = {run.name: position for position, run in enumerate(tracked.runs)}
    rows = [
        _row(tracked, case, entries[case.id], raised[case.id], places) for case in tracked.cases
    ]
    rows.sort(key=lambda r: (get_args(Standing).index(r.outcome), -abs(math.log(r.change or 1))))
    ends = {"First": tracked.runs[0], "Latest": tracked.runs[-1]}
    answer, tone = answer_of(tracked)
    opening = Opening(
        "history",
        answer,
        tone,
        commands=next_commands(tracked),
        summary=[
            count(len(rows), "case"),
            count(len(tracked.runs), "run"),
            f"the latest on {format_moment(tracked.runs[-1].about.created)}",
        ],
        notes=tracked.notes,
    )
    return render_cases_page(
        opening,
        scripts=["trend_plot", "trend_history"],
        sides={label: Side.of_run(run.name, run.about) for label, run in ends.items()},
        dirty=[run.about.dirty for run in ends.values()],
        counts=tracked.counts.items(),
        data={
            "cases": rows,
            # A ratio is free of its machine, so one line joins them all.
            "machines": {0: ""},
            "runs": [
                run_for_page(run.name, run.about, 0)
                | {"date": run.about.created[:10], "on": str(run.about.machine)}
                for run in tracked.runs
            ],
        },
    )


def _row(
    tracked: Tracked,
    case: TrackedCase,
    entries: Entries,
    raised: list[Alert],
    places: dict[str, int],
) -> _Row:
    runs, last = len(tracked.runs), max(entries)
    series, times = _empty_series(runs), list[float | None]([None] * runs)
    baselines = defaultdict[str, _Series](lambda: _empty_series(runs))
    rivals: dict[str, Versus] = {}
    for at, entry in entries.items():
        series.points[at], times[at] = entry.standing, entry.ms and _short(entry.ms)
        if entry.ratio and entry.interval:
            _put(series, at, entry.ratio, entry.interval, entry.scale)
        for versus in entry.baselines:
            rivals[versus.name] = versus
            _put(baselines[versus.name], at, versus.ratio, versus.interval)
    still_open = case.state.open_alerts
    # The run that raised an open one may be damaged, or not be shown.
    known = [msgspec.structs.replace(alert, commands=[]) for alert in raised]
    alerts = [*known, *(alert for alert in still_open if alert not in known)]
    reasons = [*(f"It {describe(alert)}." for alert in still_open), case.reason]
    if last < runs - 1:
        reasons.append(f"The runs since {tracked.runs[last].name} have left it out.")
    newest_first = list(reversed(entries.values()))
    return _Row(
        series.points,
        series.intervals,
        id=case.id,
        label=Label.of(case.id),
        outcome=case.standing,
        reason="\n".join(filter(None, reasons)),
        change=case.level,
        times=times,
        busy=[at for at, entry in entries.items() if entry.was_busy],
        latest_ms=next(filter(None, reversed(times)), None) if case.level else case.ms,
        peak_memory_bytes=next(filter(None, (e.peak_memory_bytes for e in newest_first)), None),
        module_bytes=case.module_bytes,
        compile_cpu_s=case.compile_cpu_s,
        failures={at: shorten(e.reason) for at, e in entries.items() if e.standing == "failing"},
        anchors=[at for at, entry in entries.items() if entry.standing == "anchored"],
        alerts=[_alert_row(tracked, alert, alert in still_open, places) for alert in alerts],
        baselines=baselines,
        ratios=[
            ". ".join([describe_ratio(v.ratio, v.interval, name), *v.notes])
            for name, v in rivals.items()
        ],
        accept=accept_command(case.id, tracked.runs[-1]),
    )


def _alert_row(tracked: Tracked, alert: Alert, is_open: bool, places: dict[str, int]) -> _AlertRow:
    end = places.get(alert.first_bad.run, 0)
    start = places.get(alert.last_good.run, end) if alert.last_good else end
    word = {"slower": "slower", "failed": "failing", "lost": "not measured"}[alert.kind]
    commands = commands_for(alert, tracked.runs[-1]) if is_open else []
    return _AlertRow(
        word, describe(alert), alert.ratio, (start, end), is_open, range_of(alert), commands
    )


def _empty_series(runs: int) -> _Series:
    return _Series([None] * runs, [None] * runs)


def _put(
    series: _Series, at: int, ratio: float, interval: tuple[float, float], scale: float = 1.0
) -> None:
    series.points[at] = _short(ratio * scale)
    series.intervals[at] = _short(interval[0] * scale), _short(interval[1] * scale)


def _short(figure: float) -> float:
    """Four digits keep the page small, and are as many as it shows."""
    return float(f"{figure:.4g}")
