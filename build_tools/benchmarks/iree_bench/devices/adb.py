"""Android phones, through adb."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from iree_bench import processes
from iree_bench.devices.link import COMMAND_TIMEOUT_S, Link
from iree_bench.devices.session import Session
from iree_bench.devices.survey import describe_remote
from iree_bench.errors import InputError, UnreachableError
from iree_bench.processes import Finished
from iree_bench.results.machine import Machine

_REMEDIES = {
    "unauthorized": "Unlock it, and allow USB debugging from this computer when it asks.",
    "offline": "Plug it in again, or run: adb reconnect offline",
    "no permissions": "Install the udev rules for Android, join the group plugdev, and plug it "
    "in again.",
}


class AdbLink(Link):
    folder = "/data/local/tmp/iree-benchmarks"
    advice = "Check its cable, and that `adb devices` lists it."
    # After `adb root`; with Magisk's su; with that of a debug build of Android.
    root_commands = (("sh", "-c"), ("su", "-c"), ("su", "root", "sh", "-c"))

    def __init__(self, serial: str) -> None:
        """With no serial, take that of ANDROID_SERIAL, or else the only phone."""
        if not shutil.which("adb"):
            raise UnreachableError(
                "adb was not found. Install Android's platform tools, and put them on PATH."
            )
        listing = processes.run(["adb", "devices"], timeout_s=COMMAND_TIMEOUT_S)
        if not listing.ok:
            raise UnreachableError(
                f"`adb devices` {listing.ending}: {listing.last_line}\nTry: adb kill-server"
            )
        serial = choose_phone(listing.stdout, serial or os.environ.get("ANDROID_SERIAL", ""))
        self.name = f"the phone {serial}"
        self._adb = ["adb", "-s", serial]

    def shell_command(self) -> list[str]:
        return [*self._adb, "shell", "-T", "sh"]

    def push(self, file: Path, target: str, timeout_s: float) -> Finished:
        return processes.run([*self._adb, "push", file.resolve(), target], timeout_s=timeout_s)

    @contextmanager
    def forward(self, device_port: int) -> Iterator[int]:
        finished = self._forward("tcp:0", f"tcp:{device_port}")
        port = finished.stdout.strip()
        if not port.isdecimal():
            raise self.lost(f"adb forward said: {finished.last_line}")
        try:
            yield int(port)
        finally:
            self._forward("--remove", f"tcp:{port}")

    def _forward(self, *arguments: str) -> Finished:
        return processes.run([*self._adb, "forward", *arguments], timeout_s=COMMAND_TIMEOUT_S)


def choose_phone(listing: str, wanted: str) -> str:
    """Pick a serial from the output of `adb devices`, if that phone is ready."""
    states = dict(re.findall(r"^(.+)\t(no permissions|\w+)", listing, re.MULTILINE))
    attached = ", ".join(f"{serial} ({state})" for serial, state in states.items())
    if not states:
        raise UnreachableError(
            "adb sees no phone. Plug one in and turn on USB debugging in its developer options, "
            "or use `adb connect`."
        )
    if wanted and wanted not in states:
        raise UnreachableError(f"adb sees no phone {wanted}. Choose one of: {attached}")
    if not wanted and len(states) > 1:
        raise InputError(
            f"adb sees several phones: {attached}. Choose one with --on android:SERIAL, or with "
            "ANDROID_SERIAL."
        )
    serial = wanted or next(iter(states))
    if (state := states[serial]) != "device":
        remedy = _REMEDIES.get(state, "Wait until Android has started, and try again.")
        raise UnreachableError(f'adb lists the phone {serial} as "{state}". {remedy}')
    return serial


def describe_phone(session: Session) -> Machine:
    properties = ("ro.product.model", "ro.product.cpu.abi", "ro.build.version.release")
    script = "".join(f'echo "$(getprop {name})"\n' for name in properties)
    answer = session.check(script + "cmd gpu vkjson 2>/dev/null || true", "describe itself")
    model, abi, release, vkjson = answer.text.split("\n", 3)
    machine = describe_remote(session, architecture=abi, system=f"Android {release}", model=model)
    gpus = []
    with suppress(ValueError, LookupError, TypeError):  # It has no Vulkan.
        gpus = [str(msgspec.json.decode(vkjson)["devices"][0]["properties"]["deviceName"])]
    return msgspec.structs.replace(machine, gpus=gpus)
