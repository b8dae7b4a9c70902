"""A history's answer and its alerts, in words and commands."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self, get_args

from msgspec.structs import replace

from iree_bench.errors import InputError
from iree_bench.report.commands import (
    Command,
    bisections,
    command_line,
    only_options,
    path_argument,
)
from iree_bench.report.frame import Tone
from iree_bench.report.trend_changes import ranges_between
from iree_bench.report.units import format_change, format_interval
from iree_bench.results.history import (
    TIME,
    Alert,
    Standing,
    TrackedCase,
    TrackedRun,
    read_tracked_run,
)
from iree_bench.text import count, indent, plain, tally
from iree_bench.timing.metrics import title_of
from iree_bench.workflows.tracking.history import History

_KINDS_WORST_FIRST = ("failed", "slower", "lost")


class Tracked(NamedTuple):
    """A history, or one run of it."""

    runs: Sequence[TrackedRun]  # The oldest first.
    cases: Sequence[TrackedCase]  # Each one's entry that counts.
    notes: Sequence[str]

    @classmethod
    def of_run(cls, run: TrackedRun) -> Self:
        return cls([run], run.cases, run.notes)

    @property
    def alerts(self) -> list[Alert]:
        """The open ones: the new first, and then the worst."""

        def rank(alert: Alert) -> tuple[bool, int, float]:
            return not self.is_new(alert), _KINDS_WORST_FIRST.index(alert.kind), -(alert.ratio or 0)

        return sorted((each for case in self.cases for each in case.state.open_alerts), key=rank)

    @property
    def counts(self) -> dict[Standing, int]:
        counted = Counter(case.standing for case in self.cases)
        return {standing: counted[standing] for standing in get_args(Standing) if counted[standing]}

    def is_new(self, alert: Alert) -> bool:
        return alert.first_bad.run == self.runs[-1].name


def read_tracked(path: Path) -> Tracked:
    """A history's folder, or one run's file."""
    if not path.is_dir():
        return Tracked.of_run(read_tracked_run(path))
    history = History(path)
    runs, latest = history.runs(), history.latest()
    if not runs:
        raise InputError("\n".join([f"{path} holds no run. Add one with `track`.", *history.notes]))
    # Its commands must name the folder where it is now.
    runs[-1] = replace(runs[-1], history=str(path))
    return Tracked(runs, [latest[i] for i in sorted(latest)], [*history.notes, *runs[-1].notes])


def answer_of(tracked: Tracked) -> tuple[str, Tone]:
    alerts, counts = tracked.alerts, tracked.counts
    new = sum(map(tracked.is_new, alerts))
    unjudged = counts.get("not judged", 0)
    doubt = f"{count(unjudged, 'case was', 'cases were')} not judged"
    if alerts:
        still = f"{count(len(alerts) - new, 'alert is', 'alerts are')} still open"
        parts = [count(new, "new alert") if new else "No new alert"]
        parts += [still] if alerts[new:] else []
        parts += [doubt] if unjudged else []
        lead = ". The first" if alerts[1:] else ""
        return f"{'; '.join(parts)}{lead}: {alerts[0].case} {describe(alerts[0])}", "bad"
    if unjudged:
        return f"No alert, but {doubt}", "unsure"
    anchored, faster = counts.get("anchored", 0), counts.get("faster", 0)
    judged = faster + counts.get("unchanged", 0) + counts.get("identical", 0)
    if not judged:
        if anchored:
            return (
                f"Anchored {count(anchored, 'case')}, for later runs to be timed against",
                "plain",
            )
        return "No case could be timed on this device", "unsure"
    answer = f"No alert: {count(judged, 'case is', 'cases are')} no slower than the anchor"
    answer += f", {faster:,} of them faster" if faster else ""
    return answer + (f"; {anchored:,} more anchored" if anchored else ""), "good"


def describe(alert: Alert) -> str:
    """It follows the case's name."""
    if alert.kind != "slower" or not alert.ratio or not alert.interval:
        return "fails" if alert.kind == "failed" else "is no longer measured"
    what = "is slower" if alert.metric == TIME else f"has a greater {title_of(alert.metric)}"
    figures = format_change(alert.ratio)
    if alert.interval[0] != alert.interval[1]:
        figures += f", {format_interval(alert.interval)}"
    if alert.growth:
        figures += f"; {format_change(alert.growth)} since its last alert"
    return f"{what} than {'at its best' if alert.against == 'best' else 'its anchor'} ({figures})"


def range_of(alert: Alert) -> list[str]:
    if not alert.last_good:
        return []
    runs = f"runs {alert.last_good.run} to {alert.first_bad.run}"
    return ranges_between(alert.last_good, alert.first_bad) or [runs]


def commands_for(alert: Alert, run: TrackedRun) -> list[Command]:
    """Those that find its cause, and the one that closes it. A failure cannot be accepted."""
    commands, invocation = [], run.about.invocation
    if alert.last_good and alert.kind != "lost":
        ends = alert.last_good, alert.first_bad
        metric = "status" if alert.kind == "failed" else alert.metric
        commands = bisections(
            invocation,
            alert.case,
            [end.commit for end in ends],
            [end.compiler for end in ends],
            "" if metric == TIME else metric,
            alert.growth or alert.ratio or 1,
        )
    if alert.kind == "failed":
        words = [path_argument(invocation.subject), "--filter", alert.case, "--commands"]
        return [*commands, Command("Run it by hand", command_line("list", *words))]
    return [*commands, accept_command(alert.case, run)]


def accept_command(case_id: str, run: TrackedRun) -> Command:
    return Command("Accept it", _track_line(run, "--accept", "--filter", case_id))


def next_commands(tracked: Tracked) -> list[Command]:
    run = tracked.runs[-1]
    if alerts := tracked.alerts:
        return commands_for(alerts[0], run)
    return [Command("Track the next build", _track_line(run))]


def with_commands(run: TrackedRun) -> TrackedRun:
    def filled(alerts: list[Alert]) -> list[Alert]:
        return [replace(a, commands=[line for _, line in commands_for(a, run)]) for a in alerts]

    return replace(run, alerts=filled(run.alerts), open_alerts=filled(run.open_alerts))


def render_tracked(tracked: Tracked) -> str:
    """For the terminal."""
    paragraphs = ["\n".join([answer_of(tracked)[0], *tracked.notes])]
    reasons = {case.id: case.reason for case in tracked.cases}
    for alert in tracked.alerts:
        lines = [reasons[alert.case]] if reasons[alert.case] else []
        lines += [f"Within {', '.join(ranges)}"] if (ranges := range_of(alert)) else []
        lines += [f"{purpose}: {line}" for purpose, line in commands_for(alert, tracked.runs[-1])]
        word = "new alert" if tracked.is_new(alert) else f"open since run {alert.first_bad.run}"
        paragraphs.append(
            "\n".join([f"{word}: {alert.case} {describe(alert)}", *map(indent, lines)])
        )
    for case in tracked.cases:
        if case.standing == "faster" and case.ratio and case.interval:
            change = f"{format_change(case.ratio)}, {format_interval(case.interval)}"
            paragraphs.append(f"faster than its anchor ({change}): {case.id}")
        elif case.reason and case.standing in ("not judged", "anchored"):
            paragraphs.append(f"{case.standing}: {case.id}\n{indent(case.reason)}")
    return plain("\n\n".join([*paragraphs, tally(tracked.counts)])) + "\n"


def _track_line(run: TrackedRun, *more: str) -> str:
    invocation = run.about.invocation
    places = path_argument(invocation.subject), "--history", path_argument(run.history)
    replaced = only_options(invocation.options, more)
    options = (option for option in invocation.options if option not in replaced)
    return command_line("track", *places, *options, *more)
