"""Contests on a simulated device."""

import itertools
import json
import statistics
from collections import Counter
from types import SimpleNamespace

import pytest

from iree_bench.compare.pairs import BaseFailedError, Pair, compare_times
from iree_bench.devices.base import Launched
from iree_bench.devices.host import HostDevice
from iree_bench.processes import Finished
from iree_bench.run.measuring import RunOptions, measure_together
from iree_bench.timing.contest import hold_contest
from iree_bench.timing.metrics import METRICS
from iree_bench.timing.staged import REPORT
from iree_bench.timing.stop_rules import UntilDecided
from iree_bench.timing.timer import Timer
from tests.simulated import SimulatedDevice

RULE = UntilDecided(0.05)


def compared(device, base_ms, new_ms, rule=RULE, **options):
    return compare_times([device.entrant(ms, **options) for ms in (base_ms, new_ms)], rule)


@pytest.mark.parametrize("tick_ms", [4, 10])
@pytest.mark.parametrize("call_ms", [0.1, 1, 10])
def test_a_coarse_cpu_clock_hides_no_change(monkeypatch, tick_ms, call_ms):
    for seed in range(10):
        device = SimulatedDevice(monkeypatch, seed, tick_ms=tick_ms)
        case = compared(device, call_ms, call_ms * 1.125)
        assert (case.verdict, case.method) == ("regressed", "shared core")
        assert case.ratio == pytest.approx(1.125, abs=0.03)
        assert case.new_ms / case.base_ms == pytest.approx(case.ratio)


def test_a_coarse_cpu_clock_is_found_when_calls_wait_for_their_core(monkeypatch):
    """No part then has more CPU time than wall time, but some have none."""
    device = SimulatedDevice(monkeypatch, tick_ms=4)
    device.entrant(0.01, busy=lambda: 0.15)
    assert device.cpu_clock_step_ms == 4


def test_a_launch_without_cpu_time_does_not_end_a_comparison(monkeypatch):
    device, shares = SimulatedDevice(monkeypatch), itertools.repeat(1)
    sides = [device.entrant(1), device.entrant(2, busy=lambda: next(shares))]
    shares = itertools.chain([0], shares)
    case = compare_times(sides, RULE)
    assert (case.verdict, case.method) == ("regressed", "shared core")


def test_a_coarse_cpu_clock_invents_no_change(monkeypatch):
    devices = (SimulatedDevice(monkeypatch, seed, tick_ms=4) for seed in range(20))
    verdicts = Counter(compared(device, 1, 1).verdict for device in devices)
    assert verdicts["unchanged"] >= 18 and verdicts["regressed"] + verdicts["improved"] <= 1


def test_a_side_that_waits_is_timed_by_the_wall_clock_at_the_same_threshold(monkeypatch):
    device = SimulatedDevice(monkeypatch, drift=0.02)
    case = compare_times([device.entrant(1), device.entrant(2, busy=lambda: 0.5)], RULE)
    assert (case.verdict, case.method, case.threshold) == ("regressed", "alternating", 0.01)


def test_a_side_that_only_lost_its_core_is_cleared_by_the_last_try(monkeypatch):
    device = SimulatedDevice(monkeypatch)
    shares = itertools.repeat(0.4)
    sides = [device.entrant(1), device.entrant(1, busy=lambda: next(shares))]
    shares = itertools.chain([0.4] * 7, itertools.repeat(1))
    assert compare_times(sides, RULE).method == "shared core"


def test_threads_take_turns_and_a_busy_machine_is_named(monkeypatch):
    device = SimulatedDevice(monkeypatch)
    device.others_running = 1
    case = compared(device, 5, 6, threads=2)
    assert (case.verdict, case.method, case.threshold) == ("regressed", "taking turns", 0.05)
    assert "busy" in case.caveats


def test_a_part_that_waited_for_the_other_side_s_turn_is_no_call(monkeypatch):
    device = SimulatedDevice(monkeypatch, noise=0, drift=0)
    timer = Timer([device.entrant(5, threads=2) for _ in "ab"], launch_s=0.2)
    # A turn is 20 ms. Counted as calls, the two that waited would make the median 6.
    rows = [{"iterations": 1, "real_time": ms, "cpu_time": 9} for ms in (9, 4, 25, 5, 25, 6)]
    launched = Launched(Finished(0, "", ""), {REPORT: json.dumps({"benchmarks": rows}).encode()})
    device.take_turns = lambda *_: [launched, launched]
    assert timer.round() == [5, 5]


@pytest.mark.parametrize(("share", "is_named"), [(0.05, False), (0.25, True)])
def test_time_that_the_host_gave_to_other_machines_is_named(monkeypatch, share, is_named):
    device = SimulatedDevice(monkeypatch)
    device.stolen_s = lambda cores: 1000 + share * device.now_s
    said = compared(device, 1, 1).caveats.get("busy", "")
    assert ("took 25% of the time" in said, bool(said)) == (is_named, is_named)


def test_time_that_the_host_took_from_other_cores_is_not_named(monkeypatch):
    device = SimulatedDevice(monkeypatch)
    sides = [device.entrant(1), device.entrant(1)]
    others = set(device.machine.cores) - set(sides[0].staged.cores)
    device.stolen_s = lambda cores: len(cores & others) / len(cores) * device.now_s
    assert others and "busy" not in compare_times(sides, RULE).caveats


def test_stolen_time_is_the_mean_of_the_cores_that_are_asked_for(monkeypatch):
    times = [SimpleNamespace(steal=seconds) for seconds in (100, 2, 4)]
    monkeypatch.setattr("psutil.cpu_times", lambda percpu: times)
    with HostDevice() as device:
        assert device.stolen_s({1, 2}) == 3


def test_noise_ends_at_the_budget_without_a_verdict(monkeypatch):
    device = SimulatedDevice(monkeypatch, noise=0.05)
    case = compared(device, 1, 1.01, UntilDecided(0.05, budget_s=2))
    assert case.verdict == "inconclusive" and "Raise --budget from 2" in case.reason


def test_a_change_that_is_reported_is_sharpened_within_the_budget(monkeypatch):
    widths = []
    for sharpens in (False, True):
        device = SimulatedDevice(monkeypatch, noise=0.03)
        rule = UntilDecided(0.05, 0.03, sharpens=sharpens)
        widths.append(
            hold_contest([device.entrant(1), device.entrant(2)], rule).decision.estimate[1]
        )
    assert widths[1] <= 0.02 < widths[0]


@pytest.mark.parametrize("name", ["startup", "memory"])
def test_other_metrics_hold_the_same_contest(monkeypatch, name):
    device = SimulatedDevice(monkeypatch, drift=0)
    contest = hold_contest([device.entrant(20), device.entrant(40)], RULE, METRICS[name])
    expected = {"startup": (25, 45), "memory": (1e7, 1e7)}[name]
    assert contest.pair == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("threads", [1, 2])
def test_each_ratio_of_a_run_is_the_quotient_of_its_times(monkeypatch, threads):
    held = 0
    for seed in range(20):
        device = SimulatedDevice(monkeypatch, seed, noise=0.05, drift=0.5)
        plain, variant = (device.entrant(ms, threads=threads) for ms in (20, 14))
        partners = {plain.case.id: ("", ""), variant.case.id: ("", plain.case.id)}
        theirs, ours = measure_together([plain, variant], partners, RunOptions()).values()
        assert ours.median_ms == statistics.median(ours.samples_ms)
        assert ours.versus_plain.ratio == pytest.approx(ours.median_ms / theirs.median_ms)
        held += ours.versus_plain.interval[0] < 0.7 < ours.versus_plain.interval[1]
    assert held >= 18


def test_a_case_that_fails_midway_costs_only_its_own_row_and_the_ratio(monkeypatch):
    device, times = SimulatedDevice(monkeypatch), {"plain": 2}
    plain, variant = device.entrant(lambda: times["plain"]), device.entrant(1)
    times["plain"] = None
    partners = {plain.case.id: ("", ""), variant.case.id: ("", plain.case.id)}
    failed, ours = measure_together([plain, variant], partners, RunOptions()).values()
    assert "SIGSEGV" in str(failed)
    assert (ours.status, ours.versus_plain) == ("ok", None) and "no-ratio" in ours.caveats


def test_percentiles_that_disagree_with_the_time_say_why(monkeypatch):
    device, times = SimulatedDevice(monkeypatch, drift=0), itertools.repeat(10)
    entrant = device.entrant(lambda: next(times))
    partners, options = {entrant.case.id: ("", "")}, RunOptions(samples=2)
    assert not measure_together([entrant], partners, options)[entrant.case.id].caveats
    times = itertools.chain([10, 10], itertools.repeat(13))
    assert "percentiles" in measure_together([entrant], partners, options)[entrant.case.id].caveats


def test_the_first_releases_pair_still_works(monkeypatch):
    device, times = SimulatedDevice(monkeypatch), {"base": 1}
    sides = [device.entrant(lambda: times["base"]), device.entrant(2)]
    pair = Pair([side.staged for side in sides], [side.trial.call for side in sides])
    assert pair.compare(None, None, 0.05).verdict == "regressed"
    times["base"] = None
    with pytest.raises(BaseFailedError):
        pair.compare(None, None, 0.05)
