"""Variants, baselines, percentiles and wrong answers, in a run and in its reports."""

import csv
import json
import math
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from iree_bench.report.csv_tables import runs_as_csv
from iree_bench.report.ratios import describe_ratio, geometric_means
from iree_bench.results.runs import CaseResult, Percentiles, Results, Versus
from iree_bench.timing.latency import percentiles_of
from iree_bench.tree.reader import open_tree
from iree_bench.workflows.running import chosen_records
from tests.projects import Project, chain_mlir, iree_bench, rule, scale_mlir
from tests.steps.test_formats import write_onnx

QUICK = ("--samples=2", "--min-time=0.02")
SYNC = "TARGET_BACKEND llvm-cpu TARGET_ARCHITECTURE CPU DRIVER local-sync"
PLAIN = "Cat/chain/iree-local-sync__CPU__full-inference"
# The tool divides no time by this, so each call does four times the work.
REPEAT = 'VARIANTS repeated "--iree-hal-benchmark-dispatch-repeat-count=4"'


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("versus"))
    project.write("chain.mlir", chain_mlir(30))
    project.write("a.mlir", scale_mlir(2))
    write_onnx(project.source / "net.onnx", 0.01)
    wrong = "NAME;wrong;SOURCE;a.mlir;FUNCTION_INPUTS;4xf32=1;EXPECTED_OUTPUTS;4xf32=3"
    project.make(
        rule(f'MODULES "SOURCE;chain.mlir;THROUGHPUT;30 products" {SYNC} {REPEAT}')
        + rule(f'MODULES "{wrong}" net.onnx TARGET_BACKEND vmvx BASELINES auto')
    )
    return project


def run(tree, file, *options, status=0):
    output = iree_bench("run", tree, "-o", file, *QUICK, *options, status=status)
    return {case["id"]: case for case in json.loads(file.read_text())["cases"]}, output


def test_variant_is_shown_against_the_plain_case_also_after_a_resume(built, tmp_path):
    file = tmp_path / "results.json"
    cases, _ = run(built.tree, file, "--filter=chain.*repeated")
    assert cases[f"{PLAIN},repeated"]["versus_plain"] is None
    cases, output = run(built.tree, file, "--filter=chain", "--resume")
    versus = cases[f"{PLAIN},repeated"]["versus_plain"]
    assert versus["id"] == PLAIN
    assert 2 < versus["ratio"] < 6
    assert "x slower than the plain case (" in output
    assert " products/s" in output


def test_wrong_answer_is_timed_on_request_and_still_fails(built, tmp_path):
    for options, samples in (((), 0), (("--time-wrong-answers",), 2)):
        cases, output = run(built.tree, tmp_path / "r.json", "--filter=wrong", *options, status=1)
        (case,) = cases.values()
        assert (case["status"], len(case["samples_ms"])) == ("failed", samples)
        assert "Wrong answer" in output
        assert ("WRONG" in output) == bool(samples)


def test_baseline_that_cannot_run_is_skipped_with_the_reason(built, tmp_path):
    cases, output = run(built.tree, tmp_path / "r.json", "--filter=net", "--launcher=env")
    assert [(case["status"], case["versus"]) for case in cases.values()] == [
        ("ok", None),
        ("skipped", None),
    ]
    assert "a baseline runs only on this machine" in output


def test_shards_keep_a_case_with_those_that_it_is_timed_against(built):
    tree = open_tree(built.tree)
    shards = [chosen_records(tree, None, f"{n}/3") for n in (1, 2, 3)]
    models = [[case.facts.model for case in shard] for shard in shards]
    assert models == [["chain", "chain"], ["net", "net"], ["wrong"]]


def test_working_baseline_does_not_excuse_a_tree_where_nothing_of_iree_works(built, tmp_path):
    tree = shutil.copytree(built.tree, tmp_path / "tree")
    for module in tree.rglob("*.vmfb"):
        module.unlink()
    assert "No case" in iree_bench("compare", tree, tree, "--filter=net", status=1)


@pytest.mark.parametrize(
    ("calls", "expected"),
    [(4, ()), (5, (3,)), (19, (10,)), (20, (10, 18)), (199, (100, 180)), (200, (100, 180, 198))],
)
def test_percentile_is_absent_where_there_are_too_few_calls(calls, expected):
    assert percentiles_of(range(calls, 0, -1)) == Percentiles(*expected)


@pytest.mark.parametrize(
    ("ratio", "interval", "expected"),
    [
        (1 / 2.7, (1 / 2.8, 1 / 2.6), "2.7x faster than LiteRT (2.6 to 2.8)"),
        (1.034, (1.011, 1.051), "1.03x slower than LiteRT (1.01 to 1.06)"),
        (1.02, (0.99, 1.05), "no clear difference from LiteRT (0.99 to 1.05 of its time)"),
    ],
)
def test_ratio_in_words(ratio, interval, expected):
    assert describe_ratio(ratio, interval, "LiteRT") == expected


@given(st.floats(1e-3, 1e3), st.floats(1.0001, 3))
def test_shown_interval_holds_the_shown_ratio(ratio, reach):
    words = describe_ratio(ratio, (ratio / reach, ratio * reach), "X").replace("(", "").split()
    if words[0] != "no":
        assert float(words[-3]) <= float(words[0][:-1]) <= float(words[-1][:-1])


def test_geometric_mean_leaves_out_wrong_answers_and_other_settings():
    def case(model, ratio, name="sync", status="ok"):
        versus = Versus("", ratio, (ratio / math.e**0.1, ratio * math.e**0.1), "LiteRT")
        return CaseResult(id=f"C/{model}/{name}", status=status, versus=versus)

    cases = [case("a", 8), case("b", 0.5), case("c", 99, status="failed"), case("a", 99, "task")]
    assert geometric_means(cases) == ["C/*/sync, 2 models: 2.0x slower than LiteRT (1.8 to 2.2)"]


def test_csv_keeps_text_as_text():
    case = CaseResult(id="=1+1", status="failed", reason='a, "b"\nc')
    text = runs_as_csv({"@file": Results(format=1, cases=[case])})
    (row,) = csv.DictReader(text.splitlines(keepends=True))
    assert (row["file"], row["id"], row["reason"]) == ("'@file", "'=1+1", case.reason)
