"""The API's keywords. Each is named, checked and given its default by an option of a command."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, TypedDict, get_args

import click

from iree_bench.errors import InputError
from iree_bench.text import did_you_mean

StrPath = str | os.PathLike[str]
# One for all cases, or rules such as ["5", "Hand=2"].
Limits = float | Sequence[str] | None


class DeviceKeywords(TypedDict, total=False):
    launcher: str
    pin_cpu_freq: bool
    pin_gpu_freq: bool
    cool_to_c: float
    clean: bool


class ModelKeywords(DeviceKeywords, total=False):
    function: str
    verify: float | str
    compile_timeout_s: float
    script_args: Sequence[str]


class BuildKeywords(ModelKeywords, total=False):
    on: str
    tool_dir: StrPath


class RunKeywords(DeviceKeywords, total=False):
    shard: str
    resume: bool
    timeout_s: float
    dispatch_times: bool
    time_wrong_answers: bool
    commit: str
    traced_tool_dir: StrPath
    capture_tarball: StrPath
    trace_capture_tool: StrPath


class ReportKeywords(TypedDict, total=False):
    json: StrPath
    html: StrPath


class TwoSidesKeywords(DeviceKeywords, total=False):
    timeout_s: float
    base_tool_dir: StrPath


class CompareKeywords(TwoSidesKeywords, ReportKeywords, total=False):
    markdown: StrPath
    junit: StrPath
    measure_identical: bool
    size_threshold_percent: Limits
    dispatch_threshold_percent: Limits
    memory_threshold_percent: Limits
    compile_time_threshold_percent: Limits
    output_tolerance: Limits
    drift_percent: float
    base_commit: str


class TrackKeywords(DeviceKeywords, total=False):
    json: StrPath
    commit: str
    timeout_s: float
    size_threshold_percent: Limits
    memory_threshold_percent: Limits
    compile_time_threshold_percent: Limits


class TuneKeywords(ModelKeywords, ReportKeywords, total=False):
    pass


class BisectKeywords(BuildKeywords, ReportKeywords, total=False):
    backend: str
    threads: int
    flags: Sequence[str]
    timeout_s: float


class ReduceKeywords(BuildKeywords, total=False):
    threads: int
    timeout_s: float
    json: StrPath


class ProfileKeywords(BuildKeywords, ReportKeywords, total=False):
    pattern: str
    output: StrPath
    threads: int
    timeout_s: float


def keywords_of(function: Callable[..., object]) -> set[str]:
    parameters = inspect.signature(function).parameters
    names = set(parameters) - {"more"}
    if "more" in parameters:
        names |= get_args(parameters["more"].annotation)[0].__optional_keys__
    return names


def checked(
    function: Callable[..., object], arguments: Mapping[str, Any], *commands: click.Command
) -> dict[str, Any]:
    """The value of each option of `commands`, had they been given the function's `arguments`."""
    given, known = {**arguments, **arguments.get("more", {})}, keywords_of(function)
    for name in arguments.get("more", {}).keys() - known:
        raise InputError(f"{function.__name__} has no option {name}.{did_you_mean(name, known)}")
    values = {}
    for command in commands:
        defaults = command.make_context(command.name, [], resilient_parsing=True).params
        for option in command.params:
            if isinstance(option, click.Option) and (name := option.name):
                value = given.get(name)
                is_unset = value is None or (isinstance(value, str) and not value)
                values[name] = defaults[name] if is_unset else _converted(option, value)
    return values


def _converted(option: click.Option, value: object) -> object:
    if option.is_flag:
        if value not in (True, False):
            raise InputError(f"{option.name} is {value!r}. Give True or False.")
        return bool(value)
    if not option.multiple:
        return _one_converted(option, value)
    if isinstance(value, Real):
        value = [value]
    if isinstance(value, str | bytes) or not isinstance(value, Sequence):
        raise InputError(f"{option.name} takes a list. Write {option.name}=[{value!r}].")
    return tuple(_one_converted(option, each) for each in value)


def _one_converted(option: click.Option, value: object) -> object:
    if not isinstance(value, str | Real | os.PathLike):
        raise InputError(f"{option.name} cannot take {value!r}. Give a string, number or path.")
    word = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    try:
        return option.type.convert(word, option, None)
    except click.BadParameter as error:
        raise InputError(f"Invalid value for {option.name}: {error.message}") from None
