"""Building settings as the variants of one suite, so through the usual caches and cluster."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from iree_bench.errors import BenchError
from iree_bench.files import mapped
from iree_bench.steps.remote.options import EXECUTOR_VARIABLE
from iree_bench.steps.scheduler import job_count
from iree_bench.suite.models import name_of
from iree_bench.suite.plan import ALL_TARGET
from iree_bench.tree.manifest import IREE, CaseRecord
from iree_bench.tree.reader import Tree
from iree_bench.workflows.model_project import build_model_in, model_error, reworded, when_slow
from iree_bench.workflows.model_suite import ModelSuite
from iree_bench.workflows.progress import Say
from iree_bench.workflows.tuning.clock import Clock
from iree_bench.workflows.tuning.settings import Setting

# A group's target keeps the work that this build does not use, and so a compile's timeout.
_GROUP = "tuning"
_BATCH_ON_A_CLUSTER = 8


class Built(NamedTuple):
    tree: Tree
    record: CaseRecord

    @property
    def error(self) -> str:
        return reworded(self.record.cause or self.record.reason)

    @property
    def code(self) -> str:
        return self.record.failure.code if self.record.failure else ""

    @property
    def timed_out(self) -> bool:
        return self.code == "compile-timeout"

    @property
    def compile_s(self) -> float | None:
        return self.tree.compile_cpu_s.get(self.record.compile_key)

    def mentions(self, pattern: bytes) -> bool:
        """Whether the imported MLIR may have such operators. Bytecode holds their names too."""
        module = self.tree.module_of(self.record)
        if not module or not self.tree.tools:
            return True
        source = self.tree.root.parent / module.work_folder / module.input
        with mapped(source) as data:
            return bool(re.search(pattern, data))


class Builder:
    """Every build is under XFAIL, which makes the caches remember failures as well as modules."""

    def __init__(self, suite: ModelSuite, folder: Path, clock: Clock, say: Say) -> None:
        self.batch_size = job_count()
        if EXECUTOR_VARIABLE in os.environ:
            self.batch_size = max(self.batch_size, _BATCH_ON_A_CLUSTER)
        self._suite = suite
        self._folder = folder
        self._clock = clock
        self._say = say
        # A timeout is remembered with its TIMEOUT, so this must not depend on the time left.
        self._timeout_s = clock.budget_s / 2

    @property
    def limit_s(self) -> float | None:
        """For one compile. None if the user set it, since no budget then changes it."""
        return None if self._suite.compile_timeout_s else self._timeout_s

    def build_plain(self) -> Built:
        """Raise unless the model is there, and other flags could make a difference."""
        setting = Setting((), self._suite.threads)
        plain = self._build([setting], setting.threads, self._clock.left_s)[""]
        # XFAIL also excuses a failed import, which no compile flag cures.
        if plain.record.state == "failed" or plain.code == "import-error":
            raise model_error(self._folder / "build", BenchError(plain.error))
        if plain.compile_s is not None:
            self._timeout_s = self._clock.limit_for(plain.compile_s)
        return plain

    def build(self, new: Sequence[Setting], kept: Sequence[Setting], seconds: float) -> list[Built]:
        """`new` have one thread count. The tree loses the modules of all but `new` and `kept`.

        Raise BuildTimeoutError after `seconds`.
        """
        cases = self._build([*kept, *new], new[0].threads, seconds)
        return [cases[setting.variant] for setting in new]

    def _build(self, settings: Sequence[Setting], threads: int, seconds: float) -> dict[str, Built]:
        # A timeout is remembered with this reason, so a search with another budget tries again.
        reason = f"These flags are on trial in a search of {self._clock.budget_s:g} s."
        keywords = {
            "GROUP_NAME": [_GROUP],
            "TIMEOUT": [f"{self._suite.compile_timeout_s or math.ceil(self._timeout_s):g}"],
            "XFAIL": [name_of({"SOURCE": [self._suite.source]}), reason],
        }
        variants = {each.variant: each.flags for each in settings if each.flags}
        suite = replace(self._suite, threads=threads, variants=variants, keywords=keywords)
        target, say = f"{ALL_TARGET}-{_GROUP}", when_slow(self._say, warns=True)
        tree = build_model_in(self._folder, suite, say, target=target, timeout_s=seconds)
        return {
            case.facts.variant: Built(tree, case)
            for case in tree.cases
            if case.facts and case.facts.engine == IREE
        }
