"""CPU architectures and features, under the several names that each goes by."""

import platform
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Architecture(NamedTuple):
    name: str  # As IREE's executable formats spell it.
    label: str  # The default TARGET_ARCHITECTURE.
    triple: str
    spellings: str  # A pattern for labels, triples, ABIs and `uname -m`.
    # What boards have, where the triple alone would need library routines that modules lack.
    abi: str = ""
    features: str = ""


_RISCV_GC = "+m,+a,+f,+d,+c"
ARCHITECTURES = (
    Architecture("x86_64", "CPU-x86_64", "x86_64-unknown-linux-gnu", r"x86[_-]64|amd64|x64"),
    Architecture("arm_64", "CPU-ARM64-v8A", "aarch64-unknown-linux-gnu", r"arm_?64|aarch64"),
    # armv8l is a 64-bit core that runs a 32-bit system.
    Architecture(
        "arm_32",
        "CPU-ARM32",
        "armv7a-unknown-linux-gnueabihf",
        r"arm(_?32|v[5-7]|v8l|eabi|hf)|aarch32|^arm(-none|-unknown|-linux|$)",
        features="+neon,+vfp4,+hwdiv-arm",
    ),
    Architecture(
        "riscv_64",
        "CPU-RV64",
        "riscv64-unknown-linux-gnu",
        r"risc-?v[_-]?64|rv64",
        "lp64d",
        _RISCV_GC,
    ),
    Architecture(
        "riscv_32",
        "CPU-RV32",
        "riscv32-unknown-linux-gnu",
        r"risc-?v[_-]?32|rv32",
        "ilp32d",
        _RISCV_GC,
    ),
    Architecture("x86_32", "CPU-x86_32", "i686-unknown-linux-gnu", r"x86_32|i[3-6]86|^x86$"),
)

# LLVM's name and the kernel's name of each feature that generated code may use. The others, such
# as `rdpid`, never occur in a module, and their absence must not keep it from running.
_SAME_NAME = (
    "ssse3 avx avx2 fma fma4 f16c bmi2 avx512f avx512cd avx512vl avx512dq avx512bw avx512ifma "
    "avx512vbmi gfni sve sve2 sme i8mm bf16"
)
_KERNEL_NAMES = {name: name for name in _SAME_NAME.split()} | {
    "sse3": "pni",
    "sse4.1": "sse4_1",
    "sse4.2": "sse4_2",
    "bmi": "bmi1",
    "avxvnni": "avx_vnni",
    "avx512vnni": "avx512_vnni",
    "avx512vbmi2": "avx512_vbmi2",
    "avx512bf16": "avx512_bf16",
    "avx512fp16": "avx512_fp16",
    "amx-tile": "amx_tile",
    "amx-int8": "amx_int8",
    "amx-bf16": "amx_bf16",
    "vfp4": "vfpv4",
    "hwdiv-arm": "idiva",
    "dotprod": "asimddp",
    "fullfp16": "asimdhp",
    "fp16fml": "asimdfhm",
}


def architecture_in(text: str) -> Architecture | None:
    """The architecture that a label, triple, ABI or executable format names."""
    return next((a for a in ARCHITECTURES if re.search(a.spellings, text, re.IGNORECASE)), None)


def host_architecture() -> Architecture | None:
    return architecture_in(platform.machine())


def cpuinfo_field(cpuinfo: str, *names: str) -> str:
    """The first value in the text of /proc/cpuinfo under one of `names`."""
    match = re.search(rf"^(?:{'|'.join(names)})\s*: *(.*)$", cpuinfo, re.MULTILINE)
    return match[1].strip() if match else ""


def missing_features(needed: list[str], present: list[str]) -> list[str]:
    """Which of a module's LLVM features a CPU with these kernel flags lacks."""
    return [name for name in needed if name in _KERNEL_NAMES and _KERNEL_NAMES[name] not in present]


@cache
def host_cpu_identity() -> str:
    """What `--iree-llvmcpu-target-cpu=host` depends on: the CPU's model and its features."""
    try:
        cpuinfo = Path("/proc/cpuinfo").read_text(encoding="utf-8", errors="replace")
    except OSError:
        return f"{platform.machine()} {platform.processor()} on {platform.node()}"
    fields = ("vendor_id", "cpu family", "model", "stepping", "flags", "Features", "isa", "uarch")
    # On ARM the cores differ, and LLVM looks at all of them.
    cores = sorted(set(re.findall(r"^CPU (?:implementer|part)\s*: *(.*)$", cpuinfo, re.MULTILINE)))
    values = [platform.machine(), *(cpuinfo_field(cpuinfo, field) for field in fields), *cores]
    return " ".join(filter(None, values))
