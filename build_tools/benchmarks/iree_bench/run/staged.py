"""One case on one device: the launches that check it and time it."""

import re
import shlex
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from iree_bench.run import diagnosis
from iree_bench.run.benchmark_output import BenchmarkOutput, parse_benchmark_output
from iree_bench.run.cases import Case, CaseError
from iree_bench.run.devices.base import Launch, Launched
from iree_bench.run.pinning import cores_for
from iree_bench.run.results import Verification
from iree_bench.run.station import Station, runtime_message
from iree_bench.toolchain.tools import BENCHMARK_TOOL, RUN_TOOL, find_in
from iree_bench.tree.flagfile import FLAGFILE, file_named_by, flag_values

_REPORT = "report.json"
_WARM_UP_S = 0.05
# A launch times itself in parts, and the first part warms it up.
_PARTS = 5
_SLOW_CALL_MS = 500.0


class Sample(NamedTuple):
    """One launch's time for one call of the function."""

    wall_ms: float  # The median of its parts.
    cpu_ms: float  # Their mean.
    best_ms: float  # The fastest part, which other work disturbed the least.


class Schedule(NamedTuple):
    iterations: int  # In each part.
    parts: int

    @property
    def timed_iterations(self) -> int:
        return self.iterations * max(1, self.parts - 1)


class Trial(NamedTuple):
    """What the untimed launches showed."""

    call: Sample
    verification: Verification | None
    peak_memory_bytes: int | None
    peak_allocated_bytes: int | None


def schedule_for(call_ms: float, seconds: float) -> Schedule:
    """How to spend about `seconds` of a launch. A slow call gains nothing from a warm-up."""
    calls = max(1, round(seconds * 1000 / call_ms))
    parts = 1 if call_ms > _SLOW_CALL_MS else min(_PARTS, max(3, calls))
    return Schedule(max(1, calls // parts), parts)


def check_can_run(case: Case, station: Station) -> None:
    """Raise the reason to skip or fail a case, if one can be told without running it."""
    targets = case.contents.targets
    found = diagnosis.find_obstacle(targets, case.device, station, case.name.architecture)
    if found and found.is_about_the_machine:
        raise CaseError(found.cause, "skipped")
    if found:
        raise CaseError(diagnosis.describe(found, case.module.name, targets, case.device, station))
    cores_for(case, station.device.machine)


class StagedCase:
    def __init__(self, case: Case, station: Station, timeout_s: float) -> None:
        self.case = case
        self.station = station
        self.cores = cores_for(case, station.device.machine)
        self.times_itself = case.tool == BENCHMARK_TOOL
        self._timeout_s = timeout_s
        self._tool = station.tool(case.tool)
        self._flagfile_flag = f"--flagfile={self._place_files()}"

    def try_out(self) -> Trial:
        """Verify the outputs if the case has any, warm the device up, and see what a call takes."""
        launches, verification = [], None
        if self.case.expectation:
            launched, verification = self._verify()
            launches.append(launched)
        if not launches or (self.times_itself and self.read(launches[0]).wall_ms < _SLOW_CALL_MS):
            launches.append(self._run_untimed([f"--benchmark_min_time={_WARM_UP_S}s"], []))
        last = launches[-1]
        allocated = re.findall(r"_LOCAL: +(\d+)B peak", last.finished.stderr)
        peak = max(launched.finished.peak_bytes for launched in launches)
        return Trial(self.read(last), verification, peak or None, sum(map(int, allocated)) or None)

    def launch(self, schedule: Schedule, *more_flags: str) -> Launch:
        """A timed launch, for `Device.run`."""
        counts = [
            f"--benchmark_min_time={schedule.iterations}x",
            f"--benchmark_repetitions={schedule.parts}",
        ]
        return self._launch([*counts, *more_flags])

    def read(self, launched: Launched) -> Sample:
        """Raise unless the launch measured something, whatever its exit status."""
        rows = self.output_of(launched).repetitions
        if not self.times_itself:
            return Sample(*[launched.finished.wall_s * 1000] * 3)
        timed = rows[1:] or rows
        walls = [row.wall_ms for row in timed]
        return Sample(
            statistics.median(walls), statistics.fmean(r.cpu_ms for r in timed), min(walls)
        )

    def sample(self, schedule: Schedule) -> Sample:
        return self.read(self.station.device.run([self.launch(schedule)])[0])

    def dispatch_launch(self, schedule: Schedule) -> Launch:
        return self.launch(Schedule(schedule.timed_iterations, 1), "--dispatch_statistics")

    def dispatch_times(self, schedule: Schedule) -> dict[str, float]:
        """Each dispatch's time in one call. It is empty where the driver cannot tell."""
        (launched,) = self.station.device.run([self.dispatch_launch(schedule)])
        return parse_benchmark_output(launched.files.get(_REPORT, b"")).dispatches_ms

    def output_of(self, launched: Launched) -> BenchmarkOutput:
        finished, case = launched.finished, self.case
        if finished.timed_out:
            raise CaseError(
                f"A launch was stopped after {self._timeout_s:g} s. If the case is only slow, "
                "raise --timeout.",
                "timeout",
            )
        output = parse_benchmark_output(launched.files.get(_REPORT, b""))
        if not finished.ok or output.error:
            finished = finished._replace(stderr=f"{output.error}\n{finished.stderr}")
            if found := diagnosis.explain_failure(finished, case.device, self.station):
                targets = case.contents.targets
                raise CaseError(
                    diagnosis.describe(found, case.module.name, targets, case.device, self.station)
                )
            listing = ["iree-bench", "list", str(case.root), "--filter", re.escape(case.id)]
            raise CaseError(
                f"{case.tool} failed: {runtime_message(finished)}\n"
                f"To run it by hand, see: {shlex.join(listing)}"
            )
        rows = output.repetitions
        if self.times_itself and not (rows and all(row.wall_ms > 0 for row in rows)):
            hint = "" if flag_values(case.flags, "function") else " Its flagfile has no --function."
            raise CaseError(f"{case.tool} reported success, but measured nothing.{hint}")
        return output

    def _verify(self) -> tuple[Launched, Verification]:
        from iree_bench.run.verify import verify_outputs

        assert self.case.expectation
        names = [f"output{number}.npy" for number in range(len(self.case.expectation.outputs))]
        flags = ["--benchmark_min_time=1x", "--enable_output_processing"]
        launched = self._run_untimed(flags, names)
        self.output_of(launched)
        files = launched.files
        if self.times_itself and names[0] not in files:
            files = self._outputs_from_run_tool(names)
        if missing := [name for name in names if name not in files]:
            raise CaseError(
                f"{self.case.tool} wrote no {missing[0]}, so it cannot be verified. If the runtime "
                f"is older than IREE 3.12, put its {RUN_TOOL} beside that tool."
            )
        outputs = [files[name] for name in names]
        return launched, verify_outputs(outputs, self.case.expectation, self.case.root)

    def _outputs_from_run_tool(self, names: list[str]) -> dict[str, bytes]:
        """Before IREE 3.12, the benchmark tool took --output and wrote nothing."""
        if not find_in(self.station.runtime.folder, RUN_TOOL):
            return {}
        outputs = [f"--output=@{name}" for name in names]
        command = [self.station.tool(RUN_TOOL), self._flagfile_flag, *outputs]
        return self.station.device.run([Launch(command, self._timeout_s, collect=names)])[0].files

    def _run_untimed(self, benchmark_flags: list[str], outputs: list[str]) -> Launched:
        flags = [f"--output=@{name}" for name in outputs]
        flags += ["--print_statistics"] * (self.case.tool in (BENCHMARK_TOOL, RUN_TOOL))
        launch = self._launch(benchmark_flags, flags, outputs, watch_memory=True)
        return self.station.device.run([launch])[0]

    def _launch(
        self,
        benchmark_flags: Sequence[str],
        flags: Sequence[str] = (),
        outputs: Sequence[str] = (),
        *,
        watch_memory: bool = False,
    ) -> Launch:
        command = [self._tool, self._flagfile_flag, *flags]
        if self.times_itself:  # Any other tool would refuse these.
            command += [
                *benchmark_flags,
                f"--benchmark_out={_REPORT}",
                "--benchmark_out_format=json",
            ]
        collect = [_REPORT, *outputs]
        return Launch(
            command, self._timeout_s, self.cores, collect=collect, watch_memory=watch_memory
        )

    def _place_files(self) -> str:
        """Place the case's files, and a flagfile that names them where they now are.

        The flags stay in a file because the tool ignores a misspelt one on its command line.
        """
        device, files = self.station.device, self.case.files
        placed = dict(zip(files, device.place(list(files.values())), strict=True))
        lines = [
            flag.removesuffix(file_named_by(flag) or "") + placed[flag] if flag in placed else flag
            for flag in self.case.flags
        ]
        # On the host the file is read where it is, so it lasts as long as this object does.
        self._folder = tempfile.TemporaryDirectory(prefix="iree-bench-")
        flagfile = Path(self._folder.name, FLAGFILE)
        flagfile.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return device.place([flagfile])[0]
