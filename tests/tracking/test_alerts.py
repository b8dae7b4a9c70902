"""When alerts open and close, on the simulated device."""

import pytest

from iree_bench.compare.alerts import Duel, MetricJudge, Tonight
from iree_bench.results.history import TIME, KeptBuild, Origin, Watch
from iree_bench.results.intervals import Estimate
from iree_bench.timing.stop_rules import UntilDecided
from tests.simulated import SimulatedDevice
from tests.tracking.simulation import SimulatedCase


@pytest.fixture
def case(monkeypatch):
    return SimulatedCase(SimulatedDevice(monkeypatch, noise=0.005))


def test_a_slow_drift_raises_an_alert_whose_range_holds_all_of_it(case):
    alert = next(filter(None, (case.night(1.007**night) for night in range(1, 6))))
    assert alert.interval[0] > 1.01 and alert.against == "anchor"
    assert alert.last_good.run in ("0", "1")


def test_a_step_has_a_narrow_range_and_raises_one_alert(case):
    assert case.alerts([1, 1, 1, 1.2, 1.2, 1.2]) == [4]
    alert = case.watch.slowdown.alert
    assert alert.last_good.run == "3" and alert.ratio == pytest.approx(1.2, abs=0.02)


def test_to_get_worse_again_raises_another(case):
    assert case.alerts([1.5, 1.5, 1.1, 1.1, 1.3]) == [1, 5]
    alert = case.watch.slowdown.alert
    assert (alert.ratio, alert.growth) == pytest.approx((1.3, 1.3 / 1.1), abs=0.03)


def test_a_gain_that_is_lost_raises_one(case):
    assert case.alerts([0.5, 0.5, 0.7, 0.7]) == [3]
    assert case.watch.slowdown.alert.against == "best"


def test_a_mended_slowdown_closes_and_can_return(case):
    assert case.alerts([1.2, 1]) == [1] and not case.watch.slowdown
    assert case.night(1.2)


def test_the_anchor_s_own_bytes_close_an_alert(case):
    assert case.night(1.03) and not case.night(1, "another", same_as="0")
    assert not case.watch.slowdown


def test_a_change_on_the_threshold_raises_no_second_alert(case):
    assert len(case.alerts([1.016] * 25)) == 1


def test_a_slowdown_on_only_one_machine_stays_open_on_the_other(case):
    times = {"one": 1.2, "other": 1.0}
    assert [bool(case.night(times, name)) for name in ("one", "other", "one")] == [
        True,
        False,
        False,
    ]


def test_a_best_build_that_is_slow_on_this_machine_excuses_nothing(case):
    case.night({"one": 0.8, "other": 1.3})
    assert case.watch.best and case.night(1.2, "other").against == "anchor"


def test_a_lucky_night_is_no_best(monkeypatch):
    case = SimulatedCase(SimulatedDevice(monkeypatch, noise=0.02))
    assert case.alerts([1] * 25) == [] and case.watch.best is None


def test_a_kept_build_that_cannot_run_leaves_a_doubt(case):
    case.night(0.5)
    case.unfit = {"0"}
    assert not case.night(0.5) and "with its anchor: it lacks avx512f" in case.doubts[0]
    assert case.night(0.7).against == "best"
    case.unfit = {"0", "1"}
    assert not case.night(0.5) and case.watch.slowdown


def test_noise_is_never_fine(monkeypatch):
    case = SimulatedCase(SimulatedDevice(monkeypatch, noise=0.3))
    assert not case.night(1.01) and "too noisy" in case.doubts[0]


def test_a_slowdown_that_a_second_contest_does_not_show_is_no_alert():
    duels = iter(
        [Duel("regressed", Estimate(0.5, 0.1), 0.01), Duel("unchanged", Estimate(0, 0.01), 0.005)]
    )
    tonight = Tonight("M/a", Origin("1"), "", Origin, lambda *_: next(duels), None)
    judge = MetricJudge(tonight, TIME, UntilDecided(0.05), KeptBuild("", "0", "0"))
    assert judge.judged(Watch("0")) == Watch("0")
    assert "did not confirm" in judge.doubts[0] and not judge.is_settled
