"""Finding the dispatches that grew, and trying them alone."""

import difflib
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from iree_bench.compare.dispatches import Match, match_by_name, most_of_the_growth
from iree_bench.results.intervals import SUITE_ERROR_RATE
from iree_bench.text import some_of
from iree_bench.timing.stop_rules import UntilDecided
from iree_bench.workflows.explaining.dissecting import Dispatch, Dissection
from iree_bench.workflows.explaining.explanation import SIDES, AloneOutcome, DispatchFacts, Finding
from iree_bench.workflows.explaining.grouping import match_by_source
from iree_bench.workflows.explaining.programs import DispatchPrograms, Ready
from iree_bench.workflows.explaining.timing import AloneTimes, rough_ms, time_alone
from iree_bench.workflows.progress import Say

# Of one side of a group. They all run at once, each with its own buffers.
_MOST_PROGRAMS = 8
# A side whose programs cover less of its time than this cannot be compared.
_ENOUGH_COVERED = 0.9
_MINOR = f"only a group's {_MOST_PROGRAMS} slowest are timed"
_MOST_OPERATIONS = 40
_SLIGHT = 0.05  # Of the model's slowdown.

Times = Sequence[Mapping[str, float]]


class Investigation(NamedTuple):
    dissections: Sequence[Dissection]
    programs: Sequence[DispatchPrograms]
    in_model: Times | None
    slowdown_ms: float
    threshold: float
    budget_s: float | None
    say: Say

    @property
    def has_one_source(self) -> bool:
        base, new = self.dissections
        return base.shares_lines_with(new)

    def findings(self) -> list[Finding]:
        times = self.in_model or self._times_of_all_programs()
        base, new = ({name: self._dispatch(s, name) for name in times[s]} for s in (0, 1))
        matches = match_by_source(base, new) if self.has_one_source else match_by_name(base, new)
        if not self.in_model:  # A dispatch without a time would look like one that is new.
            matches = [m for m in matches if all(times[s][n] for s in (0, 1) for n in m[s])]
        grown = most_of_the_growth(matches, *times)
        error_rate = SUITE_ERROR_RATE / max(1, len(grown))
        return [self._finding(match, share, times, error_rate) for match, share in grown]

    def unranked(self) -> list[str]:
        """The new side's dispatches whose time is not known."""
        names = [] if self.in_model else self.dissections[1].dispatches
        return [name for name in names if isinstance(self._program(1, name), str)]

    def _dispatch(self, side: int, name: str) -> Dispatch:
        return self.dissections[side].dispatches.get(name, Dispatch())

    def _program(self, side: int, name: str) -> Ready | str:
        return self.programs[side].get(name, self._dispatch(side, name))

    def _times_of_all_programs(self) -> Times:
        total = sum(len(dissection.dispatches) for dissection in self.dissections)
        self.say(f"The runtime gives no times by dispatch, so all {total} programs are tried")

        return [
            {name: rough_ms(self._program(side, name)) for name in dissection.dispatches}
            for side, dissection in enumerate(self.dissections)
        ]

    def _finding(self, match: Match, share: float, times: Times, error_rate: float) -> Finding:
        slowest_first = sorted(match.new, key=lambda name: -times[1][name])
        self.say(f"Timing {some_of(slowest_first, 1)} alone")
        tried = [self._programs_of(side, match[side], times[side]) for side in (0, 1)]
        ready = [{n: r for n, r in side.items() if isinstance(r, Ready)} for side in tried]
        totals = [sum(times[side][name] for name in match[side]) for side in (0, 1)]
        is_covered = all(
            sum(times[side][name] for name in ready[side]) >= _ENOUGH_COVERED * totals[side]
            for side in (0, 1)
        )
        alone = AloneTimes([[], []], None)
        if is_covered:
            base, new = (list(side.values()) for side in ready)
            alone = time_alone(base, new, UntilDecided(error_rate, self.threshold, self.budget_s))

        def facts(side: int) -> list[DispatchFacts]:
            alone_ms = dict(zip(ready[side], alone.ms[side], strict=False))
            return [
                DispatchFacts(
                    name,
                    self._dispatch(side, name).runs,
                    times[side][name] if self.in_model else None,
                    alone_ms.get(name),
                    result.program if isinstance(result, Ready) else None,
                    result if isinstance(result, str) else "",
                )
                for name, result in tried[side].items()
            ]

        estimate = alone.decision.estimate if alone.decision else None
        return Finding(
            base=facts(0),
            new=facts(1),
            share=share,
            operations=self._operations(match),
            lowering_diff=self._lowering_diff(match),
            outcome=self._outcome(alone, *totals) if is_covered else "not timed",
            ratio=estimate.ratio if estimate else None,
            interval=estimate.interval if estimate else None,
        )

    def _programs_of(
        self, side: int, names: Sequence[str], times: Mapping[str, float]
    ) -> dict[str, Ready | str]:
        slowest = sorted(names, key=lambda name: -times[name])[:_MOST_PROGRAMS]
        return {name: self._program(side, name) if name in slowest else _MINOR for name in names}

    def _operations(self, match: Match) -> list[str]:
        sides = (0, 1) if self.has_one_source else (1,)
        lines = [self._dispatch(side, name).lines for side in sides for name in match[side]]
        operations = self.dissections[1].operations(frozenset[int]().union(*lines))
        more = len(operations) - _MOST_OPERATIONS
        return [*operations[:_MOST_OPERATIONS], f"// and {more:,} more"] if more > 0 else operations

    def _lowering_diff(self, match: Match) -> list[str]:
        is_pair = len(match.base) == len(match.new) == 1
        targets = [dissection.target for dissection in self.dissections]
        texts = []
        for side in (0, 1):
            lines = []
            for name in match[side]:
                lines += [] if is_pair else [f"// {name}"]
                lines += self._dispatch(side, name).lowering
            texts.append(lines + [line for line in targets[side] if line not in targets[1 - side]])
        whole = max(map(len, texts))
        return list(difflib.unified_diff(texts[0], texts[1], *SIDES, n=whole, lineterm=""))

    def _outcome(self, alone: AloneTimes, base_ms: float, new_ms: float) -> AloneOutcome:
        if alone.decision and alone.decision.verdict != "regressed":
            return "unclear" if alone.decision.verdict == "inconclusive" else "not slower"
        if self.in_model and alone.decision:
            is_slight = alone.decision.estimate.interval[1] < math.sqrt(new_ms / base_ms)
        else:
            is_slight = sum(alone.ms[1]) - sum(alone.ms[0]) < _SLIGHT * self.slowdown_ms
        return "slightly slower" if is_slight else "slower" if alone.decision else "only new"
