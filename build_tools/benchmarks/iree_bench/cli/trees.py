"""`iree-bench cmake-dir` and `iree-bench list`."""

import shlex
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import click

from iree_bench.cli.common import PATH, filter_option, format_option, print_json
from iree_bench.locations import cmake_config_dir
from iree_bench.text import count, plain, some_of, tally
from iree_bench.tree.flagfile import FLAGFILE, TOOL_FILE, flag_values, parse_flagfile
from iree_bench.tree.manifest import CaseRecord
from iree_bench.tree.reader import Tree, matching_ids, open_tree


@click.command("cmake-dir")
def cmake_dir() -> None:
    """Print the folder for -DIreeBenchmarkSuite_DIR."""
    click.echo(bytes(cmake_config_dir()))  # As it is, whatever the encoding of the output.


@click.command("list")
@click.argument("tree_path", metavar="TREE", type=PATH)
@filter_option
@click.option("--commands", is_flag=True, help="Show how to compile and run each case by hand.")
@format_option
def list_cases(tree_path: Path, pattern: str | None, commands: bool, output_format: str) -> None:
    """List the cases and their state. With --filter, also the commands that reproduce them."""
    tree = open_tree(tree_path)
    wanted = set(matching_ids([case.id for case in tree.cases], pattern))
    # Many cases share each compile.
    compile_command = cache(
        partial(tree.compile_command, output=str(Path.cwd() / "reproduced.vmfb"))
    )
    rows = [_describe(tree, case, compile_command) for case in tree.cases if case.id in wanted]
    if output_format == "json":
        print_json({"cases": rows})
        return
    for row in rows:
        inputs, reason = some_of(row["inputs"]), row["reason"] and f"({row['reason']})"
        click.echo("  ".join(filter(None, [f"{row['state']:<17}{row['id']}", inputs, reason])))
        for step in ("compile", "run") if commands or pattern else ():
            if row[step]:
                click.echo(f"  {step + ':':<9}{row[step]}")
    states = Counter(row["state"] for row in rows)
    click.echo(", ".join(filter(None, [count(len(rows), "case"), tally(states)])))


def _describe(
    tree: Tree, case: CaseRecord, compile_command: Callable[[str], str]
) -> dict[str, Any]:
    row: dict[str, Any] = {
        "id": case.id,
        "state": case.state,
        "reason": plain(case.reason),
        "group": case.group,
    }
    row |= {"module": case.module, "compile": "", "run": ""}
    row["inputs"] = case.facts.inputs if case.facts else ()
    if case.state != "built":
        return row
    folder = tree.root / case.id
    needed = (
        folder / FLAGFILE,
        folder / TOOL_FILE,
        tree.root / case.module,
        *_files_of_baseline(folder, case),
    )
    if missing := [path.name for path in needed if not path.exists()]:
        row |= {"state": "incomplete", "reason": f"{missing[0]} is missing; build again"}
    if case.module in tree.modules:
        row["compile"] = compile_command(case.compile_key)
    row["run"] = f"cd {shlex.quote(str(folder))} && $(cat {TOOL_FILE}) --flagfile={FLAGFILE}"
    return row


def _files_of_baseline(folder: Path, case: CaseRecord) -> list[Path]:
    """It has no module in its record."""
    if case.is_baseline:
        with suppress(OSError):
            flags = parse_flagfile((folder / FLAGFILE).read_bytes())
            return [folder / name for name in flag_values(flags, "module")]
    return []
