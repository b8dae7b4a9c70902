"""`iree-bench track`, with the real compiler and runtime."""

import shutil

import pytest

import iree_bench as api
from iree_bench.devices import diagnosis
from iree_bench.workflows.tracking import keeping
from tests.projects import RUNTIME, Project, files_in, iree_bench, rule, scale_mlir
from tests.rigs import write_script
from tests.tracking.conftest import SUITE, copy_of, track


def only(run):
    (case,) = run["cases"]
    return case


def test_a_slowdown_raises_one_alert_until_it_is_accepted(trees, history):
    same = only(track(trees["fast"], history, "--commit=c2"))
    assert (same["standing"], same["ratio"], same.get("ms")) == ("identical", 1, None)

    run = track(trees["slow"], history, "--commit=c3", status=1)
    (alert,), case = run["alerts"], only(run)
    assert (alert["case"], alert["kind"]) == (case["id"], "slower")
    assert 1 < alert["interval"][0] <= alert["ratio"] <= alert["interval"][1]
    assert "bisect . --commits c2..c3 --filter" in alert["commands"][0]
    assert "Within commits c2..c3" in run["output"]
    assert case["ms"] and case["module_bytes"] and case["compile_cpu_s"]

    again = track(trees["slow"], history)
    assert again["alerts"] == [] and again["open_alerts"] == [alert]
    assert only(again)["is_repeat"] and "1 alert is still open" in again["output"]

    accepted = track(trees["slow"], history, "--accept")
    assert accepted["open_alerts"] == [] and only(accepted)["standing"] == "anchored"
    after = api.track_cases(trees["slow"], history).cases[0]
    assert after.standing == "identical" and after.level == only(accepted)["ratio"] > 1


def test_a_failure_and_a_loss_each_raise_one_alert(trees, history, tmp_path):
    tree, folder = copy_of(trees["fast"], tmp_path / "tree")
    flags = (folder / "flagfile").read_text()
    (folder / "flagfile").write_text(flags.replace("=main", "=other"))
    (alert,) = track(tree, history, "--commit=c2", status=1)["alerts"]
    assert (alert["kind"], alert["ratio"], alert["interval"]) == ("failed", None, None)
    assert "--commits c1..c2" in alert["commands"][0] and "--metric status" in alert["commands"][0]
    assert track(tree, history, "--accept")["open_alerts"] == [alert]
    assert track(trees["fast"], history)["open_alerts"] == []

    (tree / "manifest.json").unlink()
    (folder / "flagfile").write_text(flags)
    folder.rename(folder.with_name("renamed"))
    run = track(tree, history, "--filter=local-sync", status=1)
    assert [alert["kind"] for alert in run["alerts"]] == ["lost"]
    assert only(track(tree, history, "--filter=local-sync"))["standing"] == "not measured"
    assert only(track(tree, history, "--filter=local-sync", "--accept"))["standing"] == "removed"
    assert only(track(tree, history))["standing"] == "anchored"


def test_a_case_that_never_worked_is_not_kept(trees, tmp_path):
    tree, folder = copy_of(trees["fast"], tmp_path / "tree")
    (folder / "flagfile").write_text((folder / "flagfile").read_text().replace("=main", "=other"))
    (alert,) = track(tree, tmp_path / "history", status=1)["alerts"]
    assert alert["last_good"] is None and not (tmp_path / "history/blobs").exists()


def test_an_anchor_that_cannot_run_is_never_fine(trees, history, monkeypatch):
    def only_tonight_s(_targets, _device, station, _label):
        if station.runtime.folder != RUNTIME:
            return diagnosis.Diagnosis("missing CPU features", "this CPU lacks avx512f", "")
        return None

    monkeypatch.setattr(diagnosis, "find_obstacle", only_tonight_s)
    run = track(trees["slow"], history, "--strict", status=1)
    assert run["alerts"] == [] and "1 case was not judged" in run["output"]
    assert "lacks avx512f" in only(run)["reason"] and "ratio" not in only(run)


def test_a_damaged_blob_is_named_and_accept_mends_it(trees, history):
    largest = max(history.glob("blobs/*/*"), key=lambda path: path.stat().st_size)
    largest.write_bytes(b"")
    case = only(track(trees["slow"], history))
    assert case["standing"] == "not judged" and f"{largest} is damaged" in case["reason"]
    track(trees["fast"], history, "--accept")
    assert largest.stat().st_size


def test_an_interrupt_leaves_the_history_as_it_was(trees, history, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("iree_bench.workflows.tracking.history._stage", interrupt)
    next(history.glob("blobs/*/*")).unlink()
    before = files_in(history)
    iree_bench("track", trees["fast"], "--history", history, "--accept", status=130)
    assert files_in(history) == before and not list(history.glob(".partial*"))


def test_what_is_no_history_is_refused_untouched(trees, history, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    (folder / "cat.jpg").write_text("cat")
    for place, message in {folder: "is not a history", folder / "cat.jpg": "is a file"}.items():
        assert message in iree_bench("track", trees["fast"], "--history", place, status=2)
    assert [path.name for path in folder.iterdir()] == ["cat.jpg"]
    options = ["--history", history, "--json", next(history.glob("runs/*"))]
    assert "belongs to the history" in iree_bench("track", trees["fast"], *options, status=2)
    options = ["--history", tmp_path / "new", "--filter=nothing"]
    assert "matches no case" in iree_bench("track", trees["fast"], *options, status=2)
    assert not (tmp_path / "new").exists()


def test_size_gates_a_case_for_another_device(trees, tmp_path, monkeypatch):
    unfit = diagnosis.Diagnosis("another architecture", "it is for a phone", "")
    monkeypatch.setattr(diagnosis, "find_obstacle", lambda *_: unfit)
    history = tmp_path / "history"
    assert "No case could be timed" in track(trees["fast"], history)["output"]
    track(trees["fast"], history, "--size-threshold=0")
    (alert,) = track(trees["slow"], history, "--size-threshold=0", status=1)["alerts"]
    assert (alert["kind"], alert["metric"]) == ("slower", "size")
    assert track(trees["slow"], history, "--size-threshold=0")["open_alerts"] == [alert]
    assert track(trees["fast"], history, "--size-threshold=0")["open_alerts"] == []


@pytest.mark.slow
def test_the_anchor_keeps_its_own_runtime_and_outside_files(trees, tmp_path):
    """The new runtime waits. By then the anchor's tools and tree are gone."""
    tree, folder = copy_of(trees["fast"], tmp_path / "tree")
    (tmp_path / "input.bin").write_bytes(bytes(16 * 16 * 4))
    flags = (folder / "flagfile").read_text().replace("xf32", f"xf32=@{tmp_path}/input.bin")
    (folder / "flagfile").write_text(flags)
    (tmp_path / "old").mkdir()
    shutil.copy(RUNTIME / "iree-benchmark-module", tmp_path / "old")
    track(tree, tmp_path / "history", "--tool-dir", tmp_path / "old")
    for gone in (tree, tmp_path / "old"):
        shutil.rmtree(gone)
    (tmp_path / "input.bin").unlink()
    write_script(
        tmp_path / "new/iree-benchmark-module",
        f'{RUNTIME}/iree-benchmark-module "$@" || exit\n'
        '[ ! -e report.json ] || sed -i \'s/"real_time": [^,]*/"real_time": 5.0e3/\' report.json',
    )
    run = track(trees["fast"], tmp_path / "history", "--tool-dir", tmp_path / "new", status=1)
    assert run["alerts"][0]["kind"] == "slower"


@pytest.mark.slow
def test_an_answer_that_is_no_longer_finite_fails(tmp_path, shared_cache):
    project = Project(tmp_path, cache=shared_cache)
    for factor, status in (("2.0", 0), ("0x7FC00000", 1)):
        project.write("a.mlir", scale_mlir(2).replace("2.0", factor))
        project.make(SUITE)
        run = track(project.build_dir, tmp_path / "history", status=status)
    assert "no longer finite" in run["alerts"][0]["reason"]


@pytest.mark.slow
def test_builds_for_two_host_cpus_are_not_compared(tmp_path, shared_cache, monkeypatch):
    project = Project(tmp_path, cache=shared_cache)
    project.write("a.mlir", scale_mlir())
    flags = "TRANSLATION_FLAGS --iree-llvmcpu-target-cpu=generic"
    project.make(rule(f"MODULES a.mlir TARGET_BACKEND llvm-cpu DRIVER local-sync {flags}"))
    manifest = project.tree / "manifest.json"
    manifest.write_text(manifest.read_text().replace("cpu=generic", "cpu=host"))
    with monkeypatch.context() as patch:
        patch.setattr(keeping, "host_cpu_identity", lambda: "another")
        track(project.build_dir, tmp_path / "history")
    project.make(rule("MODULES a.mlir TARGET_BACKEND llvm-cpu DRIVER local-sync"))
    case = only(track(project.build_dir, tmp_path / "history"))
    assert case["standing"] == "not judged" and "unlike machines" in case["reason"]


@pytest.mark.slow
def test_memory_and_compile_time_gate_on_request(trees, history):
    gates = ["--threshold=10000", "--memory-threshold=500", "--compile-time-threshold=900"]
    case = only(track(trees["slow"], history, *gates))
    assert case["standing"] == "not judged" and "kept without its compiler" in case["reason"]
    track(trees["fast"], history, "--accept", *gates)
    case = only(track(trees["slow"], history, *gates))
    assert "not compared" not in case.get("reason", "")
    assert {"latency", "memory", "compile-time"} <= case["state"]["watches"].keys()
