"""A search says no more than it knows. These run on the simulated device."""

import re

import pytest

from iree_bench.errors import BenchError
from iree_bench.report.tuning import headline, render_text
from iree_bench.timing.cases import CaseError
from iree_bench.timing.readers import EntrantError
from iree_bench.workflows.tuning import session
from iree_bench.workflows.tuning.candidates import arithmetic_notes, built_in
from tests.tuning.simulation import search

FLAGS = [f"--{letter}" for letter in "abcdef"]
INTEGER_MATH = "--iree-global-opt-enable-qdq-to-integer-math"


def gains_with(flag):
    return lambda flags: 10 if flag in flags else 20


@pytest.mark.parametrize("budget_s", [11, 15, 22])
def test_too_short_a_budget_names_budgets_that_are_enough(monkeypatch, budget_s):
    result = search(monkeypatch, gains_with("--f"), FLAGS, budget_s)
    assert (result.outcome, result.flags) == ("untried", [])
    text = render_text(result)
    assert "Nothing was tried" in text and "defaults" not in text
    whole_s, first_s = map(float, re.search(r"--budget (\d+), or (\d+) to time", text).groups())
    assert whole_s == result.needed_budget_s

    assert search(monkeypatch, gains_with("--f"), FLAGS, whole_s).flags == ["--f"]
    assert search(monkeypatch, gains_with("--a"), FLAGS, first_s).flags == ["--a"]


def test_search_that_ends_early_names_a_budget_for_the_rest(monkeypatch):
    partial = search(monkeypatch, gains_with("--f"), FLAGS, 35)
    assert headline(partial) == "No gain was found in the time given"
    assert search(monkeypatch, gains_with("--f"), FLAGS, partial.needed_budget_s).flags == ["--f"]


@pytest.mark.parametrize(
    ("plain", "first", "others", "noise", "expected"),
    [
        (20, 20, 30, 0.005, "The defaults are best"),
        (20, "wrong", 30, 0.005, "The defaults are best"),
        (20, "timeout", 30, 0.005, "No gain was found in the time given"),
        (20, "timeout", "failed", 0.005, "Nothing was tried: no candidate got timed"),
        (20, "wrong", "failed", 0.005, "No candidate works, so the defaults stay"),
        (900, 900, 900, 0.2, "No gain was proved, but the noise may hide one"),
        ("failed", "failed", "failed", 0.005, "No build works"),
        ("failed", "timeout", "failed", 0.005, "No working build was found in the time given"),
    ],
)
def test_headline_of_a_search_without_a_gain(monkeypatch, plain, first, others, noise, expected):
    def call_ms(flags):
        return first if "--a" in flags else others if flags else plain

    result = search(monkeypatch, call_ms, FLAGS[:3], noise=noise)
    assert headline(result) == expected
    assert ("ran out of time" in render_text(result)) == (first == "timeout")
    assert (first == "timeout") == (result.needed_budget_s is not None)


def test_budget_that_ends_among_the_combinations_is_reported(monkeypatch):
    result = search(monkeypatch, gains_with("--d"), FLAGS[:4], 52)
    assert result.flags == ["--d"]
    assert "before every combination was tried" in render_text(result)


def test_close_winners_of_one_batch_are_timed_against_each_other(monkeypatch):
    """Three rounds against the plain build show both gains, and cannot rank them."""

    def call_ms(flags):
        return 100 if not flags else 20 if "--x=1" in flags else 21

    found = [
        search(monkeypatch, call_ms, ["--x=1", "--x=2"], seed=seed, noise=0.04).flags
        for seed in range(20)
    ]
    assert found.count(["--x=1"]) == 20


def test_winner_that_changes_the_numbers_says_so(monkeypatch):
    result = search(monkeypatch, gains_with(INTEGER_MATH), [INTEGER_MATH, "--a"])
    assert f"{INTEGER_MATH} changes the numbers" in " ".join(result.notes)
    assert "changes the numbers" in result.tried[1].reason

    result = search(monkeypatch, gains_with("--a"), [INTEGER_MATH, "--a"])
    assert "changes the numbers" not in render_text(result)


@pytest.mark.parametrize("backend", ["llvm-cpu", "cuda"])
def test_every_row_that_lowers_precision_has_a_note(backend):
    rows = [row for row in built_in(backend, lower_precision=True) if row.lowers_precision]
    assert rows and all(arithmetic_notes(row.flags) for row in rows)
    assert not arithmetic_notes([f"{INTEGER_MATH}=false", "--iree-opt-level=O0"])


def test_a_lead_that_fresh_samples_do_not_confirm_is_no_gain(monkeypatch):
    monkeypatch.setattr(session, "is_confirmed", lambda _gain: False)
    result = search(monkeypatch, gains_with("--a"), FLAGS[:2])
    assert (result.outcome, result.flags, result.ratio) == ("defaults", [], 1)
    assert "fresh samples did not confirm it" in render_text(result)


@pytest.mark.parametrize("position", [0, 1])
def test_a_build_that_fails_in_the_confirmation_is_not_recommended(monkeypatch, position):
    def fail(_entrants, _rule):
        raise EntrantError(position, CaseError("Planted."))

    monkeypatch.setattr(session, "hold_contest", fail)
    if position == 0:
        with pytest.raises(BenchError, match="worked at first, and now fails: Planted"):
            search(monkeypatch, gains_with("--a"), FLAGS[:2])
    else:
        result = search(monkeypatch, gains_with("--a"), FLAGS[:2])
        assert result.flags == []
        assert "led, but then failed: Planted" in render_text(result)


def test_a_flag_stays_only_if_the_winner_is_slower_without_it(monkeypatch):
    result = search(monkeypatch, gains_with("--a"), ["--a --idle"])
    assert [each.fate for each in result.tried[-2:]] == ["needed", "removed"]
    assert (result.outcome, result.flags) == ("faster", ["--a"])
