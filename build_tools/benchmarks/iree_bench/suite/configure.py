"""The one call that CMake makes at the end of configuration."""

import os
from pathlib import Path

import msgspec

from iree_bench.errors import InputError
from iree_bench.files import write_atomically
from iree_bench.suite import plan
from iree_bench.suite.arguments import read_declarations
from iree_bench.suite.planner import Planner
from iree_bench.suite.settings import parse_settings
from iree_bench.text import count, indent
from iree_bench.toolchain.compiler import Compiler
from iree_bench.toolchain.tools import find_compiler


def configure(source_dir: Path, build_dir: Path) -> str:
    """Write the plan and the list of targets. Return the lines for CMake's output."""
    variables, calls = read_declarations(_read_text(build_dir / plan.DECLARATIONS_FILE))
    settings = parse_settings(variables, source_dir)
    host_bin_dir = Path(settings.host_bin_dir) if settings.host_bin_dir else None
    planner = Planner(settings, Compiler(find_compiler(host_bin_dir)), source_dir)
    for call in calls:
        planner.add(call)
    result = planner.plan()

    # The planner has reduced these names to characters that mean nothing to CMake.
    targets = {target for suite in result.suites for target in suite.targets}
    names = [plan.ALL_TARGET, plan.IMPORT_TARGET, *sorted(targets)]
    write_atomically(build_dir / plan.PLAN_FILE, msgspec.msgpack.encode(result))
    write_atomically(
        build_dir / plan.TARGETS_FILE, "".join(f"_iree_bench_target({name})\n" for name in names)
    )

    cases = sum(len(suite.cases) for suite in result.suites)
    lines = [
        f"-- Benchmark suites: {count(cases, 'case')}, {count(len(result.modules), 'module')}"
        f"; build them with --target {plan.ALL_TARGET}"
    ]
    if notes := planner.translator.notes:
        lines += ["-- Old spellings, translated:", indent(indent("\n".join(notes)))]
    return "\n".join(lines)


def _read_text(path: Path) -> str:
    content = path.read_bytes()
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        record = content[: error.start].rpartition(b"\x1e")[2]
        file = os.fsdecode(record.partition(b"\x1f")[0]) or "A setting"
        raise InputError(f"{file} has text that is not UTF-8. Save it as UTF-8.") from error
