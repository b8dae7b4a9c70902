"""Shell commands that measure a case again, or look into what became of it."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from iree_bench.compare.comparison import CaseComparison, Comparison, Side
from iree_bench.files import bytes_digest
from iree_bench.results.runs import CaseResult, Invocation
from iree_bench.steps.reduce_hint import faults_folder
from iree_bench.toolchain.identity import Toolchain

COMMIT_DIGITS = 12
# Where a file does not say which tree it is from.
UNKNOWN_TREE = "TREE"

DEVICE_OPTIONS = ("--on", "--launcher", "--pin-cpu-freq", "--pin-gpu-freq", "--cool-to")
_MODEL_OPTIONS = (
    *("--input", "--backend", "--threads", "--function", "--compile-flag", "--verify"),
    *("--compile-timeout", "--script-arg"),
)
_TOOLS = ("--tool-dir", "--base-tool-dir", "--timeout")
# `bisect` looks for steps of half this by default.
_SMALL_CHANGE = 0.06
# The reasons for a regression that `bisect` has a metric for. "" is the time.
_METRICS = ("", "size", "memory", "compile-time")


class Command(NamedTuple):
    purpose: str
    line: str


def run_again(invocation: Invocation, case: CaseResult) -> str:
    """With the cases that it was timed against, and without replacing a results file."""
    ids = [case.id, *(versus.id for versus in (case.versus_plain, *case.rivals) if versus)]
    chosen = f"^({'|'.join(map(_literal, ids))})$" if ids[1:] else case.id
    subject = path_argument(invocation.subject or UNKNOWN_TREE)
    return command_line("run", subject, "--filter", chosen, *invocation.options, "-o", os.devnull)


def reduce_command(invocation: Invocation) -> Command:
    """For a model."""
    words = [path_argument(invocation.subject), *how_it_runs(invocation, "--timeout")]
    line = command_line("reduce", *words, "-o", faults_folder(invocation.subject))
    return Command("Find the nodes at fault", line)


def compare_again(comparison: Comparison, case: CaseComparison) -> str:
    sides = path_argument(comparison.base.name), path_argument(comparison.new.name)
    return command_line("compare", *sides, "--filter", case.id, *comparison.options)


def after_regression(comparison: Comparison, case: CaseComparison) -> list[Command]:
    """`explain` needs both trees. Without them, or for another metric, `bisect` is next."""
    # A baseline and a hand-made case have no module of ours.
    if case.verdict != "regressed" or case.code not in _METRICS or not case.new_static:
        return []
    base, new = comparison.base, comparison.new
    invocation = new.invocation or Invocation(options=comparison.options)
    trees = [_tree_of(side, case) for side in (base, new)]
    if case.code == "" and all(trees) and trees[0] != trees[1]:
        options = only_options(invocation.options, DEVICE_OPTIONS + _TOOLS)
        options += only_options(comparison.options, ["--budget"])
        # `compare` takes one for each pattern, and `explain` only this case's.
        if case.threshold and only_options(comparison.options, ["--threshold"]):
            options.append(f"--threshold={case.threshold * 100:g}")
        if base.invocation:
            own_tools = only_options(base.invocation.options, ["--tool-dir"])
            options += [option.replace("--", "--base-", 1) for option in own_tools]
        words = [*map(path_argument, trees), "--filter", case.id, *options, "-o", _folder_for(case)]
        return [Command("Find the kernels", command_line("explain", *words))]
    compilers = [Toolchain.of_compiler(side.tools.get("compiler", ""), "") for side in (base, new)]
    return bisections(invocation, case.id, [base.commit, new.commit], compilers, *_grown(case))


def bisections(
    invocation: Invocation,
    case_id: str,
    commits: Sequence[str],
    compilers: Sequence[Toolchain],
    metric: str,
    ratio: float,
) -> list[Command]:
    """One for the suite's two commits and one for the two compilers, where they differ."""
    subject = path_argument(invocation.subject) if invocation.is_model else "."
    rest = ["--filter", case_id]
    if metric:
        rest += ["--metric", metric]
    if 0 < (change := abs(ratio - 1)) < _SMALL_CHANGE:
        rest += ["--threshold", f"{change * 100 / 2:.2g}"]
    rest += only_options(invocation.options, DEVICE_OPTIONS + _MODEL_OPTIONS)
    commands = []
    if (ours := _range_of(commits)) and not invocation.is_model:
        tools = only_options(invocation.options, ["--tool-dir"])
        line = command_line("bisect", subject, "--commits", ours, *tools, *rest)
        commands.append(Command("Find the commit", line))
    if releases := _releases([compiler.version for compiler in compilers]):
        line = command_line("bisect", subject, "--releases", "..".join(releases), *rest)
        commands.append(Command("Find the release", line))
    elif theirs := _range_of([compiler.commit for compiler in compilers]):
        commands.append(find_iree_commit(subject, theirs, rest))
    return commands


def find_iree_commit(subject: str, commits: str, options: Sequence[str]) -> Command:
    to_fill_in = ["--repository", "IREE_CHECKOUT", "--build-command", "COMMAND"]
    line = command_line("bisect", subject, "--commits", commits, *to_fill_in, *options)
    return Command("Find IREE's commit (fill in the capitals)", line)


def _range_of(commits: Sequence[str]) -> str:
    old, new = (commit[:COMMIT_DIGITS] for commit in commits)
    return f"{old}..{new}" if old and new and old != new else ""


def _grown(case: CaseComparison) -> tuple[str, float]:
    """The metric that regressed, and its ratio."""
    if case.code == "size" and case.base_static and case.new_static:
        return "size", case.new_static.sizes.total / case.base_static.sizes.total
    metric: str = case.code
    change = {"memory": case.memory, "compile-time": case.compile_time}.get(metric)
    if metric == "memory" and case.device_memory and not (change and change.verdict == "regressed"):
        metric, change = "device-memory", case.device_memory
    return metric, change.new / change.base if change and change.base else case.ratio or 1


def _releases(versions: Sequence[str]) -> list[str]:
    """The older first. A compiler that someone built is no release."""
    from packaging.version import InvalidVersion, Version

    with suppress(InvalidVersion):
        ends = sorted(set(map(Version, versions)))
        if ends[1:] and not any(end.is_devrelease or end.local for end in ends):
            return list(map(str, ends))
    return []


def _tree_of(side: Side, case: CaseComparison) -> str:
    if side.invocation:
        return "" if side.invocation.is_model else side.invocation.subject
    return "" if case.method == "separate runs" else side.name


def _folder_for(case: CaseComparison) -> str:
    """A model has many cases, and each needs a folder of its own."""
    model = re.sub(r"[^\w-]+", "-", case.label.model)[:40]
    return f"explain-{model}-{bytes_digest(case.id.encode())[:4]}"


def how_it_runs(invocation: Invocation, *more: str) -> list[str]:
    """Its options for the model, the device and the tools, and those that `more` names."""
    return only_options(invocation.options, (*_MODEL_OPTIONS, *DEVICE_OPTIONS, "--tool-dir", *more))


def only_options(options: Iterable[str], names: Sequence[str]) -> list[str]:
    return [option for option in options if option.partition("=")[0] in names]


def _literal(text: str) -> str:
    return re.escape(text).replace(r"\-", "-")


def path_argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path


def command_line(*words: str) -> str:
    return shlex.join(["iree-bench", *words])
