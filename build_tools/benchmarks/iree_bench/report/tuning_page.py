"""A search's result as a page."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from iree_bench.report.commands import (
    Command,
    command_line,
    how_it_runs,
    path_argument,
    reduce_command,
)
from iree_bench.report.frame import Opening, Tone, render_page
from iree_bench.report.ratios import describe_ratio
from iree_bench.report.tuning import final_times, headline
from iree_bench.workflows.tuning.outcome import Fate, Tuning

# The words that page.css has a colour and a sign for.
_LOOKS: dict[Fate, str] = {
    "works": "ok",
    "wrong": "failed",
    "not tried": "skipped",
    "needed": "ok",
}
_TONES: dict[str, Tone] = {
    "faster": "good",
    "repaired": "unsure",
    "unconfirmed": "unsure",
    "untried": "unsure",
    "failed": "bad",
}
_TICKS = (1.05, 1.1, 1.25, 1.5, 2, 3, 5, 10, 20, 50, 100)
_TICK_GAP = 13  # Of a plot that is 100 wide.


class Axis(NamedTuple):
    """Ratios on a logarithmic scale, from 0 to 100."""

    low: float
    high: float

    @classmethod
    def holding(cls, ratios: Sequence[float]) -> "Axis":
        low, high = math.log(min([0.95, *ratios])), math.log(max([1.05, *ratios]))
        margin = 0.06 * (high - low)
        return cls(low - margin, high + margin)

    def at(self, ratio: float) -> float:
        share = (math.log(ratio) - self.low) / (self.high - self.low)
        return round(100 * min(1, max(0, share)), 2)

    def ticks(self) -> list[float]:
        ticks = [1.0]
        for tick in (ratio for factor in _TICKS for ratio in (factor, 1 / factor)):
            is_apart = all(abs(self.at(tick) - self.at(other)) > _TICK_GAP for other in ticks)
            if is_apart and 0 < self.at(tick) < 100:
                ticks.append(tick)
        return ticks


def can_be_drawn(result: Tuning) -> bool:
    """Whether it has a first build, and ratios that have a logarithm."""
    figures = [result.ratio, *(result.interval or ()), result.baseline.ms if result.baseline else 1]
    for each in result.tried:
        figures += [each.ratio, each.ms, *(each.interval or ())]
    return bool(result.tried) and all(figure is None or figure > 0 for figure in figures)


def render_tuning_page(result: Tuning) -> str:
    timed = [each for each in result.tried if each.ratio and each.ms]
    baseline = None
    if result.baseline and timed and timed[0].ms:
        baseline = result.baseline.ms / timed[0].ms
    opening = Opening(
        "tuning",
        headline(result),
        _TONES.get(result.outcome, "plain"),
        lead=_beside_baseline(result),
        commands=_next_commands(result),
        summary=[
            result.model,
            result.machine,
            result.compiler and f"IREE {result.compiler.partition(' @ ')[0]}",
            f"{result.seconds:.0f} s of {result.budget_s:g} s",
        ],
        notes=result.notes,
    )
    return render_page(
        "tuning.html.j2",
        opening,
        result=result,
        times=final_times(result),
        axis=Axis.holding([r for r in (baseline, *(each.ratio for each in timed)) if r]),
        baseline=baseline,
        looks=_LOOKS,
    )


def _beside_baseline(result: Tuning) -> str:
    if not (own := result.baseline):
        return ""
    return f"Its best build: {describe_ratio(own.versus.ratio, own.versus.interval, own.name)}."


def _next_commands(result: Tuning) -> list[Command]:
    """None without the model's options: a command that lacks them would time other work."""
    if not result.invocation.subject:
        return []
    model, given = path_argument(result.invocation.subject), result.invocation.options
    options = how_it_runs(result.invocation)
    is_open = result.outcome in ("unconfirmed", "untried")
    if is_open or (result.needed_budget_s and result.outcome in ("failed", "defaults")):
        kept = [option for option in given if not option.startswith("--budget=")]
        budget_s = result.needed_budget_s or 4 * result.budget_s
        line = command_line("tune", model, *kept, f"--budget={budget_s:g}")
        return [Command("Search for longer", line)]
    if result.outcome == "failed":
        return [reduce_command(result.invocation)]
    if result.threads != result.tried[0].threads:
        options = [option for option in options if not option.startswith("--threads=")]
        options.append(f"--threads={result.threads}")
    options += [f"--compile-flag={flag}" for flag in result.flags]
    purpose = "Run it" if result.outcome == "defaults" else "Run it tuned"
    return [Command(purpose, command_line("run", model, *options))]
