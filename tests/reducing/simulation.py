"""A model of any size with planted faults, which answers the search at once."""

from functools import cache
from typing import NamedTuple

from iree_bench.graphs.graph import Graph
from iree_bench.tree.values import Tensor
from iree_bench.workers.graph_terms import Listing, Node
from iree_bench.workflows.reducing.search import (
    Culprit,
    Cut,
    FaultSearch,
    Observation,
    TensorError,
)
from iree_bench.workflows.reducing.symptoms import Symptom

ERROR = Symptom("compile-error", "no pattern for it")
WRONG = Symptom("wrong-answer")
TOLERANCE = 1e-3


class Planted(NamedTuple):
    """It shows in any cut with all these pieces and flags."""

    pieces: tuple
    symptom: Symptom = ERROR
    flags: tuple = ()
    inputs: int | None = None  # The only set that shows it.
    hint: tuple = ()


@cache
def residual_net(size):
    """Blocks of three nodes, the last of which also reads the block's input."""
    nodes = [
        Node(f"n{n}", ("Conv", "Tanh", "Add")[n % 3], [f"t{n}", f"t{n - n % 3}"], [f"t{n + 1}"])
        for n in range(size)
    ]
    types = {f"t{n}": Tensor((4,), "f32") for n in range(size + 1)}
    ends = {"inputs": ["t0"], "outputs": [f"t{size}"]}
    return Graph(Listing(nodes=nodes, count=size, function="main", types=types, **ends), {})


class Simulation:
    """The earlier of two faults hides the later, as a compiler stops at its first error."""

    def __init__(self, size, *faults, error_of_each=0.0, most_builds=10_000):
        self.graph, self.faults, self.builds = residual_net(size), faults, 0
        self.search = FaultSearch(self.graph, self)
        self._error_of_each, self._most_builds = error_of_each, most_builds

    def reduce(self, flags=()):
        for inputs in self.input_sets():
            seen = self.observe(cut := Cut(self.graph.everything, flags, inputs))
            if seen.symptom:
                cut = cut.for_symptom(seen.symptom)
                self.search.run(Culprit(cut, seen, seen.symptom, is_whole_model=True))
                return self.search.culprits
        return []

    def input_sets(self):
        return iter([0, 1])

    def observe(self, cut):
        self._count()
        for fault in self._in(cut):
            return Observation(fault.symptom, fault.hint)
        is_adrift = cut.inputs is not None and len(cut.pieces) * self._error_of_each > TOLERANCE
        return Observation(WRONG if is_adrift else None)

    def watch(self, cut):
        """With every tensor an output, nothing is fused, so only a fault of one piece shows."""
        self._count()
        starts = [fault.pieces[0] for fault in self._in(cut) if len(fault.pieces) == 1]
        errors = [
            (piece, 1.0 if any(piece >= start for start in starts) else n * self._error_of_each)
            for n, piece in enumerate(cut.pieces, 1)
        ]
        shown = errors[:: -(len(errors) // 100 + 1)][::-1]
        return [TensorError(piece, error, error > TOLERANCE) for piece, error in shown]

    def _in(self, cut):
        for fault in self.faults:
            is_run = cut.inputs is not None and fault.inputs in (None, cut.inputs)
            is_inside = set(fault.pieces) <= set(cut.pieces) and set(fault.flags) <= set(cut.flags)
            if is_inside and (is_run or not fault.symptom.needs_a_run):
                yield fault

    def _count(self):
        if self.builds == self._most_builds:
            raise TimeoutError
        self.builds += 1
