"""A case as one revision built it, checked and ready to be measured."""

from contextlib import suppress
from dataclasses import dataclass, replace

from iree_bench.devices.station import Station
from iree_bench.errors import DeviceLostError, UnreachableError
from iree_bench.results.runs import Fingerprint
from iree_bench.timing.cases import Case, CaseError, load_case
from iree_bench.timing.staged import StagedCase, Trial, check_can_run
from iree_bench.tree.manifest import CaseRecord
from iree_bench.tree.reader import Tree
from iree_bench.workflows.bisecting.histories import UnusableError


class UnfitError(UnusableError):
    """The case is for another device."""


@dataclass(frozen=True)
class Entrant:
    tree: Tree
    record: CaseRecord
    case: Case
    station: Station
    fingerprint: Fingerprint

    def on_runtime_of(self, other: "Entrant") -> "Entrant":
        fingerprint = self.case.fingerprint(other.station.runtime)
        return replace(self, station=other.station, fingerprint=fingerprint)


def entrant_in(tree: Tree, case_id: str, station: Station) -> Entrant:
    record = next((record for record in tree.cases if record.id == case_id), None)
    if record is None:
        raise UnusableError("Its build did not write this case.")
    try:
        case = load_case(tree, record)
        return Entrant(tree, record, case, station, case.fingerprint(station.runtime))
    except (CaseError, UnreachableError) as error:
        raise UnusableError(str(error)) from error


class Trials:
    """The untimed launches, which verify. Equal modules on one runtime share theirs."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._known: dict[Fingerprint, tuple[StagedCase, Trial] | UnusableError] = {}

    def of(self, entrant: Entrant) -> tuple[StagedCase, Trial]:
        """Raise UnusableError if it does not run, or gives a wrong answer."""
        if entrant.fingerprint not in self._known:
            self._known[entrant.fingerprint] = self._try_out(entrant)
        if isinstance(known := self._known[entrant.fingerprint], UnusableError):
            raise known
        return known

    def has_passed(self, entrant: Entrant) -> bool:
        return isinstance(self._known.get(entrant.fingerprint), tuple)

    def spoilt_beside(self, suspect: Entrant, sound: Entrant) -> str:
        """Why `suspect` is wrong, if it gives NaN or infinity where `sound` gives numbers."""
        from iree_bench.compare.answers import compare_answers

        staged, trial = self.of(suspect)
        with suppress(CaseError):
            if not trial.is_verified:
                answers = compare_answers(self.of(sound)[0], staged)
                return (
                    f"Its answer is wrong: {answers.text}" if answers.kind == "not finite" else ""
                )
        return ""

    def reject(self, entrant: Entrant, reason: str) -> None:
        self._known[entrant.fingerprint] = UnusableError(reason)

    def _try_out(self, entrant: Entrant) -> tuple[StagedCase, Trial] | UnusableError:
        try:
            check_can_run(entrant.case, entrant.station)
            staged = StagedCase(entrant.case, entrant.station, self._timeout_s)
            return staged, staged.try_out()
        except CaseError as error:
            if error.status == "skipped":
                return UnfitError(f"It cannot run on this device: {error}")
            what = "Its answer is wrong" if error.verification else "It does not run"
            return UnusableError(f"{what}: {error}")
        except DeviceLostError:
            raise
        except UnreachableError as error:
            return UnusableError(f"Its runtime does not work: {error}")
