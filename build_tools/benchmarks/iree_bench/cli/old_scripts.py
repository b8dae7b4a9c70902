"""scripts/generate_flagfile.py and scripts/download_file.py, over the code that the build uses."""

import argparse
import re
import sys
import tempfile
from pathlib import Path

from iree_bench.errors import BenchError, exit_status_of
from iree_bench.files import output_path, staged, write_atomically
from iree_bench.steps.console import Console
from iree_bench.steps.fetch.downloads import Downloads
from iree_bench.steps.fetch.obtain import obtain
from iree_bench.suite import legacy, sources
from iree_bench.suite.models import checked_sha256
from iree_bench.suite.plan import Settings, Source
from iree_bench.suite.settings import with_environment
from iree_bench.tree.flagfile import check_runtime_flag, render_flagfile
from iree_bench.tree.values import (
    file_input,
    is_npy_file,
    literal_input,
    parse_tensor,
    split_values,
)


def with_dashes(arguments: list[str]) -> list[str]:
    """The old scripts took underscores and dashes alike in the name of an option."""
    return [re.sub(r"^--[\w-]+", lambda name: name[0].replace("_", "-"), a) for a in arguments]


def generate_flagfile() -> int:
    parser = argparse.ArgumentParser(description="Write a flagfile for IREE's tools.")
    parser.add_argument("--module-file", required=True, help="as seen from where the tool will run")
    parser.add_argument("--driver", required=True)
    parser.add_argument("--entry-function", required=True)
    parser.add_argument("--function-inputs", default="", help="separated by commas")
    parser.add_argument("--additional-args", default="", help="separated by semicolons")
    parser.add_argument("-o", "--output", required=True, type=output_path)
    options = parser.parse_args(_with_values_attached(sys.argv[1:]))

    def write() -> None:
        given = filter(None, map(str.strip, options.additional_args.split(";")))
        flags = [legacy.current_runtime_flag(flag) for flag in given]
        for flag in flags:
            check_runtime_flag(flag)
        inputs = map(_as_input, split_values(options.function_inputs))
        driver = legacy.current_driver(options.driver)
        text = render_flagfile(options.module_file, driver, options.entry_function, inputs, flags)
        write_atomically(options.output, text)

    return exit_status_of(write)


def download_file() -> int:
    parser = argparse.ArgumentParser(description="Download a model, unpacking it if it is packed.")
    parser.add_argument("url", help="any SOURCE that the rule takes")
    parser.add_argument("-o", "--output", required=True, type=output_path)
    parser.add_argument("--sha256", default="", help="refuse a file with another checksum")
    parser.add_argument("--member", default="", help="the file to take from an archive")
    options = parser.parse_args()

    def download() -> None:
        location = sources.resolve_location("The source", options.url, Path.cwd())
        stem = sources.stem_of(options.output.name)
        source = Source(location, checked_sha256(options.sha256), options.member, stem)
        # Whoever asks for model.tar.gz wants the archive itself.
        is_archive = options.output.name.lower().endswith((".gz", ".tgz", ".zip", ".tar", ".whl"))
        unpack = bool(options.member) or not is_archive
        console = Console()
        with (
            staged(options.output) as temporary,
            tempfile.TemporaryDirectory(dir=temporary.parent) as scratch,
        ):
            downloads = Downloads(Path(scratch), with_environment(Settings()).mirror, console)
            try:
                obtained = obtain(source, temporary, downloads, console, unpack=unpack)
            except BenchError as error:  # Its remedy names the rule's keyword.
                raise BenchError(re.sub(r" MEMBER\b", " --member", str(error))) from error
        console.say(f"Wrote {options.output}. The source's SHA256 is {obtained.pin}")

    return exit_status_of(download)


def _as_input(value: str) -> str:
    tensor = parse_tensor(value)
    if tensor is None:
        return f"@{value}" if is_npy_file(value) and not value.startswith("@") else value
    if tensor.contents.startswith("@"):
        return file_input(tensor, tensor.contents[1:])
    # The script writes no data file, so values that need one are left to the runtime.
    return literal_input(tensor) or value


def _with_values_attached(arguments: list[str]) -> list[str]:
    """argparse would take the `--x=1` in `--additional_args --x=1` for an option of its own."""
    result: list[str] = []
    for argument in arguments:
        if result and result[-1] == "--additional-args":
            result[-1] += f"={argument}"
        else:
            result += with_dashes([argument])
    return result
