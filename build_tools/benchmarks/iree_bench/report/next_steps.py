"""The commands that follow a failure: `reduce`, and after that `bisect`."""

import re
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from iree_bench.report.commands import (
    DEVICE_OPTIONS,
    MODEL_OPTIONS,
    command_line,
    only_options,
    path_argument,
)
from iree_bench.results.runs import Invocation, Results
from iree_bench.steps.reduce_hint import faults_folder
from iree_bench.toolchain.tools import COMPILER_WHEEL
from iree_bench.tree.manifest import IREE
from iree_bench.workflows.reducing.reduction import Fault, Reproducer

# The oldest that was seen to compile what today's importers write.
_OLDEST_RELEASE = "3.8.0"


def after_failed_run(results: Results, invocation: Invocation) -> str:
    """A line for a MODEL that built, and then failed in IREE. Otherwise nothing."""
    own = (case for case in results.cases if case.engine == IREE)
    if not invocation.is_model or not any(case.status in ("failed", "timeout") for case in own):
        return ""
    kept = only_options(
        invocation.options, (*MODEL_OPTIONS, *DEVICE_OPTIONS, "--tool-dir", "--timeout")
    )
    folder = faults_folder(invocation.subject)
    command = command_line("reduce", path_argument(invocation.subject), *kept, "-o", folder)
    return f"To find the nodes at fault: {command}\n"


def bisect_command(fault: Fault, reproducer: Reproducer, options: Sequence[str]) -> str:
    """For the cut, which builds in a moment, and has no other fault to get in the way."""

    def in_folder(word: str) -> str:
        name = re.split("[=@]", word)[-1]
        path = path_argument(str(Path(fault.folder, name)))
        return word.removesuffix(name) + path if name in reproducer.files else word

    words = only_options(options, ("--backend", "--threads", *DEVICE_OPTIONS))
    if reproducer.weight_bytes is None:
        words += only_options(options, ("--input", "--function"))
    words += [f"--input={in_folder(value)}" for value in reproducer.inputs]
    words += [f"--compile-flag={in_folder(flag)}" for flag in reproducer.own_flags]
    if reproducer.verify != "auto":
        words.append(f"--verify={reproducer.verify}")
    if fault.symptom == "compile-timeout":
        words.append(f"--compile-timeout={reproducer.timeout_s:g}")
    releases = f"{_OLDEST_RELEASE}..{metadata.version(COMPILER_WHEEL)}"
    model = in_folder(reproducer.model)
    return command_line("bisect", model, *words, "--releases", releases, "--metric", "status")
