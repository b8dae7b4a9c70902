"""A case's peak memory is read while it runs, so the reader can come too late."""

import time
from pathlib import Path

import pytest

from iree_bench.devices import host
from iree_bench.devices.base import Launch
from iree_bench.devices.station import Station
from iree_bench.timing.cases import load_case
from iree_bench.timing.schedules import Sample
from iree_bench.timing.staged import StagedCase
from iree_bench.toolchain.runtime import Runtime
from iree_bench.tree.flagfile import flag_values
from iree_bench.tree.reader import open_tree
from tests.projects import RUNTIME
from tests.simulated import SimulatedDevice

# It takes 8 MB only after a while, and keeps them for a while.
LATE = 'sleep 0.1; text=$(head -c 8000000 /dev/zero | tr "\\0" x); sleep 1; true'


@pytest.fixture
def staged(many_targets):
    tree = open_tree(many_targets.tree)
    (record,) = (record for record in tree.cases if record.id.startswith("Cat/host/"))
    return StagedCase(load_case(tree, record), Station(host.HostDevice(), Runtime(RUNTIME)), 60)


@pytest.fixture
def pause_the_reader(monkeypatch):
    """As a garbage collection does: after some readings, it sleeps until the launch has ended."""

    def pause(*, after_readings, launches):
        read, readings = host._read, {}

        def late_read(paths):
            status = paths[0]
            readings[status] = readings.get(status, 0) + 1
            if len(readings) <= launches and readings[status] > after_readings:
                while status.exists():
                    time.sleep(0.01)
                time.sleep(0.5)
            return read(paths)

        monkeypatch.setattr(host, "_read", late_read)

    return pause


def late_peak(device):
    (launched,) = device.run([Launch(["sh", "-c", LATE], 60, watch_memory=True)])
    return launched.finished.peak_bytes


def test_early_readings_are_not_taken_for_the_peak(pause_the_reader):
    device = host.HostDevice()
    pause_the_reader(after_readings=1, launches=1)
    assert late_peak(device) == 0


def test_case_is_launched_again_when_the_reader_was_paused(staged, pause_the_reader):
    pause_the_reader(after_readings=0, launches=2)
    assert staged.try_out().peak_memory_bytes > 1e6


def test_case_is_launched_for_longer_when_its_calls_seemed_slow(monkeypatch):
    device = SimulatedDevice(monkeypatch)
    device.entrant(0.01).staged.watch(Sample(90, 90, 90))
    calls = [flag_values(each.command, "benchmark_min_time")[0] for each in device.launches[-2:]]
    assert calls[0] == "1x" and int(calls[1].removesuffix("x")) > 5000


def test_thread_that_ends_does_not_end_the_watching(monkeypatch):
    device, glob, errors = host.HostDevice(), Path.glob, [ProcessLookupError()]

    def failing_once(path, pattern):
        if errors:
            raise errors.pop()
        return glob(path, pattern)

    monkeypatch.setattr(Path, "glob", failing_once)
    monkeypatch.setattr(host, "_PAUSE_S", 60)  # A busy machine must not matter.
    assert late_peak(device) > 8e6
