"""`iree-bench tune`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from iree_bench.cli.common import OUTPUT, budget_option, write_reports
from iree_bench.cli.device_options import device_options, tool_dir_option
from iree_bench.cli.given_options import given_options
from iree_bench.cli.model_options import model_options
from iree_bench.devices.connect import DeviceChoice
from iree_bench.report.tuning import progress_line, render_text
from iree_bench.report.tuning_page import render_tuning_page
from iree_bench.results.earlier import check_report_files
from iree_bench.results.runs import Invocation
from iree_bench.urls import redact
from iree_bench.workflows.progress import to_stderr
from iree_bench.workflows.tuning.options import TuneOptions
from iree_bench.workflows.tuning.outcome import Tuning


@click.command()
@click.argument("source", metavar="MODEL")
@budget_option(
    default=TuneOptions.budget_s, show_default=True, help="The time for the whole search."
)
@click.option(
    "--candidate",
    "candidates",
    multiple=True,
    metavar="FLAGS",
    help="Flags of your own to try together, in one string; once for each candidate.",
)
@click.option(
    "--no-built-in",
    "built_in",
    is_flag=True,
    callback=lambda _context, _option, is_given: not is_given,
    help="Try only your own candidates.",
)
@click.option("--lower-precision", is_flag=True, help="Also try f16 and bf16; see --verify.")
@click.option(
    "--max-threads", type=click.IntRange(1), metavar="N", help="Also try thread counts up to N."
)
@click.option("--json", type=OUTPUT, help="Write the result as JSON.")
@click.option("--html", type=OUTPUT, help="Write a page with a plot.")
@model_options
@tool_dir_option
@device_options
def tune(**values: Any) -> int:
    """Find the compile flags that make a MODEL fastest.

    MODEL is a file or a URL, as for `run`. A --compile-flag is part of every build, and so of the
    plain one too.
    """
    values["invocation"] = Invocation(redact(values["source"]), True, given_options())
    result = tune_and_report(lambda result: click.echo(render_text(result), nl=False), **values)
    return int(result.outcome == "failed")


def tune_and_report(
    show: Callable[[Tuning], None],
    *,
    source: str,
    model: dict[str, Any],
    choice: DeviceChoice,
    json: Path | None,
    html: Path | None,
    invocation: Invocation | None = None,
    **options: Any,
) -> Tuning:
    """If it is cut short, the best so far is shown and written too."""
    # A machine that only runs trees need not have what a build imports.
    from iree_bench.workflows.model_suite import ModelSuite
    from iree_bench.workflows.tuning.tune import tune as search

    def report(result: Tuning) -> None:
        result = replace(result, invocation=invocation or Invocation())
        show(result)
        write_reports(result, json, html, render_tuning_page)

    check_report_files([json, html], [Path(source)])
    suite, asked = ModelSuite(source, **model), TuneOptions(device=choice, **options)
    result = search(suite, asked, to_stderr, lambda t: to_stderr(progress_line(t)), report)
    report(result)
    return result
