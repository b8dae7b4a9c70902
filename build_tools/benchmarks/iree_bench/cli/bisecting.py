"""`iree-bench bisect`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from iree_bench import files
from iree_bench.cli.common import OUTPUT, PATH, budget_option, filter_option, write_reports
from iree_bench.cli.device_options import device_options, timeout_option, tool_dir_option
from iree_bench.cli.given_options import given_options
from iree_bench.cli.model_options import model_options, refuse_model_options
from iree_bench.compare.thresholds import parse_percent
from iree_bench.devices.connect import DeviceChoice
from iree_bench.errors import InputError
from iree_bench.results.earlier import check_report_files
from iree_bench.results.runs import Invocation
from iree_bench.timing.metrics import METRICS
from iree_bench.urls import redact
from iree_bench.workflows.bisecting.bisection import STATUS, Bisection


@click.command()
@click.argument("location", metavar="[MODEL|PROJECT]", default=".")
@click.option("--releases", default="", metavar="A..B", help="IREE's, as 3.8.0..3.14.0.")
@click.option(
    "--commits", default="", metavar="A..B", help="The suite's own; with --build-command, IREE's."
)
@click.option(
    "--build-command",
    default="",
    metavar="COMMAND",
    help="A shell command that builds a commit's tools into $IREE_BISECT_TOOLS.",
)
@click.option(
    "--repository", type=PATH, metavar="FOLDER", help="IREE's checkout, for that. [default: .]"
)
@click.option(
    "--metric", type=click.Choice([*METRICS, STATUS]), default="latency", show_default=True
)
@click.option(
    "--threshold",
    "threshold_percent",
    metavar="PERCENT",
    help="The smallest step to find. [default: 3; for size, 1]",
)
@budget_option(help="For one measurement. [default: 10 to 30]")
@filter_option
@click.option("--json", type=OUTPUT, metavar="FILE", help="Write what was found.")
@click.option("--html", type=OUTPUT, metavar="FILE", help="The page. [default: one in the cache]")
@click.option("-D", "definitions", multiple=True, metavar="NAME=VALUE", help="For each configure.")
@model_options
@timeout_option
@tool_dir_option
@device_options
def bisect(**values: Any) -> int:
    """Find the releases or commits at which a case got slower, faster, larger or smaller.

    With --metric status, find where it stopped or started building and giving the right answer.

    PROJECT is a folder with a CMakeLists.txt. The working tree is left as it is. After an
    interrupt, the same command goes on. The exit status is 0 if a step was found, 1 if none,
    and 2 if nothing could be searched.
    """
    # A machine that only runs trees need not have what a build imports.
    from iree_bench.report.bisection import render_bisection_page, render_bisection_text
    from iree_bench.workflows.definitions import cache_for

    chosen = [f"--filter={values['pattern']}"] if values["pattern"] else []
    values["given"] = (*given_options(), *chosen)
    found = bisect_and_report(lambda f: click.echo(render_bisection_text(f), nl=False), **values)
    if not (page := values["html"]):
        content = render_bisection_page(found)
        with cache_for(values["definitions"]).working_folder("page", content) as folder:
            files.write_atomically(page := folder / "bisect.html", content)
    click.echo(f"Page: {page}")
    if not found.was_searched:
        return InputError.exit_status
    return 0 if found.steps else 1


def bisect_and_report(
    show: Callable[[Bisection], None],
    *,
    location: str,
    model: dict[str, Any],
    choice: DeviceChoice,
    threshold_percent: str | None,
    json: Path | None,
    html: Path | None,
    given: tuple[str, ...] | None = None,
    **others: Any,
) -> Bisection:
    from iree_bench.report.bisection import render_bisection_page
    from iree_bench.workflows.bisecting import session

    subject = session.subject_at(location, model)
    if isinstance(subject, Path):
        refuse_model_options(model, "a project")
    threshold = None if threshold_percent is None else parse_percent(threshold_percent)
    options = session.BisectOptions(threshold=threshold, device=choice, **others)
    check_report_files([json, html], [Path(location)])
    try:
        found = session.bisect(subject, options)
    except KeyboardInterrupt:
        click.echo("\nThe measurements so far are kept. Run the same command to go on.", err=True)
        raise
    if given is not None:
        is_model = not isinstance(subject, Path)
        found = replace(found, invocation=Invocation(redact(location), is_model, given))
    show(found)
    write_reports(found, json, html, render_bisection_page)
    return found
