"""What the tool asks of a runtime: a module of its name here, with a function `load`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from numpy.typing import NDArray

from iree_bench.errors import InputError
from iree_bench.text import count
from iree_bench.toolchain.kernels import Kernel

T = TypeVar("T")


class LoadRequest(NamedTuple):
    model: Path  # It may be a link, under another name than its own.
    function: str
    # In IREE's order. A type that NumPy lacks is widened, and a bool or an integer without a sign
    # may come as a signed integer of its width.
    inputs: list[NDArray[Any]]
    threads: int
    side_files: dict[str, Path]  # By the name under which the model asks for each.
    on_gpu: bool = False  # The first that CUDA shows.
    tf32: bool = False

    def inputs_for(self, arguments: Sequence[T]) -> list[tuple[T, NDArray[Any]]]:
        """Each of the model's arguments with its input."""
        if len(arguments) != len(self.inputs):
            raise InputError(
                f"The model takes {count(len(arguments), 'input')}, and got {len(self.inputs)}. "
                "Give one --input for each."
            )
        return list(zip(arguments, self.inputs, strict=True))


class Loaded(NamedTuple):
    # One inference, finished when it returns. As in IREE's tool, the inputs are already in place.
    call: Callable[[], Any]
    # From what `call` returned to the outputs, in IREE's order. This is not timed.
    outputs: Callable[[Any], Sequence[NDArray[Any]]]
    # Puts other inputs of the same types in place, and resets any state. Without it, the model is
    # loaded again for them.
    feed: Callable[[list[NDArray[Any]]], object] | None = None
    compile_s: float | None = None  # What it took to prepare the model for this machine.
    is_from_cache: bool = False  # That compile was.
    notes: Sequence[str] = ()  # On its work, to stand beside a ratio.
    # Makes that many calls under the runtime's profiler, and gives each kernel's ms in each.
    profile: Callable[[int], Mapping[Kernel, Sequence[float]]] | None = None
