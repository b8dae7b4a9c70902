"""`iree-bench presubmit`: build a base revision and the change, and compare them."""

from pathlib import Path

import click

from iree_bench import files
from iree_bench.cli.common import PATH
from iree_bench.cli.comparing import Reports, compare_and_report, with_compare_options
from iree_bench.errors import BenchError, InputError
from iree_bench.report.rendering import markdown_code
from iree_bench.suite.plan import ALL_TARGET
from iree_bench.workflows.comparing import CompareOptions
from iree_bench.workflows.presubmit import REPORTS_FOLDER, build_sides, claim_work_folder, find_base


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
@click.option("--base-release", metavar="VERSION", help="The base's IREE, whatever it pins.")
@click.option("--new-release", metavar="VERSION", help="The change's IREE, whatever it pins.")
@click.argument("compare_options", metavar="[-- OPTIONS OF compare]", nargs=-1)
def presubmit(
    *,
    base: str,
    source: Path,
    work_dir: Path | None,
    target: str,
    definitions: tuple[str, ...],
    base_host_bin_dir: Path | None,
    base_release: str | None,
    new_release: str | None,
    compare_options: tuple[str, ...],
) -> int:
    """Build the working tree and the commit that it branched from, and compare them.

    The working tree, the index and the branches are left as they are.
    """
    source = source.resolve()
    if not (source / "CMakeLists.txt").is_file():
        raise InputError(f"{source} has no CMakeLists.txt. Name the project with --source.")
    work = (work_dir or source / "build/presubmit").resolve()
    claim_work_folder(work)  # First, so that no error can leave an old verdict to be posted.
    commit = find_base(source, base, target)
    options, asked, base_commit = _options_of_compare.invoke(
        _options_of_compare.make_context("iree-bench presubmit --", list(compare_options))
    )
    options.check(for_trees=True)
    folder = work / REPORTS_FOLDER
    markdown = folder / "comparison.md"
    reports = asked._replace(
        json=folder / "comparison.json",
        markdown=markdown,
        html=folder / "comparison.html",
        junit=folder / "junit.xml",
    )
    try:
        sides = build_sides(
            source,
            commit,
            work,
            target=target,
            definitions=definitions,
            base_host_bin_dir=base_host_bin_dir,
            base_release=base_release or "",
            new_release=new_release or "",
        )
        sides = sides._replace(base_commit=base_commit or commit)
        return compare_and_report(sides.base, sides.new, options, reports, sides.described)
    except BenchError as error:
        lines = "\n\n".join(map(markdown_code, filter(str.strip, str(error).splitlines()[:40])))
        files.write_atomically(markdown, f"## Benchmarks. FAILED\n\n{lines}\n")
        raise
    finally:
        click.echo(f"Reports: {folder}")
