"""A real sshd on loopback, with a throwaway account, home folder and keys."""

import contextlib
import shlex

from tests.rigs import (
    Server,
    env_with_path,
    free_port,
    is_listening,
    require_file,
    require_program,
    require_success,
    rig_dir,
    run,
    scratch_folder,
    wait_until,
    write_script,
)

ALIAS = "rig-host"
USER = "bench"
USER_ID = "1000"

SERVER_CONFIG = """
ListenAddress 127.0.0.1:{port}
HostKey "{folder}/host_key"
AuthorizedKeysFile "{folder}/client_key.pub"
AuthenticationMethods publickey
PidFile none
StrictModes no
UsePAM no
Subsystem sftp internal-sftp
"""

# No Host line: whatever name a test passes to ssh, it reaches this server and no other.
CLIENT_CONFIG = """
HostName 127.0.0.1
Port {port}
User {user}
IdentityFile "{folder}/client_key"
IdentitiesOnly yes
IdentityAgent none
HostKeyAlias {alias}
UserKnownHostsFile "{folder}/known_hosts"
GlobalKnownHostsFile none
StrictHostKeyChecking yes
BatchMode yes
# The default exchange takes several times as long.
KexAlgorithms curve25519-sha256
"""


class SshHost:
    """`ssh ALIAS` reaches it in `env`. It shares this machine's files and starts in `home`."""

    def __init__(self, folder, port, server):
        self.alias = ALIAS
        self.env = env_with_path(folder / "bin")
        self.home = folder / "home"
        self._port = port
        self._server = server

    def kill(self):
        """End the server, its open connections and their commands. Files survive."""
        self._server.kill()
        wait_until(lambda: not is_listening(self._port), "sshd to stop")

    def start(self):
        self._server.start()


@contextlib.contextmanager
def ssh_host():
    sshd = require_file(rig_dir() / "servers/usr/sbin/sshd")
    port = free_port()
    with scratch_folder("sshd") as folder:
        _write_keys(folder)
        _write_client(folder, port)
        config = folder / "sshd_config"
        config.write_text(SERVER_CONFIG.format(folder=folder, port=port))
        argv = [*_throwaway_account(folder), sshd, "-D", "-e", "-f", config]
        with Server(argv, log=folder / "sshd.log", is_ready=lambda: is_listening(port)) as server:
            yield SshHost(folder, port, server)


def require_ssh_host():
    """For a test that starts the rig in a child process, where a skip would be a failure."""
    with ssh_host():
        pass


def _write_keys(folder):
    keygen = require_program("ssh-keygen")
    for name in ("host_key", "client_key"):
        run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", folder / name])
    (folder / "known_hosts").write_text(f"{ALIAS} {(folder / 'host_key.pub').read_text()}")


def _write_client(folder, port):
    config = folder / "ssh_config"
    config.write_text(CLIENT_CONFIG.format(folder=folder, port=port, user=USER, alias=ALIAS))
    for name in ("ssh", "scp", "sftp"):
        command = shlex.join([str(require_program(name)), "-F", str(config)])
        write_script(folder / "bin" / name, f'exec {command} "$@"')


def _throwaway_account(folder):
    """An argv prefix under which sshd needs no system account and reads no real home folder.

    Its pid namespace also ends the sessions, which would outlive a killed sshd.
    """
    (folder / "home").mkdir()
    (folder / "passwd").write_text(f"{USER}:x:{USER_ID}:{USER_ID}::{folder}/home:/bin/sh\n")
    prefix = [
        require_program("bwrap"),
        *("--unshare-user", "--uid", USER_ID, "--gid", USER_ID, "--unshare-pid"),
        *("--dev-bind", "/", "/", "--proc", "/proc", "--ro-bind", folder / "passwd", "/etc/passwd"),
    ]
    require_success([*prefix, "true"], "user and pid namespaces")
    return prefix
