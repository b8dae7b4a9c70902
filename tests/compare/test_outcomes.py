"""No pass without a look: the three outcomes, lost coverage, and the exit status."""

import json
import shutil
import signal
import subprocess
from xml.etree import ElementTree

import pytest

from iree_bench.compare.comparison import read_comparison
from iree_bench.compare.untimed import OK, Standing, State, loss_between, verdict_before_timing
from iree_bench.tree.manifest import Cosine, TopK
from tests.projects import (
    BIN,
    ROOT,
    RUNTIME,
    Project,
    by_model,
    chain_mlir,
    environment,
    iree_bench,
    rule,
    scale_mlir,
)
from tests.rigs import wait_until, write_script

CHECKED = "FUNCTION_INPUTS;4xf32=1;EXPECTED_OUTPUTS;4xf32=2"
QUICK = ("--budget=0.3", "--threshold=900")


def vmvx(record, more=""):
    return rule(f'MODULES "{record}" TARGET_BACKEND vmvx DRIVER local-sync {more}')


@pytest.fixture(scope="module")
def sides(tmp_path_factory, shared_cache):
    """Two builds, under a folder whose name IREE would cut. Each case is one kind of change."""
    folder = tmp_path_factory.mktemp("outcomes") / "job@2=x"
    base, new = (Project(folder / name, cache=shared_cache) for name in ("base", "new"))
    for project, products in ((base, 1), (new, 10)):
        project.write("a.mlir", scale_mlir())
        project.write("bad.mlir", "not MLIR")
        project.write("work.mlir", chain_mlir(products))
    common = vmvx("NAME;same;SOURCE;a.mlir") + vmvx("NAME;broken;SOURCE;bad.mlir")
    common += vmvx("NAME;xfail;SOURCE;bad.mlir", "XFAIL xfail why")
    common += vmvx("NAME;slower;SOURCE;work.mlir")
    common += rule('MODULES "NAME;phone;SOURCE;work.mlir" TARGET_BACKEND rocm')
    base.make(
        common
        + vmvx("NAME;deleted;SOURCE;a.mlir")
        + vmvx(f"NAME;unchecked;SOURCE;a.mlir;{CHECKED}")
        + vmvx(f"NAME;loosened;SOURCE;a.mlir;{CHECKED}")
        + vmvx("NAME;excused;SOURCE;bad.mlir"),
        status="fails",
    )
    new.make(
        common
        + vmvx("NAME;unchecked;SOURCE;a.mlir;FUNCTION_INPUTS;4xf32=1")
        + vmvx(f"NAME;loosened;SOURCE;a.mlir;{CHECKED};VERIFY;10")
        + vmvx("NAME;excused;SOURCE;bad.mlir", "XFAIL excused why"),
        status="fails",
    )
    return base.build_dir, new.build_dir


@pytest.fixture
def compare(sides, tmp_path):
    def compare(names, *options, trees=sides, **expectations):
        reports = [f"--{kind}={tmp_path / kind}" for kind in ("json", "markdown", "html", "junit")]
        pattern = f"--filter=Cat/({names})/"
        output = iree_bench("compare", *trees, pattern, *reports, *options, **expectations)
        return read_comparison(tmp_path / "json"), output

    return compare


def test_slowdown_is_found_under_any_folder_name_and_environment(compare):
    env = {"BENCHMARK_FILTER": "Hand", "BENCHMARK_DRY_RUN": "true", "BENCHMARK_LIST_TESTS": "1"}
    comparison, _ = compare("slower|same", env=env, status=1)
    assert comparison.counts == {"regressed": 1, "identical": 1}
    assert comparison.outcome == "failed"


def test_nothing_built_fails_whatever_is_expected(compare):
    assert compare("broken|xfail", status=1)[0].counts == {"failed": 1, "identical": 1}
    comparison, output = compare("xfail", status=1)
    assert comparison.outcome == "failed"
    assert "No case was built" in output
    assert compare("broken|same")[0].outcome == "undecided"


def test_launches_that_all_fail_are_no_pass_beside_an_identical_case(compare, tmp_path):
    write_script(tmp_path / "tools/iree-benchmark-module", "exit 7")
    comparison, _ = compare("slower|same", "--tool-dir", tmp_path / "tools", status=1)
    assert comparison.counts == {"failed": 1, "identical": 1}


def test_change_that_cannot_run_here_is_undecided_in_every_report(compare, tmp_path):
    comparison, output = compare("phone|same")
    assert json.loads((tmp_path / "json").read_text())["outcome"] == "undecided"
    assert [case.code for case in comparison.cases] == ["unfit-device", ""]
    for report in (output, *((tmp_path / k).read_text() for k in ("markdown", "html", "junit"))):
        assert "Undecided" in report
        assert "Judged 0 of 1 changed case. Not judged: 1 cannot run on this device." in report
        assert "Passed" not in report
    assert 'class="good"' not in (tmp_path / "html").read_text()
    assert "because it is undecided" in compare("phone|same", "--strict", status=1)[1]
    assert compare("same", "--strict")[0].outcome == "passed"


@pytest.mark.slow
def test_lost_coverage_is_in_the_summary(compare, sides, tmp_path):
    names = "same|deleted|unchecked|loosened|excused"
    lost = "1 case removed or renamed, 1 new XFAIL, 2 output checks dropped or loosened."
    comparison, output = compare("same|deleted", "--strict", status=1)
    assert comparison.outcome == "passed"
    for report in (output, *((tmp_path / k).read_text() for k in ("markdown", "html", "junit"))):
        assert "--strict fails this, because coverage was lost." in report
        assert "Passed" not in report
    junit = ElementTree.parse(tmp_path / "junit")
    assert junit.getroot().get("failures") == str(len(junit.findall(".//failure"))) == "1"
    comparison, output = compare(names, *QUICK)
    assert comparison.passed
    assert lost in output
    assert "works now" not in output

    files = [tmp_path / f"{tree.parent.name}.json" for tree in sides]
    for tree, file in zip(sides, files, strict=True):
        options = (f"--filter=Cat/({names})/", "--samples=2", "--min-time=0.01", "-o", file)
        iree_bench("run", tree, *options, status=int(tree == sides[0]))
    assert lost in compare(names, "--threshold=900", trees=files)[1]


def test_wording_of_a_reason_decides_nothing():
    def verdict(code):
        new = Standing(State("skipped", "it is expected not to compile (XFAIL): why", code))
        return verdict_before_timing("a", Standing(State("ok")), new, measure_identical=False)

    assert verdict("unfit-device").verdict == "failed"
    assert verdict("expected-failure").verdict == "removed"


def test_comparison_file_without_an_outcome_gets_one():
    assert read_comparison(ROOT / "tests/stored/format-1/comparison.json").outcome == "undecided"


def test_interrupt_reports_what_was_done(sides, tmp_path):
    write_script(
        tmp_path / "tools/iree-benchmark-module",
        f"if grep -qs 64x64 flagfile; then touch {tmp_path}/hangs; exec sleep 300; fi\n"
        f'exec {RUNTIME}/iree-benchmark-module "$@"',
    )
    report = shutil.copy(ROOT / "tests/stored/format-1/comparison.json", tmp_path)
    command = [BIN / "iree-bench", "compare", *sides, "--filter=Cat/(loosened|slower)", *QUICK]
    command += ["--json", report, "--tool-dir", tmp_path / "tools"]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, text=True) as process:
        wait_until((tmp_path / "hangs").exists, "the second case")
        process.send_signal(signal.SIGINT)
        assert "incomplete" in process.communicate(timeout=30)[0]
    assert process.returncode == 130
    cases = by_model(tmp_path / "comparison.json")
    assert cases["loosened"]["method"]
    assert cases["slower"]["code"] == "interrupted"
    comparison = read_comparison(tmp_path / "comparison.json")
    assert (comparison.complete, comparison.outcome) == (False, "undecided")


@pytest.mark.parametrize(
    ("before", "now", "is_lost"),
    [
        ((), (Cosine(0, 0.99),), True),
        ((Cosine(0, 0.99),), (Cosine(0, 0.9),), True),
        ((Cosine(0, 0.99), TopK(0, 5)), (TopK(0, 5),), True),
        ((Cosine(0, 0.99),), (Cosine(0, 0.999), TopK(0, 5)), False),
        ((Cosine(0, 0.99),), (), False),
    ],
)
def test_looser_check_of_a_quantised_model_is_lost_coverage(before, now, is_lost):
    base, new = (Standing(OK, tolerance=1e-3, checks=checks) for checks in (before, now))
    assert loss_between(base, new) == ("output-check" if is_lost else None)
