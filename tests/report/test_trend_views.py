"""What a trend says of each case, and what it blames a step on."""

import io

import pytest
from msgspec.structs import replace
from rich.console import Console

from iree_bench.compare.trend import build_trend
from iree_bench.report.trend_rows import trend_headline, trend_rows
from iree_bench.report.trend_text import print_trend
from iree_bench.results.machine import Machine
from iree_bench.results.runs import CaseResult, Fingerprint, Invocation, Results
from iree_bench.toolchain.identity import Toolchain
from tests.compare.test_trend import noisy

SKIPPED = CaseResult(id="M/a", status="skipped", reason="No GPU.")
FAILED = CaseResult(id="M/a", status="failed", reason="A crash.")


def timed(*levels, **fields):
    times = noisy(levels, 0.005)
    return [CaseResult(id="M/a", status="ok", samples_ms=[time], **fields) for time in times]


def trend_of(cases, describe=lambda _n: {}):
    """A run for each entry. None leaves the case out."""
    runs = {}
    for n, case in enumerate(cases):
        run = Results(
            format=1, created=f"{2000 + n}-01-01", commit=f"c{n}", cases=[case] * bool(case)
        )
        runs[f"{n}.json"] = replace(run, **describe(n))
    return build_trend(runs)


def row_of(*arguments):
    (row,) = trend_rows(trend_of(*arguments))
    return row


def machines(names):
    return lambda n: {"machine": Machine(cpu=names[n])}


@pytest.mark.parametrize(
    ("levels", "outcome", "change"),
    [
        ([10] * 10 + [15] * 10 + [14.25] * 10, "slower", 1.425),
        ([10] * 10 + [5] * 10 + [5.5] * 10, "slower", 1.1),
        ([10] * 10 + [15] * 10 + [8] * 10, "faster", 0.8),
        ([10] * 10 + [15] * 10 + [10] * 10, "recovered", None),
        ([10] * 28 + [30] * 2, "maybe slower", 3),
        ([10] * 4 + [30] * 2, "maybe slower", 3),
        ([10] * 3 + [30], "maybe slower", 3),
        ([10] * 29 + [5], "maybe faster", 0.5),
        ([10] * 28 + [30, 10], "no step", None),
        ([10, 30], "too few runs", None),
    ],
)
def test_the_word_describes_where_a_case_stands_now(levels, outcome, change):
    trend = trend_of(timed(*levels))
    (row,) = trend_rows(trend)
    assert (row.outcome, row.change) == (outcome, change and pytest.approx(change, rel=0.02))
    assert ("may have just slowed" in trend_headline(trend)) == (outcome == "maybe slower")


@pytest.mark.parametrize(
    ("later", "outcome", "reason"),
    [
        ([SKIPPED] * 30, "not measured", "Since 8.json (2008-01-01): No GPU."),
        ([FAILED] + [None] * 30, "not measured", "Since 9.json (2009-01-01): It was removed"),
        ([FAILED] * 3, "failing", "Since 8.json (2008-01-01): A crash."),
    ],
)
def test_a_case_without_a_present_time_says_since_when_and_why(later, outcome, reason):
    row = row_of(timed(*[10] * 8) + later)
    assert (row.outcome, row.latest_ms) == (outcome, None)
    assert row.reason.startswith(reason)


def test_a_case_is_still_measured_while_a_machine_in_use_runs_it():
    turns = [case for each in timed(*[10] * 8) for case in (each, SKIPPED)]
    assert row_of(turns, machines("AB" * 8)).outcome == "no step"
    retired = row_of(turns + [SKIPPED] * 8, machines("AB" * 8 + "B" * 8))
    assert (retired.outcome, retired.reason) == (
        "not measured",
        "Since 15.json (2015-01-01): No GPU.",
    )
    assert row_of([*timed(*[10] * 8), None], lambda n: {"complete": n < 8}).outcome == "no step"
    assert row_of([FAILED, *timed(*[10] * 8)], machines("A" + "B" * 8)).outcome == "no step"


STEP = [10] * 4 + [15] * 4
BISECT = "iree-bench bisect . {} --filter M/a"


def at_one_commit(old, new):
    return lambda n: {"commit": "c", "compiler": old if n < 4 else new}


@pytest.mark.parametrize(
    ("describe", "ranges", "commands"),
    [
        (lambda _n: {}, ["commits c3..c4"], ["--commits c3..c4"]),
        (
            at_one_commit(Toolchain("3.9.0"), Toolchain("3.10.0")),
            ["compiler 3.9.0..3.10.0"],
            ["--releases 3.9.0..3.10.0"],
        ),
        (
            lambda n: {"commit": "c", "tools": {"compiler": f"3.{9 - n // 4}.0 @ abc"}},
            ["compiler 3.9.0..3.8.0"],
            ["--releases 3.8.0..3.9.0"],
        ),
        (
            at_one_commit(Toolchain("", "aaa"), Toolchain("", "bbb")),
            ["compiler aaa..bbb"],
            ["--commits aaa..bbb --repository IREE_CHECKOUT --build-command COMMAND"],
        ),
        (
            at_one_commit(Toolchain("3.9.0", "a", "11"), Toolchain("3.9.0", "a", "22")),
            ["compiler build-11..build-22"],
            [],
        ),
        (at_one_commit(Toolchain(), Toolchain()), ["runs 3.json to 4.json"], []),
    ],
)
def test_a_step_is_blamed_only_on_what_differs(describe, ranges, commands):
    (suspects,) = row_of(timed(*STEP), describe).suspects
    assert suspects.ranges == ranges
    assert [command.line for command in suspects.commands] == list(map(BISECT.format, commands))


def test_there_is_nothing_to_bisect_in_the_same_work_or_in_a_baseline():
    (same,) = row_of(timed(*STEP, fingerprint=Fingerprint("m", "f", "i", "r"))).suspects
    assert "suspect the machine" in same.remarks[0]
    (baseline,) = row_of(timed(*STEP, engine="litert")).suspects
    assert same.commands == baseline.commands == []


def test_the_terminal_has_the_range_and_the_command_for_a_model():
    model = Invocation("my net.onnx", True, ("--threads=2", "--samples=9", "--on=android"))
    trend = trend_of(
        timed(*STEP),
        lambda n: {"invocation": model, "compiler": Toolchain(f"3.{n}.0"), "dirty": n == 4},
    )
    print_trend(trend, Console(file=(output := io.StringIO()), markup=False))
    assert output.getvalue().splitlines()[4:6] == [
        "    4.json had uncommitted changes.",
        "    Find the release: iree-bench bisect 'my net.onnx' --releases 3.3.0..3.4.0 "
        "--filter M/a --threads=2 --on=android",
    ]
    assert "within commits c3..c4, compiler 3.3.0..3.4.0" in output.getvalue()
