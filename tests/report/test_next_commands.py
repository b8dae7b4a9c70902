"""The command that follows a tuning or a bisection."""

import html
import re

import pytest
from msgspec.structs import replace

from iree_bench.report.bisection import render_bisection_page
from iree_bench.report.tuning_page import render_tuning_page
from iree_bench.results.runs import Invocation
from iree_bench.workflows.bisecting.bisection import CaseSearch, Revision, RevisionStep
from tests.report.documents import BISECTION, CASE, MODEL, TUNING

NET = "'my net.onnx' --input=1x8xf32"
PROJECT = Invocation("suite", False, ("--commits=a..b", "--on=android"))
COMMITS = {
    "revisions": [Revision("a", "Old"), Revision("b", "New")],
    "cases": [CaseSearch(id=CASE, outcome="found")],
    "steps": [RevisionStep(case=CASE, before="a", after="b", ratio=2)],
}
STOPPED = RevisionStep(case=CASE, before="3.8.0", after="3.9.0", status="stopped")
STARTED = RevisionStep(case=CASE, before="3.9.0", after="3.10.0", status="started")


def commands_on(page):
    opening = page.partition("</header>")[0]
    return [html.unescape(line) for line in re.findall("<code>(.*?)</code>", opening)]


def without_steps(outcome):
    return {"steps": [], "cases": [CaseSearch(id=CASE, outcome=outcome)]}


@pytest.mark.parametrize(
    ("changes", "starts"),
    [
        (
            {**COMMITS, "invocation": PROJECT},
            [
                "git -C suite diff a b",
                "git -C suite checkout b && iree-bench presubmit --source suite --base a "
                f"-- --filter {CASE} --on=android",
            ],
        ),
        (
            {
                **COMMITS,
                "invocation": Invocation(".", False, ("--build-command=x", "--repository=r")),
            },
            ["git -C r diff a b"],
        ),
        (
            {"invocation": Invocation(".")},
            [
                "iree-bench presubmit --base HEAD --base-release 3.9.0 --new-release 3.10.0",
                "iree-bench bisect . --commits v3.9.0..v3.10.0",
            ],
        ),
        (
            {"metric": "status", "steps": [STOPPED]},
            [f"iree-bench reduce {NET}", "iree-bench bisect"],
        ),
        ({"metric": "status", "steps": [STOPPED, STARTED]}, ["iree-bench bisect"]),
        (without_steps("same"), [f"iree-bench bisect {NET} --threshold=1.5"]),
        (without_steps("unclear"), [f"iree-bench bisect {NET} --budget=120"]),
        (without_steps("unusable"), [f"iree-bench run {NET}"]),
        ({"invocation": Invocation()}, []),
    ],
)
def test_after_a_bisection(changes, starts):
    found = replace(BISECTION, **changes)
    if found.metric == "status":
        found = replace(found, cases=[CaseSearch(id=CASE, outcome="found")])
    for command, start in zip(commands_on(render_bisection_page(found)), starts, strict=True):
        assert command.startswith(start)


@pytest.mark.parametrize(
    ("changes", "commands"),
    [
        ({"outcome": "failed"}, [f"iree-bench reduce {NET} -o 'faults-my net'"]),
        (
            {
                "outcome": "unconfirmed",
                "invocation": replace(MODEL, options=("--budget=60", *MODEL.options)),
            },
            [f"iree-bench tune {NET} --budget=240"],
        ),
        ({"outcome": "untried", "needed_budget_s": 90}, [f"iree-bench tune {NET} --budget=90"]),
        ({"outcome": "failed", "needed_budget_s": 90}, [f"iree-bench tune {NET} --budget=90"]),
        ({"invocation": Invocation()}, []),
    ],
)
def test_after_a_tuning(changes, commands):
    assert commands_on(render_tuning_page(replace(TUNING, **changes))) == commands
