"""The options that say where cases run, and with which tools."""

import functools
import shlex
from collections.abc import Callable
from typing import Any

import click

from iree_bench.cli.common import PATH
from iree_bench.errors import InputError
from iree_bench.run.devices.connect import DeviceChoice
from iree_bench.run.runner import RunOptions

SECONDS = click.FloatRange(0, 7 * 86400, min_open=True)

tool_dir_option = click.option(
    "--tool-dir",
    type=PATH,
    metavar="FOLDER",
    help="The runtime's tools. [default: those of the build, or the iree-base-runtime wheel's]",
)
timeout_option = click.option(
    "--timeout",
    type=SECONDS,
    default=RunOptions.timeout_s,
    show_default=True,
    metavar="SECONDS",
    help="The time limit of one launch.",
)


def device_options(command: Callable[..., int | None]) -> Callable[..., int | None]:
    """Add the options that choose a device, and hand them to the command as `choice`."""

    @click.option("--on", default="host", show_default=True, help="Where to run.")
    @click.option(
        "--launcher", default="", metavar="COMMAND", help="A prefix, such as an emulator."
    )
    @functools.wraps(command)
    def with_choice(on: str, launcher: str, **others: Any) -> int | None:
        try:
            words = shlex.split(launcher)
        except ValueError as error:
            raise InputError(f"--launcher: {error}. Close the quote.") from error
        return command(choice=DeviceChoice(on, words), **others)

    return with_choice
