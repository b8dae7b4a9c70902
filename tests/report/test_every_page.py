"""The page that `report` makes of each command's JSON, in real Chromium."""

from typing import NamedTuple

import pytest
from msgspec.structs import replace

from iree_bench import stored
from iree_bench.report.documents import KINDS
from iree_bench.workflows.tracking.history import MARKER_FILE, RUNS_FOLDER
from tests.projects import iree_bench
from tests.report import documents
from tests.report.pages import measured


class Page(NamedTuple):
    documents: list
    answer: str
    command: str
    figures: dict  # By a selector, the texts that the file's figures must give.


NIGHTS = [
    replace(documents.RUN, commit=f"c{day}", cases=[measured("M/a", 2 if day < 4 else 3)])
    for day in range(8)
]
PAGES = {
    "run": Page(
        [documents.RUN],
        "LiteRT is fastest for 1 of 2 models, by 4.0x; IREE for 1, by 3.0x",
        "iree-bench profile build --filter Cat/Net/iree",
        {
            ".placing p": ["4.0x faster than IREE's variant o3", "3.0x faster than LiteRT"],
            ".case": ["2.00 ms", "6.00 ms", "2.00 ms", "1.00 ms", "0.250 ms"],
        },
    ),
    "compare": Page(
        [documents.COMPARISON],
        "Did not pass: 1 failed, 1 regressed",
        "iree-bench compare build build --filter M/broken",
        {".case:has(svg)": ["2.00 ms2.50 ms", "2.00 ms1.60 ms", "2.00 ms2.00 ms"]},
    ),
    "trend": Page(
        NIGHTS,
        "1 step in 8 runs",
        "iree-bench bisect . --commits c3..c4 --filter M/a",
        {".case .number": ["+50.0%", "1", "3.00 ms"]},
    ),
    "tune": Page(
        [documents.TUNING],
        "Tuned: 2.0x faster than plain (1.9 to 2.1)",
        "iree-bench run 'my net.onnx' --input=1x8xf32 --threads=2 "
        "--compile-flag=--iree-opt-level=O3",
        {
            ".lead": ["4.0x slower than LiteRT"],
            ".times tr": ["8.00 ms", "4.00 ms", "1.00 ms"],
            ".tries td.number": ["8.00 ms", "4.10 ms", ""],
        },
    ),
    "bisect": Page(
        [documents.BISECTION],
        "net got slower at 3.10.0: +50.0% (+40.0% to +60.0%) in latency",
        "iree-bench bisect 'my net.onnx' --commits v3.9.0..v3.10.0 --repository IREE_CHECKOUT",
        {"circle": ["8.00 ms", "2.00 ms", "3.00 ms"], "article .word": ["-75.0%", "+50.0%"]},
    ),
    "reduce": Page(
        [documents.REDUCTION],
        "The answer is wrong for Pad",
        "sh 'my faults/1-wrong-answer/reproduce.sh'",
        {"header .muted": ["39 nodes · 7 builds"]},
    ),
    "profile": Page(
        [documents.PROFILE],
        "IREE is 2.0x slower than LiteRT (1.9 to 2.1)",
        "iree-bench tune 'my net.onnx' --input=1x8xf32",
        {
            "#layers tbody tr": ["7.00 ms1.00 ms+6.00 ms", "1.00 ms3.00 ms-2.00 ms"],
            "#picture title": ["-2.00 ms", "+6.00 ms"],
        },
    ),
    "track": Page(
        documents.HISTORY[-1:],
        "1 new alert",
        "iree-bench bisect . --commits c2..c3",
        {"h1": ["+25.0%, +24.0% to +26.0%"], ".case": ["+25.0%"]},
    ),
    "history": Page(
        documents.HISTORY,
        "1 new alert",
        "iree-bench bisect . --commits c2..c3",
        {"h1": ["+25.0%, +24.0% to +26.0%"], ".case": ["2.50 ms"]},
    ),
}
# The red of each colour: enough to tell dark from light.
REDS = (
    "['backgroundColor', 'color'].map(part => +getComputedStyle(document.body)[part].match(/\\d+/))"
)


def page_of(kind, folder):
    runs = folder / "history" / RUNS_FOLDER
    runs.mkdir(parents=True)
    files = [runs / f"{number + 1}.json" for number in range(len(PAGES[kind].documents))]
    for file, document in zip(files, PAGES[kind].documents, strict=True):
        file.write_bytes(stored.encode(document))
    if kind == "history":
        (runs.parent / MARKER_FILE).write_text('{"format": 1}')
        files = [runs.parent]
    iree_bench("report", *files, "--html", folder / "report.html")
    return (folder / "report.html").read_text()


def test_no_kind_of_file_is_left_out():
    assert {kind.command for kind in KINDS} <= PAGES.keys()


@pytest.mark.parametrize("kind", PAGES)
def test_a_page_answers_on_a_desktop_and_fits_a_dark_phone(show, tmp_path, kind):
    page, expected = page_of(kind, tmp_path), PAGES[kind]
    tab = show(page)
    assert tab.texts("h1")[0].startswith(expected.answer)
    for selector, figures in expected.figures.items():
        for figure, text in zip(figures, tab.texts(selector), strict=True):
            assert figure in text
    assert tab.texts("img") == []
    assert tab.evaluate("document.documentElement.scrollWidth") <= 1280

    tab.press("Tab")
    tab.press("Enter")
    assert tab.texts(":focus") == ["Copied"]
    assert tab.paste().startswith(expected.command)

    tab = show(page, width=360, scheme="dark")
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    tab.evaluate("document.querySelector('.case')?.click()")
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    background, text = tab.evaluate(REDS)
    assert background < 64 < 192 < text


def test_a_tunings_suite_is_copied_with_its_lines(show, tmp_path):
    tab = show(page_of("tune", tmp_path))
    tab.click("[aria-label='Copy: CMakeLists.txt']")
    assert tab.paste() == documents.TUNING.cmake_lists
