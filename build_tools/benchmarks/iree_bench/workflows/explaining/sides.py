"""One side of the case that is explained: its tree, and how to compile its model again."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from iree_bench import processes
from iree_bench.digests import DigestMemo
from iree_bench.errors import BenchError, InputError
from iree_bench.processes import Finished
from iree_bench.text import count, indent
from iree_bench.timing.cases import Case, CaseError, load_case
from iree_bench.timing.compiles import Recipe, recipe_of
from iree_bench.toolchain.compiler import Compiler, environment_for
from iree_bench.toolchain.flags import name_and_value
from iree_bench.tree.manifest import IREE, STATE_FOLDER, CaseRecord, ModuleRecord
from iree_bench.tree.reader import Tree, matching_ids
from iree_bench.workflows.privacy import is_private

CONFIGURED = "executable-configurations"  # The phase at which dispatches are written out.
_COMPILE_TIMEOUT_S = 4 * 3600
_MOST_LISTED = 10
# These write files or change how IR is printed. None changes a dispatch's code.
_ONLY_WRITES = re.compile(r"dump|print|elide|reproducer|remarks|timing|listing|log-")
# These say what the model's call is, or name its files.
_OF_THE_CALL = re.compile(r"module|function|input|parameters|(expected_)?output|batch_size|device")


class ExplainedSide(NamedTuple):
    name: str  # "base" or "new".
    tree: Tree
    record: CaseRecord
    module: ModuleRecord
    case: Case
    recipe: Recipe
    compiler: Compiler

    @property
    def compile_flags(self) -> list[str]:
        flags = self.recipe.flags
        return [flag for flag in flags if not _ONLY_WRITES.search(name_and_value(flag)[0])]

    @property
    def program_flags(self) -> list[str]:
        """Those that can be published, so that the script builds the programs that were timed."""
        named = ((flag, name_and_value(flag)[0]) for flag in self.compile_flags)
        flags = [flag for flag, name in named if not is_private(flag) and "parameter" not in name]
        # A program is configured already, and some do not survive being configured twice.
        return [*flags, f"--compile-from={CONFIGURED}"]

    @property
    def runtime_flags(self) -> list[str]:
        return [f for f in self.case.flags if not _OF_THE_CALL.fullmatch(name_and_value(f)[0])]

    @property
    def program_runtime_flags(self) -> list[str]:
        return [f for f in self.runtime_flags if not is_private(f) and f not in self.case.files]

    def run(self, command: Sequence[str | Path], folder: Path) -> Finished:
        """Run one of the compiler's programs as the build did."""
        env = environment_for(self.compiler.path) | dict(self.recipe.environment)
        return processes.run(command, timeout_s=_COMPILE_TIMEOUT_S, cwd=folder, env=env)


def choose_case(trees: Sequence[Tree], pattern: str | None) -> str:
    """The one case of IREE's that the pattern matches."""
    records = {record.id: record for tree in trees for record in tree.cases}
    matches = matching_ids(sorted(records), pattern)
    own = [i for i in matches if not (facts := records[i].facts) or facts.engine == IREE]
    if not own:
        raise InputError("A baseline has no dispatches to explain. Give the id of an IREE case.")
    if own[1:]:
        more = [f"and {len(own) - _MOST_LISTED:,} more"] if own[_MOST_LISTED:] else []
        listed = indent("\n".join([*own[:_MOST_LISTED], *more]))
        subject = f'"{pattern}" matches' if pattern else "The trees have"
        raise InputError(
            f"{subject} {count(len(own), 'case')}, and explain takes one. Give --filter a whole "
            f"id:\n{listed}"
        )
    return own[0]


def open_side(name: str, tree: Tree, case_id: str) -> ExplainedSide:
    record = next((record for record in tree.cases if record.id == case_id), None)
    if record is None:
        raise InputError(f"{tree.root} has no {case_id}. Give a case that both trees have built.")
    try:
        case = load_case(tree, record)
    except CaseError as error:
        raise InputError(f"{case_id} cannot be timed in {tree.root}: {error}") from error
    module = tree.module_of(record)
    if module is None or case.module != tree.root / record.module:
        raise InputError(
            f"The flagfile of {case_id} in {tree.root} was written or changed by hand, so its "
            "module's source is not known. Declare the case in a suite, and build it."
        )
    try:
        recipe = recipe_of(case)
    except BenchError as error:
        raise InputError(
            f"{error}\nexplain compiles both sides again, so it needs both build directories, "
            "with their sources and compilers."
        ) from error
    compiler = Compiler(recipe.compiler)
    memo = DigestMemo(tree.root.parent / STATE_FOLDER / "digests.json")
    is_other = recipe.compiler_digest and recipe.compiler_digest != compiler.identity(memo)
    if is_other or compiler.version != module.compiler_version:
        raise InputError(
            f"{compiler.path} has changed since it built {tree.root}, so it would give other "
            "dispatches. Keep each side's tools in a folder of its own, and build the tree again."
        )
    return ExplainedSide(name, tree, record, module, case, recipe, compiler)
