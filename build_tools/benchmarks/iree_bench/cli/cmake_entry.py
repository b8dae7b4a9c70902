"""`iree-bench-build`: the command that the CMake package calls. It is not for people.

Every configure and every build waits for it to start, so it loads only what each call needs.
"""

import gc
import os
import sys
from pathlib import Path

from iree_bench.errors import InputError, exit_status_of
from iree_bench.locations import cmake_package_dir


def _plan(source_dir: Path, build_dir: Path) -> None:
    from iree_bench.suite.configure import configure

    gc.disable()  # A plan is many small objects, none of which becomes garbage.
    try:
        print(configure(source_dir, build_dir))
    except Exception as error:
        from iree_bench.steps.assemble.withdrawal import withdraw_tree

        withdraw_tree(build_dir, error)
        raise


def _build(build_dir: Path, target: str, built_tools: str) -> int:
    from iree_bench.processes import treat_termination_as_interrupt
    from iree_bench.steps.build import build

    treat_termination_as_interrupt()
    outcome = build(build_dir, target, built_tools)
    if outcome.failures:
        print(f"\n{outcome.describe_failures()}\n", file=sys.stderr, flush=True)
    print(outcome.summary())
    return 1 if outcome.failures else 0


def _dispatch() -> int:
    match sys.argv[1:]:
        case ["package-dir"]:
            sys.stdout.buffer.write(os.fsencode(cmake_package_dir()) + b"\n")
        case ["plan", source_dir, build_dir]:
            _plan(Path(source_dir), Path(build_dir))
        case ["build", build_dir, target, *built_tools]:
            return _build(Path(build_dir), target, "".join(built_tools))
        case _:
            raise InputError("CMake calls this command. Yours is: iree-bench --help")
    return 0


def main() -> int:
    return exit_status_of(_dispatch)
