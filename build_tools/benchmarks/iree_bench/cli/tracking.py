"""`iree-bench track`."""

from pathlib import Path
from typing import Any

import click

from iree_bench import stored
from iree_bench.cli.common import OUTPUT, PATH, budget_option, filter_option, progress
from iree_bench.cli.comparing import take_request, threshold_option
from iree_bench.cli.device_options import device_options, timeout_option, tool_dir_option
from iree_bench.cli.given_options import given_options
from iree_bench.files import write_atomically
from iree_bench.report.trend_alerts import Tracked, answer_of, render_tracked, with_commands
from iree_bench.report.units import format_change
from iree_bench.results.earlier import check_report_files
from iree_bench.results.history import TrackedCase, TrackedRun
from iree_bench.workflows.tracking.history import History, is_history
from iree_bench.workflows.tracking.workflow import TrackOptions, track_tree

# A command that a report prints has these of its own.
_OF_ONE_RUN = ("--history", "--accept")


@click.command()
@click.argument("build", type=PATH)
@click.option(
    "--history", type=PATH, required=True, metavar="FOLDER", help="The first run makes it."
)
@click.option("--accept", is_flag=True, help="Make BUILD the anchor, and close its slowdowns.")
@click.option("--json", type=OUTPUT, metavar="FILE", help="Write this run and its alerts.")
@filter_option
@click.option("--strict", is_flag=True, help="Also fail if a case was not judged.")
@threshold_option("--threshold", "The slowdown to allow. [default: 1 on one core, otherwise 5]")
@threshold_option("--size-threshold", "Alert if a module grows by more.")
@threshold_option("--memory-threshold", "Alert if the peak memory grows by more.")
@threshold_option("--compile-time-threshold", "Keep the compiler, and alert if it slows by more.")
@budget_option(
    help="How long to look for a small change in one contest. "
    "[default: 10 on one core, otherwise 30]"
)
@click.option("--commit", help="The commit to record. [default: the one that BUILD was built from]")
@timeout_option
@tool_dir_option
@device_options
def track(*, strict: bool, **values: Any) -> int:
    """Time a suite against a history's anchor, and record it.

    The exit status is 1 if a case is newly slower, newly fails or is no longer measured. The next
    run lists that alert as open, and exits 0. See the history with: iree-bench report FOLDER
    """
    given = [word for word in given_options() if word.partition("=")[0] not in _OF_ONE_RUN]
    if values["pattern"]:
        given.append(f"--filter={values['pattern']}")
    run = track_and_write(given=tuple(given), **values)
    tracked = Tracked.of_run(run)
    click.echo(render_tracked(tracked), nl=False)
    is_unsure = "not judged" in tracked.counts or answer_of(tracked)[1] == "unsure"
    return 1 if run.alerts or (strict and is_unsure) else 0


def track_and_write(
    *, build: Path, history: Path, json: Path | None, given: tuple[str, ...] = (), **values: Any
) -> TrackedRun:
    request = take_request(values)
    options = TrackOptions(
        request, values["choice"], values["tool_dir"], values["commit"], values["accept"], given
    )
    History(history).check_outputs([json])
    check_report_files([json], [])
    if not is_history(history):  # A misspelt name must not pass for a quiet night.
        click.echo(f"{history} is a new history.", err=True)
    run = with_commands(track_tree(build, history, options, lambda total: progress(total, _line)))
    if json:
        write_atomically(json, stored.encode(run))
    return run


def _line(case: TrackedCase) -> str:
    change = f" {format_change(case.ratio)}" if case.ratio and case.ratio != 1 else ""
    return f"{case.id}: {case.standing}{change}"
