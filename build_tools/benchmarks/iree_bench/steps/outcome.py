"""What a build did, and how it says so at the end."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from iree_bench.errors import BenchError
from iree_bench.steps.cache.store import Origin
from iree_bench.steps.context import RejectedError
from iree_bench.steps.reduce_hint import reduce_hint
from iree_bench.suite.plan import Suite, read_plan
from iree_bench.text import count, indent, shorten, some_of

_MAX_SHOWN_FAILURES = 10
_MAX_SHOWN_INPUTS = 10


@dataclass
class Outcome:
    tree: Path
    cases: int = 0
    tree_changed: bool = False
    imported: int | None = None  # Set by a build that only imports.
    origins: Counter[Origin] = field(default_factory=Counter)
    compiled_remotely: int = 0
    # One model's failure is the same error for each of its suites.
    failures: dict[BenchError, list[Suite]] = field(default_factory=dict)
    expected_failures: dict[str, BenchError] = field(default_factory=dict)
    unexpected_passes: dict[str, None] = field(default_factory=dict)
    # The types of each model's inputs, by its folder. Flags can give one model several.
    inputs: dict[tuple[str, tuple[str, ...]], None] = field(default_factory=dict)

    def add_failure(self, suite: Suite, error: BenchError) -> None:
        self.failures.setdefault(error, []).append(suite)

    def add_unfit_baseline(self, origin: str, engine: str, reason: str) -> None:
        """No module has failed, so this failure has no suites."""
        self.failures[BenchError(f"{origin}: BASELINES {engine} does not fit. {reason}")] = []

    def add_expected_failure(self, suite: Suite, reason: str, error: BenchError) -> None:
        cause = shorten(error.first_line, 160)
        text = f"{suite.title} for {suite.target_label}: {reason}\n  {cause}"
        self.expected_failures[text] = error

    def add_unexpected_pass(self, suite: Suite) -> None:
        self.unexpected_passes[f"{suite.title} for {suite.target_label} ({suite.origin})"] = None

    def describe_failures(self) -> str:
        blocks = []
        for error, suites in list(self.failures.items())[:_MAX_SHOWN_FAILURES]:
            if not suites:
                blocks.append(f"error: {error}")
                continue
            targets = some_of(dict.fromkeys(suite.target_label for suite in suites), 4)
            heading = f"error: {suites[0].origin}: {suites[0].title} cannot be built for {targets}."
            lines = filter(None, [str(error), self._next_step(suites[0], error)])
            blocks.append("\n".join([heading, *map(indent, lines)]))
        if (hidden := len(self.failures) - len(blocks)) > 0:
            blocks.append(
                f"error: {count(hidden, 'more failure')}. See: iree-bench list {self.tree}"
            )
        return "\n\n".join(blocks)

    def _next_step(self, suite: Suite, error: BenchError) -> str:
        if not isinstance(error, RejectedError):
            return ""
        plan = read_plan(self.tree.parent)
        module = plan.modules[suite.module]
        return reduce_hint(plan.models[module.model], module, error.code)

    def _describe_inputs(self) -> list[str]:
        shown = islice(self.inputs, _MAX_SHOWN_INPUTS)
        lines = [f"Inputs of {model}: {some_of(types) or 'none'}" for model, types in shown]
        if (hidden := len(self.inputs) - len(lines)) > 0:
            lines.append(f"For those of {hidden:,} more, see: iree-bench list {self.tree}")
        return lines

    def summary(self) -> str:
        if self.imported is not None:
            return f"{count(self.imported, 'model')} imported, {len(self.failures)} failed."
        lines = self._describe_inputs()
        if self.expected_failures:
            lines += [
                "Expected failures (XFAIL):",
                *(indent(x) for x in self.expected_failures),
            ]
        if self.unexpected_passes:
            lines += [
                "These now compile; remove their XFAIL:",
                *(f"  {x}" for x in self.unexpected_passes),
            ]
        compiled = self.origins["made"]
        work = f"{compiled:,} compiled"
        if self.compiled_remotely:
            work += f" ({self.compiled_remotely:,} remotely)"
        work += f", {self.origins.total() - compiled:,} reused"
        if caches := [
            f"{n:,} from the {place}" for place, n in self.origins.items() if "cache" in place
        ]:
            work += f" ({', '.join(caches)})"
        if failed := sum(map(bool, self.failures.values())):
            work += f", {failed:,} failed"
        state = "" if self.tree_changed or self.failures else ", up to date"
        lines.append(f"Modules: {work}. {count(self.cases, 'case')} in {self.tree}{state}.")
        return "\n".join(lines)
