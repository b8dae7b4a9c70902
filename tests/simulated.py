"""A device whose launches take no real time, and whose noise is seeded."""

import itertools
import json
import math
import random
from pathlib import Path
from types import SimpleNamespace

from iree_bench.devices.base import Device, Launched
from iree_bench.devices.host import HostDevice
from iree_bench.devices.station import Station
from iree_bench.processes import Finished
from iree_bench.results.machine import Machine
from iree_bench.timing import contest, sequential, timer
from iree_bench.timing.admission import admit
from iree_bench.timing.cases import Case
from iree_bench.timing.staged import REPORT
from iree_bench.toolchain.runtime import Runtime
from iree_bench.toolchain.tools import BENCHMARK_TOOL
from iree_bench.toolchain.vmfb import ModuleContents, Sizes
from iree_bench.tree.flagfile import FLAGFILE, flag_values
from iree_bench.tree.names import parse_case_id
from tests.projects import RUNTIME

ARCHITECTURE = HostDevice().machine.architecture


class SimulatedDevice(Device):
    """Each launch is off by `noise`. Launches that run together also share a slow drift.

    With `tick_ms`, the CPU clock advances in such steps, and the device does not say so.
    """

    def __init__(self, monkeypatch, seed=0, *, noise=0.01, drift=0.2, tick_ms=0.0):
        self.machine = Machine(architecture=ARCHITECTURE, clusters=[[0, 1]])
        self.now_s, self.launches, self.others_running = 0.0, [], 0
        self._random, self._noise, self._drift = random.Random(seed), noise, drift
        self._tick_ms = tick_ms
        self._station = Station(self, Runtime(RUNTIME))
        self._models = []
        random.seed(seed)  # The order of launches.
        for module in (contest, sequential, timer):
            monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: self.now_s))

    def entrant(self, call_ms, *, threads=1, busy=lambda: 1.0):
        """`call_ms` and the share of it spent computing may be functions. None is a crash."""
        self._models.append((call_ms if callable(call_ms) else lambda: call_ms, busy))
        case_id = f"Cat/m{len(self._models)}/iree__CPU__{threads}-thread"
        flags = [f"--device=local-{'sync' if threads == 1 else 'task'}"]
        flags.append(f"--function={len(self._models) - 1}")
        contents = ModuleContents([], Sizes(0, 0, 0, 0), [])
        name, nowhere = parse_case_id(case_id), Path("simulated")
        case = Case(case_id, name, BENCHMARK_TOOL, flags, {}, nowhere, contents, None, nowhere)
        return admit(case, self._station, 60)

    def run(self, launches):
        speed = 1 + self._drift * self._random.random()
        return [self._launched(launch, speed, len(launches)) for launch in launches]

    def take_turns(self, launches, ready, turn_s):
        speed = 1 + self._drift * self._random.random()
        return [self._launched(launch, speed, 1) for launch in launches]

    def spare_cores(self):
        return 2 - self.others_running

    def place(self, files):
        return list(map(str, files))

    def place_tool(self, tool):
        return str(tool)

    def close(self):
        pass

    def _launched(self, launch, speed, sharing):
        self.launches.append(launch)
        flags = [*launch.texts[FLAGFILE].splitlines(), *launch.command]
        true_ms, busy = self._models[int(flag_values(flags, "function")[0])]
        if (call_ms := true_ms()) is None:
            return Launched(Finished(-11, "", ""), {})
        call_ms *= speed * math.exp(self._random.gauss(0, self._noise))
        calls = int(flag_values(flags, "benchmark_min_time")[0].removesuffix("x"))
        parts = int(flag_values(flags, "benchmark_repetitions")[0])
        part_ms, phase = call_ms * calls * busy(), self._random.uniform(0, 100)
        clock = [self._read_clock(phase + part_ms * n) for n in range(parts + 1)]
        rows = [
            {"iterations": calls, "real_time": call_ms * sharing, "cpu_time": (end - start) / calls}
            for start, end in itertools.pairwise(clock)
        ]
        self.now_s += (wall_s := 0.005 + call_ms * calls * parts / 1000)
        report = json.dumps({"benchmarks": rows}).encode()
        return Launched(Finished(0, "", "", wall_s=wall_s, peak_bytes=10**7), {REPORT: report})

    def _read_clock(self, ms):
        return ms // self._tick_ms * self._tick_ms if self._tick_ms else ms
