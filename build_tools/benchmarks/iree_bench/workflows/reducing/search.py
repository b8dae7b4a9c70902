"""The search itself. It knows a model only as a graph, and asks an `Oracle` about its cuts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from iree_bench.graphs.graph import Graph
from iree_bench.workflows.reducing.minimising import halve, pick, widen
from iree_bench.workflows.reducing.symptoms import Symptom

# An error that is this many times all earlier ones starts at one place, and has not crept up.
_JUMP = 10
_FEWEST_STEPS_OF_A_DRIFT = 4
_MOST_SOUND_LOOKALIKES = 2


class Cut(NamedTuple):
    pieces: tuple[int, ...]
    flags: tuple[str, ...]
    inputs: int | None  # The set of inputs to run it on. With None, it is only built.

    def for_symptom(self, symptom: Symptom) -> "Cut":
        return self if symptom.needs_a_run else self._replace(inputs=None)


class Observation(NamedTuple):
    symptom: Symptom | None = None
    suspects: tuple[int, ...] = ()  # The pieces that the failure points at.
    doubt: str = ""  # Why nothing can be said of this cut.


class TensorError(NamedTuple):
    piece: int
    error: float
    is_wrong: bool


class Oracle(Protocol):
    def observe(self, cut: Cut) -> Observation: ...

    def watch(self, cut: Cut) -> list[TensorError]:
        """The errors along a cut, in order. To look can hide a fault, by undoing a fusion."""

    def input_sets(self) -> Iterator[int | None]:
        """Those that the rest of the model must be right on."""


@dataclass
class Culprit:
    """The smallest cut so far that shows one fault."""

    cut: Cut
    seen: Observation
    symptom: Symptom
    is_whole_model: bool = False  # The user's own file has shown it, and no cut yet.
    is_smallest: bool = False
    growth: list[TensorError] = field(default_factory=list)  # If no piece is to blame.
    others: list[tuple[int, ...]] = field(default_factory=list)  # Where the same fault is, too.


class FaultSearch:
    """Wherever the oracle raises, `culprits` holds all that was confirmed until then."""

    def __init__(self, graph: Graph, oracle: Oracle) -> None:
        self.culprits: list[Culprit] = []
        self.doubt = ""  # Why a part of the model was not searched.
        self._graph = graph
        self._oracle = oracle
        self._known: dict[Cut, Observation] = {}
        self._sound_on: set[int | None] = set()

    def run(self, first: Culprit) -> None:
        """From the fault that the whole model shows, until the rest of the model shows none."""
        left, flags = first.cut.pieces, first.cut.flags
        culprit: Culprit | None = first
        while culprit:
            self.culprits.append(culprit)
            self._shrink(culprit)
            if culprit.is_whole_model:
                self.doubt = "No cut of the model shows this fault, not even one with every node."
            if culprit.is_whole_model or culprit.growth:
                return
            left = tuple(piece for piece in left if piece not in culprit.cut.pieces)
            left = self._without_lookalikes(self._grouped(culprit), left)
            culprit = self._next_culprit(left, flags)

    def add_glimpses(self) -> None:
        """After an early end: add the other faults that cuts have shown on the way."""
        for cut in sorted(self._known, key=_size):
            seen = self._known[cut]
            is_new = not any(culprit.symptom.is_shown_by(seen.symptom) for culprit in self.culprits)
            if seen.symptom and is_new:
                self.culprits.append(Culprit(cut.for_symptom(seen.symptom), seen, seen.symptom))

    def _next_culprit(self, left: tuple[int, ...], flags: tuple[str, ...]) -> Culprit | None:
        for inputs in self._oracle.input_sets() if left else ():
            if inputs not in self._sound_on:
                seen = self._observe(cut := Cut(left, flags, inputs))
                if symptom := seen.symptom:
                    return Culprit(cut.for_symptom(symptom), seen, symptom)
                self._sound_on.add(inputs)
                self.doubt = self.doubt or seen.doubt
        return None

    def _shrink(self, culprit: Culprit) -> None:
        def shows(pieces: Sequence[int]) -> bool:
            return self._shows(culprit, culprit.cut._replace(pieces=tuple(sorted(pieces))))

        def shows_with(flags: Sequence[str]) -> bool:
            kept = tuple(flag for flag in given if flag in flags)
            return self._shows(culprit, culprit.cut._replace(flags=kept))

        given = culprit.cut.flags
        if culprit.symptom.kind == "wrong-answer":
            self._follow_errors(culprit)
        elif suspects := culprit.seen.suspects:
            # A node that does not fail alone most likely fails with its neighbours.
            others = [piece for piece in culprit.cut.pieces if piece not in suspects]
            widen([*suspects, *self._graph.nearest_first(suspects, others)], shows, len(suspects))
        if not culprit.growth:
            halve(culprit.cut.pieces, shows)
        if not shows(culprit.cut.pieces):
            return
        if not culprit.growth:
            pick(culprit.cut.pieces, shows, self._graph.nearest_first)
        if not shows_with([]):
            pick(given, shows_with)
        culprit.is_smallest = True

    def _follow_errors(self, culprit: Culprit) -> None:
        """Go to where the error jumps. If it never does, it may have grown slowly."""
        pieces = culprit.seen.suspects or culprit.cut.pieces
        while len(pieces) > 1:
            errors = self._oracle.watch(culprit.cut._replace(pieces=pieces))
            wrong = [step for step, each in enumerate(errors) if each.is_wrong]
            if not wrong:
                return
            jumps = [step for step in wrong if _is_jump(errors, step)]
            step = (jumps or wrong)[0]
            after = errors[step - 1].piece if step else -1
            window = tuple(piece for piece in pieces if after < piece <= errors[step].piece)
            if window == pieces:
                return
            if not self._shows(culprit, culprit.cut._replace(pieces=window)):
                if not jumps and step >= _FEWEST_STEPS_OF_A_DRIFT:
                    culprit.growth = errors
                return
            pieces = window
        self._shows(culprit, culprit.cut._replace(pieces=pieces))

    def _shows(self, culprit: Culprit, cut: Cut) -> bool:
        """Whether the cut shows the culprit's fault. If it is no larger, it takes its place."""
        if cut == culprit.cut and not culprit.is_whole_model:
            return True
        seen = self._observe(cut)
        if not seen.symptom or not culprit.symptom.is_shown_by(seen.symptom):
            return False
        if _size(cut) <= _size(culprit.cut):
            culprit.cut, culprit.seen, culprit.symptom = cut, seen, seen.symptom
            culprit.is_whole_model = False
        return True

    def _grouped(self, culprit: Culprit) -> Culprit:
        """The first culprit with this fault."""
        for earlier in self.culprits[:-1]:
            if self._is_equal(earlier, culprit):
                earlier.others.append(self.culprits.pop().cut.pieces)
                return earlier
        return culprit

    def _is_equal(self, one: Culprit, other: Culprit) -> bool:
        """Without an error to compare, the nodes must agree in their attributes too."""
        forms = [self._graph.form(each.cut.pieces) for each in (one, other)]
        operators = [[op for op, _ in form] for form in forms]
        is_alike = operators[0] == operators[1] if one.symptom.error else forms[0] == forms[1]
        is_same = one.symptom.is_shown_by(other.symptom)
        return is_alike and is_same and one.cut.flags == other.cut.flags

    def _without_lookalikes(self, culprit: Culprit, left: tuple[int, ...]) -> tuple[int, ...]:
        """Layers repeat. To try each like one alone saves a whole search for it."""
        form, sound = self._graph.form(culprit.cut.pieces), 0
        for piece in (piece for piece in left if self._graph.form([piece]) == form):
            seen = self._observe(culprit.cut._replace(pieces=(piece,)))
            if culprit.symptom.is_shown_by(seen.symptom):
                culprit.others.append((piece,))
            elif (sound := sound + 1) == _MOST_SOUND_LOOKALIKES:
                break
        return tuple(piece for piece in left if (piece,) not in culprit.others)

    def _observe(self, cut: Cut) -> Observation:
        if cut not in self._known:
            self._known[cut] = self._oracle.observe(cut)
        return self._known[cut]


def _size(cut: Cut) -> tuple[int, int]:
    return len(cut.pieces), len(cut.flags)


def _is_jump(errors: Sequence[TensorError], step: int) -> bool:
    return errors[step].error > _JUMP * max((each.error for each in errors[:step]), default=0)
