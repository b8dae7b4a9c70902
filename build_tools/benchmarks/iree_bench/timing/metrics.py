"""The table of metrics. A new one is a row here, with a function that reads it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple

from iree_bench.timing.admission import Entrant
from iree_bench.timing.cases import CaseError
from iree_bench.timing.compiles import Compiles, recipe_of
from iree_bench.timing.latency import start_up_ms
from iree_bench.timing.profiles import peak_device_bytes
from iree_bench.timing.readers import OneByOne, Reader
from iree_bench.timing.timer import Timer


def _all_that_it_runs(entrant: Entrant) -> object:
    return entrant.fingerprint, entrant.staged.cores


class Metric(NamedTuple):
    title: str
    unit: Literal["ms", "s", "bytes"]
    reader: Callable[[Sequence[Entrant]], Reader]
    # The smallest step to look for. Rebuilt code moves a time by a percent or two by itself.
    threshold: float = 0.03
    is_exact: bool = False  # One reading is enough.
    is_of_the_build: bool = False  # So the case may be for another device.
    # Two entrants for which this is equal have the same figure, and need no contest.
    identity: Callable[[Entrant], object] = _all_that_it_runs


def _start_up(entrant: Entrant) -> float:
    return min(start_up_ms(entrant.staged) for _ in range(2))


def _peak_memory(entrant: Entrant) -> float:
    """Where this launch ends before its memory is seen, the trial's counts."""
    seen = entrant.staged.watch(entrant.trial.call).finished.peak_bytes
    return _if_seen(seen or entrant.trial.peak_memory_bytes)


def _device_memory(entrant: Entrant) -> float:
    return _if_seen(peak_device_bytes(entrant))


def _module_size(entrant: Entrant) -> float:
    return entrant.case.contents.sizes.total


def _if_seen(size: int | None) -> int:
    if not size:
        raise CaseError("Its memory was not seen: the device or the tool does not show it.")
    return size


METRICS = {
    "latency": Metric("latency", "ms", Timer),
    "startup": Metric("start-up time", "ms", partial(OneByOne, _start_up)),
    "memory": Metric("peak memory", "bytes", partial(OneByOne, _peak_memory)),
    "device-memory": Metric(
        "peak device memory", "bytes", partial(OneByOne, _device_memory), 0.01, is_exact=True
    ),
    "size": Metric(
        "module size",
        "bytes",
        partial(OneByOne, _module_size),
        0.01,
        is_exact=True,
        is_of_the_build=True,
        identity=lambda entrant: entrant.fingerprint.module,
    ),
    "compile-time": Metric(
        "compile time",
        "s",
        Compiles,
        is_of_the_build=True,
        identity=lambda entrant: recipe_of(entrant.case).work,
    ),
}


def title_of(metric: str) -> str:
    """A stored file may name one that has no row."""
    return METRICS[metric].title if metric in METRICS else metric
