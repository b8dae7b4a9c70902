"""Addresses, ids and commands that are copied out of a page in real Chromium."""

import json
import shlex

from iree_bench import compare_cases
from iree_bench.report.comparison_page import render_comparison_page
from iree_bench.report.run_page import render_run_page
from iree_bench.results.runs import read_results
from tests.projects import constant_mlir, execute, iree_bench, rule
from tests.report.pages import CASES, WORST_FIRST, comparison_page, ids, timed

ODD = "M/s&low #1+2 é=100%"


def view_of(tab):
    return {
        "filter": tab.evaluate("document.getElementById('search').value"),
        "pressed": tab.texts("[aria-pressed=true]"),
        "sort": [tab.texts(f"[aria-sort={way}]") for way in ("ascending", "descending")],
        "table": tab.texts("#cases"),
    }


def test_a_copied_address_a_reload_and_back_all_give_the_same_view(show):
    tab = show(comparison_page([*CASES, timed(ODD, "regressed", 2)]))
    views = [view_of(tab)]
    tab.click("#search")
    for letters in ("m/s", " low"):
        tab.type(letters)
    views.append(view_of(tab))
    for selector, text in (
        ("#counts button", "regressed"),
        ("#views button", "Module changes"),
        ("th button", "Case"),
        (".case", ODD),
    ):
        tab.click(selector, text)
        views.append(view_of(tab))
    assert len({json.dumps(view) for view in views}) == len(views)
    assert (ids(tab), len(tab.texts(".details"))) == ([ODD, "M/slow"], 1)

    address = tab.address
    tab.reload()
    assert view_of(tab) == views[-1]
    for earlier in reversed(views[:-1]):
        tab.go(-1)
        assert view_of(tab) == earlier
    tab.go(1)
    assert view_of(tab) == views[1]
    tab.open(address)
    assert view_of(tab) == views[-1]


def test_an_address_from_another_page_still_shows_the_cases(show):
    tab = show(comparison_page())
    tab.open(tab.address + "#view=constructor&sort=-No&only=slower&page=-3x&case=%E0%A4")
    assert ids(tab) == WORST_FIRST


def test_the_keyboard_turns_pages_and_a_link_finds_its_case(show):
    tab = show(comparison_page([timed(f"M/{n:03}", "unchanged", 1) for n in range(250)]))
    for _ in range(8):
        tab.press("Tab")
    for first in ("M/100", "M/200", "M/200"):
        assert tab.texts(":focus") == ["Next"]
        tab.press("Enter")
        assert ids(tab)[0] == first

    tab.open(tab.address.partition("#")[0] + "#case=M/170")
    top = tab.evaluate("document.querySelector('.details').getBoundingClientRect().top")
    assert 0 < top < 900
    tab.click("#previous")
    tab.reload()
    assert ids(tab)[0] == "M/000"


def test_an_id_that_is_selected_by_hand_has_no_line_break(show):
    tab = show(comparison_page([timed(ODD, "regressed", 2)]))
    tab.evaluate("getSelection().selectAllChildren(document.querySelector('.case button'))")
    tab.command("copy")
    assert tab.paste() == ODD


def test_copied_ids_and_commands_work_in_a_shell(show, project):
    def copied(tab, purpose):
        tab.click(f"[aria-label='Copy: {purpose}']")
        assert "Copied" in tab.texts(".copy button")
        return tab.paste()

    def in_shell(line):
        return execute(["sh", "-c", line], cwd=project.folder)

    project.write("m.mlir", constant_mlir())
    project.build_dir = project.folder / "my 'build'"
    suite = """MODULES "NAME;it's a+b (c)[1] !;SOURCE;m.mlir" TARGET_BACKEND vmvx"""
    project.make(rule(f'{suite} DRIVER local-sync BENCHMARK_MODES "fast" "fast,er"'))
    tree, file = project.build_dir.name, project.folder / "r.json"
    quick = ["--samples", "1", "--min-time", "0.001"]
    iree_bench("run", tree, "--filter", "fast$", *quick, "-o", file, cwd=project.folder)
    results = read_results(file)

    tab = show(render_run_page(file.name, results))
    tab.click(".case")
    case_id, command = copied(tab, "Id"), copied(tab, "Run it again")
    assert case_id == results.cases[0].id
    assert shlex.split(command)[4:7] == [case_id, "--samples=1", "--min-time=0.001"]
    assert "\n1 ok (1 unchecked)\n" in in_shell(command)
    assert not list(project.build_dir.glob("results.json*"))

    tab = show(render_comparison_page(compare_cases(project.build_dir, project.build_dir)))
    tab.click(".case")
    assert "Passed: 1 identical" in in_shell(copied(tab, "Compare again"))


def test_a_link_that_is_pasted_into_an_open_tab_finds_its_case_or_says_so(show):
    def paste(fragment):
        tab.follow(fragment)
        return tab.texts("#missing:not([hidden])")

    tab = show(comparison_page([timed(f"M/{n:03}", "unchanged", 1) for n in range(250)]))
    assert paste("#case=M/170") == []
    assert 0 < tab.evaluate("document.querySelector('.details').getBoundingClientRect().top") < 900
    assert tab.texts(":focus") == ["M/170"]

    assert paste("#case=M/gone") == ["The link names M/gone, which is not on this page."]
    assert 0 < tab.evaluate("document.getElementById('missing').getBoundingClientRect().top") < 900
    tab.reload()
    assert tab.texts("#missing:not([hidden])")
    assert paste("#filter=1") == []
