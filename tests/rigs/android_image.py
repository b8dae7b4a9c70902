"""A phone's root file system: mksh, toybox, and scripts that stand in for Android's own tools."""

import dataclasses
import json
import shutil
from pathlib import Path

from tests.rigs import android_sysfs, require_program, run

STAND_INS = Path(__file__).with_name("phone_bin")
SHELL_ID = "2000"
TASKSET_LOG = "/data/rig/taskset.log"
# Android's toybox has these; Debian's is built without them.
BORROWED_FROM_HOST = ("dd", "expr", "gzip", "tr")


@dataclasses.dataclass(frozen=True)
class PhoneOptions:
    model: str = "Rig Phone"
    abi: str = "arm64-v8a"
    clusters: tuple = (4, 4)  # Cores in each of up to three clusters, slowest first.
    cpu_features: str = android_sysfs.CPU_FEATURES
    gpu: str | None = "adreno"  # Or "mali".
    su: str | None = "magisk"  # Or "aosp".
    thermal_zones: dict = dataclasses.field(  # Degrees Celsius by the zone's type.
        default_factory=lambda: {"cpu-0-0-usr": 35, "gpuss-0-usr": 33, "battery": 28}
    )
    storage_mb: int = 256  # The size of /data/local/tmp.


def write_image(root, options):
    _write_programs(root / "system/bin", options.su)
    for path, text in _text_files(options).items():
        file = root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    # Only the capabilities that su gives can write here.
    for path in (root / "sys").rglob("*"):
        path.chmod(0o555 if path.is_dir() else 0o444)
    (root / "bin").symlink_to("system/bin")


def _write_programs(folder, su):
    folder.mkdir(parents=True)
    shutil.copy(require_program("mksh"), folder / "sh")
    _write_toybox(folder)
    for name in BORROWED_FROM_HOST:
        shutil.copy(require_program(name), folder / name)
    for name in ("cmd", "getprop", "taskset"):
        shutil.copy(STAND_INS / name, folder / name)
    if su:
        shutil.copy(STAND_INS / f"su-{su}", folder / "su")


def _write_toybox(folder):
    toybox = require_program("toybox")
    # Unlike Android's build, Debian's prefers its own commands to PATH, so `timeout 5 taskset`
    # would miss the stand-in. Rename the two in our copy, keeping its sorted table in order.
    renamed = toybox.read_bytes().replace(b"\0su\0", b"\0sv\0")
    renamed = renamed.replace(b"\0taskset\0", b"\0taskseu\0")
    (folder / "toybox").write_bytes(renamed)
    (folder / "toybox").chmod(0o755)
    for name in set(run([toybox]).split()) - {"su", "taskset"}:
        (folder / name).symlink_to("toybox")


def _text_files(options):
    properties = {
        "ro.build.fingerprint": "rig/phone/phone:13/TQ3A/1:userdebug/test-keys",
        "ro.build.version.release": "13",
        "ro.build.version.sdk": "33",
        "ro.product.cpu.abi": options.abi,
        "ro.product.manufacturer": "Rig",
        "ro.product.model": options.model,
    }
    gpus = [android_sysfs.GPU_NAMES[options.gpu]] if options.gpu else []
    vkjson = {"devices": [{"properties": {"deviceName": name}} for name in gpus]}
    sysfs = android_sysfs.sysfs_files(options.clusters, options.gpu, options.thermal_zones)
    return {
        "/system/build.prop": "".join(f"{name}={value}\n" for name, value in properties.items()),
        "/system/etc/vkjson": json.dumps(vkjson, indent=2) + "\n",
        "/system/etc/cpuinfo": android_sysfs.cpuinfo(options.clusters, options.cpu_features),
        "/etc/passwd": f"root:x:0:0::/:/bin/sh\nshell:x:{SHELL_ID}:{SHELL_ID}::/:/bin/sh\n",
        "/etc/group": f"root:x:0:\nshell:x:{SHELL_ID}:\n",
        TASKSET_LOG: "",
        **{path: f"{value}\n" for path, value in sysfs.items()},
    }
