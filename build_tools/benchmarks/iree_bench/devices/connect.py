"""From `--on` to a device."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from iree_bench.devices.adb import AdbLink, describe_phone
from iree_bench.devices.base import Device
from iree_bench.devices.frequencies import pin_frequencies
from iree_bench.devices.host import HostDevice
from iree_bench.devices.link import Link
from iree_bench.devices.remote import RemoteDevice
from iree_bench.devices.session import Session
from iree_bench.devices.ssh import SshLink, describe_board
from iree_bench.devices.store import Store
from iree_bench.errors import InputError, UnreachableError
from iree_bench.results.machine import Machine
from iree_bench.toolchain.programs import architecture_of_program
from iree_bench.toolchain.runtime import Runtime
from iree_bench.toolchain.tools import find_runtime_folder

COOL_TO_C = 50.0
_TOOLS_FOR_A_PHONE = (
    "A phone needs IREE's runtime built with the Android NDK; no wheel holds it. Build it as "
    "https://iree.dev/building-from-source/android/ says, and name the build's tools folder with "
    "--tool-dir."
)
_TOOLS_FOR_A_BOARD = (
    "Name a folder of tools for it with --tool-dir: iree/_runtime_libs from the iree-base-runtime "
    "wheel for its CPU, or your own build."
)


class DeviceChoice(NamedTuple):
    on: str = "host"
    launcher: Sequence[str] = ()
    pin_cpu: bool = False
    pin_gpu: bool = False
    cool_to_c: float | None = None
    clean: bool = False


def connect(choice: DeviceChoice, runtime: Runtime) -> Device:
    if choice.on == "host":
        if choice.pin_cpu or choice.pin_gpu or choice.clean or choice.cool_to_c is not None:
            raise InputError(
                "--pin-cpu-freq, --pin-gpu-freq, --cool-to and --clean are for a phone or a board. "
                "Leave them out, or add --on."
            )
        emulated = architecture_of_program(runtime.any_tool()) if choice.launcher else None
        return HostDevice(choice.launcher, emulated)
    with ExitStack() as undo:
        session = Session(_link_to(choice, undo))
        store = Store(session)
        undo.callback(session.close, store.removal_script() if choice.clean else "")
        is_phone = isinstance(session.link, AdbLink)
        if choice.pin_cpu or choice.pin_gpu:
            pin_frequencies(session, cpu=choice.pin_cpu, gpu=choice.pin_gpu)
        # Only now, so that the governors are those that the cases meet, in every resumed run too.
        machine = describe_phone(session) if is_phone else describe_board(session)
        _check_tools(runtime, machine, session.link.name, is_phone=is_phone)
        cool_to_c = COOL_TO_C if choice.cool_to_c is None else choice.cool_to_c
        return RemoteDevice(session, store, machine, cool_to_c, undo.pop_all())


def _link_to(choice: DeviceChoice, undo: ExitStack) -> Link:
    kind, _, rest = choice.on.partition(":")
    if kind not in ("android", "ssh"):
        raise InputError(
            f'--on "{choice.on}" is not a device. Use host, android, android:SERIAL or ssh://HOST.'
        )
    if choice.launcher:
        raise InputError("--launcher is for this machine only. Leave out either it or --on.")
    if kind == "android":
        return AdbLink(rest)
    # The path of a socket holds about 100 bytes, which TMPDIR alone may exceed.
    folder = undo.enter_context(tempfile.TemporaryDirectory(prefix="iree-bench-", dir="/tmp"))
    return SshLink(choice.on, Path(folder))


def _check_tools(runtime: Runtime, machine: Machine, name: str, *, is_phone: bool) -> None:
    remedy = _TOOLS_FOR_A_PHONE if is_phone else _TOOLS_FOR_A_BOARD
    built_for = architecture_of_program(runtime.any_tool())
    if built_for and built_for != machine.architecture:
        raise UnreachableError(
            f"The tools in {runtime.folder} were built for {built_for}, but {name} is "
            f"{machine.architecture}.\n{remedy}"
        )
    if is_phone and runtime.folder == find_runtime_folder(None):
        raise UnreachableError(f"The tools in {runtime.folder} are not for Android.\n{remedy}")
