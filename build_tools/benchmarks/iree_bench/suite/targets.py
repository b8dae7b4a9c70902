"""What a suite compiles for: the backend, its flags, and the defaults that follow from them."""

import re
from typing import NamedTuple

from iree_bench.errors import InputError
from iree_bench.text import did_you_mean
from iree_bench.toolchain import backends, cpu
from iree_bench.toolchain.backends import BACKENDS, DRIVERS, Backend
from iree_bench.toolchain.compiler import Compiler
from iree_bench.toolchain.flags import last_value, normalize
from iree_bench.tree.flagfile import flag_values

_SEE_BACKENDS = "See all pairs with: iree-bench backends"
_TRIPLE = "iree-llvmcpu-target-triple"
_CPU = "iree-llvmcpu-target-cpu"
_FEATURES = "iree-llvmcpu-target-cpu-features"
_ABI = "iree-llvmcpu-target-abi"
# Earlier names of the flag that names the chip, which an earlier compiler still gets.
_OLD_CHIP_FLAGS = ("iree-hip-target", "iree-vulkan-target-triple", "iree-hal-cuda-llvm-target-arch")
_BACKEND_FLAGS = ("iree-hal-target-backends", "iree-hal-local-target-device-backends")
_GPU_LABELS = {"cuda": "CUDA", "rocm": "ROCm", "vulkan-spirv": "Vulkan", "metal-spirv": "Metal"}
# How a chip shows in TARGET_ARCHITECTURE, by backend, and its name for the compiler.
_CHIPS_IN_LABELS = {
    "cuda": {r"sm_\d+": ""},
    "rocm": {r"gfx[0-9a-f]+": ""},
    "vulkan-spirv": {"adreno": "", r"valhall\d": "", "mali|valhall": "valhall4"},
}


class Target(NamedTuple):
    backend: Backend
    flags: tuple[str, ...]
    architecture: str


def find_backend(name: str, compiler: Compiler) -> Backend:
    if not name:
        raise InputError(f"TARGET_BACKEND is missing. Add one of: {', '.join(BACKENDS)}.")
    if name in compiler.backends:
        return BACKENDS.get(name) or backends.plugin_backend(name)
    if name in BACKENDS:
        # A stand-in or an old compiler that lists nothing gets the benefit of the doubt.
        if not compiler.backends:
            return BACKENDS[name]
        raise InputError(
            f'{compiler.path} was built without TARGET_BACKEND "{name}". It has: '
            f"{', '.join(compiler.backends)}. Rebuild it with that backend, or use another."
        )
    if name in DRIVERS:
        hint = f" It is a driver; its backend is {backends.backends_for(name)[0]}."
    else:
        known = list(dict.fromkeys([*BACKENDS, *compiler.backends]))
        hint = did_you_mean(name, known) or f" Use one of: {', '.join(known)}."
    raise InputError(f'TARGET_BACKEND "{name}" is not a backend.{hint}\n{_SEE_BACKENDS}')


def choose_driver(backend: Backend, driver: str) -> str:
    if not backend.drivers:  # A plugin's: only the user knows.
        if not driver:
            raise InputError(f'TARGET_BACKEND "{backend.name}" is a plugin\'s. Add its DRIVER.')
        return driver
    if not driver or driver in backend.drivers:
        return driver or backend.drivers[0]
    if driver in DRIVERS:
        problem = f'cannot run modules compiled for TARGET_BACKEND "{backend.name}".'
    else:
        problem = f"is not a driver.{did_you_mean(driver, DRIVERS)}"
    choices = " or ".join(backend.drivers)
    raise InputError(f'DRIVER "{driver}" {problem} Use {choices}.\n{_SEE_BACKENDS}')


def resolve_target(
    backend: Backend, flags: list[str], architecture: str, expanded: list[str] | None = None
) -> Target:
    """Complete the user's flags from the architecture, and the architecture from the flags.

    `expanded` is `flags` with the contents of their response files.
    """
    given, flags = flags, normalize(flags) if expanded is None else expanded
    _check_flags(backend, flags)
    selection = [
        flag
        for flag in backend.flags
        if not flag_values(flags, flag.lstrip("-").partition("=")[0])
        and not flag_values(flags, "iree-hal-target-backends")
    ]
    if backend.name == "llvm-cpu":
        chip_flags, label = _cpu_defaults(flags, architecture)
    elif backend.name in _GPU_LABELS:
        chip_flags, label = _gpu_defaults(backend, flags, architecture)
    else:
        chip_flags, label = [], "CPU-Portable" if backend.drivers else backend.name
    return Target(backend, (*selection, *chip_flags, *given), architecture or label)


def _check_flags(backend: Backend, flags: list[str]) -> None:
    if flag_values(flags, "o"):
        raise InputError("The compile flags hold -o. Remove it: the build names each module.")
    for name in _BACKEND_FLAGS:
        for value in flag_values(flags, name):
            if backend.name not in value.split(","):
                raise InputError(
                    f'--{name}={value} contradicts TARGET_BACKEND "{backend.name}". Remove the '
                    "flag: the rule selects the backend."
                )


def _cpu_defaults(flags: list[str], label: str) -> tuple[list[str], str]:
    host, named = cpu.host_architecture(), cpu.architecture_in(label)
    triple = last_value(flags, _TRIPLE)
    meant_for = cpu.architecture_in(triple) if triple else named
    for name in (_CPU, _FEATURES):
        if meant_for not in (None, host) and last_value(flags, name) == "host":
            raise InputError(
                f"--{name}=host means this machine's CPU, but the suite is for another "
                "architecture. Name that CPU, or remove the flag."
            )
    has_cpu = last_value(flags, _CPU, _FEATURES) is not None
    baseline = []
    # A triple of the user's own stands as it is, unless Linux prescribes an ABI that it lacks.
    is_open = meant_for and (not triple or (meant_for.abi and "linux" in triple))
    if meant_for and meant_for.features and is_open and not has_cpu:
        baseline = [f"--{_FEATURES}={meant_for.features}"]
        if meant_for.abi and not last_value(flags, _ABI):
            baseline.append(f"--{_ABI}={meant_for.abi}")
    if triple:
        if named and meant_for and named != meant_for:
            raise InputError(
                f'TARGET_ARCHITECTURE "{label}" contradicts the target triple {triple}. '
                "Correct one of them."
            )
        return baseline, meant_for.label if meant_for else f"CPU-{triple.partition('-')[0]}"
    if named and named != host:
        return [f"--{_TRIPLE}={named.triple}", *baseline], named.label
    return [] if has_cpu else [f"--{_CPU}=host"], host.label if host else "CPU"


def _gpu_defaults(backend: Backend, flags: list[str], label: str) -> tuple[list[str], str]:
    names = (backend.target_flag.lstrip("-"), *_OLD_CHIP_FLAGS) if backend.target_flag else ()
    given = last_value(flags, *names)
    chip = given or _chip_in_label(backend, label)
    if not chip and backend.name == "rocm":  # The only backend with no default of its own.
        chip = backend.target_example
    added = [f"{backend.target_flag}={chip}"] if chip and not given else []
    if chip == "adreno":
        return added, "GPU-Adreno"
    if chip.startswith(("valhall", "mali")):
        return added, "GPU-Mali-Valhall"
    return added, "-".join(filter(None, ["GPU", _GPU_LABELS[backend.name], chip]))


def _chip_in_label(backend: Backend, label: str) -> str:
    for pattern, chip in _CHIPS_IN_LABELS.get(backend.name, {}).items():
        if match := re.search(pattern, label.lower()):
            return chip or match[0]
    return ""
