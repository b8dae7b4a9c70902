"""What several commands share."""

from pathlib import Path

import click
import msgspec
from rich.console import Console

PATH = click.Path(path_type=Path)

filter_option = click.option(
    "--filter", "pattern", metavar="REGEX", help="Only the cases in whose id this is found."
)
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
