"""Opening a tree, wherever it has been moved."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from iree_bench import stored
from iree_bench.errors import InputError
from iree_bench.files import stays_inside
from iree_bench.text import some_of
from iree_bench.toolchain.compiler import compile_command, shell_command
from iree_bench.toolchain.tools import COMPILER
from iree_bench.tree import manifest
from iree_bench.tree.manifest import BuildTools, CaseRecord, Manifest, ModuleRecord
from iree_bench.tree.ownership import declared_ids, hand_made_ids

_WHAT = "the manifest of a benchmark tree"


@dataclass(frozen=True)
class Tree:
    root: Path
    cases: list[CaseRecord]
    modules: dict[str, ModuleRecord] = field(default_factory=dict)
    compile_cpu_s: dict[str, float] = field(default_factory=dict)
    # Known only while the tree still lies in its build directory.
    tools: BuildTools | None = None
    not_built: frozenset[str] = frozenset()
    twins: dict[str, ModuleRecord] = field(default_factory=dict)

    @cached_property
    def by_id(self) -> dict[str, CaseRecord]:
        return {case.id: case for case in self.cases}

    def module_of(self, case: CaseRecord) -> ModuleRecord | None:
        """The record with this case's own source and flags, even where cases share a vmfb."""
        return self.twins.get(case.twin) or self.modules.get(case.module)

    def compile_command(self, module: str, output: str) -> str:
        """A shell command that compiles a module, or a case's `compile_key`, into `output`."""
        record = self.twins.get(module) or self.modules[module]
        if self.tools is None:
            words = [COMPILER, record.input, *record.flags, "-o", output]
            return shell_command(record.environment, words)
        compiler, folder = Path(self.tools.compiler), self.root.parent / record.work_folder
        return compile_command(
            compiler, folder, record.input, record.flags, output, record.environment
        )


def open_tree(path: Path) -> Tree:
    """Open a build directory or a benchmark_suites folder."""
    if not path.is_dir():
        state = "is a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {state}. Give a build directory or a benchmark_suites folder.")
    inside = path / manifest.TREE_FOLDER
    root = (inside if inside.is_dir() else path).resolve()
    if (root / manifest.MANIFEST_FILE).exists():
        contents = read_manifest(root)
        times = stored.read_optional(root / manifest.COMPILE_TIMES_FILE, dict[str, float])
        tools = stored.read_optional(root.parent / manifest.BUILD_TOOLS_FILE, BuildTools)
        return Tree(
            root,
            contents.cases + _hand_made(root, declared_ids(contents)),
            contents.modules,
            times or {},
            tools,
            frozenset(contents.not_built),
            contents.twins,
        )
    # A tree that was put together by hand, with scripts/generate_flagfile.py.
    cases = _hand_made(root, set())
    if not cases:
        raise InputError(
            f"{path} holds no benchmark suites. Give a build directory or a benchmark_suites "
            f"folder; to make one: cmake --build BUILD_DIR --target iree-benchmark-suites"
        )
    return Tree(root, cases)


def read_manifest(root: Path) -> Manifest:
    path = root / manifest.MANIFEST_FILE
    contents = stored.convert(path, stored.read_json(path, _WHAT), Manifest, _WHAT, manifest.FORMAT)
    for case in contents.cases:
        for name in (case.id, *(case.expectation.files if case.expectation else ())):
            if not stays_inside(name):
                raise InputError(f'{path} names "{name}", outside the tree. Build the tree again.')
    return contents


def matching_ids(ids: list[str], pattern: str | None) -> list[str]:
    """The ids in which a regular expression is found. To match none is an error.

    A whole id stands for that case alone, whatever characters it holds.
    """
    if pattern is None:
        return ids
    if pattern in ids:
        return [pattern]
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise InputError(
            f'"{pattern}" is not a regular expression: {error}. Put \\ before * + ( and [.'
        ) from error
    matches = [case_id for case_id in ids if expression.search(case_id)]
    if not matches:
        raise InputError(
            f'The pattern "{pattern}" matches no case. It is searched for in ids such as '
            f"{some_of(ids, 2)}. See them all with: iree-bench list TREE"
        )
    return matches


def _hand_made(root: Path, declared: set[str]) -> list[CaseRecord]:
    return [CaseRecord(case_id, "built") for case_id in hand_made_ids(root, declared)]
