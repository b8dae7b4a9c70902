"""Which revisions' cases are fit to be measured."""

from contextlib import suppress

from iree_bench.compare.answers import compare_answers
from iree_bench.devices.station import Station
from iree_bench.errors import DeviceLostError, UnreachableError
from iree_bench.timing.admission import Entrant, admit
from iree_bench.timing.cases import Case, CaseError
from iree_bench.timing.metrics import Metric
from iree_bench.workflows.bisecting.histories import UnusableError

_REFUSALS = {"unfit-device": "It cannot run on this device", "wrong-answer": "It fails its check"}


class UnfitError(UnusableError):
    """The case is for another device."""


class Admissions:
    """Equal cases on one runtime are admitted once."""

    def __init__(self, metric: Metric, timeout_s: float) -> None:
        self._metric = metric
        self._timeout_s = timeout_s
        self._known: dict[object, Entrant | UnusableError] = {}

    def of(self, case: Case, station: Station) -> Entrant:
        """Raise UnusableError if it does not run, gives a wrong answer, or lacks the metric."""
        entrant = Entrant(case, station, self._timeout_s)
        try:
            if (key := _key_of(entrant)) not in self._known:
                self._known[key] = self._admit(entrant)
            if isinstance(known := self._known[key], UnusableError):
                raise known
            # Its own record, since two revisions can give one module from different sources.
            if self.has_run(known):
                entrant.trial = known.trial
            self._metric.identity(entrant)
        except CaseError as error:
            raise UnusableError(f"It cannot be measured: {error}") from error
        except DeviceLostError:
            raise
        except UnreachableError as error:
            raise UnusableError(f"Its runtime does not work: {error}") from error
        return entrant

    @staticmethod
    def has_run(entrant: Entrant) -> bool:
        return hasattr(entrant, "trial")

    def spoilt_beside(self, suspect: Entrant, sound: Entrant) -> str:
        """Why `suspect` is wrong, if it gives NaN or infinity where `sound` gives numbers."""
        if self.has_run(suspect) and self.has_run(sound) and not suspect.trial.is_verified:
            with suppress(CaseError):
                answers = compare_answers(sound.staged, suspect.staged)
                if answers.kind == "not finite":
                    return f"Its answer is wrong: {answers.text}"
        return ""

    def reject(self, entrant: Entrant, reason: str) -> None:
        self._known[_key_of(entrant)] = UnusableError(reason)

    def _admit(self, entrant: Entrant) -> Entrant | UnusableError:
        try:
            return admit(entrant.case, entrant.station, self._timeout_s)
        except CaseError as error:
            reason = f"{_REFUSALS.get(error.code, 'It does not run')}: {error}"
            if error.code != "unfit-device":
                return UnusableError(reason)
            return entrant if self._metric.is_of_the_build else UnfitError(reason)


def _key_of(entrant: Entrant) -> object:
    """Two cases can differ in nothing but the mode that chooses their cores."""
    return entrant.case.id, entrant.fingerprint
