"""Real adb talking to real adbd, on a phone made of mksh, toybox and qemu.

adbd gives a shell to anyone who reaches it, on every address and on vsock. So it starts only in
namespaces that hold nothing but loopback, behind without_network.py, and in a root of its own.
It logs "listening on vsock" before it tries; the filter then refuses the socket.
"""

import contextlib
import functools
import shlex
import subprocess

from tests.rigs import (
    COMMAND_TIMEOUT_S,
    Server,
    arm64,
    env_with_path,
    require_file,
    require_program,
    rig_dir,
    scratch_folder,
    wait_until,
    write_script,
)
from tests.rigs.android_image import SHELL_ID, TASKSET_LOG, PhoneOptions, write_image
from tests.rigs.android_namespaces import WITHOUT_NETWORK, android_namespaces

# The network is private, so fixed ports cannot collide with another rig's.
ADB_SERVER_PORT = 5037
FIRST_ADBD_PORT = 5555

TOOLS = "usr/lib/android-sdk/platform-tools"
LIBRARIES = "usr/lib/x86_64-linux-gnu/android"


@contextlib.contextmanager
def android_phone(**options):
    """Yield one connected Phone. The options are the fields of PhoneOptions."""
    with android_phones(options) as (phone,):
        yield phone


@contextlib.contextmanager
def android_phones(*options_of_each):
    """Yield a list of phones on one adb server, one for each dictionary of options."""
    with contextlib.ExitStack() as stack:
        qemu = stack.enter_context(arm64.arm64_tools()).launcher[0]
        folder = stack.enter_context(scratch_folder("android"))
        namespaces = stack.enter_context(android_namespaces(folder, qemu=qemu))
        adb = folder / "bin/adb"
        _write_adb_wrapper(adb, namespaces, home=folder)
        stack.enter_context(
            Server(
                [*namespaces.prefix, *WITHOUT_NETWORK, adb, "server", "nodaemon"],
                log=folder / "adb.log",
                is_ready=lambda: namespaces.is_listening(ADB_SERVER_PORT),
            )
        )
        phones = []
        for port, options in enumerate(options_of_each, FIRST_ADBD_PORT):
            phone = Phone(namespaces, adb, folder / f"phone-{port}", port, PhoneOptions(**options))
            stack.callback(phone.kill_adbd)
            phone.start_adbd()
            phones.append(phone)
        yield phones


class Phone:
    """In `env`, plain `adb` reaches this phone. `prefix` runs a command beside the adb server.

    The phone and the server share one loopback, so `adb forward` needs two different ports: with
    the same one on both sides it forwards to itself without end.
    """

    def __init__(self, namespaces, adb, root, port, options):
        self.serial = f"127.0.0.1:{port}"
        self.env = env_with_path(adb.parent)
        self.prefix = namespaces.prefix
        self._adb = adb
        self._adbd_is_listening = functools.partial(namespaces.is_listening, port)
        self._root = namespaces.seen_from_host(root)
        namespaces.mount("tmpfs", root)
        namespaces.mount("tmpfs", root / "data/local/tmp", f"size={options.storage_mb}m")
        write_image(self._root, options)
        self._adbd = Server(
            [*namespaces.prefix, *WITHOUT_NETWORK, *_adbd_command(root, port)],
            log=root.with_suffix(".log"),
            is_ready=self._adbd_is_listening,
        )

    def adb(self, *arguments):
        """Run adb on this phone, and return the CompletedProcess whatever its status."""
        return subprocess.run(
            [self._adb, "-s", self.serial, *arguments],
            check=False,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=COMMAND_TIMEOUT_S,
        )

    def path(self, phone_path):
        """A host path to a file on the phone, valid in the test process. Do not resolve() it."""
        return self._root / str(phone_path).lstrip("/")

    def read(self, phone_path):
        return self.path(phone_path).read_text().removesuffix("\n")

    def write(self, phone_path, text):
        """Replace the text of an existing file, even one that the phone's shell may not write."""
        file = self.path(phone_path)
        mode = file.stat().st_mode
        file.chmod(0o644)
        file.write_text(f"{text}\n")
        file.chmod(mode)

    def taskset_masks(self):
        """The masks that taskset has been given, in order and as they were spelt."""
        return self.read(TASKSET_LOG).split()

    def kill_adbd(self):
        """End adbd and the phone's processes. Files survive, and adb lists the phone as offline."""
        self._adbd.kill()
        wait_until(lambda: not self._adbd_is_listening(), "adbd to stop")

    def start_adbd(self):
        """Start adbd, and return once adb sees the phone."""
        # adb would reconnect by itself, but only every ten seconds.
        self.adb("disconnect", self.serial)
        self._adbd.start()
        wait_until(self._connect, f"adb to connect to {self.serial}")

    def _connect(self):
        # `adb connect` exits 0 even when it fails.
        self.adb("connect", self.serial)
        return self.adb("get-state").stdout.strip() == "device"


def _write_adb_wrapper(path, namespaces, home):
    unpacked = require_file(rig_dir() / "android")
    command = [
        *namespaces.prefix,
        # Nothing of the user's own setup may apply: their keys, their server, their USB devices.
        *("env", "-u", "ADB_SERVER_SOCKET", "-u", "ANDROID_ADB_SERVER_ADDRESS"),
        *("-u", "ADB_VENDOR_KEYS", f"ANDROID_ADB_SERVER_PORT={ADB_SERVER_PORT}"),
        *(f"HOME={home}", f"TMPDIR={home}", "ADB_MDNS=0", "ADB_USB=0", "ADB_EMU=0"),
        f"LD_LIBRARY_PATH={unpacked / LIBRARIES}",
        str(unpacked / TOOLS / "adb"),
    ]
    write_script(path, f'exec {shlex.join(command)} "$@"')


def _adbd_command(root, port):
    """adbd as the user "shell", without capabilities. Of the host's files it sees libraries."""
    unpacked = rig_dir() / "android"
    return [
        require_program("bwrap"),
        *("--unshare-user", "--uid", SHELL_ID, "--gid", SHELL_ID, "--cap-drop", "ALL"),
        *("--unshare-pid", "--bind", root, "/", "--dev", "/dev", "--chdir", "/"),
        # The kernel's settings belong to the host.
        *("--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys"),
        *("--ro-bind", root / "system/etc/cpuinfo", "/proc/cpuinfo"),
        *("--ro-bind", "/usr/lib/x86_64-linux-gnu", "/lib/x86_64-linux-gnu"),
        *("--ro-bind", "/lib64/ld-linux-x86-64.so.2", "/lib64/ld-linux-x86-64.so.2"),
        *("--ro-bind", arm64.SYSROOT / "lib", "/lib/aarch64-linux-gnu"),
        *("--ro-bind", arm64.SYSROOT / "lib/ld-linux-aarch64.so.1", "/lib/ld-linux-aarch64.so.1"),
        *("--ro-bind", unpacked / LIBRARIES, f"/{LIBRARIES}"),
        *("--ro-bind", unpacked / TOOLS / "adbd", "/system/bin/adbd"),
        *("--clearenv", "--setenv", "PATH", "/system/bin", "--setenv", "TMPDIR", "/data/local/tmp"),
        *("--setenv", "ADBD_PORT", port, "/system/bin/adbd"),
    ]
