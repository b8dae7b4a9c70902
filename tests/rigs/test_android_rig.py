"""The Android rig confines adbd, and behaves enough like a phone."""

import socket
import subprocess
from pathlib import Path

import pytest

from tests.rigs import require_program
from tests.rigs.android import android_phone, android_phones
from tests.rigs.arm64 import arm64_tools
from tests.rigs.without_network import REFUSAL_ERRNO

GOVERNOR = "/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"


@pytest.fixture(scope="module")
def phone():
    with android_phone() as phone:
        yield phone


def shell(phone, command):
    result = phone.adb("shell", command)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_phone_has_only_loopback(phone):
    rows = shell(phone, "cat /proc/net/dev").splitlines()[2:]
    assert [row.split()[0] for row in rows] == ["lo:"]
    assert shell(phone, "readlink /proc/self/ns/net") != str(Path("/proc/self/ns/net").readlink())


def test_phone_cannot_open_a_vsock_socket(phone):
    # Every Debian has perl, and it runs from a single file.
    phone.adb("push", require_program("perl"), "/data/local/tmp/perl")
    script = f"socket(S, {socket.AF_VSOCK:d}, {socket.SOCK_STREAM:d}, 0) or print $! + 0"
    assert shell(phone, f"/data/local/tmp/perl -e '{script}'") == str(REFUSAL_ERRNO)


def test_phone_sees_no_host_files_and_stores_in_memory(phone, tmp_path):
    assert phone.adb("shell", f"test -e {tmp_path}").returncode == 1
    assert shell(phone, "grep ' /data/local/tmp ' /proc/mounts").split()[2] == "tmpfs"


def test_pushed_arm64_tool_runs(phone):
    with arm64_tools() as tools:
        phone.adb("push", tools.normal / "iree-run-module", "/data/local/tmp")
    command = "timeout 20 taskset f0 /data/local/tmp/iree-run-module --list_drivers"
    assert "local-task" in shell(phone, command)
    assert phone.taskset_masks() == ["f0"]


def test_adb_works_under_the_prefix(phone):
    argv = [*phone.prefix, "adb", "shell", "getprop", "ro.product.cpu.abi"]
    assert subprocess.check_output(argv, env=phone.env, text=True, timeout=30) == "arm64-v8a\n"


def test_only_su_can_write_sysfs():
    write = f"echo performance >{GOVERNOR}"
    with android_phones({"su": "magisk"}, {"su": "aosp"}) as (magisk, aosp):
        for phone, su in ((magisk, "su -c"), (aosp, "su root sh -c")):
            assert phone.adb("shell", write).returncode != 0
            assert phone.read(GOVERNOR) == "schedutil"
            shell(phone, f"{su} '{write}'")
            assert phone.read(GOVERNOR) == "performance"


def test_files_survive_a_restart_of_adbd(phone):
    shell(phone, "echo kept >/data/local/tmp/note")
    phone.kill_adbd()
    assert phone.adb("shell", "true").returncode != 0
    phone.start_adbd()
    assert shell(phone, "cat /data/local/tmp/note") == "kept"
