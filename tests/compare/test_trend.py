import math
import random
import statistics

import pytest
from iree_bench.run.results import CaseResult, Results

from iree_bench.compare.trend import build_trend, find_steps
from iree_bench.devices.machine import Machine


def noisy(levels, noise, seed=0):
    generator = random.Random(seed)
    return [level * math.exp(generator.gauss(0, noise)) for level in levels]


def steps_at(times):
    return [step.first_after for step in find_steps(dict(enumerate(times)), error_rate=0.0025)]


def runs_of(series, cpus=None):
    """One run a day. A time of None leaves the case out of that run."""
    return {
        f"{day}.json": Results(
            format=1,
            created=f"2026-01-{day + 1:02}T00:00:00+00:00",
            machine=Machine(cpu=cpus[day] if cpus else "A"),
            cases=[
                CaseResult(id=f"case{number}", status="ok", samples_ms=[time])
                for number, time in enumerate(times)
                if time
            ],
        )
        for day, times in enumerate(zip(*series, strict=True))
    }


@pytest.mark.parametrize("noise", [0.05, 0.10])
@pytest.mark.parametrize("runs", [12, 30])
def test_noise_seldom_marks_any_step_on_a_whole_page(noise, runs):
    def page_has_a_step(page):
        series = [noisy([10] * runs, noise, f"{noise} {page} {case}") for case in range(10)]
        return any(case.steps for case in build_trend(runs_of(series)).cases)

    assert sum(map(page_has_a_step, range(160))) <= 8


@pytest.mark.parametrize(("noise", "ratio"), [(0.02, 1.1), (0.05, 1.2), (0.05, 0.8), (0.10, 1.5)])
def test_a_planted_step_is_found_where_it_is(noise, ratio):
    found = [steps_at(noisy([10] * 15 + [10 * ratio] * 15, noise, seed)) for seed in range(100)]
    assert sum(len(steps) == 1 and abs(steps[0] - 15) <= 1 for steps in found) >= 90


@pytest.mark.parametrize("noise", [0.01, 0.03, 0.05])
def test_a_range_holds_the_true_commit_19_times_in_20(noise):
    holds, widths = [], []
    for seed in range(200):
        place = 5 + seed % 50
        times = noisy([10] * place + [11] * (60 - place), noise, seed)
        for step in find_steps(dict(enumerate(times)), error_rate=0.0025):
            holds.append(step.span[0] < place <= step.span[1])
            widths.append(step.span[1] - step.span[0])
    assert len(holds) >= 160
    assert statistics.fmean(holds) >= 0.95
    # It is no wider than the noise makes it.
    assert statistics.median(widths) <= {0.01: 1, 0.03: 4, 0.05: 12}[noise]


def test_runs_that_fill_in_old_commits_take_their_commits_place():
    def run(commit, landed, made):
        dates = {"commit_date": landed and f"2026-01-{landed}", "created": f"2026-01-{made}"}
        return Results(format=1, commit=commit, cases=[], **dates)

    runs = {
        "new": run("d", "09", "10"),
        "filled in": run("a", "01", "20"),
        # A rebase gave b and c one date. The first release stored none.
        "b again": run("b", "03", "21"),
        "c": run("c", "03", "05"),
        "b": run("b", "", "04"),
        "unknown": run("e", "", "08"),
    }
    trend = build_trend(runs)
    assert [run.name for run in trend.runs] == ["filled in", "b", "b again", "c", "unknown", "new"]
    assert "unknown for 1 run" in trend.notes[0]


def test_a_regression_and_its_fix_are_two_steps():
    assert steps_at(noisy([10] * 20 + [13] * 6 + [10] * 20, 0.02)) == [20, 26]


@pytest.mark.parametrize("spike", [[0], [7], [7, 8], [38, 39]])
def test_a_spike_neither_fakes_a_step_nor_hides_one(spike):
    def with_spike(levels):
        return noisy([level * (2 if i in spike else 1) for i, level in enumerate(levels)], 0.01)

    assert steps_at(with_spike([10] * 40)) == []
    assert steps_at(with_spike([10] * 20 + [10.6] * 20)) == [20]


def test_times_without_any_noise():
    assert steps_at([5.0] * 12) == []
    assert steps_at([5.0] * 6 + [5.05] * 6) == []
    assert steps_at([5.0] * 3 + [6.0] * 3) == [3]
    assert steps_at([1, 1, 3, 3, 2, 2, 4, 4]) == []


def test_a_step_in_a_gap_names_the_runs_on_either_side():
    (case,) = build_trend(runs_of([[10] * 4 + [None] * 2 + [15] * 4])).cases
    (step,) = case.steps
    assert (step.last_before, step.first_after) == (3, 6)
    assert (step.before_ms, step.after_ms) == pytest.approx((10, 15))


def test_a_change_of_machine_is_a_note_and_no_step():
    trend = build_trend(runs_of([noisy([10] * 10 + [20] * 10, 0.02)], "A" * 10 + "B" * 10))
    assert trend.cases[0].steps == []
    assert "The machines differ (CPU: A and B)" in trend.notes[0]


def test_machines_that_take_turns_show_their_step_once():
    trend = build_trend(runs_of([noisy([10, 20] * 6 + [13, 26] * 6, 0.02)], "AB" * 12))
    assert [step.first_after for step in trend.cases[0].steps] == [12]


def test_runs_are_ordered_by_the_moment_that_they_were_made():
    dates = {"c": "2026-01-01T11:00:00Z", "a": "2026-01-01T12:00:00+09:00", "b": "2026-01-01 10:00"}
    runs = {name: Results(format=1, created=date, cases=[]) for name, date in dates.items()}
    assert [run.name for run in build_trend(runs).runs] == ["a", "b", "c"]

    trend = build_trend({**runs, "d": Results(format=1, complete=False, cases=[])})
    assert [run.name for run in trend.runs] == ["c", "a", "b", "d"]
    assert "d has no date" in trend.notes[0]
    assert "takes 6 runs" in trend.notes[1]
    assert "did not finish, and leave gaps: d" in trend.notes[2]
