"""One run of `track`."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from iree_bench.compare.alerts import rule_for_time
from iree_bench.compare.request import Request
from iree_bench.compare.thresholds import by_case
from iree_bench.devices.connect import DeviceChoice
from iree_bench.errors import InputError
from iree_bench.results.history import FORMAT, TIME, TrackedCase, TrackedRun, origin_of
from iree_bench.results.intervals import SUITE_ERROR_RATE
from iree_bench.results.runs import Invocation
from iree_bench.run.provenance import commit_of, empty_results, machine_of
from iree_bench.timing.stop_rules import UntilDecided
from iree_bench.tree.reader import Tree, matching_ids, open_tree
from iree_bench.workflows.progress import Progress, no_progress
from iree_bench.workflows.running import open_station
from iree_bench.workflows.tracking.cases import CaseTracker, Rules
from iree_bench.workflows.tracking.contender import COMPILE_TIME
from iree_bench.workflows.tracking.history import History
from iree_bench.workflows.tracking.keeping import Keeper, Restorer


@dataclass(frozen=True)
class TrackOptions:
    request: Request = field(default_factory=Request)
    device: DeviceChoice = field(default_factory=DeviceChoice)
    tool_dir: Path | None = None
    commit: str | None = None
    accept: bool = False
    given: tuple[str, ...] = ()  # To record, for the commands of an alert.


def track_tree(
    build: Path, folder: Path, options: TrackOptions, progress: Progress[TrackedCase] = no_progress
) -> TrackedRun:
    """The history is written only at the end, so whatever ends this sooner leaves it as it was."""
    tree, history = open_tree(build), History(folder)
    history.check_writable()
    latest, name = history.latest(), history.new_name()
    rules = _rules_by_case(tree, latest, options.request)
    with (
        tempfile.TemporaryDirectory(prefix="iree-bench-") as scratch,
        open_station(tree, options.device, options.tool_dir) as station,
        progress(len(rules)) as advance,
    ):
        station.check_architecture()
        about = empty_results(tree, station.runtime, options.commit or commit_of(tree))
        keeper, cases = Keeper(station.runtime, name), []
        tracker = CaseTracker(
            tree,
            station,
            history,
            keeper,
            Restorer(history, Path(scratch), station),
            origin_of(name, about),
            options.request.timeout_s,
            options.accept,
        )
        for case_id, own_rules in rules.items():
            cases.append(tracker.track(case_id, latest.get(case_id), own_rules))
            advance(cases[-1])
        invocation = Invocation(str(build), options=options.given)
        about = replace(about, machine=machine_of(station), invocation=invocation)
    alerts = [alert for case in cases for alert in case.state.open_alerts]
    run = TrackedRun(
        format=FORMAT,
        name=name,
        history=str(folder),
        about=about,
        notes=tracker.notes,
        alerts=[alert for alert in alerts if alert.first_bad.run == name],
        open_alerts=[alert for alert in alerts if alert.first_bad.run != name],
        cases=cases,
    )
    history.add(run, keeper.blobs_of(kept for case in cases for kept in case.state.kept_builds))
    return replace(run, notes=[*history.notes, *run.notes])


def _rules_by_case(
    tree: Tree, latest: dict[str, TrackedCase], request: Request
) -> dict[str, Rules]:
    """For the chosen ones of the tree's cases, and of those that the history still expects."""
    own = {record.id for record in tree.cases if not record.is_baseline}
    expected = {i for i, case in latest.items() if case.state.worked_in or case.state.open_alerts}
    if not (ids := sorted(own | expected)):
        raise InputError(f"{tree.root} holds no cases. Declare a suite, and build it.")
    chosen = matching_ids(ids, request.pattern)
    error_rate, times = SUITE_ERROR_RATE / len(chosen), by_case(request.thresholds, ids)
    gates = {
        "size": by_case(request.size_thresholds, ids),
        "memory": by_case(request.memory_thresholds, ids),
        COMPILE_TIME: by_case(request.compile_time_thresholds, ids),
    }

    def rules_of(case_id: str) -> Rules:
        time = rule_for_time(error_rate, times.get(case_id), request.budget_s)
        return {TIME: time} | {
            metric: UntilDecided(error_rate, limits[case_id], request.budget_s)
            for metric, limits in gates.items()
            if case_id in limits
        }

    return {case_id: rules_of(case_id) for case_id in chosen}
