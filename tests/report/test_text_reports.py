"""The terminal, Markdown and JUnit views of a comparison."""

from xml.etree import ElementTree

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from iree_bench.compare.comparison import CaseComparison, Comparison, DispatchChange, Side
from iree_bench.devices.machine import Machine
from iree_bench.report.comparison_text import render_junit, render_markdown, render_terminal
from iree_bench.report.units import format_interval, format_ms

HOSTILE = '<img src=x onerror="a()"> | `` @all [a](b) **c** &amp; ]]> \\| \x1b[31m\n# h'


def timed(name, verdict, ratio, text=""):
    return CaseComparison(
        id=name,
        verdict=verdict,
        reason=text,
        ratio=ratio,
        interval=(ratio * 0.99, ratio * 1.01),
        method="shared core",
        base_ms=1.0,
        new_ms=ratio,
        dispatches=[DispatchChange(text, 1.0, ratio, 1.0)] if text else [],
    )


def comparison_of(cases, text="x"):
    side = Side(text, "", Machine(cpu=text), {})
    return Comparison(format=1, created="", base=side, new=side, notes=[text], cases=cases)


@given(st.text("<>&\"'`|\\*_[]()@#!:/ \n\r\x00\x1baé", min_size=1, max_size=30))
@example(HOSTILE)
def test_names_stay_text(text):
    comparison = comparison_of([timed(f"a/{text}", "regressed", 2.0, text)], text)

    html = MarkdownIt("commonmark").enable("table").render(render_markdown(comparison))
    page = ElementTree.fromstring(f"<page>{html.replace('<br>', '<br/>')}</page>")
    structure = "page h2 p code blockquote table thead tbody tr th td strong br"
    assert {element.tag for element in page.iter()} <= set(structure.split())
    cells = page.findall(".//td")
    assert [cell.text for cell in cells[2:4]] == ["+100.0%", "+98.0% to +102.0%"]
    assert len(cells) == 7

    suites = ElementTree.fromstring(render_junit(comparison).encode())
    assert [e.tag for e in suites.iter()] == ["testsuites", "testsuite", "testcase", "failure"]
    assert "\x1b" not in render_terminal(comparison)


def test_both_ends_of_an_interval_have_one_unit():
    intervals = [(0.9, 1.2), (8.251, 17), (10, 23)]
    assert list(map(format_interval, intervals)) == [
        "-10.0% to +20.0%",
        "8.3x to 17x",
        "10x to 23x",
    ]


def test_times_keep_three_digits():
    times = [0.00123, 0.09997, 1.5, 999.4, 999.7]
    assert list(map(format_ms, times)) == ["1.23 us", "100 us", "1.50 ms", "999 ms", "1.00 s"]


def test_junit_escapes_once():
    report = render_junit(comparison_of([timed("a/<b>", "regressed", 2.0, "x < y & z")]))
    (case,) = ElementTree.fromstring(report.encode()).iter("testcase")
    assert case.get("name") == "<b>"
    assert "x < y & z" in case.find("failure").text


def test_markdown_fits_a_github_comment_with_the_worst_first():
    cases = [timed(f"Cat/{'é' * 100}/{n}", "regressed", 1.1 + n / 1000) for n in range(5000)]
    cases += [
        timed("Cat/better", "improved", 0.5),
        CaseComparison(id="Cat/broken", verdict="failed"),
    ]
    text = render_markdown(comparison_of(cases))
    rows = [line for line in text.splitlines() if line.startswith("| **")]
    assert 40_000 < len(text.encode()) <= 65_536
    assert "Cat/broken" in rows[0]
    assert "/4999`" in rows[1]
    assert "1 failed, 5,000 regressed, 1 improved" in text
    assert f"{5002 - len(rows):,} more cases did not fit" in text
