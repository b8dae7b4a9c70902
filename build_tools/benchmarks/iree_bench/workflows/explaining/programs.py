"""Building a side's standalone programs, and putting them on the device."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

from iree_bench.devices.station import Station
from iree_bench.steps.compile.errors import explain_failure
from iree_bench.timing.admission import Entrant, admit
from iree_bench.timing.cases import Case, CaseError
from iree_bench.timing.schedules import Schedule
from iree_bench.timing.staged import StagedCase
from iree_bench.toolchain.tools import BENCHMARK_TOOL
from iree_bench.toolchain.vmfb import inspect_module
from iree_bench.workflows.explaining.dissecting import Dispatch
from iree_bench.workflows.explaining.explanation import Program
from iree_bench.workflows.explaining.sides import ExplainedSide
from iree_bench.workflows.progress import Say

# A batch repeats the dispatch for about this long, so that submitting it does not count.
_BATCH_MS = 1.0
_LARGEST_BATCH = 1000
_FIRST_BATCH = 1


class Ready(NamedTuple):
    program: Program
    entrant: Entrant  # A call is one run.
    runs: int


class DispatchPrograms:
    def __init__(
        self, side: ExplainedSide, station: Station, folder: Path, timeout_s: float, say: Say
    ) -> None:
        self._side = side
        self._station = station
        self._folder = folder
        self._timeout_s = timeout_s
        self._say = say
        self._known: dict[str, Ready | str] = {}

    def get(self, name: str, dispatch: Dispatch) -> Ready | str:
        """The program, or why there is none. The tools' own words may hold paths, and are said."""
        if name not in self._known:
            self._known[name] = self._prepare(name, dispatch)
        return self._known[name]

    def _prepare(self, name: str, dispatch: Dispatch) -> Ready | str:
        if not dispatch.program:
            return "the compiler writes no program for it, as for dynamic shapes"
        if "#hal.executable.object<" in dispatch.program:
            return "it links an object file, which may hold private paths"
        side, source = self._side, self._folder / f"{len(self._known)}.mlir"
        module = source.with_suffix(".vmfb")
        source.write_text(dispatch.program, encoding="utf-8")
        arguments = [source.name, *side.program_flags, "-o", module.name]
        if not (finished := side.recipe.run([side.compiler.path, *arguments], self._folder)).ok:
            cause = explain_failure(finished, side.compiler, side.program_flags)
            self._say(f"The {side.name} {name} does not compile alone: {cause}")
            return "its program does not compile"
        try:
            batch = _FIRST_BATCH
            for _ in range(2):  # A small batch of a quick dispatch shows mostly the submission.
                trial = StagedCase(self._case(module, batch), self._station, self._timeout_s)
                run_ms = trial.sample(Schedule(1, 3)).best_ms
                batch = max(1, min(_LARGEST_BATCH, round(_BATCH_MS / run_ms)))
            entrant = admit(self._case(module, batch), self._station, self._timeout_s)
        except CaseError as error:
            self._say(f"The {side.name} {name} does not run alone: {error.first_line}")
            return "its program does not run"
        return Ready(Program(dispatch.program, batch), entrant, dispatch.runs)

    def _case(self, module: Path, batch: int) -> Case:
        """As a case with the model's device, threads and cores."""
        model, module_flag = self._side.case, f"--module={module.name}"
        call = [f"--device={model.device}", f"--batch_size={batch}"]
        return dataclasses.replace(
            model,
            tool=BENCHMARK_TOOL,
            flags=[module_flag, *call, *self._side.program_runtime_flags],
            files={module_flag: module},
            module=module,
            contents=inspect_module(module),
            expectation=None,
            unchecked="",
            record=None,
        )
