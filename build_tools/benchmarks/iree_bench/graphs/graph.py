"""Where a model can be cut, and what a cut takes and gives."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from scipy.cluster.hierarchy import DisjointSet

from iree_bench.workers.graph_terms import CutOrder, Listing, Node, Recorded

Values = Mapping[str, Recorded]


class Graph:
    """Its pieces are numbered in the model's order, and any of them can be cut out together.

    A piece is one node; or several, where what passes between them cannot be an argument: a list,
    a string, or a tensor of which neither the value nor the shape is known.
    """

    def __init__(self, listing: Listing, values: Values) -> None:
        """`values` is empty where no framework can run the model."""
        self.listing = listing
        self._constants = constants_in(listing, values)
        self._passable = set(values) if values else listing.types.keys() - self._constants
        self._pieces = _pieces_of(listing.nodes, self._passable)
        self.everything = tuple(range(len(self._pieces)))
        self._makers = {t: p for p in self.everything for n in self.nodes([p]) for t in n.outputs}
        self._readers: dict[str, set[int]] = defaultdict(set)
        for piece in self.everything:
            for name in self._reads([piece]):
                self._readers[name].add(piece)

    def nodes(self, pieces: Iterable[int]) -> list[Node]:
        return [self.listing.nodes[number] for number in self._numbers(pieces)]

    def pieces_of(self, numbers: Collection[int]) -> list[int]:
        """Those that hold the nodes of these numbers."""
        return [piece for piece in self.everything if not self._pieces[piece].isdisjoint(numbers)]

    def maker(self, tensor: str) -> int | None:
        return self._makers.get(tensor)

    def form(self, pieces: Iterable[int]) -> list[tuple[str, str]]:
        """Equal for pieces that differ only in their operands."""
        return sorted((node.op, node.attributes) for node in self.nodes(pieces))

    def results(self, pieces: Iterable[int]) -> list[str]:
        """The tensors that these compute from the model's inputs."""
        made = (name for node in self.nodes(pieces) for name in node.outputs)
        return [name for name in made if name in self._passable and name not in self._constants]

    def order(self, pieces: Collection[int], values: Values, also: Iterable[str] = ()) -> CutOrder:
        """A model of these pieces. It gives what the rest would read, and the tensors `also`."""
        inside, types = set(pieces), self.listing.types | {n: v.tensor for n, v in values.items()}
        taken = [n for n in self._reads(pieces) if self.maker(n) not in inside and n in types]
        wanted = {*self.listing.outputs, *also}
        given = [name for node in self.nodes(pieces) for name in self._given(node, inside, wanted)]
        return CutOrder(
            self._numbers(pieces),
            {name: types[name] for name in taken if name not in self._constants},
            {name: values[name] for name in taken if name in self._constants},
            {name: types.get(name) for name in given},
        )

    def touching(self, tensors: Iterable[str]) -> set[int]:
        """The pieces that read or write any of these."""
        ends = ({*self._readers[name], self.maker(name)} for name in tensors)
        return {piece for pieces in ends for piece in pieces if piece is not None}

    def ancestors(self, pieces: Iterable[int], within: Collection[int]) -> list[int]:
        """These, and those of `within` that they depend on."""
        found, allowed = set(pieces), set(within)
        pending = list(found)
        while pending:
            makers = set(map(self.maker, self._reads([pending.pop()])))
            pending += (new := allowed.intersection(makers) - found)
            found |= new
        return sorted(found)

    def nearest_first(self, pieces: Iterable[int], others: Sequence[int]) -> list[int]:
        """`others`, by how many tensors lie between each and one of `pieces`."""
        ring, left, ordered = set(pieces), set(others), []
        while ring:
            tensors = (t for node in self.nodes(ring) for t in (*node.inputs, *node.outputs))
            ring = self.touching(tensors) & left
            ordered += sorted(ring, reverse=True)
            left -= ring
        return ordered + sorted(left, reverse=True)

    def _numbers(self, pieces: Iterable[int]) -> list[int]:
        return sorted(number for piece in pieces for number in self._pieces[piece])

    def _reads(self, pieces: Iterable[int]) -> list[str]:
        return list(dict.fromkeys(name for node in self.nodes(pieces) for name in node.inputs))

    def _given(self, node: Node, inside: set[int], wanted: set[str]) -> Iterator[str]:
        """A node that nothing reads gives all that it has, or the compiler would drop it."""
        is_unread = not any(self._readers[name] or name in wanted for name in node.outputs)
        for name in node.outputs:
            is_read_outside = is_unread or not self._readers[name] <= inside
            if name in wanted or (is_read_outside and name in self._passable):
                yield name


def constants_in(listing: Listing, values: Values) -> set[str]:
    """The tensors that the values of the model's inputs do not change."""
    constants = {name for name, value in values.items() if 0 in value.tensor.shape}
    constants = (constants | set(listing.shapes)) - set(listing.inputs)
    for node in listing.nodes:
        if constants.issuperset(node.inputs):
            constants.update(node.outputs)
    return constants


def _pieces_of(nodes: Sequence[Node], passable: Collection[str]) -> list[set[int]]:
    joined = DisjointSet(range(len(nodes)))
    makers = {name: number for number, node in enumerate(nodes) for name in node.outputs}
    for number, node in enumerate(nodes):
        for name in node.inputs:
            if name in makers and name not in passable:
                joined.merge(makers[name], number)
    return sorted(joined.subsets(), key=max)
