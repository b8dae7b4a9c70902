"""A contest: sampling entrants on one metric, under the same noise, until a rule says stop."""

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from iree_bench.results.intervals import Estimate, clustered_estimate
from iree_bench.results.runs import Caveat
from iree_bench.timing.admission import Entrant
from iree_bench.timing.caveats import about_the_host, caveats_of, spare_cores
from iree_bench.timing.metrics import METRICS, Metric
from iree_bench.timing.readers import Reader
from iree_bench.timing.sequential import Decision
from iree_bench.timing.stop_rules import StopRule, UntilDecided, UntilPrecise


class Contest(NamedTuple):
    """What it showed. Each list has an item for each entrant."""

    decision: Decision
    figures: list[float]
    readings: list[list[float]]
    caveats: list[dict[Caveat, str]]
    conditions: dict[str, float]  # The device's, at the start.
    seconds: float
    reader: Reader

    @property
    def pair(self) -> tuple[float, float]:
        """The figures of two entrants. The ratio is sharper than either, so it gives the second."""
        return self.figures[0], self.figures[0] * self.decision.estimate.ratio

    def quotient(self, ours: int, theirs: int, error_rate: float) -> Estimate:
        """Of two figures, exactly. Its interval holds that of the paired readings."""
        pairs = zip(self.readings[ours], self.readings[theirs], strict=True)
        processes = max(map(self.reader.processes, (ours, theirs)))
        paired = clustered_estimate([math.log(a / b) for a, b in pairs], processes, error_rate)
        centre = math.log(self.figures[ours] / self.figures[theirs])
        return Estimate(centre, paired.half_width + abs(centre - paired.centre))


def hold_contest(
    entrants: Sequence[Entrant],
    rule: StopRule,
    metric: Metric = METRICS["latency"],
    sides: Callable[[list[float]], Sequence[float]] = list,
) -> Contest:
    """Raise EntrantError if one fails. `sides` turns a round into what the rule compares."""
    on_device = [] if metric.is_of_the_build else entrants
    # Cooling is no part of the budget.
    device = entrants[0].station.device
    conditions = device.settle() if on_device else {}
    cores = {core for each in on_device for core in each.staged.cores} or {*device.machine.cores}
    stolen_s = device.stolen_s(cores)
    started, spare = time.monotonic(), [spare_cores(each.staged) for each in on_device[-1:]]
    reader, rounds = metric.reader(entrants), list[list[float]]()
    # A verdict at a strict error rate needs more processes than a baseline has residents.
    reader.may_reuse_processes = isinstance(rule, UntilPrecise)
    if on_device and not reader.may_reuse_processes and any(e.staged.residents for e in entrants):
        device.end_residents()

    def take() -> Sequence[float]:
        rounds.append(reader.round())
        return sides(rounds[-1])

    if metric.is_exact and isinstance(rule, UntilDecided):
        base, new = take()
        estimate = Estimate(math.log(new / base), 0.0)
        decision = Decision(estimate.verdict(rule.threshold or 0), estimate)
    else:
        decision = rule.follow(take, reader)
    processes = max(map(reader.processes, range(len(entrants))))
    if processes and entrants[1:] and isinstance(rule, UntilPrecise):
        log_ratios = [math.log(each[1] / each[0]) for each in map(sides, rounds)]
        estimate = clustered_estimate(log_ratios, processes, rule.error_rate)
        decision = Decision(estimate.verdict(0), estimate)
    spare += [spare_cores(each.staged) for each in on_device[-1:]]
    seconds = time.monotonic() - started
    host = about_the_host(device.stolen_s(cores) - stolen_s, seconds)
    readings = [list(column) for column in zip(*rounds, strict=True)]
    return Contest(
        decision,
        [reader.figure(position, own) for position, own in enumerate(readings)],
        readings,
        [host | caveats_of(each, spare) if on_device else {} for each in entrants],
        conditions,
        seconds,
        reader,
    )
