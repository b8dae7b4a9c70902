"""Admitting a case: it suits the device, it runs, and its answer is right."""

import time
from dataclasses import replace
from functools import cached_property

from iree_bench.devices.station import Station
from iree_bench.results.runs import Fingerprint
from iree_bench.timing.cases import Case
from iree_bench.timing.staged import StagedCase, Trial, check_can_run

DEFAULT_TIMEOUT_S = 300.0


class Entrant:
    """A case on a runtime. For a metric of its build, such as size, it need not be admitted."""

    trial: Trial
    trial_s: float

    def __init__(self, case: Case, station: Station, timeout_s: float) -> None:
        self.case = case
        self.station = station
        self.timeout_s = timeout_s

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return self.case.fingerprint(self.station.runtime)

    @cached_property
    def staged(self) -> StagedCase:
        check_can_run(self.case, self.station)
        return StagedCase(self.case, self.station, self.timeout_s)


def admit(
    case: Case,
    station: Station,
    timeout_s: float,
    *,
    even_if_wrong: bool = False,
    beside: Entrant | None = None,
) -> Entrant:
    """Raise CaseError, whose `code` says why, unless the case is fit to be timed.

    A baseline gets the cores of the entrant that it is `beside`, and as many threads as that ran.
    """
    leader = beside.staged if beside and case.is_baseline else None
    if leader and leader.threads:
        case = replace(case, flags=[*case.flags, f"--threads={leader.threads}"])
    entrant = Entrant(case, station, timeout_s)
    if leader:
        entrant.staged.cores = leader.cores
    staged, started = entrant.staged, time.monotonic()
    entrant.trial = staged.try_out(even_if_wrong=even_if_wrong)
    entrant.trial_s = time.monotonic() - started
    return entrant
