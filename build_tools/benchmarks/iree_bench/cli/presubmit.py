"""`iree-bench presubmit`: build a base revision and the change, and compare them."""

import shlex
import sys
from pathlib import Path

import click

from iree_bench import files, processes
from iree_bench.cli.common import PATH
from iree_bench.cli.comparing import compare
from iree_bench.cli.trees import cmake_config_dir
from iree_bench.errors import BenchError, InputError
from iree_bench.git import export_revision, merge_base, repository_of
from iree_bench.report.rendering import markdown_code
from iree_bench.suite.plan import ALL_TARGET, IMPORT_TARGET
from iree_bench.text import indent
from iree_bench.tree.manifest import MANIFEST_FILE, TREE_FOLDER

_REPORTS = {
    "--json": "comparison.json",
    "--markdown": "comparison.md",
    "--html": "comparison.html",
    "--junit": "junit.xml",
}
_BUILD_TIMEOUT_S = 12 * 3600


@click.command()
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
@click.argument("compare_options", metavar="[-- OPTIONS OF compare]", nargs=-1)
def presubmit(
    *,
    base: str,
    source: Path,
    work_dir: Path | None,
    target: str,
    definitions: tuple[str, ...],
    base_host_bin_dir: Path | None,
    compare_options: tuple[str, ...],
) -> int:
    """Build the working tree and the commit that it branched from, and compare them.

    The working tree, the index and the branches are left as they are.
    """
    # It needs a library that a machine which only runs cases does not have.
    from iree_bench.cli.presubmit_tools import tools_for_both

    source = source.resolve()
    if not (source / "CMakeLists.txt").is_file():
        raise InputError(f"{source} has no CMakeLists.txt. Name the project with --source.")
    if target == IMPORT_TARGET:
        raise InputError(f"{target} makes no cases to compare. Give another --target.")
    repository = repository_of(source)
    work = (work_dir or source / "build/presubmit").resolve()
    _claim(work)  # First, so that no error can leave an old verdict to be posted.
    commit = merge_base(repository, base)
    reports = work / "reports"
    base_build, new_build = work / "base", work / "new"
    arguments = [str(base_build), str(new_build), "--base-commit", commit, *compare_options]
    arguments += [word for flag, name in _REPORTS.items() for word in (flag, str(reports / name))]
    compare_call = compare.make_context("iree-bench compare", arguments)  # Checks them early.

    # Under the checkout's own name, which is the default category of suites at its top.
    exported = work / "source" / repository.name
    export_revision(repository, commit, exported)
    base_source = exported / source.relative_to(repository)
    try:
        base_tools, new_tools = tools_for_both(
            [exported, base_source],
            [repository, source],
            definitions,
            base_host_bin_dir,
            work / "tools",
        )
        _build("the change", source, new_build, target, definitions, new_tools)
        _build(f"the base, {commit[:12]}", base_source, base_build, target, definitions, base_tools)
        return int(compare.invoke(compare_call))
    except BenchError as error:
        lines = "\n\n".join(map(markdown_code, filter(str.strip, str(error).splitlines()[:40])))
        files.write_atomically(
            reports / _REPORTS["--markdown"], f"## Benchmarks. FAILED\n\n{lines}\n"
        )
        raise
    finally:
        click.echo(f"Reports: {reports}")


def _claim(work: Path) -> None:
    """Clear what the last run left, but only in a folder that is ours."""
    marker, ours = work / ".gitignore", "# iree-bench presubmit\n*\n"
    is_ours = marker.is_file() and marker.read_text(encoding="utf-8") == ours
    if not is_ours and work.exists() and any(work.iterdir()):
        raise InputError(f"{work} holds other files. Give --work-dir a folder of its own.")
    files.write_atomically(marker, ours)
    # New build directories take their modules from the cache, and no old setting from anywhere.
    for name in ("reports", "source", "tools", "base", "new"):
        files.remove(work / name)


def _build(
    what: str,
    source: Path,
    build_dir: Path,
    target: str,
    definitions: tuple[str, ...],
    iree_tools: Path | None,
) -> None:
    """A module that fails is not fatal here: its tree says so, and the comparison reports it."""
    click.echo(f"Building {what}", err=True)
    tools = Path(sys.executable).parent
    cmake, ninja = (str(tools / n) if (tools / n).exists() else n for n in ("cmake", "ninja"))
    settings = [f"IreeBenchmarkSuite_DIR={cmake_config_dir()}", f"CMAKE_MAKE_PROGRAM={ninja}"]
    if (tools / "iree-bench-build").exists():  # The base's copy would look for its own .venv.
        settings.append(f"IREE_BENCH_COMMAND={tools / 'iree-bench-build'}")
    configure = [cmake, "-S", str(source), "-B", str(build_dir), "-GNinja"]
    configure += [f"-D{setting}" for setting in [*settings, *definitions]]
    if iree_tools:
        configure.append(f"-DIREE_HOST_BIN_DIR={iree_tools.resolve()}")
    for command in (configure, [cmake, "--build", str(build_dir), "--target", target]):
        log = build_dir.with_suffix(".log")
        finished = processes.run(command, timeout_s=_BUILD_TIMEOUT_S, log=log)
        if not finished.ok and "ninja: error: unknown target" in finished.stderr:
            raise InputError(
                f'The target "{target}" is not in {what}. Give a --target that both sides have; '
                f"this lists them: {shlex.join(['cmake', '--build', str(build_dir), '-t', 'help'])}"
            )
        if not finished.ok and not (build_dir / TREE_FOLDER / MANIFEST_FILE).exists():
            step = shlex.join(["cmake", *command[1:3]])
            raise BenchError(
                f"Building {what} failed: `{step}` {finished.ending}.\n{indent(finished.stderr)}"
            )
    click.echo(indent(finished.stderr), err=True)
