"""A SOURCE that is a Python script which writes a model."""

import json
import os
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import metadata
from pathlib import Path

import msgspec

from iree_bench import processes
from iree_bench.errors import BenchError
from iree_bench.files import bytes_digest
from iree_bench.steps.cache.entries import Entry, Key, write_info
from iree_bench.steps.context import Context
from iree_bench.steps.fetch.formats import split_if_pt2
from iree_bench.steps.fetch.other_python import ask_python
from iree_bench.steps.long_work import WORKER_LIMIT, working
from iree_bench.steps.user_files import digest_of_user_file
from iree_bench.suite.models import PACKAGE_PREFIX
from iree_bench.suite.plan import Model
from iree_bench.workers.calling import WORKER_TIMEOUT_S, not_installed

OUTPUT = "model"
_WATCHER = Path(__file__).parents[2] / "workers/watch_reads.py"
_EXTRA_OF_PACKAGE = {
    "keras": "tensorflow",
    "tensorflow": "tensorflow",
    "onnx": "onnx",
    "torch": "torch",
    "transformers": "transformers",
    "safetensors": "transformers",
    "jax": "jax",
}


class _Reads(msgspec.Struct, frozen=True):
    """The digests of the files that a run read, by their paths from the script's folder."""

    digests: dict[str, str]


def run_script(context: Context, model: Model) -> Path:
    return written_by_script(context, model).path(OUTPUT)


def written_by_script(context: Context, model: Model) -> Entry:
    """Run `python SCRIPT OUTPUT SCRIPT_ARGS...` unless it has been run before.

    Only a run tells what a script reads. If an earlier run read other bytes than are there now,
    those files join the key, which leads to another run.
    """
    script = Path(model.source.location)
    declared = facts = _facts(context, model)
    while True:
        key = Key("script", facts)
        entry = context.store.run(key, partial(_run, context, model, key, declared))
        then = entry.info(_Reads).digests
        now = {name: _digest_if_there(context, script.parent / name) for name in then}
        if now == then:
            return entry
        facts = facts | {f"read {name}": digest for name, digest in now.items()}
        if facts == key.facts:
            raise BenchError(f"A file that {script} reads changed as it ran. Build again.")


def _run(context: Context, model: Model, key: Key, declared: dict[str, str], folder: Path) -> None:
    script = Path(model.source.location)
    context.console.say(f"Running {shlex.join([script.name, *model.script_arguments])}")
    log, notes = context.logs / f"{key.name}.log", folder / "notes"
    log.parent.mkdir(parents=True, exist_ok=True)
    notes.touch()
    # -B: a stale .pyc of a dependency, edited within the same second, must not be used later.
    command: list[str | Path] = [model.python or sys.executable, "-B", _WATCHER, notes]
    command += [context.source_dir, script, folder / OUTPUT, *model.script_arguments]
    with working(f"running {script.name}", WORKER_LIMIT):
        finished = processes.run(command, timeout_s=WORKER_TIMEOUT_S, cwd=script.parent, log=log)
    if not finished.ok:
        raise BenchError(f"{script} {finished.ending}: {finished.last_line}\nFull log: {log}")
    if not (folder / OUTPUT).is_file():
        raise BenchError(f"{script} wrote no model. It must write to the path in sys.argv[1].")
    read = _files_read(notes, folder)
    notes.unlink()
    is_settled = all(_digest_if_there(context, path) == digest for path, digest in read.items())
    if not is_settled or _facts(context, model) != declared:
        raise BenchError(f"{script} or a file that it reads changed as it ran. Build again.")
    split_if_pt2(folder / OUTPUT, f"What {script.name} wrote")
    home = script.parent.resolve()
    names = {
        os.path.relpath(path.parent.resolve() / path.name, home): d for path, d in read.items()
    }
    write_info(folder, _Reads(names))
    log.unlink()


def _files_read(notes: Path, output: Path) -> dict[Path, str]:
    """Without the script's own files: those that it wrote, or that are gone again."""
    opened = [(Path(n), digest) for n, digest in map(json.loads, notes.read_bytes().splitlines())]
    written = {path for path, digest in opened if digest is None or (digest and not path.exists())}
    return {p: d for p, d in opened if p not in written and not p.is_relative_to(output)}


def _digest_if_there(context: Context, path: Path) -> str:
    return digest_of_user_file(context, path) if path.is_file() else ""


def _facts(context: Context, model: Model) -> dict[str, str]:
    script = Path(model.source.location)
    facts = {
        "script": digest_of_user_file(context, script),
        # It may read what lies beside it in ways that cannot be watched.
        "place": os.path.relpath(script, context.source_dir),
        "arguments": shlex.join(model.script_arguments),
    }
    version_of: Callable[[str], str] = _version_of
    if model.python:
        other = ask_python(model.python)
        version_of = other.version_of
        facts["Python"] = f"{os.path.relpath(other.path, context.source_dir)} {other.version}"
        facts["its packages"] = bytes_digest(msgspec.json.encode(other.packages, order="sorted"))
    for number, dependency in enumerate(model.script_dependencies):
        if dependency.startswith(PACKAGE_PREFIX):
            facts[dependency] = version_of(dependency.removeprefix(PACKAGE_PREFIX))
        else:
            label = f"dependency {number}, {Path(dependency).name}"
            facts[label] = digest_of_user_file(context, Path(dependency))
    return facts


def _version_of(package: str) -> str:
    # Several frameworks install one import name under the names of several builds.
    for distribution in (package, f"{package}-cpu"):
        with suppress(metadata.PackageNotFoundError):
            return metadata.version(distribution)
    raise not_installed(package, _EXTRA_OF_PACKAGE.get(package, ""))
