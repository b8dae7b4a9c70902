"""`iree-bench compare`."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click
from msgspec.structs import replace

from iree_bench.cli.common import PATH, filter_option, progress
from iree_bench.cli.device_options import SECONDS, device_options, timeout_option, tool_dir_option
from iree_bench.compare.comparison import CaseComparison, Comparison, write_comparison
from iree_bench.compare.files import compare_files
from iree_bench.compare.request import Request
from iree_bench.compare.thresholds import parse_percent
from iree_bench.compare.trees import TreeComparison, TreeSide
from iree_bench.errors import InputError
from iree_bench.files import check_writable, write_atomically
from iree_bench.report.comparison_text import render_junit, render_markdown, render_terminal
from iree_bench.report.units import format_change
from iree_bench.run.devices.connect import DeviceChoice, connect
from iree_bench.run.provenance import commit_of, runtime_for
from iree_bench.run.station import Station
from iree_bench.tree.reader import open_tree

F = TypeVar("F", bound=Callable[..., object])


def _threshold_option(name: str, help_text: str) -> Callable[[F], F]:
    return click.option(name, multiple=True, metavar="[REGEX=]PERCENT", help=help_text)


@click.command()
@click.argument("base", type=PATH)
@click.argument("new", type=PATH)
@click.option("--json", "json_file", type=PATH, help="Write the comparison file.")
@click.option("--markdown", type=PATH, help="Write a comment for a pull request.")
@click.option("--html", type=PATH, help="Write a self-contained page.")
@click.option("--junit", type=PATH, help="Write JUnit XML.")
@filter_option
@click.option("--measure-identical", is_flag=True, help="Also time cases whose fingerprints match.")
@_threshold_option("--threshold", "The slowdown to allow. [default: 1 on one core, otherwise 5]")
@_threshold_option("--size-threshold", "Fail if a module grows by more.")
@_threshold_option("--dispatch-threshold", "Fail if the dispatch count grows by more.")
@click.option(
    "--budget",
    type=SECONDS,
    metavar="SECONDS",
    help="The most time for one case. [default: 10 on one core, otherwise 30]",
)
@click.option("--drift", metavar="PERCENT", help="For result files: how far two runs may differ.")
@timeout_option
@tool_dir_option
@click.option("--base-tool-dir", type=PATH, metavar="FOLDER", help="Other tools for the base.")
@click.option(
    "--base-commit", help="The commit to record. [default: the one that BASE was built from]"
)
@device_options
def compare(
    *,
    choice: DeviceChoice,
    base: Path,
    new: Path,
    json_file: Path | None,
    markdown: Path | None,
    html: Path | None,
    junit: Path | None,
    pattern: str | None,
    measure_identical: bool,
    threshold: tuple[str, ...],
    size_threshold: tuple[str, ...],
    dispatch_threshold: tuple[str, ...],
    budget: float | None,
    drift: str | None,
    timeout: float,
    tool_dir: Path | None,
    base_tool_dir: Path | None,
    base_commit: str | None,
) -> int:
    """Say whether NEW is slower than BASE: two trees, measured together, or two result files."""
    request = Request(
        pattern=pattern,
        measure_identical=measure_identical,
        thresholds=threshold,
        size_thresholds=size_threshold,
        dispatch_thresholds=dispatch_threshold,
        budget_s=budget,
        timeout_s=timeout,
        drift=None if drift is None else parse_percent(drift),
    )
    _check_paths(base, new, [path for path in (json_file, markdown, html, junit) if path])
    for_trees = {
        "--budget": budget,
        "--tool-dir": tool_dir or base_tool_dir,
        "--on": choice.on != "host",
    }
    for option, value in ({"--drift": drift} if base.is_dir() else for_trees).items():
        if value:
            raise InputError(
                f"{option} is only for two {'result files' if base.is_dir() else 'trees'}."
            )
    if base.is_dir():
        comparison = _compare_trees(base, new, request, choice, base_tool_dir or tool_dir, tool_dir)
    else:
        comparison = compare_files(base, new, request)
    if base_commit:
        comparison = replace(comparison, base=replace(comparison.base, commit=base_commit))

    if json_file:
        write_comparison(json_file, comparison)
    for path, render in ((markdown, render_markdown), (html, _render_html), (junit, render_junit)):
        if path:
            write_atomically(path, render(comparison))
    click.echo(render_terminal(comparison), nl=False)
    return 0 if comparison.passed else 1


def _render_html(comparison: Comparison) -> str:
    from iree_bench.report.html import render_comparison_page

    return render_comparison_page(comparison)


def _check_paths(base: Path, new: Path, outputs: list[Path]) -> None:
    for path in (base, new):
        if not path.exists():
            raise InputError(f"{path} does not exist. Give two trees, or two result files.")
    if base.is_dir() != new.is_dir():
        raise InputError("A tree and a result file cannot be compared. Give two of one kind.")
    taken = {base.resolve(), new.resolve()}
    for output in outputs:
        if output.resolve() in taken:
            raise InputError(f"{output} is an input, or another report. Choose another file.")
        taken.add(output.resolve())
        check_writable(output)  # Now, and not after an hour of measuring.


def _compare_trees(
    base: Path,
    new: Path,
    request: Request,
    choice: DeviceChoice,
    base_tools: Path | None,
    new_tools: Path | None,
) -> Comparison:
    def line(case: CaseComparison) -> str:
        return f"{case.id}: {case.verdict}" + (
            f" {format_change(case.ratio)}" if case.ratio else ""
        )

    trees = open_tree(base), open_tree(new)
    runtimes = runtime_for(trees[0], base_tools), runtime_for(trees[1], new_tools)
    with connect(choice, runtimes[1]) as device:
        stations = {runtime.folder: Station(device, runtime) for runtime in runtimes}
        sides = [
            TreeSide(str(path), commit_of(tree), tree, stations[runtime.folder])
            for path, tree, runtime in zip((base, new), trees, runtimes, strict=True)
        ]
        session = TreeComparison(sides[0], sides[1], request)
        with progress(len(session.pending)) as advance:
            return session.measure_all(lambda case: advance(line(case)))
