"""Several baselines in one contest, on a simulated device."""

import csv
import math
import random
from dataclasses import replace

import pytest
from msgspec.structs import replace as with_fields

from iree_bench.cli.running import exit_status
from iree_bench.report.csv_tables import runs_as_csv
from iree_bench.report.ratios import geometric_means, ranking_of, ratios_of
from iree_bench.results.runs import CaseResult, Results, Versus
from iree_bench.run.groups import groups_of
from iree_bench.run.measuring import RunOptions, admit_and_measure
from iree_bench.timing.admission import admit
from iree_bench.timing.contest import hold_contest
from iree_bench.timing.stop_rules import UntilDecided, UntilPrecise
from iree_bench.timing.timer import Timer
from iree_bench.toolchain.engines import TOOL, Engine
from iree_bench.tree.flagfile import FLAGFILE, flag_values, threads_of
from iree_bench.tree.manifest import CaseFacts, CaseRecord
from tests.simulated import SimulatedDevice


class WithResidents(SimulatedDevice):
    """Each resident is slower or faster for all its life, by about `luck`."""

    runs_our_python = True

    def __init__(self, monkeypatch, seed=0, *, luck=0.0, **noise):
        super().__init__(monkeypatch, seed, **noise)
        monkeypatch.setattr(Engine, "obstacle", lambda _: "")
        monkeypatch.setattr(Engine, "installed_version", lambda _: "1.0")
        self._luck, self._draw, self.residents = luck, random.Random(seed), {}

    def baseline(self, engine, call_ms, threads=1):
        times = [1]  # It is first admitted as one of IREE's, to get its number.
        case = self.entrant(lambda: times[-1]).case
        times.append(call_ms)
        flags = [case.flags[-1], f"--threads={threads}"]
        name = case.name._replace(modes=[])
        return replace(case, id=engine, name=name, tool=TOOL, engine=engine, flags=flags)

    def measure(self, ours, *theirs):
        partners = {ours.id: [case.id for case in theirs]} | {case.id: [] for case in theirs}
        return admit_and_measure([ours, *theirs], self._station, partners, RunOptions())

    def _launched(self, launch, speed, sharing):
        if launch.resident:
            luck = math.exp(self._draw.gauss(0, self._luck))
            speed *= self.residents.setdefault(launch.resident.name, luck)
        return super()._launched(launch, speed, sharing)


def test_all_engines_are_ranked_by_the_times_beside_them(monkeypatch):
    device = WithResidents(monkeypatch, drift=0, noise=0.001)
    ours, rivals = device.entrant(4).case, {"litert": 8, "openvino": 2}
    found = device.measure(ours, *(device.baseline(*each) for each in rivals.items()))
    result = found[ours.id]
    assert [each.id for each in result.versus_all] == list(rivals)
    assert result.versus == result.versus_all[0]
    for versus in result.versus_all:
        assert versus.ratio == pytest.approx(result.median_ms / found[versus.id].median_ms)
    fastest, other = ratios_of(result)
    assert fastest.startswith("2.0x slower than OpenVINO")
    assert fastest.endswith("the fastest baseline")
    assert other.startswith("2.0x faster than LiteRT")
    assert ranking_of(result).split()[2::3] == ["OpenVINO", "IREE", "LiteRT"]
    (row,) = csv.DictReader(runs_as_csv({"": Results(format=1, cases=[result])}).splitlines())
    assert (row["versus_id"], row["versus_fastest_id"]) == ("litert", "openvino")


@pytest.mark.parametrize("threads", [1, 2])
def test_intervals_cover_the_luck_of_a_few_processes(monkeypatch, threads):
    held = {"run": 0, "tune": 0}
    for seed in range(40):
        device = WithResidents(monkeypatch, seed, luck=0.05, noise=0.005, drift=0)
        ours, theirs = device.entrant(20, threads=threads), device.baseline("pytorch", 40, threads)
        low, high = device.measure(ours.case, theirs)[ours.case.id].versus.interval
        held["run"] += low < 0.5 < high
        assert len(device.residents) == 3
        contest = hold_contest([admit(theirs, ours.station, 60), ours], UntilPrecise(0.05, 9, 30))
        low, high = contest.decision.estimate.interval
        held["tune"] += low < 0.5 < high
    assert min(held.values()) >= 36


def test_a_verdict_takes_a_new_process_for_each_launch(monkeypatch):
    device = WithResidents(monkeypatch, luck=0.2)
    sides = [admit(device.baseline("litert", 5), device._station, 60) for _ in range(2)]
    assert hold_contest(sides, UntilDecided(0.05)).decision.verdict == "unchanged"


def test_on_a_gpu_a_baseline_is_not_interrupted_for_turns(monkeypatch):
    device = WithResidents(monkeypatch)
    sides = [device.entrant(2), admit(device.baseline("pytorch", 1), device._station, 60)]
    assert Timer(sides).method == "taking turns"
    sides[1].case.flags.append("--device=cuda")
    assert Timer(sides).method == "alternating"


def test_a_crashing_baseline_costs_only_its_row(monkeypatch):
    device = WithResidents(monkeypatch)
    ours = device.entrant(4).case
    found = device.measure(ours, device.baseline("litert", None), device.baseline("openvino", 2))
    assert "LiteRT died of SIGSEGV" in str(found["litert"])
    assert [each.id for each in found[ours.id].versus_all] == [found[ours.id].versus.id]
    failed = CaseResult(id="litert", engine="litert", status="failed", code="run-failed")
    assert exit_status(Results(format=1, cases=[found[ours.id], failed])) == 0
    assert exit_status(Results(format=1, cases=[failed])) == 1


def test_no_baseline_is_started_for_a_case_that_failed(monkeypatch):
    device = WithResidents(monkeypatch)
    ours = replace(device.baseline("iree", None), tool="iree-benchmark-module")
    monkeypatch.setattr("iree_bench.devices.diagnosis.explain_failure", lambda *_: None)
    assert device.measure(ours, device.baseline("litert", 1))["litert"].status == "skipped"
    assert not device.residents


def test_baseline_gets_the_threads_and_cores_that_iree_had(monkeypatch):
    device = WithResidents(monkeypatch)
    ours = device.entrant(4, threads=2).case
    ours = replace(ours, flags=[*ours.flags, "--task_topology_cpu_ids=0"])
    assert threads_of("local-task", [], ours.flags) == 1
    found = device.measure(ours, device.baseline("litert", 2, threads=8))
    served = [launch for launch in device.launches if launch.resident]
    assert {flag_values(each.texts[FLAGFILE].split(), "threads")[-1] for each in served} == {"1"}
    assert {tuple(each.cores) for each in served} == {(0,)}
    assert found[ours.id].versus.notes == ()


def test_what_is_unequal_stands_beside_the_ratio(monkeypatch):
    device = WithResidents(monkeypatch)
    ours = replace(device.entrant(4).case, unlike_baselines=("IREE computes in f32.",))
    (text,) = ratios_of(device.measure(ours, device.baseline("jax", 8))[ours.id])
    assert text.endswith("). IREE computes in f32.")


def test_cases_that_share_any_baseline_are_one_group():
    def record(name, first="", *more):
        facts = CaseFacts("m", "CPU", "", baseline=first, more_baselines=more)
        return CaseRecord(name, "built", facts=facts)

    groups = groups_of([record("a", "x"), record("b", "y"), record("c", "y", "x"), record("d")])
    assert {name for name in groups if groups[name] == groups["a"]} == set("abcxy")


def test_mean_against_the_fastest_takes_each_model_s_own_fastest():
    def case(model, **ratios):
        found = [Versus(name, r, (r * 0.99, r * 1.01), name) for name, r in ratios.items()]
        return CaseResult(id=f"C/{model}/sync", status="ok", versus_all=found)

    cases = [case("a", X=8, Y=1), case("b", X=1, Y=2)]
    assert "4.0x slower than the fastest baseline" in geometric_means(cases)[-1]
    alone = [with_fields(each, versus_all=each.versus_all[:1]) for each in cases]
    assert len(geometric_means(alone)) == 1
