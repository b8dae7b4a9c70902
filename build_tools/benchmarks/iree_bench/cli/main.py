"""`iree-bench`."""

import sys

import click

from iree_bench.cli import (
    bisecting,
    cache,
    comparing,
    explaining,
    hardware,
    presubmit,
    reducing,
    reporting,
    running,
    trees,
    tuning,
)
from iree_bench.errors import exit_status_of
from iree_bench.processes import treat_termination_as_interrupt


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="iree-benchmark-suites")
def iree_bench() -> None:
    """Build, run and compare benchmark suites for the IREE compiler.

    TREE is a build directory or a benchmark_suites folder.

    Exit status: 0 fine; 1 a case failed or regressed; 2 bad usage or input; 3 the device or a
    tool is out of reach.
    """


for _command in (
    trees.cmake_dir,
    trees.list_cases,
    hardware.backends,
    hardware.devices,
    hardware.doctor,
    running.run,
    running.merge,
    comparing.compare,
    explaining.explain,
    reporting.report,
    presubmit.presubmit,
    reducing.reduce,
    tuning.tune,
    bisecting.bisect,
    cache.cache,
):
    iree_bench.add_command(_command)


def run_command(command: click.Command) -> int:
    """Run a command line, and return its exit status."""

    def invoke() -> int:
        try:
            return int(command.main(standalone_mode=False) or 0)
        except click.ClickException as error:
            error.show()
            return error.exit_code
        except click.Abort:
            raise KeyboardInterrupt from None

    treat_termination_as_interrupt()
    return exit_status_of(invoke)


def main() -> int:
    return run_command(iree_bench)


if __name__ == "__main__":
    sys.exit(main())
