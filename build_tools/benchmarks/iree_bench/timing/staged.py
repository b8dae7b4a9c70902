"""One case on one device: the launches that check it and time it."""

import math
import os
import re
import shlex
import statistics
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from iree_bench.devices import diagnosis
from iree_bench.devices.base import Launch, Launched, Resident, Watched
from iree_bench.devices.station import Station, runtime_message
from iree_bench.processes import Finished
from iree_bench.results.benchmark_output import BenchmarkOutput, parse_benchmark_output
from iree_bench.results.runs import Verification
from iree_bench.timing.cases import Case, CaseError
from iree_bench.timing.layout import padded_path, padding
from iree_bench.timing.pinning import cores_for, with_pinned_workers
from iree_bench.timing.schedules import ONE_CALL, Sample, Schedule, schedule_for
from iree_bench.toolchain.engines import ENGINES
from iree_bench.toolchain.tools import BENCHMARK_TOOL, RUN_TOOL, find_in
from iree_bench.tree.flagfile import FLAGFILE, file_named_by, flag_values

REPORT = "report.json"
# The tool of every baseline, in the environment that has the runtimes which we checked for.
_BASELINE_TOOL = (sys.executable, "-P", "-m", "iree_bench.baselines.tool")
# A baseline is slow to load, so this many processes serve all its launches. One would not do: each
# has its own luck with memory, which an interval must cover.
RESIDENTS = 3
# Each resident holds the model. Past this size, memory matters more than a load of seconds.
_MOST_RESIDENT_MODEL_BYTES = 500e6
_TRIAL_S = 0.05
_TRIAL_PART_MS = 5.0
# A launch of one call that is quicker than this can end before its memory is seen.
_BRIEF_CALL_MS = 100.0
# While its memory is not seen, a case is launched again for longer, within a budget.
_WATCH_S = (0.05, 0.1, 0.2, 0.4, 0.8)
_WATCH_BUDGET_S = 10.0
_USUAL_TICK_MS = 4.0
# By default glibc keeps some freed buffers, and how many depends on the heap's layout.
_RETURN_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": "131072"}


class Trial(NamedTuple):
    """What the untimed launches showed."""

    call: Sample
    verification: Verification | None
    peak_memory_bytes: int | None
    peak_allocated_bytes: int | None
    wrong_answer: str = ""  # What is wrong with it, if the caller asked to go on.
    start_ups_ms: Sequence[float] = ()  # Of its residents.
    told: Mapping[str, Any] = {}  # The context in its tool's first report.

    @property
    def is_verified(self) -> bool:
        return bool(self.verification and self.verification.passed)


def check_can_run(case: Case, station: Station) -> None:
    """Raise the reason to skip or fail a case, if one can be told without running it."""
    if case.is_baseline and not station.device.runs_our_python:
        raise CaseError("a baseline runs only on this machine, and with no --launcher", "skipped")
    if case.is_baseline and (obstacle := ENGINES[case.engine].obstacle()):
        raise CaseError(obstacle, "skipped")
    targets = case.contents.targets
    found = diagnosis.find_obstacle(targets, case.device, station, case.name.architecture)
    if found and found.is_about_the_machine:
        raise CaseError(found.cause, "skipped")
    if found:
        raise CaseError(diagnosis.describe(found, case.module.name, targets, case.device, station))
    cores_for(case, station.device.machine)


def _stays_loaded(case: Case) -> bool:
    if not case.is_baseline:
        return False
    size = sum(file.stat().st_size for file in set(case.files.values()))
    return ENGINES[case.engine].is_slow_to_load or size <= _MOST_RESIDENT_MODEL_BYTES


class StagedCase:
    def __init__(self, case: Case, station: Station, timeout_s: float) -> None:
        self.case = case
        self.station = station
        self.timeout_s = timeout_s
        self.cores = cores_for(case, station.device.machine, station.device.choose_cores)
        self.times_itself = case.tool == BENCHMARK_TOOL or case.is_baseline
        self.workers = 0  # The threads of IREE's pool, once `try_out` has seen them.
        self.residents = RESIDENTS if _stays_loaded(case) else 0
        self._residents_name = os.urandom(8).hex()
        self._tool = _BASELINE_TOOL if case.is_baseline else (station.tool(case.tool),)
        # A launch reaches its files through links in its own folder. IREE would cut their real
        # paths at an @ or an =, and the lengths of those would differ between two trees.
        self._link_names = {
            flag: f"{number}-{re.sub(r'[^A-Za-z0-9_.-]', '_', file.name[-100:])}"
            for number, (flag, file) in enumerate(case.files.items())
        }
        placed = station.device.place(list(case.files.values()))
        self._links = dict(zip(self._link_names.values(), placed, strict=True))

    @property
    def threads(self) -> int | None:
        """As many as were seen, or else as the case says."""
        return self.workers or self.case.threads

    def try_out(self, *, even_if_wrong: bool = False) -> Trial:
        """Verify the outputs if the case has any, and see what a warm call takes."""
        expectation, verification, wrong = self.case.expectation, None, ""
        watched, outputs = self._call_once(expectation.output_types if expectation else [])
        try:
            verification = self._verify(outputs)
        except CaseError as error:
            if not (even_if_wrong and error.verification):
                raise
            verification, wrong = error.verification, str(error)
        call = first_call = self.read(watched)
        allocated = sum(map(int, re.findall(r"_LOCAL: +(\d+)B peak", watched.finished.stderr)))
        told, start_ups_ms = self.output_of(watched).context, self._start_residents(watched)
        if self.times_itself:
            call = self._warm_call(first_call)
            is_seen = first_call.wall_ms >= _BRIEF_CALL_MS and watched.finished.peak_bytes
            watched = watched if is_seen or self.residents else self.watch(call)
        self.workers = watched.workers if isinstance(watched, Watched) else 0
        peak = watched.finished.peak_bytes
        return Trial(call, verification, peak or None, allocated or None, wrong, start_ups_ms, told)

    def watch(self, call: Sample) -> Launched:
        """A new process that runs long enough to see its memory and its threads."""
        call_ms, spent_s = call.wall_ms, 0.0
        for seconds in _WATCH_S:
            schedule = Schedule(max(1, round(seconds * 1000 / call_ms)), 1)
            launch = self._launch(schedule, watch_memory=True, resident=None)
            (launched,) = self.station.device.run([launch])
            call_ms = min(call_ms, self.read(launched).wall_ms)
            spent_s += launched.finished.wall_s
            # A launch that ended early may have been seen only before it had loaded the module.
            has_lasted = call_ms * schedule.iterations / 1000 >= _WATCH_S[0] / 2
            if (has_lasted and launched.finished.peak_bytes) or spent_s > _WATCH_BUDGET_S:
                break
        return launched

    def on_inputs(self, values: Sequence[str], files: Mapping[str, Path] = {}) -> "StagedCase":
        other = StagedCase(self.case.with_inputs(values, files), self.station, self.timeout_s)
        other.cores, other._residents_name = self.cores, self._residents_name
        return other

    def outputs(self, types: list[str]) -> list[bytes]:
        """The files of one call's results, for `outputs.read_output`."""
        return self._call_once(types)[1]

    def launch(self, schedule: Schedule, *more_flags: str, resident: int | None = 0) -> Launch:
        """A timed launch, for `Device.run`. Each new process has another memory layout.

        The case's residents, if any, take successive numbers in turn. None asks for a new process.
        """
        return self._launch(schedule, more_flags, resident=resident)

    def read(self, launched: Launched, turn_ms: float = math.inf) -> Sample:
        """Raise unless the launch measured something, whatever its exit status.

        A part longer than `turn_ms` includes another case's turn, and would push the median up.
        """
        rows = self.output_of(launched).repetitions
        if not self.times_itself:
            return Sample(*[launched.finished.wall_s * 1000] * 3)
        warm = rows[1:] or rows
        timed = [row for row in warm if row.wall_ms * row.iterations < turn_ms] or warm
        walls, cpus = sorted(row.wall_ms for row in timed), sorted(row.cpu_ms for row in timed)
        if not all(row.cpu_ms for row in rows):  # The clock stood still for a whole part.
            self.station.device.note_clock_step(_USUAL_TICK_MS)
        if len(self.cores) == 1:  # One core cannot give more CPU time than has passed.
            excess_ms = max((row.cpu_ms - row.wall_ms) * row.iterations for row in rows)
            self.station.device.note_clock_step(excess_ms)
        # With a coarse clock, the faster half would be those that were rounded down.
        kept = len(cpus) if self.station.device.cpu_clock_step_ms else (len(cpus) + 1) // 2
        return Sample(
            wall_ms=statistics.median(walls),
            cpu_ms=statistics.fmean(cpus[:kept]),
            best_ms=statistics.fmean(walls[: (len(walls) + 9) // 10]),
        )

    def sample(self, schedule: Schedule) -> Sample:
        return self.read(self.station.device.run([self.launch(schedule)])[0])

    def dispatch_launch(self, schedule: Schedule, tool: Sequence[str] = ()) -> Launch:
        """In two parts, so that one times warm calls. `tool` takes the place of the case's own."""
        return self._launch(
            Schedule(schedule.timed_iterations, 2), ["--dispatch_statistics"], tool=tool
        )

    def dispatch_times(self, schedule: Schedule) -> dict[str, float]:
        """Each dispatch's time in one call. It is empty where the driver cannot tell."""
        (launched,) = self.station.device.run([self.dispatch_launch(schedule)])
        return parse_benchmark_output(launched.files.get(REPORT, b"")).dispatches_ms

    def output_of(self, launched: Launched) -> BenchmarkOutput:
        finished, case = launched.finished, self.case
        if finished.timed_out:
            raise CaseError(
                f"A launch was stopped after {self.timeout_s:g} s. If the case is only slow, "
                "raise --timeout.",
                "timeout",
            )
        output = parse_benchmark_output(launched.files.get(REPORT, b""))
        if not finished.ok or output.error:
            finished = finished._replace(stderr=f"{output.error}\n{finished.stderr}")
            if case.is_baseline:
                raise CaseError(own_error(ENGINES[case.engine].title, finished))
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

    def _verify(self, outputs: list[bytes]) -> Verification | None:
        from iree_bench.timing.verify import verify_outputs

        expectation, others = self.case.expectation, []
        if expectation is None:
            reason = self.case.unchecked
            return Verification(False, None, 0.0, "", unchecked=reason) if reason else None
        for each in expectation.others:
            try:
                others.append(self.on_inputs(each.inputs).outputs(expectation.output_types))
            except CaseError as error:
                raise CaseError(f"On {each.name}: {error}", error.status) from error
        return verify_outputs(outputs, expectation, self.case.root, others)

    def _start_residents(self, first: Launched) -> list[float]:
        """Start the others. Return each one's wait for its first answer, in milliseconds."""
        launches = [first] if self.residents else []
        for number in range(1, self.residents):
            launches += self.station.device.run([self.launch(ONE_CALL, resident=number)])
            self.output_of(launches[-1])
        return [launched.finished.wall_s * 1000 for launched in launches]

    def _warm_call(self, first_call: Sample) -> Sample:
        """The first call can be far slower than the rest, and is then no guide to their number."""
        schedule = schedule_for(first_call.wall_ms, _TRIAL_S, _TRIAL_PART_MS)
        call = self.sample(schedule)
        better = schedule_for(call.wall_ms, _TRIAL_S, _TRIAL_PART_MS)
        return (
            self.sample(better) if better.timed_iterations > 4 * schedule.timed_iterations else call
        )

    def _call_once(self, output_types: list[str]) -> tuple[Launched, list[bytes]]:
        from iree_bench.timing.outputs import output_names

        names = output_names(output_types)
        flags = [f"--output=@{name}" for name in names]
        more = ["--enable_output_processing"] if self.times_itself and names else []
        if self.case.tool in (BENCHMARK_TOOL, RUN_TOOL):
            more.append("--print_statistics")
        launch = self._launch(ONE_CALL, [*flags, *more], names, watch_memory=True)
        (launched,) = self.station.device.run([launch])
        self.output_of(launched)
        files = launched.files
        # Before IREE 3.12, the benchmark tool took --output and wrote nothing.
        is_old = self.case.tool == BENCHMARK_TOOL and any(name not in files for name in names)
        if is_old and find_in(self.station.runtime.folder, RUN_TOOL):
            launch = self._launch(None, flags, names, tool=[self.station.tool(RUN_TOOL)])
            files = self.station.device.run([launch])[0].files
        if missing := [name for name in names if name not in files]:
            raise CaseError(
                f"{self.case.tool} wrote no {missing[0]}, so it cannot be verified. If the runtime "
                f"is older than IREE 3.12, put its {RUN_TOOL} beside that tool."
            )
        return launched, [files[name] for name in names]

    def _launch(
        self,
        schedule: Schedule | None,
        flags: Sequence[str] = (),
        outputs: Sequence[str] = (),
        *,
        watch_memory: bool = False,
        tool: Sequence[str] = (),
        resident: int | None = 0,
    ) -> Launch:
        server = None
        if self.residents and resident is not None:
            server = Resident(f"{self._residents_name}-{resident % self.residents}", self._tool)
            watch_memory = False  # Its allocator's setting would slow every later launch.
        # The case's flags stay in a file: on its command line, the tool ignores a misspelt one.
        command = [*(tool or self._tool), f"--flagfile={FLAGFILE}", *flags]
        if schedule and self.times_itself:  # Any other tool would refuse these.
            command += [
                f"--benchmark_min_time={schedule.iterations}x",
                f"--benchmark_repetitions={schedule.parts}",
                f"--benchmark_out={padded_path(REPORT)}",
                "--benchmark_out_format=json",
            ]
        env: Mapping[str, str] = _RETURN_FREED_MEMORY if watch_memory else {}
        return Launch(
            command,
            self.timeout_s,
            self.cores,
            env={**env, "IREE_BENCH_PADDING": padding()},
            collect=[REPORT, *outputs],
            watch_memory=watch_memory,
            texts={FLAGFILE: self._flagfile()},
            links=self._links,
            resident=server,
        )

    def _flagfile(self) -> str:
        lines = [
            flag.removesuffix(file_named_by(flag) or "") + padded_path(self._link_names[flag])
            if flag in self._link_names
            else flag
            for flag in with_pinned_workers(self.case, self.cores)
        ]
        return "\n".join([*lines, f"# {padding()}\n"])


def own_error(title: str, finished: Finished) -> str:
    """The tool's message comes last, after whatever the runtime has printed."""
    _, has_message, message = finished.stderr.rpartition("\nerror: ")
    if has_message and not finished.signal:
        return message.strip()
    return f"{title} {finished.ending}: {finished.last_line}"
