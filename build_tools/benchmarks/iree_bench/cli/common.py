"""What several commands share."""

import itertools
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec
from rich.console import Console
from rich.table import Column

from iree_bench import stored
from iree_bench.files import is_standard_output, output_path, write_atomically

D = TypeVar("D", bound=msgspec.Struct)


class _OutputFile(click.Path):
    """`-` is the standard output. What the command would print there goes to stderr instead."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = output_path(str(value))
        if ctx and is_standard_output(path):
            ctx.with_resource(redirect_stdout(sys.stderr))
        return path


class NumberRange(click.FloatRange):
    """click's own lets nan through, which is neither below nor above a limit."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


SECONDS = NumberRange(0, 7 * 86400, min_open=True)
PATH = click.Path(path_type=Path)
OUTPUT = _OutputFile()

filter_option = click.option(
    "--filter", "pattern", metavar="REGEX", help="A whole id, or a pattern to find in ids."
)
folder_option = click.option(
    "-o", "--output", type=PATH, required=True, metavar="FOLDER", help="A new or empty folder."
)
budget_option = partial(click.option, "--budget", "budget_s", type=SECONDS, metavar="SECONDS")
format_option = click.option(
    "--format", "output_format", type=click.Choice(["text", "json"]), default="text"
)

# Where there is no terminal, as in a CI log, nothing is folded to fit one.
_UNLIMITED_WIDTH = 10_000


def console(*, stderr: bool = False) -> Console:
    """A console that prints users' text as it is, never as markup."""
    result = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not result.is_terminal:
        result.width = _UNLIMITED_WIDTH
    return result


def print_json(document: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(document), indent=2))


def write_reports(found: D, json: Path | None, html: Path | None, page: Callable[[D], str]) -> None:
    if json:
        write_atomically(json, stored.encode(found))
    if html:
        write_atomically(html, page(found))


@contextmanager
def progress(total: int, line: Callable[[Any], str] = str) -> Iterator[Callable[[Any], None]]:
    """Yield a function to call with each finished case: a bar on a terminal, lines in a log."""
    output = console(stderr=True)
    if not output.is_terminal:
        numbers = itertools.count(1)
        yield lambda case: click.echo(f"[{next(numbers)}/{total}] {line(case)}", err=True)
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (BarColumn(12), MofNCompleteColumn(), TimeElapsedColumn())
    last = TextColumn(
        "{task.description}", markup=False, table_column=Column(ratio=1, no_wrap=True)
    )
    # It is drawn seldom, since drawing takes CPU time from what is being measured.
    with Progress(
        *columns, last, console=output, transient=True, refresh_per_second=1, expand=True
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda case: bar.update(
            task,
            advance=1,
            description=line(case).partition("/")[2].replace("/iree-", " ").replace("__", " "),
        )
