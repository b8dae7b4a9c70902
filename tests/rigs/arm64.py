"""IREE's ARM64 Linux tools, and the emulator that runs them."""

import contextlib
import dataclasses
from pathlib import Path

from tests.rigs import require_file, require_program, rig_dir

SYSROOT = Path("/usr/aarch64-linux-gnu")


@dataclasses.dataclass(frozen=True)
class Arm64Tools:
    normal: Path
    traced: Path
    launcher: list


@contextlib.contextmanager
def arm64_tools():
    """Yield two folders with iree-benchmark-module and iree-run-module, and an argv prefix."""
    require_file(SYSROOT / "lib/libstdc++.so.6")
    yield Arm64Tools(
        normal=require_file(rig_dir() / "arm64/normal"),
        traced=require_file(rig_dir() / "arm64/traced"),
        launcher=[str(require_program("qemu-aarch64")), "-L", str(SYSROOT)],
    )
