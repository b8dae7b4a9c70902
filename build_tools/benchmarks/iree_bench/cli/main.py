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
    profiling,
    reducing,
    reporting,
    running,
    tracking,
    trees,
    tuning,
)
from iree_bench.errors import exit_status_of
from iree_bench.processes import treat_termination_as_interrupt

# `--help` lists the commands under these headings, in this order. A new command is one line here.
COMMANDS: dict[str, list[click.Command]] = {
    "Does it work?": [
        running.run,
        reducing.reduce,
        hardware.doctor,
    ],
    "Is it fast?": [
        running.run,
    ],
    "Why not?": [
        profiling.profile,
        tuning.tune,
    ],
    "Did my change slow it?": [
        presubmit.presubmit,
        comparing.compare,
        explaining.explain,
    ],
    "Is it drifting?": [
        tracking.track,
        reporting.report,
        bisecting.bisect,
    ],
    "Suites and machines": [
        trees.list_cases,
        running.merge,
        cache.cache,
        trees.cmake_dir,
        hardware.backends,
        hardware.devices,
    ],
}


class _GroupByQuestion(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for heading, commands in COMMANDS.items():
            formatter.write(f"\n{heading}\n")
            with formatter.indentation():
                formatter.write_dl(
                    [(f"{each.name:{width}}", each.get_short_help_str(200)) for each in commands]
                )


@click.group(
    cls=_GroupByQuestion,
    commands=[command for commands in COMMANDS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0 fine; 1 a case failed or regressed; 2 bad usage or input; 3 the device "
    "or a tool is out of reach.",
)
@click.version_option(package_name="iree-benchmark-suites")
def iree_bench() -> None:
    """Check, time and compare models under the IREE compiler.

    Start with: iree-bench run model.tflite

    A MODEL is a file or a URL. A TREE is a suite's build directory or its benchmark_suites folder.
    """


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
