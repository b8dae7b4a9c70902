"""A runtime on a device: its tools there, and what its drivers find."""

import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec

from iree_bench.devices.base import Device, Launch
from iree_bench.errors import UnreachableError
from iree_bench.processes import Finished
from iree_bench.text import shorten
from iree_bench.toolchain.backends import CPU_DRIVERS
from iree_bench.toolchain.programs import architecture_of_program
from iree_bench.toolchain.runtime import MissingToolError, Runtime

_QUERY_TIMEOUT_S = 60
# A driver's library loaded, and then found no hardware.
_NO_DEVICES = re.compile(r"NO_DEVICE|NoDevice|INCOMPATIBLE_DRIVER|no .{0,30}devices", re.IGNORECASE)
_STATUS = re.compile(r"\b[A-Z_]{4,}; (.*)")


class FoundDevice(msgspec.Struct, frozen=True):
    uri: str
    name: str


class DriverState(msgspec.Struct, frozen=True):
    name: str
    state: Literal["ready", "no devices", "will not load", "not built in"]
    devices: list[FoundDevice] = []
    reason: str = ""


class Station:
    """Asking a driver is slow and can crash, so it happens in a child process, and only once."""

    def __init__(self, device: Device, runtime: Runtime) -> None:
        self.device = device
        self.runtime = runtime
        self._tools: dict[Path, str] = {}
        self._drivers: dict[str, DriverState] = {}

    def tool(self, name: str) -> str:
        """The path of a tool on the device."""
        return self._placed(self.runtime.tool(name))

    def check_architecture(self) -> None:
        """Raise if the tools are for another CPU, before every case is skipped for that."""
        with suppress(MissingToolError):  # Each case will say which tool it lacks.
            self._check_built_for_device(self.runtime.any_tool())

    @cached_property
    def driver_names(self) -> list[str]:
        finished = self._ask("--list_drivers")
        if not finished.ok:
            raise UnreachableError(
                f"{self.runtime.any_tool()} does not run on the device: it {finished.ending}: "
                f"{finished.last_line}\nUse tools that were built for its CPU and system."
            )
        return re.findall(r"^\s*([\w-]+): ", finished.stdout, re.MULTILINE)

    def driver(self, name: str) -> DriverState:
        if name not in self._drivers:
            self._drivers[name] = self._probe(name)
        return self._drivers[name]

    def ready_drivers(self) -> list[DriverState]:
        return [state for state in map(self.driver, self.driver_names) if state.state == "ready"]

    def known_gpus(self) -> list[str]:
        """The GPUs of the drivers that were asked so far."""
        states = [state for state in self._drivers.values() if state.name not in CPU_DRIVERS]
        names = [device.name for state in states for device in state.devices]
        return self.device.machine.gpus or list(dict.fromkeys(names))

    def _placed(self, tool: Path) -> str:
        if tool not in self._tools:
            self._check_built_for_device(tool)
            self._tools[tool] = self.device.place_tool(tool)
        return self._tools[tool]

    def _check_built_for_device(self, tool: Path) -> None:
        built_for, machine = architecture_of_program(tool), self.device.machine
        if built_for and built_for != machine.architecture:
            raise UnreachableError(
                f"{tool} was built for {built_for}, but the device is {machine.architecture}. "
                "Use tools for the device; or on this machine, an emulator as --launcher."
            )

    def _ask(self, flag: str) -> Finished:
        launch = Launch([self._placed(self.runtime.any_tool()), flag], _QUERY_TIMEOUT_S)
        return self.device.run([launch])[0].finished

    def _probe(self, name: str) -> DriverState:
        if name in CPU_DRIVERS:  # Hardly a runtime lacks them, and one that does will say so.
            return DriverState(name, "ready", [FoundDevice(f"{name}://", "the CPU")])
        if name not in self.driver_names:
            return DriverState(name, "not built in", reason="these tools were built without it")
        finished = self._ask(f"--dump_devices={name}")
        found = re.findall(r"^# --device=(\S+)\n#\s+(.*)", finished.stdout, re.MULTILINE)
        if found:
            # Vulkan's heading repeats the name with its driver's; a line below has it plain.
            plain = re.findall(r"^name: (.*)", finished.stdout, re.MULTILINE)
            names = plain if len(plain) == len(found) else [heading for _, heading in found]
            return DriverState(name, "ready", list(map(FoundDevice, dict(found), names)))
        # Asked this way, a driver that fails says why.
        finished = self._ask(f"--list_devices={name}")
        if finished.ok or _NO_DEVICES.search(finished.stderr):
            return DriverState(name, "no devices", reason="it loaded, and found no device")
        return DriverState(name, "will not load", reason=runtime_message(finished))


def runtime_message(finished: Finished) -> str:
    """The gist of a runtime error: without the source location, and the trail of callers."""
    match = _STATUS.search(finished.stderr + finished.stdout)
    if not match:
        return f"the tool {finished.ending}: {finished.last_line}"
    gist = re.split(r"; (?:while|creating|resolving|invoking|please)|: please|: #hal", match[1])[0]
    return shorten(gist.strip(" :"))
