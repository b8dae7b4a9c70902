"""The one call that CMake makes at the end of configuration."""

import os
import re
import sys
from pathlib import Path

import msgspec

from iree_bench.errors import InputError
from iree_bench.files import write_atomically
from iree_bench.suite import plan
from iree_bench.suite.arguments import RuleCall, read_declarations
from iree_bench.suite.planner import Planner
from iree_bench.suite.settings import ignored_exports, parse_settings
from iree_bench.text import count, indent
from iree_bench.toolchain.compiler import Compiler
from iree_bench.toolchain.tools import COMPILER, find_compiler

# A CMake target costs 14 kB, and more time the more there are. docs/rule.md states this limit.
_MAX_FULL_TARGETS = 1000


def configure(source_dir: Path, build_dir: Path) -> str:
    """Write the plan and the list of targets. Return the lines for CMake's output."""
    settings, calls = _read(source_dir, build_dir)
    for warning in ignored_exports(settings, source_dir, build_dir):
        print(warning, file=sys.stderr)
    planner = _planned(settings, calls, source_dir, names_only=settings.builds_compiler)
    result = planner.plan()
    write_atomically(build_dir / plan.PLAN_FILE, msgspec.msgpack.encode(result))
    write_atomically(build_dir / plan.TARGETS_FILE, _as_cmake(planner))

    cases = sum(len(suite.cases) for suite in result.suites)
    contents = f"{count(cases, 'case')}, {count(len(result.modules), 'module')}"
    if any(suite.baselines for suite in result.suites):
        contents += ", and their baselines"
    if settings.builds_compiler:
        contents = f"for the {COMPILER} that this project builds"
    lines = [f"-- Benchmark suites: {contents}; build them with --target {plan.ALL_TARGET}"]
    if notes := planner.translator.notes:
        lines += ["-- Old spellings, translated:", indent(indent("\n".join(notes)))]
    return "\n".join(lines)


def plan_for_build(build_dir: Path, built_tools: str) -> plan.Plan:
    """The configure's plan; or, where the project builds the compiler, one that is made now.

    `built_tools` is the folder of the project's iree-compile target, if it has one.
    """
    configured = plan.read_plan(build_dir)
    if not configured.settings.builds_compiler:
        return configured
    source_dir = Path(configured.source_dir)
    settings, calls = _read(source_dir, build_dir)
    settings = msgspec.structs.replace(settings, host_bin_dir=settings.host_bin_dir or built_tools)
    return _planned(settings, calls, source_dir, names_only=False).plan()


def _read(source_dir: Path, build_dir: Path) -> tuple[plan.Settings, list[RuleCall]]:
    variables, calls = read_declarations(_read_text(build_dir / plan.DECLARATIONS_FILE))
    return parse_settings(variables, source_dir), calls


def _planned(
    settings: plan.Settings, calls: list[RuleCall], source_dir: Path, *, names_only: bool
) -> Planner:
    host_bin_dir = Path(settings.host_bin_dir) if settings.host_bin_dir else None
    compiler = Path(COMPILER) if names_only else find_compiler(host_bin_dir)
    planner = Planner(settings, Compiler(compiler), source_dir)
    for call in calls:
        planner.add(call, names_only=names_only)
    return planner


def _as_cmake(planner: Planner) -> str:
    targets = planner.cmake_targets()
    lists = {
        "first_targets": targets[:_MAX_FULL_TARGETS],
        "further_targets": targets[_MAX_FULL_TARGETS:],
        "files_read": sorted(map(str, planner.translator.response_files)),
    }
    lines = []
    for name, items in lists.items():
        escaped = (re.sub(r'[\\"$;]', r"\\\g<0>", item) for item in items)
        lines.append(f'set({name} "{";".join(escaped)}")\n')
    return "".join(lines)


def _read_text(path: Path) -> str:
    content = path.read_bytes()
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        record = content[: error.start].rpartition(b"\x1e")[2]
        file = os.fsdecode(record.partition(b"\x1f")[0]) or "A setting"
        raise InputError(f"{file} has text that is not UTF-8. Save it as UTF-8.") from error
