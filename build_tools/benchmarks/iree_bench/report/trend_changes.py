"""What changed across a step of a trend, and the command that narrows it down."""

from typing import TYPE_CHECKING

import msgspec

from iree_bench.report.commands import COMMIT_DIGITS, Command, bisections
from iree_bench.report.frame import format_moment
from iree_bench.results.history import Origin
from iree_bench.results.runs import CaseResult, Results
from iree_bench.toolchain.identity import Toolchain
from iree_bench.tree.manifest import IREE

if TYPE_CHECKING:  # It loads NumPy, which `track` need not wait for.
    from iree_bench.compare.trend import CaseTrend, Step, Trend, TrendRun

_DIGEST_DIGITS = 8


class Suspects(msgspec.Struct, frozen=True):
    ranges: list[str]  # Such as "commits 1a2b..3c4d" and "compiler 3.8.0..3.9.0".
    remarks: list[str]
    commands: list[Command]


def suspects_of(trend: "Trend", case: "CaseTrend", step: "Step") -> Suspects:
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


def run_label(run: "TrendRun") -> str:
    date = date_of_run(run.results)
    return f"{run.name} ({date})" if date else run.name


def run_for_page(name: str, results: Results, machine: int) -> dict[str, object]:
    return {
        "name": name,
        "date": date_of_run(results),
        "created": format_moment(results.created),
        "commit": results.commit,
        "dirty": results.dirty,
        "compiler": results.tools.get("compiler", "").partition(" @ ")[0],
        "machine": machine,
    }


def _ranges(old: Results, new: Results, before: CaseResult, after: CaseResult) -> list[str]:
    first, last = (Origin("", run.commit, _compiler(run), _runtime(run)) for run in (old, new))
    return ranges_between(
        first, last, (before.settings, after.settings) if after.engine != IREE else None
    )


def ranges_between(old: Origin, new: Origin, baseline: tuple[str, str] | None = None) -> list[str]:
    """For a baseline, its own settings stand in place of IREE's tools."""
    ends = {"commits": (old.commit[:COMMIT_DIGITS], new.commit[:COMMIT_DIGITS])}
    compiler = _told_apart(old.compiler, new.compiler)
    runtime = _told_apart(old.runtime, new.runtime)
    if baseline:
        ends["baseline"] = baseline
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
