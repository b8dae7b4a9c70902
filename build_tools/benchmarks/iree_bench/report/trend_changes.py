"""What changed across a step of a trend, and the command that narrows it down."""

import msgspec

from iree_bench.compare.trend import CaseTrend, Step, Trend, TrendRun
from iree_bench.report.commands import COMMIT_DIGITS, Command, bisections
from iree_bench.results.runs import CaseResult, Results
from iree_bench.toolchain.identity import Toolchain
from iree_bench.tree.manifest import IREE

_DIGEST_DIGITS = 8


class Suspects(msgspec.Struct, frozen=True):
    ranges: list[str]  # Such as "commits 1a2b..3c4d" and "compiler 3.8.0..3.9.0".
    remarks: list[str]
    commands: list[Command]


def suspects_of(trend: Trend, case: CaseTrend, step: Step) -> Suspects:
    runs = [trend.runs[position] for position in step.span]
    old, new = (run.results for run in runs)
    before, after = filter(None, (case.results[position] for position in step.span))
    ranges = _ranges(old, new, before, after)
    remarks = [f"{run.name} had uncommitted changes." for run in runs if run.results.dirty]
    compilers = [_compiler(old), _compiler(new)]
    commits = [old.commit, new.commit]
    commands = bisections(new.invocation, case.id, commits, compilers, "", step.ratio)
    if before.fingerprint and before.fingerprint == after.fingerprint:
        remarks = ["Both ends ran the same module, flags, inputs and runtime: suspect the machine."]
        commands = []
    elif not ranges and new.commit and old.commit:
        remarks.append("Both ends have the same commit and tools.")
    ranges = ranges or [f"runs {runs[0].name} to {runs[1].name}"]
    return Suspects(ranges, remarks, commands if after.engine == IREE else [])


def date_of_run(results: Results) -> str:
    """The day of its commit, where that is known."""
    return (results.commit_date or results.created)[:10]


def run_label(run: TrendRun) -> str:
    date = date_of_run(run.results)
    return f"{run.name} ({date})" if date else run.name


def _ranges(old: Results, new: Results, before: CaseResult, after: CaseResult) -> list[str]:
    ends = {"commits": (old.commit[:COMMIT_DIGITS], new.commit[:COMMIT_DIGITS])}
    compiler = _told_apart(_compiler(old), _compiler(new))
    runtime = _told_apart(_runtime(old), _runtime(new))
    if after.engine != IREE:
        ends["baseline"] = before.settings, after.settings
    elif compiler == runtime:
        ends["compiler and runtime"] = compiler
    else:
        ends |= {"compiler": compiler, "runtime": runtime}
    return [f"{what} {a}..{b}" for what, (a, b) in ends.items() if a and b and a != b]


def _told_apart(old: Toolchain, new: Toolchain) -> tuple[str, str]:
    """By version; two builds of one version by commit; and two of one commit by their bytes."""
    for a, b in (
        (old.version, new.version),
        (old.commit[:COMMIT_DIGITS], new.commit[:COMMIT_DIGITS]),
        (_build(old), _build(new)),
    ):
        if a and b and a != b:
            return a, b
    return "", ""


def _build(tool: Toolchain) -> str:
    return tool.digest and f"build-{tool.digest[:_DIGEST_DIGITS]}"


def _compiler(results: Results) -> Toolchain:
    """The first release stored only `tools`."""
    if results.compiler != Toolchain():
        return results.compiler
    return Toolchain.of_compiler(results.tools.get("compiler", ""), "")


def _runtime(results: Results) -> Toolchain:
    if results.runtime != Toolchain():
        return results.runtime
    return Toolchain(results.tools.get("runtime", "").removeprefix("unknown"))
