"""`iree-bench reduce`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from iree_bench import files, stored
from iree_bench.cli.common import OUTPUT, budget_option, folder_option
from iree_bench.cli.device_options import device_options, timeout_option, tool_dir_option
from iree_bench.cli.given_options import given_options
from iree_bench.cli.model_options import model_options
from iree_bench.devices.connect import DeviceChoice
from iree_bench.errors import InputError
from iree_bench.report.next_steps import bisect_command
from iree_bench.results.earlier import check_report_files
from iree_bench.workflows.arguments import check_exists
from iree_bench.workflows.explaining.folder import check_folder, kept_outside, write_folder
from iree_bench.workflows.progress import to_stderr
from iree_bench.workflows.reducing.reduction import DEFAULT_BUDGET_S, Reduction, Reproducer

if TYPE_CHECKING:
    from iree_bench.workflows.model_suite import ModelSuite

_COMMAND = "reduce"


@click.command()
@click.argument("source", metavar="MODEL")
@folder_option
@budget_option(default=DEFAULT_BUDGET_S, show_default=True, help="For the whole search.")
@click.option("--json", type=OUTPUT, metavar="FILE", help="Write what was found.")
@model_options
@timeout_option
@tool_dir_option
@device_options
def reduce(**values: Any) -> int:
    """Cut a MODEL that fails, or gives a wrong answer, down to the nodes at fault.

    Each fault gets a folder that shows it with IREE's own tools. The exit status is 0 if nothing
    is wrong, and 1 if there are faults.
    """
    from iree_bench.report.reduction import render_reduction

    def show(found: Reduction, reproducers: Sequence[Reproducer]) -> None:
        pairs = zip(found.faults, reproducers, strict=True)
        commands = [bisect_command(fault, each, given_options()) for fault, each in pairs]
        click.echo(render_reduction(found, commands), nl=False)

    return 1 if reduce_and_report(show, **values).faults else 0


def reduce_and_report(
    show: Callable[[Reduction, Sequence[Reproducer]], None],
    *,
    source: str,
    output: Path,
    json: Path | None,
    model: dict[str, Any],
    choice: DeviceChoice,
    **others: Any,
) -> Reduction:
    """What was found is written and shown, even if an interrupt or an error ends the search."""
    # A machine that only runs trees need not have what a build imports.
    from iree_bench.report.reduction import reduction_files
    from iree_bench.workflows.model_suite import ModelSuite
    from iree_bench.workflows.reducing.workflow import ReduceOptions, reduced

    suite = ModelSuite(source, **model)
    _check_paths(suite, output, json)
    options = ReduceOptions(output=output, device=choice, **others)
    with reduced(suite, options, to_stderr) as (found, reproducers, stopped_by):
        contents = reduction_files(found, reproducers)
        if name := _name_in(output, json):
            contents[name] = stored.encode(found).decode()
        elif json:
            files.write_atomically(json, stored.encode(found))
        if contents or check_folder(output, _COMMAND):
            write_folder(output, contents, _COMMAND)
    show(found, reproducers)
    if stopped_by:
        raise stopped_by
    return found


def _check_paths(suite: "ModelSuite", output: Path, json: Path | None) -> None:
    """Now, and not after the search."""
    check_exists(suite.source, "Give a model's file or URL.")
    if Path(suite.source).is_dir():
        raise InputError(f"{suite.source} is a folder. Give the file or URL of one model.")
    check_folder(output, _COMMAND)
    if Path(suite.source).exists():
        kept_outside(output, Path(suite.source))
    suite.located().with_files(lambda path: kept_outside(output, path))
    if not _name_in(output, json):
        check_report_files([json], [Path(suite.source), output])


def _name_in(folder: Path, path: Path | None) -> str:
    """Its path from the folder, if it lies there."""
    is_inside = path is not None and folder.resolve() in path.resolve().parents
    return str(path.resolve().relative_to(folder.resolve())) if path and is_inside else ""
