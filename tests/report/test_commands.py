"""The commands that reports print."""

import shlex

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

from iree_bench.cli.bisecting import bisect
from iree_bench.cli.given_options import given_options
from iree_bench.cli.running import run
from iree_bench.compare.comparison import Comparison, MetricChange
from iree_bench.report.commands import after_regression, run_again
from iree_bench.report.comparison_text import render_junit, render_markdown, render_terminal
from iree_bench.results.runs import Invocation, Versus
from iree_bench.tree.reader import matching_ids
from tests.report.pages import SIDE, measured, module, timed

NAMES = st.text("ab -.+*?()[]{}|^$'\"`!#&é", min_size=1, max_size=8).map("M/{}".format)
SLOW = timed("C/M/a", "regressed", 1.5)


def comparison_of(case, base=SIDE, new=SIDE, options=()):
    base, new = replace(base, name="-base", commit="c1"), replace(new, name="a b", commit="c2")
    return Comparison(format=1, created="", base=base, new=new, cases=[case], options=options)


def lines_after(case, **fields):
    return [command.line for command in after_regression(comparison_of(case, **fields), case)]


@given(st.lists(NAMES, min_size=2, max_size=2, unique=True), st.booleans())
def test_a_command_chooses_its_case_and_its_baseline_and_no_other(names, has_baseline):
    versus = Versus(names[1], 1, (1, 1)) if has_baseline else None
    words = shlex.split(run_again(Invocation("build"), measured(names[0], versus=versus)))
    among = [*names, f"{names[0]},o3", f"Other{names[0]}"]
    assert matching_ids(among, words[4]) == names[: 1 + has_baseline]


def test_results_record_how_to_measure_and_no_credentials():
    arguments = "m.onnx -o r.json --filter x --on ssh://me@board --pin-cpu-freq --samples 3"
    arguments += " --input https://token@example.invalid/x.npy?key=1 --input 4xf32"
    with run.make_context("run", arguments.split()):
        assert set(given_options()) == {
            *("--on=ssh://me@board", "--pin-cpu-freq", "--samples=3"),
            *("--input=https://example.invalid/x.npy", "--input=4xf32"),
        }


def test_every_report_of_a_regression_has_the_explain_command():
    case = replace(SLOW, id="C/M/a  |```b")
    comparison = comparison_of(case, options=("--on=android", "--strict"))
    ((_, line),) = after_regression(comparison, case)
    words = ["iree-bench", "explain", "./-base", "a b", "--filter", case.id, "--on=android", "-o"]
    assert shlex.split(line)[:-1] == words
    assert line in render_terminal(comparison)
    assert "iree-bench explain" in render_junit(comparison)
    tokens = MarkdownIt().parse(render_markdown(comparison))
    assert [token.content for token in tokens if token.type == "fence"] == [f"{line}\n"]


def test_without_two_trees_or_for_another_metric_bisect_is_next():
    bisect = "iree-bench bisect . --commits c1..c2 --filter C/M/a"
    nightly = replace(SIDE, invocation=Invocation("build"))
    assert lines_after(replace(SLOW, method="separate runs"), base=nightly, new=nightly) == [bisect]
    grown = replace(SLOW, code="size", new_static=module(size=1040))
    assert lines_after(grown) == [f"{bisect} --metric size --threshold 2"]


def test_explain_gets_the_budget_and_the_threshold_of_its_own_case():
    options = ("--threshold=9", "--threshold=M/a=2.5", "--budget=60.0")
    (line,) = lines_after(replace(SLOW, threshold=0.025), options=options)
    assert " --budget=60.0 --threshold=2.5 -o " in line
    (line,) = lines_after(replace(SLOW, threshold=0.025))
    assert "--threshold" not in line


def test_bisect_gets_the_kind_of_memory_that_grew():
    case = replace(SLOW, code="memory", device_memory=MetricChange(1000, 1040))
    (line,) = lines_after(replace(case, memory=MetricChange(100, 101, (1, 1.02), "unchanged")))
    assert line.endswith("--metric device-memory --threshold 2")
    (line,) = lines_after(replace(case, memory=MetricChange(100, 200, (2, 2), "regressed")))
    assert line.endswith("--metric memory")


def test_two_results_files_pass_on_their_trees_their_device_and_their_tools():
    def side(tree, tools):
        options = ("--on=android", f"--tool-dir={tools}", "--samples=3")
        return replace(SIDE, invocation=Invocation(tree, options=options))

    case = replace(SLOW, method="separate runs")
    (explain,) = lines_after(case, base=side("old", "a"), new=side("now", "b"))
    assert "old now --filter C/M/a --on=android --tool-dir=b --base-tool-dir=a -o" in explain
    (line,) = lines_after(case, base=side("build", "a"), new=side("build", "b"))
    given = bisect.make_context("bisect", shlex.split(line)[2:]).params
    assert (given["on"], given["tool_dir"].name, given["pattern"]) == ("android", "b", case.id)


def test_a_baseline_and_an_improvement_have_no_next_command():
    assert lines_after(replace(SLOW, new_static=None)) == []
    assert lines_after(replace(SLOW, verdict="improved")) == []
