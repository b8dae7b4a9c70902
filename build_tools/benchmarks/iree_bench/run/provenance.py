"""What a measurement is made with: the runtime, the commit, the machine and the tools' versions."""

import os
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import msgspec

from iree_bench.devices.station import Station
from iree_bench.git import date_of, head_of
from iree_bench.results.machine import Machine
from iree_bench.results.runs import FORMAT, Results
from iree_bench.toolchain.identity import Toolchain
from iree_bench.toolchain.runtime import Runtime
from iree_bench.toolchain.tools import find_runtime_folder
from iree_bench.tree.reader import Tree


def runtime_for(tree: Tree | None, tool_dir: Path | None) -> Runtime:
    """The tools that were asked for; else those the tree was built with; else the installed."""
    if tool_dir:
        return Runtime(tool_dir)
    built_with = tree.tools.runtime_folder if tree and tree.tools else None
    if built_with and Path(built_with).is_dir():
        return Runtime(Path(built_with))
    own_build = os.environ.get("IREE_HOST_BIN_DIR")
    folder = find_runtime_folder(Path(own_build)) if own_build else None
    return Runtime(folder) if folder else Runtime.installed()


def commit_of(tree: Tree) -> str:
    """The commit that a tree was built from; for a tree that has moved, the one that CI is at."""
    from_ci = os.environ.get("GITHUB_SHA") or os.environ.get("BUILDKITE_COMMIT", "")
    return tree.tools.commit if tree.tools and tree.tools.commit else from_ci or head_of(tree.root)


def machine_of(station: Station) -> Machine:
    return msgspec.structs.replace(station.device.machine, gpus=station.known_gpus())


def empty_results(tree: Tree, runtime: Runtime, commit: str) -> Results:
    built = tree.tools if tree.tools and tree.tools.commit == commit else None
    versions = tool_versions(tree, runtime)
    digest = tree.tools.compiler_digest if tree.tools else ""
    return Results(
        format=FORMAT,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        commit=commit,
        commit_date=(built and built.commit_date) or date_of(tree.root, commit),
        dirty=bool(built and built.dirty),
        tools=versions,
        compiler=Toolchain.of_compiler(versions["compiler"], digest),
        runtime=runtime.toolchain,
        cases=[],
    )


def tool_versions(tree: Tree, runtime: Runtime) -> dict[str, str]:
    compilers = sorted({module.compiler_version for module in tree.modules.values()})
    try:
        own = metadata.version("iree-benchmark-suites")
    except metadata.PackageNotFoundError:
        own = "unknown"
    return {
        "compiler": ", ".join(compilers) or "unknown",
        "runtime": runtime.version,
        "iree-bench": own,
    }
