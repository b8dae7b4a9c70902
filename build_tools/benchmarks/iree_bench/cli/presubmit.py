"""`iree-bench presubmit`: build a base revision and the change, and compare them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from iree_bench import files
from iree_bench.cli.common import PATH
from iree_bench.cli.comparing import Reports, compare_and_report, show, with_compare_options
from iree_bench.compare.comparison import Comparison
from iree_bench.errors import BenchError, InputError
from iree_bench.report.rendering import markdown_code
from iree_bench.suite.plan import ALL_TARGET
from iree_bench.workflows.comparing import CompareOptions
from iree_bench.workflows.presubmit import REPORTS_FOLDER, build_sides, find_base, work_folder

_REPORT_NAMES = {
    "json": "comparison.json",
    "markdown": "comparison.md",
    "html": "comparison.html",
    "junit": "junit.xml",
}


@click.command()
@with_compare_options
def _options_of_compare(
    *, options: CompareOptions, reports: Reports, base_commit: str | None
) -> tuple[CompareOptions, Reports, str | None]:
    return options, reports, base_commit


class _PresubmitCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            name = error.option_name
            if any(name in option.opts for option in _options_of_compare.params):
                raise InputError(f"{name} is an option of compare. Put it after --.") from error
            raise


@click.command(cls=_PresubmitCommand)
@click.option(
    "--base",
    default="origin/main",
    show_default=True,
    metavar="REVISION",
    help="What the change is to be merged into.",
)
@click.option("--source", type=PATH, default=".", help="The CMake project. [default: .]")
@click.option(
    "--work-dir",
    type=PATH,
    help="For both builds and the reports. [default: SOURCE/build/presubmit]",
)
@click.option("--target", default=ALL_TARGET, show_default=True, help="What to build.")
@click.option("-D", "definitions", multiple=True, metavar="NAME=VALUE", help="For both configures.")
@click.option(
    "--base-host-bin-dir",
    type=PATH,
    metavar="FOLDER",
    help="The base's IREE tools, where the change is to IREE itself.",
)
@click.option(
    "--base-release", default="", metavar="VERSION", help="The base's IREE, whatever it pins."
)
@click.option(
    "--new-release", default="", metavar="VERSION", help="The change's IREE, whatever it pins."
)
@click.argument("compare_options", metavar="[-- OPTIONS OF compare]", nargs=-1)
def presubmit(
    *, source: Path, work_dir: Path | None, compare_options: tuple[str, ...], **build: Any
) -> int:
    """Build the working tree and the commit that it branched from, and compare them.

    The working tree, the index and the branches are left as they are.
    """
    with (
        # First, so that no error can leave an old verdict to be posted.
        work_folder(source.resolve(), work_dir) as work,
        _options_of_compare.make_context("iree-bench presubmit --", list(compare_options)) as given,
    ):
        options, reports, base_commit = _options_of_compare.invoke(given)
        try:
            comparison = build_and_compare(
                source, work, options, reports, show, base_commit=base_commit, **build
            )
        finally:
            if any((work / REPORTS_FOLDER).glob("*")):
                click.echo(f"Reports: {work / REPORTS_FOLDER}")
    return int(reports.exit_status(comparison))


def build_and_compare(
    source: Path,
    work: Path,
    options: CompareOptions,
    asked: Reports,
    on_written: Callable[[Comparison], None],
    *,
    base: str,
    base_commit: str | None,
    target: str,
    **build: Any,
) -> Comparison:
    """The work folder gets every report, whichever others were asked for."""
    source, commit = source.resolve(), find_base(source, base, target)
    options.check(for_trees=True)
    usual = [(form, work / REPORTS_FOLDER / name) for form, name in _REPORT_NAMES.items()]
    others = [(form, path) for form, path in asked.files if (form, path.resolve()) not in usual]
    reports = asked._replace(files=[*usual, *others])
    reports.check([])  # Now, and not after the builds.
    try:
        sides = build_sides(source, commit, work, target=target, **build)
        sides = sides._replace(base_commit=base_commit or commit)
        return compare_and_report(
            sides.base, sides.new, options, reports, sides.described, on_written
        )
    except BenchError as error:
        lines = "\n\n".join(map(markdown_code, filter(str.strip, str(error).splitlines()[:40])))
        for form, path in reports.files:
            if form == "markdown":
                files.write_atomically(path, f"## Benchmarks. FAILED\n\n{lines}\n")
        raise
