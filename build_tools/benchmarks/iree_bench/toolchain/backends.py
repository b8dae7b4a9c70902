"""The one table of compiler backends and runtime drivers.

It feeds the checks and defaults of the rule, `iree-bench backends`, docs/backends.md and the
device diagnosis.
"""

from typing import NamedTuple


class Backend(NamedTuple):
    name: str  # For TARGET_BACKEND.
    flags: tuple[str, ...]  # What selects it in iree-compile.
    target_flag: str  # The flag that names the chip.
    target_example: str
    drivers: tuple[str, ...]  # The default comes first.
    purpose: str
    choose_when: str


class Driver(NamedTuple):
    name: str  # For DRIVER and --device.
    purpose: str
    choose_when: str
    needs: str  # What must be installed for it to work.


CPU_DRIVERS = ("local-task", "local-sync")


def _local(backend: str) -> tuple[str, ...]:
    return ("--iree-hal-target-device=local", f"--iree-hal-local-target-device-backends={backend}")


BACKENDS = {
    backend.name: backend
    for backend in (
        Backend(
            "llvm-cpu",
            _local("llvm-cpu"),
            "--iree-llvmcpu-target-cpu",
            "host",
            CPU_DRIVERS,
            "Native code for one CPU architecture.",
            "Any CPU benchmark. It is many times faster than vmvx.",
        ),
        Backend(
            "vmvx",
            _local("vmvx"),
            "",
            "",
            CPU_DRIVERS,
            "Portable bytecode, interpreted on any CPU.",
            "A reference, or a CPU that LLVM does not know. Otherwise use llvm-cpu.",
        ),
        Backend(
            "vmvx-inline",
            (*_local("vmvx-inline"), "--iree-execution-model=inline-static"),
            "",
            "",
            ("local-sync",),
            "vmvx folded into the module, with no device layer.",
            "The smallest runtime, on bare metal. It has no threads.",
        ),
        Backend(
            "cuda",
            ("--iree-hal-target-device=cuda",),
            "--iree-cuda-target",
            "sm_80",
            ("cuda",),
            "PTX for NVIDIA GPUs.",
            "An NVIDIA GPU with its own driver; prefer it there to vulkan-spirv.",
        ),
        Backend(
            "rocm",
            ("--iree-hal-target-device=hip",),
            "--iree-rocm-target",
            "gfx1100",
            ("hip", "amdgpu"),
            "Machine code for one AMD GPU.",
            "An AMD GPU with ROCm installed; without ROCm use vulkan-spirv.",
        ),
        Backend(
            "vulkan-spirv",
            ("--iree-hal-target-device=vulkan",),
            "--iree-vulkan-target",
            "adreno",
            ("vulkan",),
            "SPIR-V for any GPU with a Vulkan driver.",
            "Phone GPUs (adreno, valhall4), and desktop GPUs without CUDA or ROCm.",
        ),
        Backend(
            "metal-spirv",
            ("--iree-hal-target-device=metal",),
            "",
            "",
            ("metal",),
            "Metal shaders for Apple GPUs.",
            "The GPU of a Mac or an iPhone.",
        ),
    )
}

DRIVERS = {
    driver.name: driver
    for driver in (
        Driver(
            "local-task",
            "The CPU, with a pool of threads.",
            "Several cores. --task_topology_group_count sets how many.",
            "",
        ),
        Driver(
            "local-sync",
            "The CPU, on the calling thread.",
            "One core, and the steadiest figures.",
            "",
        ),
        Driver("cuda", "NVIDIA GPUs.", "Modules from the cuda backend.", "the NVIDIA driver"),
        Driver("hip", "AMD GPUs, through HIP.", "Modules from the rocm backend.", "ROCm"),
        Driver(
            "amdgpu",
            "AMD GPUs, directly through HSA.",
            "Experimental; prefer hip. Compile with --iree-hal-target-device=amdgpu.",
            "ROCm",
        ),
        Driver(
            "vulkan",
            "Any GPU with Vulkan.",
            "Modules from the vulkan-spirv backend.",
            "the Vulkan loader and your GPU's Vulkan driver",
        ),
        Driver("metal", "Apple GPUs.", "Modules from the metal-spirv backend.", "macOS or iOS"),
    )
}


def plugin_backend(name: str) -> Backend:
    """An entry for a backend that the compiler has and the table does not."""
    flags = (f"--iree-hal-target-backends={name}",)
    return Backend(name, flags, "", "", (), "From a compiler plugin.", "See the plugin's own docs.")


def plugin_driver(name: str) -> Driver:
    return Driver(name, "From a runtime plugin.", "See the plugin's own docs.", "")


def backends_for(driver: str) -> list[str]:
    return [backend.name for backend in BACKENDS.values() if driver in backend.drivers]


def driver_of(device_uri: str) -> str:
    return device_uri.partition(":")[0]
