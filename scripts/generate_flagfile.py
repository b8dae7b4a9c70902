#!/usr/bin/env python3
"""Write one flagfile as the build would. See --help."""

import sys

from in_environment import ensure_environment

if __name__ == "__main__":
    ensure_environment()
    from iree_bench.cli.old_scripts import generate_flagfile

    sys.exit(generate_flagfile())
