"""Lets the scripts beside this file run from a checkout, with any python3."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

_ROOT = Path(__file__).resolve().parent.parent


def ensure_environment() -> None:
    """Unless this Python has the package, start the script again in the checkout's .venv."""
    if find_spec("iree_bench") and find_spec("msgspec"):
        return
    if Path(sys.prefix).resolve() == (_ROOT / ".venv").resolve():
        sys.exit(f"error: {sys.prefix} is damaged. Delete it, and run this script again.")
    launcher = str(_ROOT / "scripts/venv.sh")
    os.execv(launcher, [launcher, "python", *sys.argv])
