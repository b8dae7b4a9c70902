"""Looking into a native program: the CPU that it is for, and the libraries that it loads."""

import os
import re
import shutil
import struct
from pathlib import Path

from iree_bench import processes
from iree_bench.files import first_bytes

_LDD_TIMEOUT_S = 60
# ELF's machine number, with the word size where one number serves two.
_ELF_MACHINES = {
    (3, 1): "x86_32",
    (62, 2): "x86_64",
    (40, 1): "arm_32",
    (183, 2): "arm_64",
    (243, 1): "riscv_32",
    (243, 2): "riscv_64",
}


def architecture_of_program(path: Path) -> str | None:
    """The CPU architecture that a program was built for. A script has none."""
    head = first_bytes(path, 20)
    if len(head) < 20 or not head.startswith(b"\x7fELF"):
        return None
    return _ELF_MACHINES.get((struct.unpack_from("<H", head, 18)[0], head[4]))


def linked_libraries(program: Path) -> list[Path]:
    """The shared libraries that a program loads."""
    if ldd := shutil.which("ldd"):
        listing = processes.run([ldd, program], timeout_s=_LDD_TIMEOUT_S).stdout
        paths = re.findall(r"(?:=> |^\s+)(/.*) \(0x", listing, re.MULTILINE)
        return [Path(os.path.normpath(path)) for path in paths]
    beside = (program.parent, program.parent.parent / "lib")
    return [library for folder in beside for library in sorted(folder.glob("libIREECompiler*"))]
