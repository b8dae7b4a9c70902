"""`iree-bench bisect`."""

from pathlib import Path
from typing import Any, get_args

import click

from iree_bench import files, stored
from iree_bench.cli.common import PATH, filter_option
from iree_bench.cli.device_options import SECONDS, device_options, timeout_option, tool_dir_option
from iree_bench.cli.model_options import model_options, refuse_model_options
from iree_bench.compare.thresholds import parse_percent
from iree_bench.devices.connect import DeviceChoice
from iree_bench.errors import InputError
from iree_bench.results.earlier import check_report_files
from iree_bench.workflows.bisecting.bisection import Metric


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
@click.option("--metric", type=click.Choice(get_args(Metric)), default="latency", show_default=True)
@click.option(
    "--threshold", metavar="PERCENT", help="The smallest step to find. [default: 3; for size, 1]"
)
@click.option(
    "--budget", type=SECONDS, metavar="SECONDS", help="For one measurement. [default: 10 to 30]"
)
@filter_option
@click.option("--json", "json_file", type=PATH, metavar="FILE", help="Write what was found.")
@click.option(
    "--html", "page", type=PATH, metavar="FILE", help="The page. [default: one in the cache]"
)
@click.option("-D", "definitions", multiple=True, metavar="NAME=VALUE", help="For each configure.")
@model_options
@timeout_option
@tool_dir_option
@device_options
def bisect(
    *,
    location: str,
    model: dict[str, Any],
    choice: DeviceChoice,
    threshold: str | None,
    budget: float | None,
    timeout: float,
    json_file: Path | None,
    page: Path | None,
    **others: Any,
) -> int:
    """Find the releases or commits at which a case got slower, faster, larger or smaller.

    PROJECT is a folder with a CMakeLists.txt. The working tree is left as it is. After an
    interrupt, the same command goes on. The exit status is 0 if a step was found, 1 if none,
    and 2 if nothing could be searched.
    """
    # A machine that only runs trees need not have what a build imports.
    from iree_bench.report.bisection import render_bisection_page, render_bisection_text
    from iree_bench.workflows.bisecting import session
    from iree_bench.workflows.definitions import cache_for

    subject = session.subject_at(location, model)
    if isinstance(subject, Path):
        refuse_model_options(model, "a project")
    options = session.BisectOptions(
        threshold=None if threshold is None else parse_percent(threshold),
        budget_s=budget,
        timeout_s=timeout,
        device=choice,
        **others,
    )
    check_report_files([json_file, page], [Path(location)])
    try:
        found = session.bisect(subject, options)
    except KeyboardInterrupt:
        click.echo("\nThe measurements so far are kept. Run the same command to go on.", err=True)
        raise
    click.echo(render_bisection_text(found), nl=False)
    if json_file:
        files.write_atomically(json_file, stored.encode(found))
    content = render_bisection_page(found)
    if page:
        files.write_atomically(page, content)
    else:
        name = f"page-{files.bytes_digest(content.encode())[:12]}"
        with cache_for(options.definitions).working_folder(name) as folder:
            files.write_atomically(page := folder / "bisect.html", content)
    click.echo(f"Page: {page}")
    if not found.was_searched:
        return InputError.exit_status
    return 0 if found.steps else 1
