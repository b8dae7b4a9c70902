"""What a search tries and believes, without a build."""

import math

import pytest

from iree_bench.errors import InputError
from iree_bench.timing.contest import hold_contest
from iree_bench.toolchain.compiler import Compiler
from iree_bench.workflows.model_suite import ModelSuite
from iree_bench.workflows.tuning import candidates, duels
from iree_bench.workflows.tuning.agenda import Agenda
from iree_bench.workflows.tuning.candidates import Candidate
from iree_bench.workflows.tuning.options import TuneOptions
from iree_bench.workflows.tuning.settings import Setting
from iree_bench.workflows.tuning.tune import tune
from tests.projects import COMPILER
from tests.simulated import SimulatedDevice

PLAIN = Setting((), 1)
A, B, C = (Candidate(name, (f"--{name}",)) for name in "abc")


def flags_of(batch):
    return [" ".join(proposal.setting.flags) for proposal in batch]


def test_this_compiler_has_every_flag_of_the_tables():
    rows = [row for table in candidates.CANDIDATES.values() for row in table]
    remedies = [candidates.remedy_for(e, []) for e in (stack_error(40000), "large vector sizes")]
    flags = [*(f for row in rows for f in row.flags), *(remedy.flag for remedy in remedies)]
    assert candidates.unknown_flags(flags, Compiler(COMPILER)) == []


@pytest.mark.parametrize("backend", ["llvm-cpu", "cuda", "vulkan-spirv"])
def test_precision_is_lowered_only_on_request(backend):
    for asked in (False, True):
        rows = candidates.built_in(backend, lower_precision=asked)
        assert any("demote" in flag for row in rows for flag in row.flags) == asked


def test_thread_counts():
    assert [each.threads for each in candidates.thread_counts(6, 2)] == [1, 4, 6]


def test_every_way_to_a_set_of_flags_is_one_variant():
    assert PLAIN.plus(A).plus(B).variant == PLAIN.plus(B).plus(A).variant
    assert PLAIN.plus(A).plus(Candidate("", ("--a=false",))).flags == ("--a=false",)


def test_what_helps_is_combined_first_and_what_is_far_slower_is_dropped():
    d, e = Candidate("d", ("--d",)), Candidate("e", ("--e",))
    agenda = Agenda(PLAIN, [A, B, C, d, e])
    a, b, c, slow = agenda.next_batch(PLAIN, 4)
    agenda.timed(a, -0.5, helps=True, is_out=False)
    agenda.timed(b, 0.0, helps=False, is_out=False)
    agenda.timed(c, -0.1, helps=True, is_out=False)
    agenda.timed(slow, 1.0, helps=False, is_out=True)
    assert flags_of(agenda.next_batch(a.setting, 9)) == ["--a --c", "--a --e", "--a --b"]


def test_failure_beside_the_best_is_tried_alone_but_a_hang_is_not():
    agenda, best = Agenda(PLAIN, [B, C]), PLAIN.plus(A)
    failing, hanging = agenda.next_batch(best, 2)
    agenda.rejected(failing, "error", may_work_alone=True)
    agenda.rejected(hanging, "TIMEOUT", may_work_alone=False)
    assert flags_of(agenda.next_batch(best, 9)) == ["--b"]


def stack_error(size):
    return f"op exceeded stack allocation limit of 32768 bytes for function. Got {size} bytes"


@pytest.mark.parametrize(
    ("needs", "limits"),
    [
        ([36224, 65537, 2 << 20, 2 << 20], [65536, 131072, 2 << 20]),  # A limit is tried once.
        ([600000, 8 << 20], [1 << 20]),  # No main thread has that much.
    ],
)
def test_stack_limit_is_the_one_that_the_compiler_asks_for(needs, limits):
    agenda, seen = Agenda(PLAIN, [A]), []
    while batch := agenda.next_batch(PLAIN, 1):
        agenda.rejected(batch[0], stack_error(needs[len(seen)]), may_work_alone=True)
        seen += flags_of(batch)
    assert seen[1:] == [f"--a --iree-llvmcpu-stack-allocation-limit={size}" for size in limits]


def test_a_batch_has_one_thread_count():
    agenda = Agenda(PLAIN, [A, Candidate("2", threads=2), B])
    assert flags_of(agenda.next_batch(PLAIN, 9)) == ["--a", "--b"]


def estimate_of(rule, *entrants):
    return hold_contest(entrants, rule).decision.estimate


def test_one_slow_round_does_not_drop_a_candidate_but_two_do(monkeypatch):
    for slow_rounds, ratio in ((1, 0.8), (2, 2.4)):
        device, times = SimulatedDevice(monkeypatch), []
        sides = device.entrant(1), device.entrant(lambda: times.pop() if times else 0.8)  # noqa: B023
        times += [2.4] * slow_rounds
        assert estimate_of(duels.screening(600), *sides).ratio == pytest.approx(ratio, rel=0.05)


@pytest.mark.parametrize(("ratio", "fewest", "most"), [(1.0, 0, 1), (0.9, 38, 40)])
def test_best_of_many_is_claimed_only_if_the_gain_is_real(monkeypatch, ratio, fewest, most):
    """Noise is 5% a launch, and the budget ends a contest after about 25 rounds."""
    device = SimulatedDevice(monkeypatch, noise=0.05)
    sides = device.entrant(20), device.entrant(20 * ratio)
    leads = claims = 0
    for _ in range(40):
        if any(duels.is_faster(estimate_of(duels.screening(5), *sides)) for _ in range(8)):
            leads += 1
            claims += duels.is_confirmed(estimate_of(duels.confirmation(5), *sides))
    assert leads >= 10  # Screening alone would be fooled.
    assert fewest <= claims <= most


@pytest.mark.parametrize(
    ("model", "options", "expected"),
    [
        ({}, {"candidates": ["--iree-opt-levl=O3"]}, "Did you mean --iree-opt-level"),
        ({}, {"candidates": ["O3"]}, "not a list of flags"),
        ({}, {"candidates": ["'--a"]}, "Close the quote"),
        ({}, {"built_in": False}, "nothing to try"),
        ({}, {"budget_s": math.nan}, "Give seconds"),
        ({"verify": "tight"}, {}, "not a tolerance"),
        ({"backend": "cuda"}, {"max_threads": 2}, "no CPU threads"),
        ({}, {}, "does not exist"),
    ],
)
def test_bad_request_is_refused_before_any_build(model, options, expected):
    with pytest.raises(InputError, match=expected):
        tune(ModelSuite("missing.mlir", **model), TuneOptions(**options), print)
