"""The user, network, mount and pid namespaces that hold adb and its phones."""

import contextlib
import dataclasses
import platform
import shlex
import sys
from pathlib import Path

from tests.rigs import Server, require, require_program, require_success, run, write_script

NEW_NAMESPACES = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork"]
WITHOUT_NETWORK = [sys.executable, "-I", "-S", str(Path(__file__).with_name("without_network.py"))]

# The first process of the pid namespace: everything in there ends with it. It reads its pid while
# /proc is still the host's, and collects orphans while it waits for the end of its input.
INIT_SCRIPT = """set -e
read -r host_pid _ </proc/self/stat
mount -t proc proc /proc
"$1" link set lo up
echo "$host_pid" >"$2"
cat
exit
"""

# nsenter forks and changes folder, so tie the command's life to it, and change back.
ENTER_SCRIPT = """[ "$(readlink /proc/self/ns/net)" != '{network}' ] || exec "$@"
exec nsenter --target {pid} --user --preserve-credentials --net --mount --pid \\
    setpriv --pdeathsig KILL env --chdir="$(pwd -P)" "$@"
"""

# The ELF header of a little-endian AArch64 executable, and the bits of it that count.
ARM64_MAGIC = r"\x7fELF\x02\x01\x01" + r"\x00" * 9 + r"\x02\x00\xb7\x00"
ARM64_MASK = r"\xff" * 7 + r"\x00" + r"\xff" * 8 + r"\xfe\xff\xff\xff"

TCP_LISTEN = "0A"  # The state's code in /proc/net/tcp.


@dataclasses.dataclass(frozen=True)
class Namespaces:
    prefix: list
    init_pid: int

    def seen_from_host(self, path):
        """Where the test process finds a path that is mounted only inside."""
        return Path(f"/proc/{self.init_pid}/root{path}")

    def is_listening(self, port):
        tables = Path(f"/proc/{self.init_pid}/net").glob("tcp*")
        rows = (line.split() for table in tables for line in table.read_text().splitlines())
        return any(row[1].endswith(f":{port:04X}") and row[3] == TCP_LISTEN for row in rows)

    def mount(self, filesystem, path, options="defaults"):
        self.seen_from_host(path).mkdir(parents=True)
        run([*self.prefix, "mount", "-n", "-t", filesystem, "-o", options, filesystem, path])


@contextlib.contextmanager
def android_namespaces(folder, *, qemu):
    """Yield Namespaces with only loopback, the host's files, and ARM64 programs run by `qemu`."""
    require(platform.machine() == "x86_64", "The Android rig's seccomp filter is for x86-64.")
    # Older kernels have only the machine-wide table, which a user namespace cannot mount.
    require_success(
        [*NEW_NAMESPACES, "mount", "-n", "-t", "binfmt_misc", "binfmt_misc", folder],
        "user namespaces with their own binfmt_misc (Linux 6.7)",
    )
    pid_file = folder / "init.pid"
    pid_file.touch()
    argv = [*NEW_NAMESPACES, "sh", "-c", INIT_SCRIPT, "init", require_program("ip"), pid_file]
    with Server(argv, log=folder / "init.log", is_ready=pid_file.read_text):
        pid = int(pid_file.read_text())
        network = str(Path(f"/proc/{pid}/ns/net").readlink())
        write_script(folder / "enter", ENTER_SCRIPT.format(pid=pid, network=network))
        namespaces = Namespaces([str(folder / "enter")], pid)
        _run_arm64_through(qemu, namespaces, folder / "binfmt_misc")
        yield namespaces


def _run_arm64_through(qemu, namespaces, table):
    namespaces.mount("binfmt_misc", table)
    # F opens qemu now, so it need not exist on the phone.
    rule = f":arm64:M::{ARM64_MAGIC}:{ARM64_MASK}:{qemu}:F"
    register = shlex.quote(str(table / "register"))
    run([*namespaces.prefix, "sh", "-c", f'printf %s "$1" >{register}', "sh", rule])
