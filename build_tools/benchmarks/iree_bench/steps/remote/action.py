"""A compile as an action: a command, and a tree with every file that the command needs.

Some workers make that tree the root of the file system, and others put it in a folder of their own
image. It serves both: the shell and the system libraries lie where only the first kind looks.
"""

import re
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from buildgrid.common.protos.build.bazel.remote.execution.v2 import remote_execution_pb2 as api

from iree_bench.digests import DigestMemo
from iree_bench.files import first_bytes
from iree_bench.steps.compile.job import MODULE_FILE, CompileJob
from iree_bench.steps.remote.blobs import Blob
from iree_bench.steps.remote.service import UnavailableError
from iree_bench.toolchain.compiler import Compiler
from iree_bench.toolchain.programs import linked_libraries
from iree_bench.toolchain.tools import COMPILER

OUTPUT_FOLDER = "out"
BROKEN_WORKER_STATUS = 125

# The compiler starts its linker through this shell too.
_SHELL = "/bin/sh"
_LIBRARY_FOLDER = "system-libraries"
_PLATFORM_LIBRARIES = "iree_platform_libs"
# The compiler's log goes to stderr and its CPU time to stdout. After a failure, the tools are tried
# by themselves, to tell a worker on which nothing can compile.
_SCRIPT = f"""
tools=$PWD/compiler
export TMPDIR="$PWD/{OUTPUT_FOLDER}" LD_LIBRARY_PATH="$tools:$LD_LIBRARY_PATH"
cd "$1" && shift && "$tools/{COMPILER}" "$@" >&2 && times && exit
true >"$TMPDIR/probe" && "$tools/{COMPILER}" --version &&
  {{ [ ! -e "$tools/iree-lld" ] || "$tools/iree-lld" -flavor gnu --version; }} &&
  exit 1
exit {BROKEN_WORKER_STATUS}
"""


class Action(NamedTuple):
    digest: api.Digest
    blobs: list[Blob]  # All that the cluster must hold to run it.
    outputs: list[str]
    timeout_s: float


def tool_files(compiler: Compiler, memo: DigestMemo) -> dict[str, Blob]:
    """The compiler and all that it needs to start, by their paths in an action's tree."""
    program, *parts = compiler.parts
    if parts and b"iree.compiler.tools" in first_bytes(program, 4096):
        program, *parts = parts  # A wheel's launcher adds nothing.
    if first_bytes(program, 4) != b"\x7fELF":
        raise UnavailableError(
            f"{compiler.path} is a script or not a Linux program, so it cannot be sent. Point "
            "IREE_HOST_BIN_DIR at the compiler itself."
        )
    paths = {f"compiler/{COMPILER}": program, _SHELL: Path(_SHELL)}
    for part in parts:
        is_nested = _PLATFORM_LIBRARIES in part.parts
        paths["/".join(["compiler", *part.parts[-3 if is_nested else -1 :]])] = part
    linkers = [part for part in parts if part.name == "iree-lld"]
    for user in (program, *linkers, Path(_SHELL)):
        for library in set(linked_libraries(user)).difference(parts):
            is_loader = library.name.startswith("ld-")  # Programs name it by its whole path.
            paths[str(library) if is_loader else f"{_LIBRARY_FOLDER}/{library.name}"] = library
    return {name.lstrip("/"): Blob.of_file(path, memo.digest(path)) for name, path in paths.items()}


def make_action(job: CompileJob, tools: dict[str, Blob], platform: list[tuple[str, str]]) -> Action:
    work = job.source.path.parent.parent
    inputs = {
        f"work/{file.path.relative_to(work)}": Blob.of_file(*file)
        for file in (job.source, *job.other_inputs)
    }
    outputs = sorted({f"{OUTPUT_FOLDER}/{name}" for name in (MODULE_FILE, *job.outputs.values())})
    needs = api.Platform(properties=[api.Platform.Property(name=n, value=v) for n, v in platform])
    folder = f"work/{job.source.path.parent.name}"
    libraries = api.Command.EnvironmentVariable(name="LD_LIBRARY_PATH", value=f"/{_LIBRARY_FOLDER}")
    command = api.Command(
        arguments=[_SHELL, "-c", _SCRIPT, "sh", folder, *job.arguments(f"../../{OUTPUT_FOLDER}")],
        environment_variables=[libraries],
        output_paths=outputs,
        output_files=outputs,  # For servers older than version 2.1 of the API.
        platform=needs,  # And this for those older than 2.2.
    )
    blobs = [Blob.of_bytes(command.SerializeToString())]
    action = api.Action(
        command_digest=blobs[0].digest,
        input_root_digest=_add_folder(tools | inputs, blobs),
        platform=needs,
    )
    action.timeout.FromTimedelta(timedelta(seconds=job.timeout_s))
    blobs.append(Blob.of_bytes(action.SerializeToString()))
    return Action(blobs[-1].digest, blobs, outputs, job.timeout_s)


def cpu_seconds(stdout: str) -> float:
    """Add up what the script's `times` printed."""
    times = re.findall(r"(\d+)m(\d+(?:\.\d+)?)s", stdout)
    return sum(60 * int(minutes) + float(seconds) for minutes, seconds in times)


def _add_folder(files: dict[str, Blob], blobs: list[Blob]) -> api.Digest:
    """Describe a folder in the API's canonical form, and add all that it refers to to `blobs`."""
    directory = api.Directory()
    folders: dict[str, dict[str, Blob]] = {}
    for path in sorted(files):
        name, _, rest = path.partition("/")
        if rest:
            folders.setdefault(name, {})[rest] = files[path]
        else:
            # The same for every file, so that a machine's umask cannot change the action.
            directory.files.add(name=name, digest=files[path].digest, is_executable=True)
            blobs.append(files[path])
    for name in sorted(folders):
        directory.directories.add(name=name, digest=_add_folder(folders[name], blobs))
    blobs.append(Blob.of_bytes(directory.SerializeToString()))
    return blobs[-1].digest
