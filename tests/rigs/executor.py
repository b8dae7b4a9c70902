"""buildbox-casd as a one-node server of the Remote Execution API."""

import contextlib
import os

from tests.rigs import (
    Server,
    free_port,
    is_listening,
    require_file,
    require_program,
    require_success,
    rig_dir,
    scratch_folder,
)


@contextlib.contextmanager
def executor():
    """Yield a grpc:// address. An action sees its input root and nothing else, not even /bin/sh."""
    buildbox = require_file(rig_dir() / "buildbox")
    # Actions run in process groups of their own; a pid namespace ends them with the server.
    pid_namespace = [
        require_program("bwrap"),
        *("--unshare-user", "--unshare-pid", "--dev-bind", "/", "/", "--proc", "/proc"),
        # Without capabilities, only a user other than root may nest the actions' sandboxes.
        *("--uid", "1000", "--gid", "1000"),
    ]
    require_success([*pid_namespace, "true"], "user and pid namespaces")
    port = free_port()
    with scratch_folder("executor") as folder:
        argv = [
            *pid_namespace,
            buildbox / "buildbox-casd",
            f"--bind=127.0.0.1:{port}",
            f"--buildbox-run={buildbox / 'buildbox-run'}",
            "--cache-failures=false",
            folder / "storage",
        ]
        env = {**os.environ, "BUILDBOX_STAGER": "copy-or-link", "TMPDIR": str(folder)}
        with Server(argv, log=folder / "casd.log", is_ready=lambda: is_listening(port), env=env):
            yield f"grpc://127.0.0.1:{port}"
