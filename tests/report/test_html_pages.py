"""The pages, as real Chromium shows them offline."""

import pytest
from msgspec.structs import replace

from iree_bench.compare.comparison import CaseComparison, Comparison, DispatchChange, Side
from iree_bench.compare.trend import build_trend
from iree_bench.report.html import render_comparison_page, render_run_page, render_trend_page
from iree_bench.run.devices.machine import Machine
from iree_bench.run.results import CaseResult, Results, StaticFigures, Verification
from iree_bench.toolchain.vmfb import Sizes
from tests.rigs.chromium import chromium

MARKUP = "<!--<script></script><img src=x onerror=document.title='run'>{{7*7}}&amp;"
SIDE = Side("build", "0123456789abcdef", Machine(cpu="Zen"), {"compiler": "3.14"})


@pytest.fixture(scope="module")
def browser():
    with chromium() as tab:
        yield tab


@pytest.fixture
def show(browser, tmp_path):
    def open_page(page, **options):
        path = tmp_path / "page.html"
        path.write_text(page, encoding="utf-8")
        browser.open(path, **options)
        return browser

    yield open_page
    assert browser.errors == []
    assert browser.requests == []


def module(size=1000, dispatches=10):
    return StaticFigures(Sizes(size, 100, 200, 300), dispatches, 4096, 1.5)


def timed(case_id, verdict, ratio, **fields):
    return CaseComparison(
        id=case_id,
        verdict=verdict,
        ratio=ratio,
        interval=(ratio - 0.01, ratio + 0.01),
        threshold=0.05,
        method="alternating",
        base_ms=2.0,
        new_ms=2.0 * ratio,
        base_samples_ms=[1.9, 2.0, 2.1],
        new_samples_ms=[1.9 * ratio, 2.0 * ratio, 2.1 * ratio],
        **{"base_static": module(), "new_static": module(), **fields},
    )


CASES = [
    timed("M/same", "unchanged", 1.0),
    timed("M/fast", "improved", 0.8, new_static=module(dispatches=40)),
    timed("M/slow", "regressed", 1.25, dispatches=[DispatchChange("conv_7", 0.5, 0.9, 0.8)]),
    CaseComparison(
        id="M/gpu", verdict="inconclusive", base_static=module(), new_static=module(3000)
    ),
    CaseComparison(id="M/broken", verdict="failed", reason="It does not compile."),
]
WORST_FIRST = ["M/broken", "M/slow", "M/gpu", "M/fast", "M/same"]


def comparison_page(cases=CASES, side=SIDE, notes=()):
    return render_comparison_page(
        Comparison(format=1, created="", base=SIDE, new=side, notes=list(notes), cases=cases)
    )


def measured(case_id, time=2.0, **fields):
    return CaseResult(id=case_id, status="ok", samples_ms=[0.9 * time, time, 1.1 * time], **fields)


def trend_page(runs):
    dated = (replace(run, created=f"2026-01-{day + 1:02}") for day, run in enumerate(runs))
    return render_trend_page(build_trend({f"{run.created}.json": run for run in dated}))


def ids(tab):
    return tab.evaluate(
        "[...document.querySelectorAll('.case button')]"
        ".map(button => button.firstChild.data + button.firstElementChild.textContent)"
    )


def test_the_verdict_and_the_worst_case_come_first(show):
    tab = show(comparison_page())
    assert tab.texts("h1") == ["Did not pass: 1 failed, 1 regressed"]
    assert ids(tab) == WORST_FIRST
    assert "+25.0%+24.0% to +26.0%" in tab.texts(".case")[1]
    assert "not timed here" in tab.texts(".case")[2]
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
    assert ids(tab) == tab.texts(".details pre") == [MARKUP]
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
    assert len(tab.texts(".machine-change")) == 2
    pieces = "[...document.querySelectorAll('.course')].map(c => c.getAttribute('d').match(/M/g))"
    assert list(map(len, tab.evaluate(pieces))) == [2, 4]
    tab.click(".case", "M/step")
    assert "c3..c42026-01-052.00 ms3.00 ms+50.0%" in tab.texts(".details")[0]
