"""The tool's flags. They are spelt as those of iree-benchmark-module."""

import argparse
import re
from pathlib import Path
from typing import NamedTuple, NoReturn

from iree_bench.errors import InputError
from iree_bench.toolchain.engines import ENGINES, GPU_DRIVER, TOOL
from iree_bench.tree.flagfile import flag_values, parse_flagfile


class MinTime(NamedTuple):
    """One of the two is set."""

    iterations: int = 0
    seconds: float = 0.0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. In a case's folder, run: {TOOL} --flagfile=flagfile")


def parse_options(arguments: list[str]) -> argparse.Namespace:
    parser = _Parser(TOOL, description="Time a model in its own runtime.", allow_abbrev=False)
    add = parser.add_argument
    add("--flagfile", metavar="FILE", help="More flags, one a line. Write it as --flagfile=FILE.")
    add("--engine", required=True, choices=ENGINES)
    add("--module", required=True, type=Path, metavar="FILE", help="The model.")
    add("--function", default="main", help="For a model with several.")
    add("--input", action="append", default=[], help="As 1x4xf32, 2xi32=1 2 or @FILE.npy.")
    add("--parameters", action="append", default=[], metavar="NAME=FILE", help="A side file.")
    add("--threads", type=_positive, help="By default, one for each physical core.")
    add("--device", type=_gpu, metavar="cuda[://N]", help="A GPU. By default, the CPU.")
    add("--tf32", action="store_true", help="Let the GPU multiply f32 in TF32.")
    add("--output", action="append", default=[], metavar="@FILE", help="As .npy, or raw bytes.")
    add("--enable_output_processing", action="store_true", help="Accepted; --output implies it.")
    add("--dispatch_statistics", action="store_true", help="Also time each of its kernels.")
    add("--benchmark_min_time", type=_min_time, default="0.5s", metavar="Nx|Ns")
    add("--benchmark_repetitions", type=_positive, default=1, metavar="N")
    add("--benchmark_out", type=Path, metavar="FILE")
    add("--benchmark_out_format", choices=["json"])
    in_files = (
        parse_flagfile(Path(name).read_bytes()) for name in flag_values(arguments, "flagfile")
    )
    return parser.parse_args([flag for flags in in_files for flag in flags] + arguments)


def _gpu(text: str) -> str:
    """Its number or its UUID."""
    driver, _, path = text.partition("?")[0].partition("://")
    if driver != GPU_DRIVER:
        raise argparse.ArgumentTypeError(f'"{text}" is not a CUDA device. Leave it out for the CPU')
    return path or "0"


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f'"{text}" is not a whole number above 0')
    return int(text)


def _min_time(text: str) -> MinTime:
    if text.endswith("x"):
        return MinTime(iterations=_positive(text[:-1]))
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+)(e-\d+)?s?", text):
        raise argparse.ArgumentTypeError(f'"{text}" is neither calls, as 10x, nor a time, as 0.5s')
    return MinTime(seconds=float(text.removesuffix("s")))
