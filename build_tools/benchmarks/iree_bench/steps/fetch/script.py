"""A SOURCE that is a Python script which writes a model."""

import shlex
import sys
from importlib import metadata
from pathlib import Path

from iree_bench import processes
from iree_bench.errors import BenchError
from iree_bench.steps.cache.entries import Key
from iree_bench.steps.context import Context
from iree_bench.steps.user_files import digest_of_user_file
from iree_bench.steps.worker import WORKER_TIMEOUT_S, not_installed
from iree_bench.suite.models import PACKAGE_PREFIX
from iree_bench.suite.plan import Model

_OUTPUT = "model"
_EXTRA_OF_PACKAGE = {"keras": "tensorflow", "tensorflow": "tensorflow", "onnx": "onnx"}


def run_script(context: Context, model: Model) -> Path:
    """Run `python SCRIPT OUTPUT SCRIPT_ARGS...` unless it has been run before. Return OUTPUT."""
    script = Path(model.source.location)
    key = Key("script", _facts(context, model))

    def produce(folder: Path) -> None:
        context.console.say(f"Running {shlex.join([script.name, *model.script_arguments])}")
        log = context.logs / f"{key.name}.log"
        log.parent.mkdir(parents=True, exist_ok=True)
        # -B: a stale .pyc of a dependency, edited within the same second, must not be used later.
        command = [
            sys.executable,
            "-B",
            str(script),
            str(folder / _OUTPUT),
            *model.script_arguments,
        ]
        finished = processes.run(command, timeout_s=WORKER_TIMEOUT_S, cwd=script.parent, log=log)
        if not finished.ok:
            raise BenchError(f"{script} {finished.ending}: {finished.last_line}\nFull log: {log}")
        if not (folder / _OUTPUT).is_file():
            raise BenchError(f"{script} wrote no model. It must write to the path in sys.argv[1].")
        if _facts(context, model) != key.facts:
            raise BenchError(f"{script} or a file in its DEPENDS changed as it ran. Build again.")
        log.unlink()

    return context.store.run(key, produce).path(_OUTPUT)


def _facts(context: Context, model: Model) -> dict[str, str]:
    facts = {
        "script": digest_of_user_file(context, Path(model.source.location)),
        "arguments": shlex.join(model.script_arguments),
    }
    for number, dependency in enumerate(model.script_dependencies):
        if dependency.startswith(PACKAGE_PREFIX):
            facts[dependency] = _version_of(dependency.removeprefix(PACKAGE_PREFIX))
        else:
            label = f"dependency {number}, {Path(dependency).name}"
            facts[label] = digest_of_user_file(context, Path(dependency))
    return facts


def _version_of(package: str) -> str:
    # Several frameworks install one import name under the names of several builds.
    for distribution in (package, f"{package}-cpu"):
        try:
            return metadata.version(distribution)
        except metadata.PackageNotFoundError:
            continue
    raise not_installed(package, _EXTRA_OF_PACKAGE.get(package, ""))
