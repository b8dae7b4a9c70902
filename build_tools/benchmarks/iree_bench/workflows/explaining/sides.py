"""One side of the case that is explained: its record, and how to compile its model again."""

import re
from typing import NamedTuple

from iree_bench.errors import BenchError, InputError
from iree_bench.timing.cases import Case, CaseError, load_case
from iree_bench.timing.compiles import Recipe, recipe_of, unchanged_compiler
from iree_bench.toolchain.compiler import Compiler
from iree_bench.toolchain.flags import name_and_value
from iree_bench.tree.manifest import CaseRecord, ModuleRecord
from iree_bench.tree.reader import Tree
from iree_bench.workflows.privacy import is_private

CONFIGURED = "executable-configurations"  # The phase at which dispatches are written out.
# These say what the model's call is, or name its files.
_OF_THE_CALL = re.compile(r"module|function|input|parameters|(expected_)?output|batch_size|device")


class ExplainedSide(NamedTuple):
    name: str  # "base" or "new".
    record: CaseRecord
    module: ModuleRecord
    case: Case
    recipe: Recipe
    compiler: Compiler

    @property
    def program_flags(self) -> list[str]:
        """Those that can be published, so that the script builds the programs that were timed."""
        named = ((flag, name_and_value(flag)[0]) for flag in self.recipe.quiet_flags)
        flags = [flag for flag, name in named if not is_private(flag) and "parameter" not in name]
        # A program is configured already, and some do not survive being configured twice.
        return [*flags, f"--compile-from={CONFIGURED}"]

    @property
    def runtime_flags(self) -> list[str]:
        return [f for f in self.case.flags if not _OF_THE_CALL.fullmatch(name_and_value(f)[0])]

    @property
    def program_runtime_flags(self) -> list[str]:
        return [f for f in self.runtime_flags if not is_private(f) and f not in self.case.files]


def open_side(name: str, tree: Tree, case_id: str) -> ExplainedSide:
    if (record := tree.by_id.get(case_id)) is None:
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
    return ExplainedSide(name, record, module, case, recipe, unchanged_compiler(case, recipe))
