"""Compiling both sides again, here and at once on one core, to compare their CPU times.

The times that a build records cannot gate: each met other noise, and one that came from a cache
may be another machine's.
"""

import random
import re
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from iree_bench.compare.comparison import MetricChange
from iree_bench.compare.dispatches import blame_dispatches
from iree_bench.devices.host import pinned_to, usable_cores
from iree_bench.errors import BenchError
from iree_bench.files import file_digest
from iree_bench.processes import Child
from iree_bench.steps.compile.flags import exporting_beside
from iree_bench.timing.sequential import Budget, decide
from iree_bench.toolchain.compiler import environment_for
from iree_bench.tree.manifest import CaseRecord
from iree_bench.tree.reader import Tree

_BUDGET_S = 30.0
# That time holds one or two compiles of a real model, and so few could never pass.
_FEWEST_PAIRS = 6
_TIMEOUT_S = 4 * 3600
_BETWEEN = "(between the passes)"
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


def recipe_of(tree: Tree, record: CaseRecord) -> Recipe:
    module = tree.module_of(record)
    if module is None or tree.tools is None:
        raise BenchError(f"{tree.root} is not in its build directory, where its sources are.")
    recipe = Recipe(
        Path(tree.tools.compiler),
        tree.root.parent / module.work_folder,
        module.input,
        tuple(module.flags),
        tuple(sorted(module.environment.items())),
        tree.root / record.module,
        tree.tools.compiler_digest,
    )
    for path in (recipe.compiler, recipe.folder / recipe.input):
        if not path.is_file():
            raise BenchError(f"{path} is gone. Build the tree again.")
    return recipe


def compare_compiles(
    recipes: Sequence[Recipe], threshold: float, budget_s: float | None, error_rate: float
) -> MetricChange:
    seconds: list[list[float]] = [[] for _ in recipes]
    passes: list[dict[str, float]] = [defaultdict(float) for _ in recipes]

    def take() -> list[float]:
        for side, (cpu_s, log) in _compile_together(recipes).items():
            seconds[side].append(cpu_s)
            for time, name in _PASS.findall(log):
                passes[side][_BETWEEN if name == "Rest" else name] += float(time)
        return [side[-1] for side in seconds]

    budget = Budget(budget_s or _BUDGET_S)

    def is_over() -> bool:
        return budget.is_over() and (bool(budget_s) or len(seconds[0]) >= _FEWEST_PAIRS)

    verdict, estimate, _ = decide(budget.rounds(take), threshold, error_rate, is_over)
    base = statistics.median(seconds[0])
    new = base * estimate.ratio
    grown = blame_dispatches(passes[0], passes[1], base * 1000, new * 1000)
    if [each.name for each in grown] == [_BETWEEN]:  # Each run of a pass adds to that time too.
        before, after = ({n: s for n, s in side.items() if n != _BETWEEN} for side in passes)
        rest = grown[0]
        own = blame_dispatches(before, after, base * 1000 - rest.base_ms, new * 1000 - rest.new_ms)
        grown += [replace(each, share=each.share * (1 - rest.share)) for each in own]
    return MetricChange(base, new, estimate.interval, verdict, grown * (verdict == "regressed"))


def _compile_together(recipes: Sequence[Recipe]) -> dict[int, tuple[float, str]]:
    """Each side's CPU seconds and log."""
    core, results = random.choice(usable_cores()), {}
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="iree-bench-")))
        children = {}
        for side in random.sample(range(len(recipes)), len(recipes)):
            with pinned_to([core]):
                children[side] = stack.enter_context(_start(recipes[side], scratch / str(side)))
        for side, child in children.items():
            recipe, finished = recipes[side], child.wait()
            if not finished.ok:
                raise BenchError(f"{recipe.compiler} {finished.ending}: {finished.last_line}")
            if file_digest(scratch / str(side)) != file_digest(recipe.module):
                raise BenchError(
                    f"{recipe.compiler} no longer gives {recipe.module.name}, so it is not the "
                    "compiler that built it. Keep each side's tools in a folder of its own."
                )
            results[side] = finished.cpu_s, finished.stderr
    return results


def _start(recipe: Recipe, output: Path) -> Child:
    flags = exporting_beside(output, recipe.flags)
    return Child(
        [recipe.compiler, recipe.input, *flags, *_TIMING_FLAGS, "-o", output],
        timeout_s=_TIMEOUT_S,
        cwd=recipe.folder,
        env={**environment_for(recipe.compiler), **dict(recipe.environment)},
    )
