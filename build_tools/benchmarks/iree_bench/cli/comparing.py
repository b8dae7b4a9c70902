"""`iree-bench compare`."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click
from msgspec.structs import replace

from iree_bench.cli.common import OUTPUT, PATH, budget_option, filter_option, progress
from iree_bench.cli.device_options import device_options, timeout_option, tool_dir_option
from iree_bench.cli.given_options import given_options
from iree_bench.compare.comparison import CaseComparison, Comparison, write_comparison
from iree_bench.compare.request import Request
from iree_bench.compare.thresholds import parse_percent
from iree_bench.devices.connect import DeviceChoice
from iree_bench.files import write_atomically
from iree_bench.report.comparison_text import render_junit, render_markdown, render_terminal
from iree_bench.report.units import format_change
from iree_bench.results.earlier import check_report_files
from iree_bench.workflows.comparing import CompareOptions, compare_sides

F = TypeVar("F", bound=Callable[..., object])


class Reports(NamedTuple):
    """What to make of a comparison."""

    files: Sequence[tuple[str, Path]]  # Each with its form: json, markdown, html or junit.
    strict: bool
    options: tuple[str, ...] = ()  # To record in it.

    def check(self, inputs: list[Path]) -> None:
        check_report_files([path for _, path in self.files], inputs)

    def write(self, comparison: Comparison) -> Comparison:
        comparison = replace(comparison, options=self.options)
        views = {"markdown": render_markdown, "html": _render_html, "junit": render_junit}
        for form, path in self.files:
            if form == "json":
                write_comparison(path, comparison)
            else:
                write_atomically(path, views[form](comparison))
        return comparison

    def exit_status(self, comparison: Comparison) -> int:
        return 0 if (comparison.passed_strictly if self.strict else comparison.passed) else 1


def threshold_option(name: str, help_text: str, value: str = "PERCENT") -> Callable[[F], F]:
    parameter = name[2:].replace("-", "_") + ("_percent" if value == "PERCENT" else "")
    return click.option(name, parameter, multiple=True, metavar=f"[REGEX=]{value}", help=help_text)


def with_compare_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and hand them to the command as `options`, `reports` and `base_commit`."""

    @click.option("--json", type=OUTPUT, help="Write the comparison file.")
    @click.option("--markdown", type=OUTPUT, help="Write a comment for a pull request.")
    @click.option("--html", type=OUTPUT, help="Write a self-contained page.")
    @click.option("--junit", type=OUTPUT, help="Write JUnit XML.")
    @filter_option
    @click.option("--strict", is_flag=True, help="Also fail if undecided, or if coverage was lost.")
    @click.option(
        "--measure-identical", is_flag=True, help="Also time cases whose fingerprints match."
    )
    @threshold_option("--threshold", "The slowdown to allow. [default: 1 on one core, otherwise 5]")
    @threshold_option("--size-threshold", "Fail if a module grows by more.")
    @threshold_option("--dispatch-threshold", "Fail if the dispatch count grows by more.")
    @threshold_option("--memory-threshold", "Fail if the peak memory grows by more.")
    @threshold_option("--compile-time-threshold", "Compile again, and fail if that slows by more.")
    @threshold_option(
        "--output-tolerance", "Fail if unchecked outputs differ from the base's by more.", "NUMBER"
    )
    @budget_option(
        help="How long to look for a small change in one case; a large one is always followed up. "
        "[default: 10 on one core, otherwise 30]",
    )
    @click.option(
        "--drift",
        "drift_percent",
        metavar="PERCENT",
        help="For result files: how far two runs may differ.",
    )
    @timeout_option
    @tool_dir_option
    @click.option("--base-tool-dir", type=PATH, metavar="FOLDER", help="Other tools for the base.")
    @click.option(
        "--base-commit", help="The commit to record. [default: the one that BASE was built from]"
    )
    @device_options
    @functools.wraps(command)
    def with_options(*, choice: DeviceChoice, **values: Any) -> Any:
        options, reports = take_comparison(values, choice)
        return command(options=options, reports=reports._replace(options=given_options()), **values)

    return with_options


def take_comparison(values: dict[str, Any], choice: DeviceChoice) -> tuple[CompareOptions, Reports]:
    """Remove these options from a command's values, and return what they ask for."""
    take, request = values.pop, take_request(values)
    options = CompareOptions(request, choice, take("tool_dir"), take("base_tool_dir"))
    files = [(form, path) for form in ("json", "markdown", "html", "junit") if (path := take(form))]
    return options, Reports(files, take("strict"))


def take_request(values: dict[str, Any]) -> Request:
    """Likewise. `track` has only some of these options."""
    take, drift = values.pop, values.pop("drift_percent", None)
    return Request(
        pattern=take("pattern"),
        measure_identical=take("measure_identical", False),
        thresholds=take("threshold_percent"),
        size_thresholds=take("size_threshold_percent"),
        dispatch_thresholds=take("dispatch_threshold_percent", ()),
        budget_s=take("budget_s"),
        timeout_s=take("timeout_s"),
        drift=None if drift is None else parse_percent(drift),
        memory_thresholds=take("memory_threshold_percent"),
        compile_time_thresholds=take("compile_time_threshold_percent"),
        output_tolerances=take("output_tolerance", ()),
    )


@click.command()
@click.argument("base", type=PATH)
@click.argument("new", type=PATH)
@with_compare_options
def compare(
    *, base: Path, new: Path, options: CompareOptions, reports: Reports, base_commit: str | None
) -> int:
    """Say whether NEW is slower than BASE: two trees, measured together, or two result files."""
    described = with_base_commit(base_commit)
    return reports.exit_status(compare_and_report(base, new, options, reports, described, show))


def with_base_commit(commit: str | None) -> Callable[[Comparison], Comparison]:
    return lambda made: replace(made, base=replace(made.base, commit=commit or made.base.commit))


def show(comparison: Comparison) -> None:
    click.echo(render_terminal(comparison), nl=False)


def compare_and_report(
    base: Path,
    new: Path,
    options: CompareOptions,
    reports: Reports,
    described: Callable[[Comparison], Comparison],
    on_written: Callable[[Comparison], None],
) -> Comparison:
    """If it is cut short, what was done until then is written too."""

    def write(comparison: Comparison) -> None:
        on_written(reports.write(described(comparison)))

    reports.check([base, new])
    comparison = compare_sides(base, new, options, lambda total: progress(total, _line), write)
    on_written(written := reports.write(described(comparison)))
    return written


def _line(case: CaseComparison) -> str:
    if case.code:  # Then the verdict may not be about the time.
        return f"{case.id}: {case.verdict} ({case.code})"
    change = f" {format_change(case.ratio)}" if case.method and case.ratio else ""
    return f"{case.id}: {case.verdict}{change}"


def _render_html(comparison: Comparison) -> str:
    from iree_bench.report.comparison_page import render_comparison_page

    return render_comparison_page(comparison)
