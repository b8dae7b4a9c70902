"""`iree-bench report`."""

import json

import pytest
from msgspec.structs import replace

from iree_bench import stored
from tests.projects import iree_bench
from tests.report.documents import BISECTION, PROFILE, REDUCTION, TUNING


def write_run(path, day=1, time=2.0):
    cases = [{"id": "M/a", "status": "ok", "samples_ms": [time, time * 1.01]}]
    path.write_text(json.dumps({"format": 1, "created": f"2026-01-{day:02}", "cases": cases}))
    return path


@pytest.fixture
def page(tmp_path):
    return tmp_path / "out/page.html"


def test_a_file_that_is_named_twice_is_one_run(tmp_path, page):
    run = write_run(tmp_path / "a.json")
    output = iree_bench("report", run, run, "--html", page)
    assert output == f"One run: 1 ok (1 unchecked)\nWrote {page}\n"
    assert "M takes 2.01 ms</h1>" in page.read_text()


def test_many_runs_are_a_trend_in_the_order_of_their_dates(tmp_path, page):
    days = [8, 1, 7, 2, 6, 3, 5, 4]
    runs = [write_run(tmp_path / f"{day}.json", day, 2 if day < 5 else 3) for day in days]
    assert "1 step in 8 runs" in iree_bench("report", *runs, "--html", page)
    assert '"outcome":"slower"' in page.read_text()


def test_a_file_of_the_old_runner(tmp_path, page):
    info = {
        "model_name": "Net",
        "model_tags": ["fp32"],
        "model_source": "TFLite",
        "bench_mode": ["big-core"],
        "runner": "iree-dylib",
        "device_info": {"model": "Pixel-4", "cpu_abi": "arm64-v8a"},
    }
    benchmark = {"benchmark_info": info, "results": [{"name": "BM_main", "real_time": 5}]}
    old = tmp_path / "old.json"
    old.write_text(json.dumps({"commit": "abc", "benchmarks": [benchmark]}))
    assert "One run: 1 ok" in iree_bench("report", old, "--html", page)
    assert "Pixel-4" in page.read_text()


def test_a_comparison_file_gives_the_page_that_compare_wrote(tmp_path, page):
    runs = write_run(tmp_path / "a.json"), write_run(tmp_path / "b.json", time=9)
    comparison, direct = tmp_path / "comparison.json", tmp_path / "direct.html"
    iree_bench("compare", *runs, "--json", comparison, "--html", direct, status=1)
    assert "1 regressed" in iree_bench("report", comparison, "--html", page)
    assert page.read_text() == direct.read_text()


def test_results_are_never_overwritten(tmp_path):
    run, other = write_run(tmp_path / "a.json"), write_run(tmp_path / "b.json")
    before = run.read_text()
    output = iree_bench("report", run, "--html", "a.json", cwd=tmp_path, status=2)
    assert "is one of the inputs" in output
    assert "named like a results file" in iree_bench("report", "--html", run, other, status=2)
    assert run.read_text() == before


def test_a_truncated_file_is_named_and_no_page_is_written(tmp_path, page):
    cut = tmp_path / "cut.json"
    cut.write_text('{"format": 1, "cases": [')
    output = iree_bench("report", write_run(tmp_path / "a.json"), cut, "--html", page, status=2)
    assert f"{cut} is not a results file" in output
    assert not page.exists()


def write(path, document):
    path.write_bytes(stored.encode(document))
    return path


@pytest.mark.parametrize(
    ("document", "said"),
    [
        (TUNING, "Tuned: 2.0x faster than plain"),
        (BISECTION, "Slower at 3.10.0, after 3.9.0: +50.0%"),
        (REDUCTION, "1 fault in net.onnx, which has 39 nodes"),
    ],
)
def test_another_commands_file_is_printed_but_is_no_table_and_no_run(tmp_path, document, said):
    file, table = write(tmp_path / "a.json", document), tmp_path / "a.csv"
    assert said in iree_bench("report", file)
    assert "has no CSV" in iree_bench("report", file, "--csv", table, status=2)
    assert not table.exists()
    run = write_run(tmp_path / "run.json")
    assert "Report it by itself" in iree_bench("report", run, file, status=2)


@pytest.mark.parametrize(
    ("document", "said"),
    [
        (replace(TUNING, tried=[]), "do not fit together"),
        (replace(TUNING, interval=(0, 1)), "do not fit together"),
        (replace(BISECTION, revisions=BISECTION.revisions[:1]), "do not fit together"),
        (replace(PROFILE, operators=[]), "do not fit together"),
        (replace(REDUCTION, builds="many"), "is not a reduction"),
        (replace(REDUCTION, format=2), "Upgrade"),
    ],
)
def test_a_damaged_file_of_another_command_is_refused(tmp_path, page, document, said):
    file = write(tmp_path / "a.json", document)
    assert said in iree_bench("report", file, "--html", page, status=2)
