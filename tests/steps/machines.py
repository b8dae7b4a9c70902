"""What the tests of the shared cache and of remote execution have in common."""

import contextlib
import os
import re
import signal
import socket
import subprocess

from tests.projects import TIMEOUT_S, Project, constant_mlir, environment, rule
from tests.rigs import wait_until

# Far longer than a test may take, so a build that ends has not waited it out.
ENDLESS_PATIENCE = {"IREE_BENCHMARK_REMOTE_TIMEOUT": 100 * TIMEOUT_S}
SHORT_PATIENCE = {"IREE_BENCHMARK_REMOTE_TIMEOUT": 1}
ONE_MODEL = rule("MODULES a.mlir TARGET_BACKEND vmvx")
TWO_MODELS = rule("MODULES a.mlir b.mlir TARGET_BACKEND vmvx")


def machine(folder, **env):
    """A project with a local cache of its own."""
    project = Project(folder)
    project.write("a.mlir", constant_mlir(2))
    project.write("b.mlir", constant_mlir(3))
    project.env.update(env)
    return project


def warnings_in(output):
    return re.findall(r"^warning: .*", output, re.MULTILINE)


def assert_nowhere(secret, output, project):
    assert secret not in output
    for folder in (project.build_dir, project.cache):
        for path in filter(os.path.isfile, folder.rglob("*")):
            assert secret.encode() not in path.read_bytes(), path


@contextlib.contextmanager
def silent_server():
    """Yield the address and the socket of a server that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}", listener


def interrupt_build(project, when):
    """Press Ctrl-C once `when()` holds, and return the build's output."""
    with subprocess.Popen(
        project.build_command(),
        env=environment(project.env),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as build:
        try:
            wait_until(when, "the build to reach the server")
            os.killpg(build.pid, signal.SIGINT)
            output = build.communicate(timeout=TIMEOUT_S)[0]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(build.pid, signal.SIGKILL)
    assert build.returncode != 0
    return output
