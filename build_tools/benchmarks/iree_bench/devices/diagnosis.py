"""Why a module does not run: what it needs, what was asked for, what is there, and what to do."""

import re
import signal
from typing import Literal, NamedTuple

from iree_bench.devices.gpu_chips import CHIP_DRIVERS, chips_by_uri, runs_on
from iree_bench.devices.station import DriverState, FoundDevice, Station, runtime_message
from iree_bench.processes import Finished
from iree_bench.text import did_you_mean
from iree_bench.toolchain import cpu
from iree_bench.toolchain.backends import BACKENDS, CPU_DRIVERS, DRIVERS, backends_for, driver_of
from iree_bench.toolchain.vmfb import ExecutableTarget

Kind = Literal[
    "misspelt driver",
    "another device",
    "another architecture",
    "missing CPU features",
    "another GPU",
    "driver not built in",
    "driver will not load",
    "no devices",
    "no such device",
    "version mismatch",
]

# What a Vulkan target's name says of the GPU, and how GPUs of that family call themselves.
# Vulkan loads a module on any GPU, and the wrong one gives wrong values without an error.
_GPU_FAMILIES = {
    "Adreno": (r"adreno", r"adreno"),
    "Mali": (r"valhall|mali", r"mali|immortalis"),
    "NVIDIA": (r"sm_\d|pascal|volta|turing|ampere|rtx|\bada\b", r"nvidia|geforce|tesla|quadro"),
    "AMD": (r"gfx\d|rdna|\brx\d", r"amd|radeon"),
}


class Diagnosis(NamedTuple):
    kind: Kind
    cause: str  # One line that can stand by itself.
    remedy: str

    @property
    def is_about_the_machine(self) -> bool:
        """Whether the case is sound, and only meant for a machine other than this one."""
        mistakes = ("misspelt driver", "another device", "no such device", "version mismatch")
        return self.kind not in mistakes


def find_obstacle(
    targets: list[ExecutableTarget], device: str, station: Station, label: str = ""
) -> Diagnosis | None:
    """What can be told without loading the module. `label` is its case's architecture."""
    driver = driver_of(device)
    if driver not in DRIVERS and driver not in station.driver_names:
        return _misspelt_driver(driver, targets, station)
    usable = [target for target in targets if _can_run(driver, target)]
    if targets and not usable:
        return _another_device(driver, targets, station)
    if driver in CPU_DRIVERS and (obstacle := _cpu_obstacle(usable, label, station)):
        return obstacle
    # A phone names its GPU by itself, and that is the better reason than a missing driver.
    gpus = station.device.machine.gpus
    if driver == "vulkan" and gpus and (obstacle := _another_gpu(usable, label, gpus[0])):
        return obstacle
    state = station.driver(driver)
    if state.state != "ready":
        return _driver_obstacle(state)
    if driver == "vulkan" and not gpus:
        return _another_gpu(usable, label, _chosen(device, state).name)
    if driver in CHIP_DRIVERS:
        chosen = _chosen(device, state)
        return _another_chip(usable, chosen, chips_by_uri(station, driver).get(chosen.uri, ""))
    return None


def explain_failure(finished: Finished, device: str, station: Station) -> Diagnosis | None:
    """What only the runtime's own failure shows."""
    output = finished.stderr + finished.stdout
    if finished.signal == signal.SIGILL:
        return Diagnosis(
            "missing CPU features",
            "the module uses an instruction that this CPU lacks (SIGILL)",
            "Compile for this CPU: --iree-llvmcpu-target-cpu=host, or =generic.",
        )
    if re.search(r"version mismatch|unsupported .{0,20}version|required import .* not", output):
        details = re.search(r"[^;\n]*version mismatch[;:] [^;\n]*", output)
        return _version_mismatch(
            "the module and the runtime are from different IREE releases: "
            + (details[0].strip() if details else runtime_message(finished)),
            station,
        )
    if "required module features" in output:
        return _version_mismatch(
            "the runtime is older than the compiler, or was built without a feature that the "
            f"module needs: {runtime_message(finished)}",
            station,
        )
    if f"no driver '{driver_of(device)}' registered" in output:
        return _driver_obstacle(DriverState(driver_of(device), "not built in"))
    if "NOT_FOUND" in output and "creating device" in output and device.partition("://")[2]:
        uris = [
            found.uri.removesuffix("://") for found in station.driver(driver_of(device)).devices
        ]
        return Diagnosis(
            "no such device",
            f"{driver_of(device)} has no device {device.partition('://')[2]}: it has {len(uris)}",
            f"Use {' or '.join(f'--device={uri}' for uri in uris)}.",
        )
    return None


def describe(
    diagnosis: Diagnosis, name: str, targets: list[ExecutableTarget], device: str, station: Station
) -> str:
    drivers = [
        state.name if state.name in CPU_DRIVERS else f"{state.name} ({state.devices[0].name})"
        for state in station.ready_drivers()
    ]
    machine = (
        f"{', '.join(drivers) or 'no driver that works'}; CPU {station.device.machine.architecture}"
    )
    return (
        f"{name} cannot run on {device}: {diagnosis.cause}.\n"
        f"  It was compiled for: {describe_targets(targets)}\n"
        f"  You asked for:       --device={device}\n"
        f"  This machine has:    {machine}\n"
        f"{diagnosis.remedy}"
    )


def describe_targets(targets: list[ExecutableTarget]) -> str:
    def one(target: ExecutableTarget) -> str:
        architecture = cpu.architecture_in(target.format)
        details = filter(None, [target.backend, architecture and architecture.name, target.chip])
        drivers = " or ".join(drivers_for([target])) or "a plugin's driver"
        return f"{drivers} ({', '.join(details)})"

    return "; ".join(dict.fromkeys(map(one, targets))) or "no particular device"


def drivers_for(targets: list[ExecutableTarget]) -> list[str]:
    known = [BACKENDS[target.backend] for target in targets if target.backend in BACKENDS]
    return list(dict.fromkeys(driver for backend in known for driver in backend.drivers))


def _can_run(driver: str, target: ExecutableTarget) -> bool:
    is_from_plugin = target.backend not in BACKENDS or driver not in DRIVERS
    return is_from_plugin or driver in BACKENDS[target.backend].drivers


def _version_mismatch(cause: str, station: Station) -> Diagnosis:
    remedy = f"Use a compiler and a runtime of one release. This is {station.runtime.version}."
    return Diagnosis("version mismatch", cause, remedy)


def _misspelt_driver(driver: str, targets: list[ExecutableTarget], station: Station) -> Diagnosis:
    if driver in BACKENDS:
        hint = f" {driver} is a compiler backend, and its driver is {BACKENDS[driver].drivers[0]}."
    else:
        hint = did_you_mean(driver, [*station.driver_names, *DRIVERS])
    choices = " or ".join(
        f"--device={name}" for name in drivers_for(targets) or station.driver_names
    )
    return Diagnosis(
        "misspelt driver", f'there is no driver "{driver}"', f"{hint} Use {choices}.".strip()
    )


def _another_device(driver: str, targets: list[ExecutableTarget], station: Station) -> Diagnosis:
    needed = station.driver(drivers_for(targets)[0])
    use = f"Use --device={needed.name}"
    if needed.state != "ready":
        obstacle = _driver_obstacle(needed)
        use = f"Here {obstacle.cause}. {obstacle.remedy}\nThen use --device={needed.name}"
    return Diagnosis(
        "another device",
        f"it was compiled for {targets[0].backend}, which {driver} cannot run",
        f"{use}, or compile with TARGET_BACKEND {backends_for(driver)[0]}.",
    )


def _cpu_obstacle(
    targets: list[ExecutableTarget], label: str, station: Station
) -> Diagnosis | None:
    machine = station.device.machine
    obstacles = []
    # Portable code has no architecture, but its case may still be meant for one.
    for target in targets or [ExecutableTarget("", "")]:
        wanted = cpu.architecture_in(target.format) or cpu.architecture_in(label)
        missing = cpu.missing_features(target.cpu_features, machine.cpu_features)
        if wanted and wanted.name != machine.architecture:
            cause = f"it is for {wanted.name} CPUs, and this one is {machine.architecture}"
            remedy = (
                "Run it on such a device (--on) or under an emulator (--launcher), or compile "
                "without --iree-llvmcpu-target-triple for this machine."
            )
            obstacles.append(Diagnosis("another architecture", cause, remedy))
        elif missing and machine.cpu_features:
            cause = f"it needs CPU features that this one lacks: {', '.join(missing)}"
            remedy = "Compile for this CPU: --iree-llvmcpu-target-cpu=host, or =generic."
            obstacles.append(Diagnosis("missing CPU features", cause, remedy))
        else:
            return None
    return obstacles[0]


def _driver_obstacle(state: DriverState) -> Diagnosis:
    needs = DRIVERS[state.name].needs if state.name in DRIVERS else "what the driver needs"
    if state.state == "not built in":
        return Diagnosis(
            "driver not built in",
            f"the runtime was built without the {state.name} driver",
            "Use tools that have it (--tool-dir); `iree-bench backends` shows what these have.",
        )
    if state.state == "no devices":
        return Diagnosis(
            "no devices",
            f"the {state.name} driver loads, but finds no device",
            f"Check that the GPU is there and not hidden (by a container, or by a variable such as "
            f"CUDA_VISIBLE_DEVICES), and that you have installed {needs}.",
        )
    return Diagnosis(
        "driver will not load",
        f"the {state.name} driver will not load: {state.reason}",
        f"Install {needs}, or put its library on LD_LIBRARY_PATH.",
    )


def _chosen(device: str, state: DriverState) -> FoundDevice:
    """The device that a URI picks; a nameless one if it picks none."""
    uri = device.partition("?")[0]
    path = uri.partition("://")[2] or "0"
    picked = (found for n, found in enumerate(state.devices) if path == str(n) or found.uri == uri)
    return next(picked, FoundDevice("", ""))


def _another_chip(targets: list[ExecutableTarget], gpu: FoundDevice, chip: str) -> Diagnosis | None:
    if not targets or any(runs_on(target.chip, chip) for target in targets):
        return None
    wanted = " or ".join(dict.fromkeys(target.chip for target in targets))
    return Diagnosis(
        "another GPU",
        f"it is for {wanted} GPUs, and this one is {gpu.name} ({chip})",
        f"Run it on such a GPU, or compile it for {chip}.",
    )


def _another_gpu(targets: list[ExecutableTarget], label: str, gpu: str) -> Diagnosis | None:
    wanted = []
    for target in targets:
        families = [
            family
            for family, (in_target, _) in _GPU_FAMILIES.items()
            if re.search(in_target, f"{target.chip} {label}", re.IGNORECASE)
        ]
        if not gpu or not families or re.search(_GPU_FAMILIES[families[0]][1], gpu, re.IGNORECASE):
            return None
        wanted.append(families[0])
    if not wanted:
        return None
    return Diagnosis(
        "another GPU",
        f"it is for {wanted[0]} GPUs, and this one is {gpu}",
        "It might load here and give wrong values. Run it on such a GPU, or compile it with "
        "another --iree-vulkan-target, or with none.",
    )
