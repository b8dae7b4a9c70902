"""Tracy captures. The traced tool and the capture tool each wait for ever without the other."""

import dataclasses
import tarfile
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import msgspec

from iree_bench.devices.base import Device, Launched
from iree_bench.devices.station import Station
from iree_bench.errors import UnreachableError
from iree_bench.files import bytes_digest, check_writable, staged
from iree_bench.processes import Child, Finished
from iree_bench.results.runs import CaseResult
from iree_bench.timing.cases import Case, CaseError
from iree_bench.timing.schedules import Schedule
from iree_bench.timing.staged import StagedCase
from iree_bench.toolchain.programs import architecture_of_program
from iree_bench.toolchain.runtime import Runtime
from iree_bench.toolchain.tools import find_in, find_runtime_folder

CAPTURE_TOOL = "iree-tracy-capture"

_MOST_CALLS = 10  # A trace grows by every call, and a few show it all.
_TRACY_SETTINGS = {"TRACY_NO_EXIT": "1", "TRACY_ONLY_LOCALHOST": "1", "TRACY_ONLY_IPV4": "1"}
# A tunnel accepts a connection even before the tool listens, and then drops it.
_TOO_EARLY = "connection handshake"
_RETRY_S = 0.2
_START_PATIENCE_S = 60.0
_END_PATIENCE_S = 60.0  # For one side to finish after the other.
_WORK_HEADER = "comment"  # Of a tar member. It is the one key that every tar passes over.


@dataclasses.dataclass(frozen=True)
class Tracing:
    runtime: Runtime
    capture_tool: Path
    tarball: Path


def prepare_tracing(tool_dir: Path, capture_tool: Path | None, tarball: Path) -> Tracing:
    """Check all that can be checked before the first case runs."""
    check_writable(tarball)
    runtime = Runtime(tool_dir)
    tool = runtime.any_tool()
    if architecture_of_program(tool) and b"TRACY_NO_EXIT" not in tool.read_bytes():
        raise UnreachableError(
            f"{tool} was built without Tracy. Name tools built with "
            "-DIREE_ENABLE_RUNTIME_TRACING=ON, or a wheel's iree/_runtime_libs_tracy."
        )
    if not capture_tool and (wheel := find_runtime_folder(None)):
        capture_tool = find_in(wheel.with_name(f"{wheel.name}_tracy"), CAPTURE_TOOL)
    if not capture_tool or not capture_tool.is_file():
        raise UnreachableError(
            f"{capture_tool or CAPTURE_TOOL} was not found. Name the {CAPTURE_TOOL} that was built "
            "for this machine with --trace-capture-tool."
        )
    return Tracing(runtime, capture_tool.absolute(), tarball)


class Tracer:
    def __init__(self, tracing: Tracing, device: Device, timeout_s: float) -> None:
        self._tracing = tracing
        self._device = device
        self._station = Station(device, tracing.runtime)
        self._timeout_s = timeout_s
        self._station.tool(tracing.runtime.any_tool().name)  # Refuse unfit tools at once.

    def capture_all(
        self,
        measured: Sequence[tuple[Case, CaseResult]],
        on_trace: Callable[[Case, CaseError | None], None],
        *,
        resume: bool,
    ) -> None:
        """Pack the traces, also those so far if something ends the run. Each is <id>.tracy."""
        with tempfile.TemporaryDirectory(prefix="iree-bench-") as folder:
            traces = self._unpack(Path(folder)) if resume else {}
            try:
                for number, (case, result) in enumerate(measured):
                    name, work = f"{case.id}.tracy", _work_of(result)
                    failure = None
                    if name not in traces or traces[name][1] != work:
                        traces.pop(name, None)
                        file = Path(folder, f"new-{number}")
                        try:
                            self._capture(case, min(result.iterations, _MOST_CALLS), file)
                            traces[name] = (file, work)
                        except CaseError as error:
                            failure = error
                    on_trace(case, failure)
            finally:
                self._pack(traces)

    def _capture(self, case: Case, calls: int, file: Path) -> None:
        if not find_in(self._tracing.runtime.folder, case.tool):
            raise CaseError(f"{case.tool} is not in {self._tracing.runtime.folder}. Build it.")
        staged_case = StagedCase(case, self._station, self._timeout_s)
        with self._device.tunnel() as tunnel, ThreadPoolExecutor() as pool:
            launch = dataclasses.replace(
                staged_case.launch(Schedule(calls, 1)),
                env={**_TRACY_SETTINGS, "TRACY_PORT": str(tunnel.device_port)},
            )
            tool = pool.submit(lambda: self._device.run([launch])[0])
            try:
                captured = self._listen(pool, tool, tunnel.local_port, file)
                if captured.ok:
                    wait([tool], _END_PATIENCE_S)
                was_left_waiting = not tool.done()
            finally:
                while not tool.done():  # It may not have started yet.
                    self._device.stop()
                    wait([tool], 1)
        launched = tool.result()
        if not was_left_waiting:
            staged_case.output_of(launched)
        if was_left_waiting or not captured.ok or not file.is_file() or not file.stat().st_size:
            raise CaseError(
                f"{self._tracing.capture_tool.name} {captured.ending}: {captured.last_line}\n"
                "Use a capture tool and traced tools of one IREE release."
            )

    def _listen(
        self, pool: ThreadPoolExecutor, tool: Future[Launched], port: int, file: Path
    ) -> Finished:
        """Run the capture tool until it has had its connection, or cannot get one any more."""
        command = [str(self._tracing.capture_tool), "-f", "-o", str(file)]
        command += ["-a", "127.0.0.1", "-p", str(port)]
        deadline = time.monotonic() + _START_PATIENCE_S
        while True:
            with ExitStack() as stack:
                limit_s = self._timeout_s + _END_PATIENCE_S
                child = stack.enter_context(Child(command, timeout_s=limit_s))
                capture = pool.submit(child.wait)
                stack.callback(wait, [capture])
                stack.callback(child.kill)
                either: list[Future[Any]] = [tool, capture]
                wait(either, return_when=FIRST_COMPLETED)
                if tool.done() and not tool.exception() and tool.result().finished.ok:
                    wait([capture], _END_PATIENCE_S)
            finished = capture.result()
            is_early = _TOO_EARLY in finished.stdout and time.monotonic() < deadline
            if not is_early or wait([tool], _RETRY_S).done:
                return finished

    def _unpack(self, folder: Path) -> dict[str, tuple[Path, str]]:
        """The traces of an earlier run. What cannot be read is captured again."""
        traces = {}
        with (
            suppress(OSError, EOFError, tarfile.TarError),
            tarfile.open(self._tracing.tarball) as tar,
        ):
            for number, member in enumerate(tar):
                if content := tar.extractfile(member):
                    file = folder / f"earlier-{number}"
                    file.write_bytes(content.read())
                    traces[member.name] = (file, member.pax_headers.get(_WORK_HEADER, ""))
        return traces

    def _pack(self, traces: dict[str, tuple[Path, str]]) -> None:
        # Traces are compressed already.
        with (
            staged(self._tracing.tarball) as temporary,
            tarfile.open(temporary, "w:gz", compresslevel=1) as tar,
        ):
            for name, (file, work) in sorted(traces.items()):
                member = tar.gettarinfo(file, name)
                member.pax_headers = {_WORK_HEADER: work}
                with file.open("rb") as content:
                    tar.addfile(member, content)


def _work_of(result: CaseResult) -> str:
    return bytes_digest(msgspec.json.encode(result.fingerprint))
