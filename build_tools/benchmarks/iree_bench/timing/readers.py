"""What a contest asks of a metric: one figure for each entrant, in each round."""

import random
import statistics
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from iree_bench.timing.admission import Entrant
from iree_bench.timing.cases import CaseError

TimerMethod = Literal["shared core", "taking turns", "alternating"]


class EntrantError(CaseError):
    """One of a contest's entrants failed. `position` says which."""

    def __init__(self, position: int, error: CaseError) -> None:
        super().__init__(str(error), error.status)
        self.position = position


@contextmanager
def blaming(position: int) -> Iterator[None]:
    try:
        yield
    except CaseError as error:
        raise EntrantError(position, error) from error


class Reader(ABC):
    method: TimerMethod = "alternating"
    # Unless the user says otherwise: the change that counts, and how long to look for it.
    threshold = 0.05
    budget_s = 10.0
    fewest_rounds = 0  # However long they take.
    may_reuse_processes = False  # The contest says so, if its intervals allow for that.

    @abstractmethod
    def round(self) -> list[float]:
        """Raise EntrantError if one of them fails."""

    def processes(self, position: int) -> int:
        """How many gave an entrant's readings, in turn. It is 0 if each had a new one."""
        return 0

    def figure(self, position: int, readings: Sequence[float]) -> float:
        """The one figure to show for an entrant."""
        return statistics.median(readings)


class OneByOne(Reader):
    """For a metric that is read from one entrant at a time."""

    def __init__(self, read: Callable[[Entrant], float], entrants: Sequence[Entrant]) -> None:
        self._read = read
        self._entrants = entrants

    def round(self) -> list[float]:
        readings = [0.0] * len(self._entrants)
        for position in random.sample(range(len(readings)), len(readings)):
            with blaming(position):
                readings[position] = self._read(self._entrants[position])
                if readings[position] <= 0:
                    raise CaseError("It has a figure of 0, which gives no ratio.")
        return readings
