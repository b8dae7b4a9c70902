"""Compiling both sides again, here and at once on one core, to compare their CPU times.

The times that a build records cannot gate: each met other noise, and one that came from a cache
may be another machine's.
"""

import random
import re
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from iree_bench.devices.host import pinned_to, usable_cores
from iree_bench.digests import DigestMemo
from iree_bench.errors import BenchError, InputError
from iree_bench.files import file_digest
from iree_bench.processes import Child, Finished
from iree_bench.steps.compile.errors import explain_failure
from iree_bench.steps.compile.flags import exporting_beside
from iree_bench.timing.admission import Entrant
from iree_bench.timing.cases import Case, CaseError
from iree_bench.timing.readers import Reader, blaming
from iree_bench.toolchain.compiler import Compiler, environment_for
from iree_bench.toolchain.flags import name_and_value
from iree_bench.tree.manifest import DIGESTS_FILE

_TIMEOUT_S = 4 * 3600
BETWEEN_PASSES = "(between the passes)"
# These write files or change how IR is printed. None changes a dispatch's code.
_ONLY_WRITES = re.compile(r"dump|print|elide|reproducer|remarks|timing|listing|log-")
_TIMING_FLAGS = ("--mlir-disable-threading", "--mlir-timing", "--mlir-timing-display=list")
# A line is its seconds, their share, and a name. The totals of nested pipelines are no passes.
_PASS = re.compile(
    r"^ +([\d.]+) \( *[\d.]+%\) +(?!root$|Total$|Pipeline Coll|')(\S.*)$", re.MULTILINE
)


class Recipe(NamedTuple):
    """How a module was compiled."""

    compiler: Path
    folder: Path
    input: str
    flags: tuple[str, ...]
    environment: tuple[tuple[str, str], ...]
    module: Path
    compiler_digest: str

    @property
    def work(self) -> tuple[object, ...]:
        """Equal for two compiles that do the same. A work folder is named by what it holds."""
        return (
            self.compiler_digest or self.compiler.resolve(),
            self.folder.name,
            self.flags,
            self.environment,
            self.module.name,
        )

    @property
    def quiet_flags(self) -> list[str]:
        return [flag for flag in self.flags if not _ONLY_WRITES.search(name_and_value(flag)[0])]

    def start(self, command: Sequence[str | Path], folder: Path) -> Child:
        """Start one of the compiler's programs as the build did."""
        env = environment_for(self.compiler) | dict(self.environment)
        return Child(command, timeout_s=_TIMEOUT_S, cwd=folder, env=env)

    def run(self, command: Sequence[str | Path], folder: Path) -> Finished:
        with self.start(command, folder) as child:
            return child.wait()

    def compile_again(self, model: Path, output: Path, *more_flags: str) -> None:
        flags = [*exporting_beside(output, self.quiet_flags), *more_flags]
        if not (finished := self.run([self.compiler, model, *flags, "-o", output], self.folder)).ok:
            cause = explain_failure(finished, Compiler(self.compiler), flags)
            raise BenchError(
                f"The model of {self.module} does not compile again: {cause}\nBuild the tree "
                "again, and check that the files which its flags name are still there."
            )


def recipe_of(case: Case) -> Recipe:
    module, tools = case.record, case.tools
    if module is None or tools is None:
        raise CaseError(f"{case.root} is not in its build directory, where its sources are.")
    recipe = Recipe(
        Path(tools.compiler),
        case.root.parent / module.work_folder,
        module.input,
        tuple(module.flags),
        tuple(sorted(module.environment.items())),
        case.module,
        tools.compiler_digest,
    )
    for path in (recipe.compiler, recipe.folder / recipe.input):
        if not path.is_file():
            raise CaseError(f"{path} is gone. Build the tree again.")
    return recipe


def unchanged_compiler(case: Case, recipe: Recipe) -> Compiler:
    compiler, memo = Compiler(recipe.compiler), DigestMemo(case.root.parent / DIGESTS_FILE)
    is_other = recipe.compiler_digest and recipe.compiler_digest != compiler.identity(memo)
    if is_other or not case.record or compiler.version != case.record.compiler_version:
        raise InputError(
            f"{compiler.path} has changed since it built {case.root}, so it would give other "
            "dispatches. Keep each tree's tools in a folder of its own, and build it again."
        )
    return compiler


class Compiles(Reader):
    budget_s = 30.0
    fewest_rounds = 6  # The budget holds one or two compiles of a real model, too few to pass.

    def __init__(self, entrants: Sequence[Entrant]) -> None:
        self._recipes = [recipe_of(each.case) for each in entrants]
        # The seconds of each pass, over all rounds.
        self.passes: list[dict[str, float]] = [defaultdict(float) for _ in entrants]

    def round(self) -> list[float]:
        core, seconds = random.choice(usable_cores()), [0.0] * len(self._recipes)
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="iree-bench-")))
            children = {}
            for side in random.sample(range(len(seconds)), len(seconds)):
                with pinned_to([core]):
                    child = _start(self._recipes[side], scratch / str(side))
                    children[side] = stack.enter_context(child)
            for side, child in children.items():
                with blaming(side):
                    seconds[side] = self._cpu_s(side, child.wait(), scratch / str(side))
        return seconds

    def _cpu_s(self, side: int, finished: Finished, module: Path) -> float:
        recipe = self._recipes[side]
        if not finished.ok:
            raise CaseError(f"{recipe.compiler} {finished.ending}: {finished.last_line}")
        if file_digest(module) != file_digest(recipe.module):
            raise CaseError(
                f"{recipe.compiler} no longer gives {recipe.module.name}, so it is not the "
                "compiler that built it. Keep each side's tools in a folder of its own."
            )
        for time, name in _PASS.findall(finished.stderr):
            self.passes[side][BETWEEN_PASSES if name == "Rest" else name] += float(time)
        return finished.cpu_s


def _start(recipe: Recipe, output: Path) -> Child:
    flags = [*exporting_beside(output, recipe.flags), *_TIMING_FLAGS]
    return recipe.start([recipe.compiler, recipe.input, *flags, "-o", output], recipe.folder)
