"""The options that say where cases run, and with which tools."""

import functools
import shlex
from collections.abc import Callable
from typing import Any

import click

from iree_bench.cli.common import PATH, SECONDS, NumberRange
from iree_bench.devices.connect import COOL_TO_C, DeviceChoice
from iree_bench.errors import InputError
from iree_bench.run.runner import RunOptions

tool_dir_option = click.option(
    "--tool-dir",
    type=PATH,
    metavar="FOLDER",
    help="The runtime's tools. [default: those of the build, or the iree-base-runtime wheel's]",
)
timeout_option = click.option(
    "--timeout",
    "timeout_s",
    type=SECONDS,
    default=RunOptions.timeout_s,
    show_default=True,
    metavar="SECONDS",
    help="The time limit of one launch.",
)
pin_cpu_option = click.option(
    "--pin-cpu-freq",
    is_flag=True,
    help="Hold a phone's or board's CPUs at full speed (needs root).",
)
pin_gpu_option = click.option(
    "--pin-gpu-freq", is_flag=True, help="Hold an Adreno or Mali GPU at full speed (needs root)."
)


def device_options(command: Callable[..., int | None]) -> Callable[..., int | None]:
    """Add the options that choose a device, and hand them to the command as `choice`."""

    @click.option(
        "--on",
        default="host",
        show_default=True,
        metavar="DEVICE",
        help="host, android[:SERIAL] or ssh://[USER@]HOST[:PORT][/FOLDER].",
    )
    @click.option(
        "--launcher", default="", metavar="COMMAND", help="A prefix, such as an emulator."
    )
    @pin_cpu_option
    @pin_gpu_option
    @click.option(
        "--cool-to",
        "cool_to_c",
        type=NumberRange(0, 150),
        metavar="CELSIUS",
        help=f"Let a phone or board cool to this before each case. [default: {COOL_TO_C:g}]",
    )
    @click.option(
        "--clean", is_flag=True, help="Remove our files from a phone or board at the end."
    )
    @functools.wraps(command)
    def with_choice(**values: Any) -> int | None:
        choice = take_device(values)
        return command(choice=choice, **values)

    return with_choice


def take_device(values: dict[str, Any]) -> DeviceChoice:
    """Remove these options from a command's values, and return their choice."""
    try:
        launcher = shlex.split(values.pop("launcher"))
    except ValueError as error:
        raise InputError(f"--launcher: {error}. Close the quote.") from error
    others = map(values.pop, ("pin_cpu_freq", "pin_gpu_freq", "cool_to_c", "clean"))
    return DeviceChoice(values.pop("on"), launcher, *others)
