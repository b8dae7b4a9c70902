"""The commands that follow a bisection."""

import shlex
from pathlib import Path

from iree_bench.report.commands import (
    COMMIT_DIGITS,
    DEVICE_OPTIONS,
    Command,
    command_line,
    find_iree_commit,
    how_it_runs,
    only_options,
    path_argument,
    reduce_command,
)
from iree_bench.workflows.bisecting.bisection import STATUS, Bisection, RevisionStep

_DEFAULT_BUDGET_S = 30.0  # The larger of the two that `bisect` has.


def after_step(found: Bisection, step: RevisionStep) -> list[Command]:
    """A file that does not say what was bisected gives none."""
    if not found.invocation.subject:
        return []
    is_release = found.revisions[0].subject is None
    if is_release:
        return _between_releases(found, step)
    return _between_commits(found, step)


def after_no_step(found: Bisection) -> list[Command]:
    invocation = found.invocation
    if not invocation.subject:
        return []
    subject = path_argument(invocation.subject)
    outcomes = {case.outcome for case in found.cases}
    if found.metric == STATUS or not found.was_searched:
        line = command_line("run", subject, *how_it_runs(invocation, "--timeout"))
        return [Command("Run it as it is today", line)] if invocation.is_model else []
    if "unclear" in outcomes:
        budget = float(_value_of("--budget", found) or _DEFAULT_BUDGET_S)
        purpose, name, value = "Measure for longer", "--budget", 4 * budget
    else:
        purpose, name, value = "Look for smaller steps", "--threshold", found.threshold * 100 / 2
    kept = [option for option in invocation.options if option.partition("=")[0] != name]
    return [Command(purpose, command_line("bisect", subject, *kept, f"{name}={value:g}"))]


def _between_releases(found: Bisection, step: RevisionStep) -> list[Command]:
    subject, commands = path_argument(found.invocation.subject), []
    if found.invocation.is_model and _is_still_broken(found, step):
        commands.append(reduce_command(found.invocation))
    if _has_slower_kernels(found, step):
        releases = ["--base-release", step.before, "--new-release", step.after]
        line = _presubmit(found, step, "--base", "HEAD", *releases)
        commands.append(Command("Compare its two sides", line))
    kept = only_options(found.invocation.options, ("--metric", "--threshold", "--budget"))
    rest = ["--filter", step.case, *kept, *how_it_runs(found.invocation, "--timeout")]
    return [*commands, find_iree_commit(subject, f"{_tag(step.before)}..{_tag(step.after)}", rest)]


def _between_commits(found: Bisection, step: RevisionStep) -> list[Command]:
    before, after = step.before[:COMMIT_DIGITS], step.after[:COMMIT_DIGITS]
    are_irees = bool(_value_of("--build-command", found))
    folder = _value_of("--repository", found) if are_irees else _folder_of(found)
    git = ["git", "-C", folder] if folder not in ("", ".") else ["git"]
    commands = [Command("See what changed", shlex.join([*git, "diff", before, after]))]
    if not are_irees and _has_slower_kernels(found, step):
        checkout = shlex.join([*git, "checkout", after])
        line = f"{checkout} && {_presubmit(found, step, '--base', before)}"
        commands.append(Command("Compare its two sides (detaches HEAD)", line))
    return commands


def _presubmit(found: Bisection, step: RevisionStep, *sides: str) -> str:
    """For a slowdown, it prints the `explain` command."""
    source = ["--source", folder] if (folder := _folder_of(found)) != "." else []
    options = only_options(found.invocation.options, (*DEVICE_OPTIONS, "--tool-dir", "--timeout"))
    return command_line("presubmit", *source, *sides, "--", "--filter", step.case, *options)


def _has_slower_kernels(found: Bisection, step: RevisionStep) -> bool:
    return not found.invocation.is_model and found.metric == "latency" and step.ratio > 1


def _is_still_broken(found: Bisection, step: RevisionStep) -> bool:
    latest = [each for each in found.steps if each.case == step.case][-1]
    return step.status == "stopped" and step is latest


def _folder_of(found: Bisection) -> str:
    subject = Path(found.invocation.subject)
    is_file = found.invocation.is_model or subject.name == "CMakeLists.txt"
    return path_argument(str(subject.parent if is_file else subject))


def _value_of(name: str, found: Bisection) -> str:
    given = only_options(found.invocation.options, [name])
    return given[-1].partition("=")[2] if given else ""


def _tag(release: str) -> str:
    """In IREE's repository."""
    return f"iree-{release}" if "rc" in release else f"v{release}"
