"""`iree-bench explain`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from iree_bench.cli.common import PATH, budget_option, folder_option
from iree_bench.cli.device_options import device_options, timeout_option, tool_dir_option
from iree_bench.compare.request import Request
from iree_bench.devices.connect import DeviceChoice
from iree_bench.workflows.comparing import CompareOptions
from iree_bench.workflows.progress import to_stderr

if TYPE_CHECKING:
    from iree_bench.workflows.explaining.explanation import Explanation


@click.command()
@click.argument("base", type=PATH)
@click.argument("new", type=PATH)
@click.option(
    "--filter", "pattern", metavar="CASE", help="The case's id, or a pattern that only it matches."
)
@folder_option
@click.option(
    "--threshold",
    "threshold_percent",
    metavar="PERCENT",
    help="The smallest slowdown to explain. [default: 1 on one core, otherwise 5]",
)
@budget_option(
    help="How long to look for a small change, in the model and in each finding. "
    "[default: 10 on one core, otherwise 30]",
)
@timeout_option
@tool_dir_option
@click.option("--base-tool-dir", type=PATH, metavar="FOLDER", help="Other tools for the base.")
@device_options
def explain(**values: Any) -> None:
    """Cut a slowdown from BASE to NEW down to dispatches that someone else can run.

    BASE and NEW are build directories.
    """
    explain_and_report(lambda text: click.echo(text, nl=False), **values)


def explain_and_report(
    show: Callable[[str], None],
    *,
    base: Path,
    new: Path,
    pattern: str | None,
    output: Path,
    threshold_percent: str | None,
    budget_s: float | None,
    timeout_s: float,
    tool_dir: Path | None,
    base_tool_dir: Path | None,
    choice: DeviceChoice,
) -> "Explanation":
    from iree_bench.report.explanation import TEXT_FILE, explanation_files, render_explanation
    from iree_bench.workflows.explaining.folder import check_folder, write_folder
    from iree_bench.workflows.explaining.workflow import explain_regression

    check_folder(output)  # Now, and not after the measurements.
    thresholds = [] if threshold_percent is None else [threshold_percent]
    request = Request(pattern, thresholds=thresholds, budget_s=budget_s, timeout_s=timeout_s)
    options = CompareOptions(request, choice, tool_dir, base_tool_dir)
    explanation = explain_regression(base, new, options, to_stderr)
    show(render_explanation(explanation))
    write_folder(output, explanation_files(explanation))
    show(f"The report is {output / TEXT_FILE}.\n")
    return explanation
