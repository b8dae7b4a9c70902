"""The options that stand for the rule's keywords, where a command takes a model."""

import functools
from collections.abc import Callable
from typing import Any

import click

from iree_bench.cli.common import SECONDS
from iree_bench.errors import InputError
from iree_bench.suite.baselines import CHOICES

_OPTIONS = {
    "inputs": "--input",
    "backend": "--backend",
    "threads": "--threads",
    "function": "--function",
    "flags": "--compile-flag",
    "verify": "--verify",
    "compile_timeout_s": "--compile-timeout",
    "script_args": "--script-arg",
    "baselines": "--baseline",
}

# For the commands that time baselines. `model_options` hands it on with the others.
baseline_option = click.option(
    "--baseline",
    "baselines",
    multiple=True,
    type=click.Choice(CHOICES, case_sensitive=False),
    metavar="NAME",
    help=f"A runtime to time a MODEL beside; once for each: {', '.join(CHOICES)}. "
    "[default: auto, the model's own]",
)


def model_options(command: Callable[..., int | None]) -> Callable[..., int | None]:
    """Add them, and hand those that were given to the command as `model`, for a `ModelSuite`."""

    @click.option(
        "--input",
        "inputs",
        multiple=True,
        metavar="VALUE",
        help="An argument of a MODEL, as 1x128xi64 or x.npy; once for each. [default: its own]",
    )
    @click.option("--backend", metavar="NAME", help="See `backends`. [default: llvm-cpu]")
    @click.option(
        "--threads", type=click.IntRange(1), metavar="N", help="CPU threads. [default: 1]"
    )
    @click.option("--function", metavar="NAME", help="The entry function. [default: the only one]")
    @click.option(
        "--compile-flag", "flags", multiple=True, metavar="FLAG", help="A flag for iree-compile."
    )
    @click.option(
        "--verify",
        metavar="TOLERANCE|off",
        help="How closely to match the model's framework. For a quantised model, also "
        "cosine=0.99 or top-k=1. [default: 1e-3, where it has a framework]",
    )
    @click.option(
        "--compile-timeout",
        "compile_timeout_s",
        type=SECONDS,
        metavar="SECONDS",
        help="The time limit of one compile. [default: 900; `tune` sets its own]",
    )
    @click.option(
        "--script-arg",
        "script_args",
        multiple=True,
        metavar="WORD",
        help="An argument for a MODEL that is a Python script; once for each.",
    )
    @functools.wraps(command)
    def with_model(**values: Any) -> int | None:
        model = take_model(values)
        return command(model=model, **values)

    return with_model


def take_model(values: dict[str, Any]) -> dict[str, Any]:
    """Remove these options from a command's values, and return those that were given."""
    return {name: value for name in _OPTIONS if (value := values.pop(name, None))}


def refuse_model_options(model: dict[str, Any], what: str) -> None:
    for name in model:
        raise InputError(f"{_OPTIONS[name]} is for a model. For {what}, set it in CMakeLists.txt.")
