"""The decision rule, on seeded noise. The real thing is measured by build_tools/measure."""

import math
import random
from collections import Counter

import pytest

from iree_bench.compare.dispatches import blame_dispatches
from iree_bench.results.intervals import SUITE_ERROR_RATE
from iree_bench.timing.sequential import decide


def pairs(seed, ratio, noise, count=100):
    """One launch in ten meets a burst of other work."""
    generator = random.Random(seed)

    def launch():
        burst = generator.uniform(1, 2) if generator.random() < 0.1 else 1
        return math.exp(generator.gauss(0, noise)) * burst

    return ((launch(), launch() * ratio) for _ in range(count))


def verdicts(ratio, noise, threshold, rounds=200, count=100):
    rate = SUITE_ERROR_RATE / 10
    return Counter(
        decide(pairs(n, ratio, noise, count), threshold, rate).verdict for n in range(rounds)
    )


def test_no_change_gives_no_alarm_even_with_no_threshold():
    found = verdicts(1.0, 0.03, threshold=0, rounds=600)
    assert found["regressed"] + found["improved"] <= 600 * SUITE_ERROR_RATE / 10


def test_changes_are_found_in_their_direction():
    assert verdicts(1.05, 0.01, 0.01)["regressed"] >= 195
    assert verdicts(1 / 1.3, 0.07, 0.05)["improved"] >= 195


def test_change_under_the_threshold_is_no_regression():
    assert verdicts(1.05, 0.01, 0.10)["unchanged"] >= 195


def test_noise_is_inconclusive_and_never_unchanged():
    assert verdicts(1.0, 0.3, 0.01, count=20).keys() == {"inconclusive"}


def test_regression_that_fresh_samples_do_not_show_is_not_reported():
    burst = [(1.0, 1.5), (1.0, 1.501), (1.0, 1.499)]
    assert decide(burst, 0.01, 0.05).is_unconfirmed
    assert decide([*burst, *pairs(0, 1.0, 0.005)], 0.01, 0.05).verdict == "unchanged"
    assert decide(burst * 2, 0.01, 0.05).verdict == "regressed"


def test_a_change_that_shows_late_is_confirmed_before_the_next_look():
    noisy = [(1.0, 1.05 + 0.03 * (-1) ** n) for n in range(32)]
    assert not decide(noisy[:22], 0.02, 0.05).is_unconfirmed
    assert decide(noisy, 0.02, 0.05).is_unconfirmed
    remaining = iter([*noisy, *[(1.0, 1.05 + n / 1e4) for n in range(20)]])
    assert decide(remaining, 0.02, 0.05).verdict == "regressed"
    assert len(list(remaining)) == 17


def test_sampling_stops_when_the_answer_is_clear():
    remaining = iter([(1.0, 2.0 + n / 1e4) for n in range(100)])
    decide(remaining, 0.01, 0.05)
    assert len(list(remaining)) == 94


@pytest.mark.parametrize(
    ("ratio", "verdict", "most_pairs"),
    [(9.3 / 4.9, "regressed", 4), (10_000, "regressed", 2), (1.1, "regressed", 22), (1.0, "", 2)],
)
def test_budget_never_excuses_an_apparent_change(ratio, verdict, most_pairs):
    generator = random.Random(0)
    remaining = iter([(1.0, ratio * generator.gauss(1, 0.01)) for _ in range(100)])
    decision = decide(remaining, 0.01, 0.005, is_over_budget=lambda: True)
    assert decision.verdict == (verdict or "inconclusive")
    assert 100 - len(list(remaining)) <= most_pairs


def test_following_up_adds_no_false_alarms():
    rate = SUITE_ERROR_RATE / 10
    found = Counter(decide(pairs(n, 1, 0.1), 0, rate, lambda: True).verdict for n in range(1000))
    assert found["regressed"] + found["improved"] <= 1000 * rate


def test_a_dispatch_that_replaces_another_has_no_more_than_all_the_blame():
    (blamed,) = blame_dispatches({"f_dispatch_0_a": 2.0}, {"f_dispatch_0_b": 3.0}, 2.0, 3.0)
    assert blamed.share == 1


def test_blame_survives_a_slow_launch_and_renumbering():
    base = {"f_dispatch_0_conv": 6.0, "f_dispatch_1_add": 4.0}
    new = {"f_dispatch_0_pad": 2.0 * 3, "f_dispatch_1_conv": 6.0 * 3, "f_dispatch_2_add": 4.0 * 3}
    (blamed,) = blame_dispatches(base, new, 10.0, 12.0)
    assert (blamed.name, blamed.base_ms) == ("f_dispatch_*_pad", 0)
    assert blamed.share == pytest.approx(1)
