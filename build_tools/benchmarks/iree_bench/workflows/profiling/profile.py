"""What `profile` found. docs/profiling.md describes the file."""

import msgspec

from iree_bench.results.runs import Invocation

FORMAT = 1


class Times(msgspec.Struct, frozen=True, kw_only=True):
    """A side that was left out has None."""

    ms: float | None
    baseline_ms: float | None

    @property
    def loss_ms(self) -> float:
        """With one side alone, its time."""
        if self.ms is None or self.baseline_ms is None:
            return self.ms or self.baseline_ms or 0.0
        return self.ms - self.baseline_ms


class Layer(Times, frozen=True, kw_only=True):
    """The smallest group of nodes that both sides time. Time that belongs to none has no nodes."""

    name: str  # Of its main node, as are the next two.
    op: str = ""
    shapes: str = ""
    nodes: list[str] = []
    ops: list[str] = []  # One for each node.
    dispatches: list[str] = []
    kernels: list[str] = []  # The baseline's.
    position: int | None = None  # Of its main node in the model.
    operations: int | None = None  # Of its products and convolutions, in one call.
    share: float = 0.0  # Of the losses of all layers that lose.


class Operator(Times, frozen=True, kw_only=True):
    """All layers with this main operator."""

    op: str
    layers: int
    share: float = 0.0


class Alone(msgspec.Struct, frozen=True, kw_only=True):
    """The worst layer, timed as a model of its own."""

    layer: str
    folder: str
    ms: float
    baseline_ms: float | None


class Profile(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    created: str
    model: str
    case: str
    machine: str
    baseline: str = ""  # Its title.
    ms: float  # Of a call without a profiler, as is the next.
    baseline_ms: float | None = None
    interval: tuple[float, float] | None = None  # Of ms / baseline_ms.
    # What each profiler's times summed to, before they were fitted to the call.
    profiled_ms: float | None = None
    baseline_profiled_ms: float | None = None
    peak_operations_per_s: float | None = None
    layers: list[Layer]  # The largest loss first, as in the next.
    operators: list[Operator]
    alone: Alone | None = None
    notes: list[str] = []
    invocation: Invocation = Invocation()
