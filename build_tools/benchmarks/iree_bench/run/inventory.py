"""The backend table, checked against the installed tools."""

from contextlib import suppress
from pathlib import Path

import msgspec

from iree_bench.devices.host import HostDevice
from iree_bench.devices.station import Station
from iree_bench.errors import UnreachableError
from iree_bench.toolchain import backends
from iree_bench.toolchain.backends import BACKENDS, DRIVERS, Backend, Driver
from iree_bench.toolchain.compiler import Compiler
from iree_bench.toolchain.runtime import Runtime
from iree_bench.toolchain.tools import find_compiler, find_runtime_folder


class BackendEntry(msgspec.Struct, frozen=True):
    name: str
    purpose: str
    choose_when: str
    compile_flags: list[str]
    drivers: list[str]
    installed: bool | None  # None where the tool itself is missing.


class DriverEntry(msgspec.Struct, frozen=True):
    name: str
    purpose: str
    choose_when: str
    runtime_flag: str
    backends: list[str]
    needs: str
    installed: bool | None


class Inventory(msgspec.Struct, frozen=True):
    compiler_version: str | None
    runtime_version: str | None
    backends: list[BackendEntry]
    drivers: list[DriverEntry]


def list_backends(tool_dir: Path | None = None) -> Inventory:
    """Every backend and driver, plugins included, and whether the tools have it.

    The tools are those in `tool_dir`, or else the wheels'.
    """
    compiler_version = runtime_version = in_compiler = in_runtime = None
    with suppress(UnreachableError):
        compiler = Compiler(find_compiler(tool_dir))
        in_compiler, compiler_version = compiler.backends, compiler.version
    with suppress(UnreachableError):
        folder = find_runtime_folder(tool_dir)
        station = Station(HostDevice(), Runtime(folder) if folder else Runtime.installed())
        in_runtime, runtime_version = station.driver_names, station.runtime.version

    all_backends = {name: backends.plugin_backend(name) for name in in_compiler or ()} | BACKENDS
    all_drivers = {name: backends.plugin_driver(name) for name in in_runtime or ()} | DRIVERS
    return Inventory(
        compiler_version,
        runtime_version,
        [_backend(all_backends[name], in_compiler) for name in {**BACKENDS, **all_backends}],
        [_driver(all_drivers[name], in_runtime) for name in {**DRIVERS, **all_drivers}],
    )


def _backend(backend: Backend, installed: list[str] | None) -> BackendEntry:
    chip = [f"{backend.target_flag}={backend.target_example}"] if backend.target_flag else []
    return BackendEntry(
        backend.name,
        backend.purpose,
        backend.choose_when,
        [*backend.flags, *chip],
        list(backend.drivers),
        None if installed is None else backend.name in installed,
    )


def _driver(driver: Driver, installed: list[str] | None) -> DriverEntry:
    return DriverEntry(
        driver.name,
        driver.purpose,
        driver.choose_when,
        f"--device={driver.name}",
        backends.backends_for(driver.name),
        driver.needs,
        None if installed is None else driver.name in installed,
    )
