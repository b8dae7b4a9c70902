"""The search, on simulated histories."""

import math
import random

from hypothesis import given
from hypothesis import strategies as st

from iree_bench.timing.sequential import decide
from iree_bench.workflows.bisecting.search import MOST_FAILURES, Revisions, find_steps


class History:
    """`steps` map a position to the ratio that it brings."""

    def __init__(self, count, steps, broken=(), noise=0.0, seed=0):
        self.count, self.broken, self.noise = count, set(broken), noise
        self.levels = [math.prod(r for at, r in steps.items() if at <= n) for n in range(count)]
        self.random = random.Random(seed)
        self.built = []

    def is_usable(self, position):
        self.built.append(position)
        return position not in self.broken

    def differs(self, before, after, error_rate=0.05):
        assert not {before, after} & self.broken
        ratio = self.levels[after] / self.levels[before]
        if not self.noise:
            return abs(math.log(ratio)) > math.log(1.03)
        pairs = ((1, ratio * math.exp(self.random.gauss(0, self.noise))) for _ in range(48))
        return decide(pairs, 0.03, error_rate).verdict in ("regressed", "improved")

    def evidence(self, before, after):
        return "strong" if self.differs(before, after, 0.25) else "none"

    is_confirmed = differs

    def search(self):
        revisions = Revisions(self.count, self.is_usable)
        ends = revisions.ends()
        return find_steps(revisions, self, *ends) if ends and self.differs(*ends) else []


@given(
    st.dictionaries(st.integers(1, 63), st.floats(1.05, 3), max_size=5),
    st.sets(st.integers(0, 63), max_size=MOST_FAILURES),
    st.booleans(),
)
def test_each_step_lies_between_its_nearest_usable_neighbours(steps, broken, is_faster):
    history = History(64, {at: 1 / r if is_faster else r for at, r in steps.items()}, broken)
    usable = sorted(set(range(64)) - broken)
    expected = {
        (max(n for n in usable if n < at), min(n for n in usable if n >= at))
        for at in steps
        if usable[0] < at <= usable[-1]
    }
    assert history.search() == sorted(expected)
    assert len(history.built) == len(set(history.built))


def test_steps_in_both_directions():
    assert History(64, {10: 2, 50: 0.8}).search() == [(9, 10), (49, 50)]


def test_a_long_history_takes_few_builds():
    history = History(4096, {1234: 1.1})
    assert history.search() == [(1233, 1234)]
    assert len(history.built) == 14

    history = History(4096, {1234: 1.1}, broken=range(1000, 3000))
    assert history.search() == [(999, 3000)]
    assert len(history.built) < 40

    history = History(4096, {1234: 1.1}, broken=range(4096))
    assert history.search() == []
    assert len(history.built) == 2 + MOST_FAILURES


def test_a_gradual_change_is_a_range():
    assert History(17, dict.fromkeys(range(9, 17), 1.005)).search() == [(8, 16)]


def test_a_step_that_is_not_confirmed_widens_or_goes():
    history = History(9, {3: 1.5})
    history.is_confirmed = lambda before, after: before < 3 <= after and after - before > 1
    assert history.search() == [(2, 4)]
    history.is_confirmed = lambda before, after: False
    assert history.search() == []


def test_weak_evidence_is_followed_only_where_there_is_no_other():
    history = History(17, {3: 1.5})
    history.evidence = lambda a, b: "strong" if a < 3 <= b else "weak"
    assert history.search() == [(2, 3)]
    assert len(history.built) == 6

    history = History(17, {14: 1.04})
    history.evidence = lambda a, b: "weak" if a < 14 <= b else "none"
    assert history.search() == [(13, 14)]


@given(st.sets(st.integers(1, 63), min_size=2, max_size=4), st.randoms())
def test_a_step_that_quick_looks_miss_is_still_found(places, generator):
    history = History(64, dict.fromkeys(places, 1.1))
    history.evidence = lambda a, b: generator.choice(["none", "weak", "strong"])
    assert history.search() == [(at - 1, at) for at in sorted(places)]


def test_noise_neither_hides_a_step_nor_makes_one():
    for seed in range(8):
        history = History(64, {20: 1.1, 45: 1.2}, broken=(15, 31, 47), noise=0.03, seed=seed)
        assert history.search() == [(19, 20), (44, 45)]
        assert History(64, {}, noise=0.1, seed=seed).search() == []
