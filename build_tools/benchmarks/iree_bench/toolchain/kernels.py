"""A piece of work that another runtime's profiler times. It is that runtime's dispatch."""

import msgspec


class Kernel(msgspec.Struct, frozen=True, array_like=True):
    """It has `tensors` if the runtime tells where in the model it is, and otherwise `ops`."""

    position: int  # In a call.
    kind: str  # In the runtime's own words.
    tensors: tuple[str, ...] = ()  # Those of the model at which it may end.
    ops: tuple[str, ...] = ()  # The model's operators that it may stand for.

    @property
    def label(self) -> str:
        """In a tool's report."""
        return msgspec.json.encode(self).decode()

    @staticmethod
    def labelled(label: str) -> "Kernel":
        return msgspec.json.decode(label, type=Kernel)
