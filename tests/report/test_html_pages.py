"""The pages, as real Chromium shows them offline."""

import pytest
from msgspec.structs import replace

from iree_bench.compare.comparison import CaseComparison, DispatchChange, Side
from iree_bench.compare.files import compare_files
from iree_bench.compare.request import Request
from iree_bench.devices.machine import Machine
from iree_bench.report.comparison_page import render_comparison_page
from iree_bench.report.comparison_text import render_markdown, render_terminal
from iree_bench.report.run_page import render_run_page
from iree_bench.results.intervals import Estimate
from iree_bench.results.runs import (
    CaseResult,
    Percentiles,
    Results,
    Verification,
    Versus,
    write_results,
)
from iree_bench.tree.manifest import Throughput
from tests.report.pages import (
    CASES,
    WORST_FIRST,
    comparison_page,
    contest,
    ids,
    measured,
    timed,
    trend_page,
)

MARKUP = "<!--<script></script><img src=x onerror=document.title='run'>{{7*7}}&amp;"


def test_the_verdict_and_the_worst_case_come_first(show):
    tab = show(comparison_page())
    assert tab.texts("h1") == ["Did not pass: 1 failed, 1 regressed"]
    assert ids(tab) == WORST_FIRST
    assert "+25.0%+24.0% to +26.0%" in tab.texts(".case")[1]
    assert "cannot run on this device" in tab.texts(".case")[2]
    assert show(comparison_page(CASES[:2])).texts("h1") == ["Passed: no regression found"]


def test_an_interval_is_drawn_on_its_side_of_the_threshold(show):
    slow, fast, same = show(comparison_page()).evaluate(
        "[...document.querySelectorAll('.case svg')].map(plot => Object.fromEntries("
        "['band', 'interval'].map(part =>"
        " [part, plot.querySelector('.' + part).getBoundingClientRect().toJSON()])))"
    )
    assert slow["interval"]["left"] > slow["band"]["right"]
    assert fast["interval"]["right"] < fast["band"]["left"]
    assert same["band"]["left"] < same["interval"]["left"]
    assert same["interval"]["right"] < same["band"]["right"]


def test_sorting_reverses_then_resets_and_keeps_untimed_cases_last(show):
    tab = show(comparison_page())
    for order in (
        ["M/slow", "M/same", "M/fast", "M/broken", "M/gpu"],
        ["M/fast", "M/same", "M/slow", "M/broken", "M/gpu"],
        WORST_FIRST,
    ):
        tab.click("th button", "Change")
        assert ids(tab) == order


@pytest.mark.parametrize("view", ["Module changes", "Module figures"])
def test_module_figures_sort_whether_or_not_a_case_was_timed(show, view):
    tab = show(comparison_page())
    tab.click("#views button", view)
    tab.click("th button", "Size")
    assert ids(tab)[0] == "M/gpu"
    tab.click("th button", "Dispatches")
    assert ids(tab)[0] == "M/fast"


def test_counts_and_search_filter_together(show):
    tab = show(comparison_page())
    tab.click("#counts button", "regressed")
    tab.click("#counts button", "failed")
    assert ids(tab) == ["M/broken", "M/slow"]
    tab.click("#search")
    tab.type("m/ COMPILE")
    assert ids(tab) == ["M/broken"]
    tab.click("#counts button", "failed")
    assert tab.texts("#shown") == ["No case matches."]


def test_the_keyboard_opens_and_closes_a_case(show):
    tab = show(comparison_page(CASES[2:3]))
    for _ in range(20):
        tab.press("Tab")
        if tab.texts(".case :focus"):
            break
    tab.press("Enter")
    (details,) = tab.texts(".details")
    assert "conv_70.500 ms0.900 ms80.0%" in details
    assert "Compile CPU time1.5 s1.5 s" in details
    assert len(tab.texts(".details .sample")) == 6
    tab.press("Enter")
    assert tab.texts(".details") == []


@pytest.mark.parametrize(("scheme", "is_dark"), [("light", False), ("dark", True)])
def test_5000_cases_are_paged_and_all_take_part_in_sorting_and_search(show, scheme, is_dark):
    cases = [timed(f"M/{n:04}", "regressed", 2 - n / 10_000) for n in range(5000)]
    tab = show(comparison_page(cases), scheme=scheme)
    red = tab.evaluate(r"+getComputedStyle(document.body).backgroundColor.match(/\d+/)")
    assert (red < 128) == is_dark
    assert ids(tab) == [case.id for case in cases[:100]]
    tab.click("#next")
    assert ids(tab)[0] == "M/0100"
    tab.reload()
    assert ids(tab)[0] == "M/0100"
    tab.click("th button", "Change")
    tab.click("th button", "Change")
    assert ids(tab)[0] == "M/4999"
    tab.click("#search")
    tab.type("2718")
    assert ids(tab) == ["M/2718"]


@pytest.mark.parametrize("width", [360, 980])
def test_nothing_is_wider_than_the_screen(show, width):
    tab = show(comparison_page([*CASES, timed("M/" + "x" * 200, "added", 1)]), width=width)
    tab.click("summary")
    tab.click(".case button", "slow")
    for view in tab.texts("#views button"):
        tab.click("#views button", view)
        assert tab.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("kind", ["comparison", "run", "trend"])
def test_names_stay_text(show, kind):
    machine, tools = Machine(cpu=MARKUP, system=MARKUP), {MARKUP: MARKUP}
    result = measured(MARKUP, dispatches_ms={MARKUP: 1}, conditions={MARKUP: 1})
    failure = replace(result, status="failed", reason=MARKUP)
    run = Results(format=1, commit=MARKUP, machine=machine, tools=tools, cases=[failure])
    blamed = [DispatchChange(MARKUP, 1, 2, 1)]
    case = timed(MARKUP, "regressed", 2, reason=MARKUP, dispatches=blamed)
    pages = {
        "comparison": comparison_page([case], Side(MARKUP, MARKUP, machine, tools), [MARKUP]),
        "run": render_run_page(MARKUP, run),
        "trend": trend_page([replace(run, cases=[result]), run]),
    }
    tab = show(pages[kind])
    tab.click(".case")
    assert ids(tab) == tab.texts(".details .copy code")[:1] == [MARKUP]
    assert tab.texts(".details pre")[0].endswith(MARKUP)
    assert MARKUP in tab.texts("#facts td")
    assert MARKUP in tab.texts(".details table")[0]
    assert tab.texts("img") == []


def test_a_run_shows_its_figures_failures_and_skips(show):
    check = Verification(True, 8.4e-5, 1e-3, "LiteRT")
    cases = [
        CaseResult(id="M/gpu", status="skipped", reason="No GPU."),
        measured("M/ok", verification=check, peak_memory_bytes=8_400_000, dispatches_ms={"mm": 1}),
        CaseResult(id="M/stuck", status="timeout", reason="No answer in 60 s."),
    ]
    tab = show(render_run_page("results.json", Results(format=1, complete=False, cases=cases)))
    stuck, ok, gpu = tab.texts(".case")
    assert "No answer in 60 s." in stuck
    assert "2.00 ms10.0%8.4 MB8.4e-5" in ok
    assert "No GPU." in gpu
    assert "did not finish" in tab.texts(".note")[0]
    tab.click(".case", "M/ok")
    assert "mm1.00 ms100.0%" in tab.texts(".details")[0]


def test_a_page_turns_to_seconds_where_the_terminal_does(show):
    case = CaseResult(id="M/slow", status="ok", samples_ms=[999.7])
    tab = show(render_run_page("results.json", Results(format=1, cases=[case])))
    assert "1.00 s" in tab.texts(".case")[0]


def test_a_trend_marks_steps_failures_gaps_and_machines(show):
    gaps = {2: [], 5: [CaseResult(id="M/flat", status="failed", reason="A crash.")]}
    runs = [
        Results(
            format=1,
            commit=f"c{day}",
            machine=Machine(cpu="A" if day < 10 else "B"),
            cases=[measured("M/step", 2 if day < 4 else 3), *gaps.get(day, [measured("M/flat")])],
        )
        for day in range(12)
    ]
    tab = show(trend_page(runs))
    assert tab.texts("h1") == ["1 step in 12 runs"]
    assert ids(tab) == ["M/step", "M/flat"]
    assert tab.texts(".case .sign") == ["▲", "✕"]
    pieces = "[...document.querySelectorAll('.course')].map(c => c.getAttribute('d').match(/M/g))"
    assert list(map(len, tab.evaluate(pieces))) == [1, 1, 3, 1]
    tab.click(".case", "M/step")
    assert tab.texts(".step p") == [
        "slower +50.0% · 2.00 ms → 3.00 ms · 2026-01-04 to 2026-01-05",
        "Within commits c3..c4",
    ]
    assert tab.texts(".step .copy code") == ["iree-bench bisect . --commits c3..c4 --filter M/step"]


def test_machines_that_take_turns_have_a_line_each_and_one_step(show):
    runs = [
        Results(
            format=1,
            machine=Machine(cpu="AB"[day % 2]),
            cases=[measured("M/a", (2 + day % 2) * (1.5 if day >= 12 else 1))],
        )
        for day in range(24)
    ]
    tab = show(trend_page(runs))
    assert tab.texts("h1") == ["1 step in 24 runs"]
    assert tab.texts(".machines .machine") == ["A", "B"]
    assert (len(tab.texts(".case .range")), tab.texts(".case line")) == (1, [])
    lines = tab.evaluate(
        "[...document.querySelectorAll('.course')]"
        ".map(line => [getComputedStyle(line).stroke, line.getAttribute('d').split('L').length])"
    )
    assert list(dict(lines).values()) == [12, 12]


def test_a_run_shows_baselines_variants_and_percentiles(show):
    rival = Versus("M/litert", 2.7, (2.6, 2.8), "LiteRT")
    plain = Versus("M/iree", 0.8, (0.7, 0.9), "the plain case")
    figures = {"latency_ms": Percentiles(2, 3), "throughput": Throughput(128, "tokens")}
    cases = [
        measured("M/iree", versus=rival, **figures),
        measured("M/iree,o3", versus=replace(rival, interval=(0.9, 3)), versus_plain=plain),
        measured("M/litert", engine="litert", settings="LiteRT 2.4"),
    ]
    tab = show(render_run_page("r.json", Results(format=1, cases=cases)))
    ours, variant, _ = tab.texts(".case")
    assert "2.7\u00d7 slowerthan LiteRT" in ours
    assert "no clear differencefrom LiteRT1.25\u00d7 fasterthan the plain case" in variant
    assert "LiteRT 2.4 had IREE's inputs" in tab.texts(".legend")[1]
    assert tab.texts("#views button") == ["Time", "Latency"]
    tab.click("#views button", "Latency")
    assert tab.texts("th button") == ["Case", "Status", "p50", "p90", "Throughput"]
    assert "2.00 ms3.00 ms64,000tokens/s" in tab.texts(".case")[0]
    tab.click("#search")
    tab.type("baseline")
    assert ids(tab) == ["M/litert"]


def test_an_undecided_comparison_says_what_is_open_and_what_was_lost(show):
    tab = show(comparison_page([CASES[3], CaseComparison(id="M/gone", verdict="removed")]))
    assert tab.texts("h1.unsure") == ["Undecided: 1 case not judged"]
    assert "Judged 0 of 1 changed case" in tab.texts(".lead")[0]
    assert "coverage lost" in tab.texts(".case")[1]


def test_an_unchanged_interval_lies_in_the_band_that_the_legend_names(show):
    estimate = Estimate(0, 0.015)
    case = timed("M/a", estimate.verdict(0.01), 1)
    tab = show(comparison_page([replace(case, interval=estimate.interval, threshold=0.01)]))
    band, interval, margin = (
        tab.evaluate(f"document.querySelector('.case .{part}').getBBox().width")
        for part in ("band", "interval", "margin")
    )
    assert tab.texts(".case .word") == ["unchanged"]
    assert band < interval < margin
    assert "unchanged when the whole interval is inside the lighter band" in tab.texts("#legend")[0]


def test_two_samples_a_side_are_too_few_for_an_interval(show, tmp_path):
    paths = tmp_path / "a.json", tmp_path / "b.json"
    for path, samples in zip(paths, ([1.0, 1.01], [1.0, 4.0]), strict=True):
        cases = [CaseResult(id="M/a", status="ok", samples_ms=samples)]
        write_results(path, Results(format=1, cases=cases))
    comparison = compare_files(*paths, Request())
    tab = show(render_comparison_page(comparison))
    tab.click(".case")
    for text in (*tab.texts("#cases"), render_terminal(comparison), render_markdown(comparison)):
        assert "too few samples" in text
        assert "--samples 5" in text
        assert "100.0%" not in text


def test_an_open_case_explains_its_samples_and_its_renamed_dispatch(show):
    blamed = [DispatchChange("mm_96", 1, 2, 0.8, "mm_64"), DispatchChange("copy", 0, 0.25, 0.2)]
    case = timed("M/a", "regressed", 1.5, dispatches=blamed)
    case = replace(case, method="shared core", base_samples_ms=[2.4, 2.5, 2.9])
    tab = show(comparison_page([case]))
    tab.click(".case")
    (details,) = tab.texts(".details")
    assert "2.50 ms" not in details
    assert "The row's base time is from a launch by itself" in details
    assert "mm_96was mm_641.00 ms2.00 ms80.0%copynew0.250 ms20.0%" in details


def test_a_run_labels_the_plain_case_and_a_variant_that_changed_nothing(show):
    plain, same, litert = contest("Net", same=1.5, litert=4)
    cases = [plain, replace(same, fingerprint=plain.fingerprint), litert]
    tab = show(render_run_page("r.json", Results(format=1, cases=cases)))
    assert tab.texts("h1") == [
        "For Net, plain IREE is fastest: 2.0x faster than LiteRT (1.9 to 2.1)"
    ]
    tags = tab.evaluate("[...document.querySelectorAll('[data-tag]')].map(x => x.dataset.tag)")
    assert tags == ["plain", "variant", "baseline"]
    assert "identical" in tab.texts(".case")[1]
    assert "than the plain case" not in tab.texts(".case")[1]


def test_a_failure_comes_before_the_fastest_and_a_models_line_opens_its_case(show):
    cases = [*contest("A", litert=1), *contest("B #1", litert=0.5)]
    broken = CaseResult(id="Cat/C/iree", status="failed", reason="A crash.")
    tab = show(render_run_page("r.json", Results(format=1, cases=[*cases, broken])))
    assert tab.texts("h1.bad") == ["1 of 5 cases failed"]
    assert "LiteRT is fastest for 2 of 2 models" in tab.texts(".lead")[0]
    tab.follow(tab.evaluate("document.querySelector('.placing a').hash"))
    assert tab.texts(".details .copy code")[0] == "Cat/B #1/iree"
