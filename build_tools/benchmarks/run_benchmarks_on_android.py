#!/usr/bin/env python3
"""Run benchmark suites on an Android phone, with the flags and output of IREE's old script."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # In place of this folder, where iree_bench would be found even if it is not installed.
    sys.path[0] = str(Path(__file__).resolve().parents[2] / "scripts")
    from in_environment import ensure_environment

    ensure_environment()
    from iree_bench.cli.main import run_command
    from iree_bench.cli.old_android import run_benchmarks_on_android

    sys.exit(run_command(run_benchmarks_on_android))
