"""`report FOLDER`, and the exports."""

import csv
import io
import json

import msgspec
import pytest
from msgspec.structs import replace

import iree_bench as api
from iree_bench.results.history import Alert, CaseState, OpenSlowdown, Origin, TrackedCase, Watch
from iree_bench.results.history import KeptBuild as Kept
from iree_bench.results.runs import Invocation, Results, Versus, write_results
from iree_bench.toolchain.identity import Toolchain
from iree_bench.workflows.tracking.history import History
from tests.projects import iree_bench
from tests.report.pages import measured, module
from tests.rigs.chromium import chromium
from tests.tracking.test_history import run_of

CASE = "M/<b>né</b>/x"


def timed(case_id, ratio, standing="unchanged", state=None, **fields):
    interval = ratio - 0.01, ratio + 0.01
    return TrackedCase(
        id=case_id,
        standing=standing,
        ratio=ratio,
        interval=interval,
        state=state or CaseState(),
        **{"ms": 2.0} | fields,
    )


@pytest.fixture
def history(tmp_path):
    """A case gains, is accepted, and slows. Another cannot be judged in the end."""
    ends = [Origin(f"00000{n}", f"c{n}", Toolchain(f"3.1{n}.0")) for n in (3, 4)]
    alert = Alert(
        case=CASE,
        kind="slower",
        metric="latency",
        ratio=1.2,
        interval=(1.19, 1.21),
        last_good=ends[0],
        first_bad=ends[1],
    )
    slowed = CaseState(
        watches={"latency": Watch("", None, OpenSlowdown(alert, Kept("", "", ""), ""))}
    )
    baselines = [Versus("M/l", 2.0, (1.9, 2.1), "LiteRT")]
    unjudged = TrackedCase(id="M/b/x", standing="not judged", reason="No AVX.", state=CaseState())
    nights = [
        [timed(CASE, 1.0, "anchored", baselines=baselines), timed("M/b/x", 1.0, "anchored")],
        [timed(CASE, 0.5, "faster"), timed("M/b/x", 1.0)],
        [timed(CASE, 0.5, "anchored"), timed("M/b/x", 1.0)],
        [timed(CASE, 1.2, "slower", slowed, scale=0.5, module_bytes=900), unjudged],
    ]
    folder = History(tmp_path / "history")
    for number, cases in enumerate(nights, 1):
        run = run_of(f"00000{number}", *cases, alerts=[alert] if number == 4 else [])
        about = replace(run.about, invocation=Invocation("build", options=("--threshold=3",)))
        folder.add(replace(run, about=about), {})
    return folder.folder


def test_the_terminal_has_the_alert_its_range_and_what_was_not_judged(history):
    (history / "runs/000002.json").write_text("{")
    output = iree_bench("report", history)
    assert output.startswith(
        f"1 new alert; 1 case was not judged: {CASE} is slower than its anchor"
    )
    for text in (
        "commits c3..c4, compiler 3.13.0..3.14.0",
        "bisect . --releases 3.13.0..3.14.0",
        f"track build --history {history} --threshold=3 --accept --filter",
        "No AVX.",
        "000002.json is damaged",
    ):
        assert text in output
    assert "1 new alert" in iree_bench("report", history / "runs/000004.json")


def test_the_series_carries_on_across_an_anchor(history):
    rows = csv.DictReader(io.StringIO(iree_bench("report", history, "--csv", "-")))
    assert [row["level"] for row in rows if row["id"] == CASE] == ["1.0", "0.5", "0.5", "0.6"]


def test_the_page_draws_intervals_anchors_alerts_and_baselines(history, tmp_path):
    api.write_report([history], html=tmp_path / "page.html")
    with chromium() as tab:
        tab.open(tmp_path / "page.html")
        assert tab.texts("h1")[0].startswith("1 new alert")
        assert "bisect . --commits c3..c4" in tab.texts("#next-commands")[0]
        assert "\N{MINUS SIGN}40.0%" in tab.texts("#cases tbody tr")[0]
        tab.click(".case button", "né")
        count = "document.querySelectorAll('.details {}').length".format
        drawn = [tab.evaluate(count(each)) for each in (".anchor", ".range", ".bars")]
        assert drawn == [2, 1, 2]
        assert "2.0x slower than LiteRT" in tab.texts(".details")[0]
        assert tab.errors == []


def test_what_report_refuses(history, tmp_path):
    run = history / "runs/000001.json"
    for arguments, message in {
        (history, run): "by itself",
        (history, "--bencher", run): "belongs to the history",
        (run, history / "runs/000002.json"): "is from `track`",
    }.items():
        assert message in iree_bench("report", *arguments, status=2)
    for path in history.glob("runs/*"):
        path.write_text("")
    assert "holds no run" in iree_bench("report", history, status=2)


class Metric(msgspec.Struct, forbid_unknown_fields=True):
    """As https://bencher.dev/bmf.json has it."""

    value: float
    lower_value: float = 0.0
    upper_value: float = 0.0


class Variant(msgspec.Struct, forbid_unknown_fields=True):
    """As https://bencher.dev/v1/bmf.json has it."""

    measures: dict[str, dict[str, float]]


class Entry(msgspec.Struct, forbid_unknown_fields=True):
    """As BenchmarkResult in github-action-benchmark's src/extract.ts has it."""

    name: str
    value: float
    unit: str
    range: str = ""


def exported(source, folder, *options):
    files = folder / "bmf.json", folder / "github.json"
    output = iree_bench(
        "report", source, "--bencher", files[0], "--github-benchmark", files[1], *options
    )
    return (
        output,
        files[0].read_bytes(),
        msgspec.json.decode(files[1].read_bytes(), type=list[Entry]),
    )


def test_exports_of_a_run(tmp_path):
    wrong = replace(measured("M/wrong"), status="failed")
    cases = [measured("M/a", 2.0, static=module(), peak_memory_bytes=5), wrong]
    write_results(tmp_path / "run.json", Results(format=1, cases=cases))
    output, bmf, entries = exported(tmp_path / "run.json", tmp_path)
    assert "1 case has no time" in output
    assert msgspec.json.decode(bmf, type=dict[str, dict[str, Metric]]) == {
        "M/a": {
            "latency": Metric(2e6, 1.8e6, 2.2e6),
            "peak-memory": Metric(5),
            "file-size": Metric(1000),
            "build-time": Metric(1.5),
        }
    }
    assert entries == [Entry("M/a", 2.0, "ms", "± 0.2")]
    later = exported(tmp_path / "run.json", tmp_path, "--bencher-version=1")[1]
    variants = msgspec.json.decode(later, type=dict[str, list[Variant]])
    assert variants == {"M/a": [Variant(json.loads(bmf)["M/a"])]}

    write_results(tmp_path / "run.json", Results(format=1, cases=[wrong]))
    options = "--bencher", tmp_path / "none.json"
    assert "nothing to export" in iree_bench("report", tmp_path / "run.json", *options, status=2)


def test_exports_of_a_history_have_its_latest_ratios(history, tmp_path):
    _, bmf, entries = exported(history, tmp_path)
    (measures,) = msgspec.json.decode(bmf, type=dict[str, dict[str, Metric]]).values()
    assert measures["ratio-to-anchor"] == Metric(0.6, 0.595, 0.605)
    assert [(each.name, each.value) for each in entries] == [
        (f"{CASE} (ratio to anchor)", 0.6),
        (CASE, 2.0),
    ]
