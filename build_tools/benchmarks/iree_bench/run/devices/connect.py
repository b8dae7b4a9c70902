"""From `--on` to a device."""

from collections.abc import Sequence
from typing import NamedTuple

from iree_bench.errors import InputError
from iree_bench.run.devices.base import Device
from iree_bench.run.devices.host import HostDevice
from iree_bench.toolchain.runtime import Runtime, architecture_of_program


class DeviceChoice(NamedTuple):
    on: str = "host"
    launcher: Sequence[str] = ()


def connect(choice: DeviceChoice, runtime: Runtime) -> Device:
    if choice.on == "host":
        emulated = architecture_of_program(runtime.any_tool()) if choice.launcher else None
        return HostDevice(choice.launcher, emulated)
    raise InputError(f'--on "{choice.on}" is not a device. Use host.')
