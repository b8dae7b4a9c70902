"""Calling one of the programs in workers/."""

import json
import os
import re
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

from iree_bench import processes
from iree_bench.errors import BenchError, InputError
from iree_bench.text import shorten
from iree_bench.tree.failures import StepError
from iree_bench.urls import redact
from iree_bench.workers.protocol import PROBLEM_FILE

WORKER_TIMEOUT_S = 3600
# Importers copy a whole model many times. In small pages, half of their time goes on page faults.
_HUGE_PAGES = "glibc.malloc.hugetlb=1"


class WorkerError(BenchError):
    """The worker failed. The text is its own account, or the first error that it printed."""


class WorkerInputError(WorkerError, InputError):
    """The file is damaged or an option is wrong, which says nothing about the model in it."""


def run_worker(name: str, request: dict[str, object], output: Path, log: Path) -> None:
    """Run a worker that writes into the folder `output`. Its log stays only if it fails."""
    log.parent.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-P", "-m", f"iree_bench.workers.{name}"]
    command += [str(output), json.dumps(request, default=str)]
    env = {"GLIBC_TUNABLES": os.environ.get("GLIBC_TUNABLES", _HUGE_PAGES)}
    finished = processes.run(command, timeout_s=WORKER_TIMEOUT_S, env=env, log=log)
    if finished.ok:
        log.unlink()
        return
    log.write_text(redact(finished.stderr), encoding="utf-8")
    if "No space left on device" in finished.stderr:
        problem = f"The disk of {output.parent} is full. Free some space and build again."
        raise StepError(problem, "machine")
    if (output / PROBLEM_FILE).exists():
        kind = WorkerInputError if finished.status == InputError.exit_status else WorkerError
        raise kind(redact((output / PROBLEM_FILE).read_text(encoding="utf-8")))
    first_error = re.search(r"\berror: (.+)", finished.stderr)
    detail = shorten(redact(first_error[1] if first_error else finished.last_line))
    ending = f" It {finished.ending}." if finished.signal or finished.timed_out else ""
    problem = f"{detail}{ending}\nFull log: {log}"
    # Being killed from outside, as for want of memory, is no verdict on the model.
    raise StepError(problem, "machine") if finished.status == -9 else WorkerError(problem)


def not_installed(package: str, extra: str = "") -> BenchError:
    if package == "tosa-converter-for-tflite" and sys.version_info >= (3, 14):
        why = f"{package} has no wheel for this Python"
        return StepError(f"TFLite models need Python 3.11 to 3.13: {why}.", "machine")
    requirement = f"iree-benchmark-suites[{extra}]" if extra else package
    command = shlex.join([sys.executable, "-m", "pip", "install", requirement])
    return StepError(f"This needs {package}, which is not installed. Run: {command}", "machine")


def package_version(module: str, distribution: str, extra: str = "") -> str:
    """The installed version of a package that a step's result depends on."""
    spec = find_spec(module)
    if spec is None:
        raise not_installed(distribution, extra)
    # importlib.metadata would cost every build 30 ms to import; a folder's name says as much.
    site_packages = Path(next(iter(spec.submodule_search_locations or [spec.origin or ""]))).parent
    name = distribution.replace("-", "_")
    versions = sorted(folder.stem for folder in site_packages.glob(f"{name}*.dist-info"))
    versions = versions or [str(spec.origin)]
    if not any(version.startswith(f"{name}-") for version in versions):
        from importlib import metadata  # An editable install, or a system's, has no such folder.

        versions += sorted({found.version for found in metadata.distributions(name=name)})
    return " ".join(versions)
