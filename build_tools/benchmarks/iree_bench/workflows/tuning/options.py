"""What the user asks of a search."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from iree_bench.devices.connect import DeviceChoice
from iree_bench.errors import InputError

_MAX_BUDGET_S = 7 * 86400


@dataclass(frozen=True)
class TuneOptions:
    budget_s: float = 600.0
    candidates: Sequence[str] = ()  # The user's own, each as flags in one string.
    built_in: bool = True
    lower_precision: bool = False
    max_threads: int | None = None
    device: DeviceChoice = field(default_factory=DeviceChoice)
    tool_dir: Path | None = None

    def check(self) -> None:
        if not 0 < self.budget_s <= _MAX_BUDGET_S:
            raise InputError(f"The budget is {self.budget_s:g}. Give seconds, up to a week's.")
        if not (self.built_in or self.candidates or self.max_threads):
            raise InputError("--no-built-in leaves nothing to try. Add a --candidate.")
