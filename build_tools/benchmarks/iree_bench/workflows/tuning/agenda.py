"""Which settings to try next."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from iree_bench.workflows.tuning.candidates import Candidate, remedy_for
from iree_bench.workflows.tuning.settings import Setting


class Proposal(NamedTuple):
    candidate: Candidate
    setting: Setting


class Agenda:
    """Each candidate is added to the best setting so far, and again once that has changed."""

    def __init__(self, plain: Setting, candidates: Sequence[Candidate] = ()) -> None:
        self._untried = list(candidates)
        self._plain = plain
        self._seen = {plain}
        self._effects: dict[Candidate, float] = {}  # The logarithm of its last ratio.
        self._helpful: list[Candidate] = []
        self._alone: list[Candidate] = []

    def add(self, candidates: Sequence[Candidate]) -> None:
        self._untried += candidates

    def next_batch(self, best: Setting, size: int) -> list[Proposal]:
        """Settings that can be built together. It is empty when the search is complete."""
        batch: dict[Setting, Proposal] = {}
        for proposal in self._proposals(best):
            setting = proposal.setting
            fits = all(other.threads == setting.threads for other in batch)
            if setting not in self._seen and fits and len(batch) < size:
                batch.setdefault(setting, proposal)
        return list(batch.values())

    def take_untried(self, best: Setting) -> list[Candidate]:
        """Those that never had a turn, unless another candidate brought their flags along."""
        untried, self._untried = self._untried, []
        return [candidate for candidate in untried if best.plus(candidate) not in self._seen]

    def timed(self, proposal: Proposal, effect: float, *, helps: bool, is_out: bool) -> None:
        self._close(proposal)
        if helps:
            self._helpful.append(proposal.candidate)
        elif not is_out:
            self._effects[proposal.candidate] = effect

    def rejected(self, proposal: Proposal, error: str, *, may_work_alone: bool) -> None:
        self._close(proposal)
        candidate = proposal.candidate
        if remedy := remedy_for(error, proposal.setting.flags):
            flags = Setting(candidate.flags, 1).plus(Candidate("", (remedy.flag,))).flags
            name = f"{candidate.name.removesuffix(f', {remedy.name}')}, {remedy.name}"
            position = 0 if remedy.is_likely or not candidate.flags else len(self._untried)
            self._untried.insert(position, candidate._replace(name=name, flags=flags))
        elif may_work_alone:
            self._alone.append(candidate)

    def _close(self, proposal: Proposal) -> None:
        self._seen.add(proposal.setting)
        self._effects.pop(proposal.candidate, None)
        self._helpful = [each for each in self._helpful if each != proposal.candidate]
        self._untried = [each for each in self._untried if each != proposal.candidate]

    def _proposals(self, best: Setting) -> Iterator[Proposal]:
        for candidate in (*self._helpful, *self._untried):
            yield Proposal(candidate, best.plus(candidate))
        # It may have failed only beside the flags of the best.
        for candidate in self._alone:
            yield Proposal(candidate, self._plain._replace(threads=best.threads).plus(candidate))
        for candidate in sorted(self._effects, key=self._effects.__getitem__):
            yield Proposal(candidate, best.plus(candidate))
