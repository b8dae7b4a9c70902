"""The folder: damage, other jobs, and other releases."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from iree_bench.errors import BenchError, InputError
from iree_bench.files import bytes_digest
from iree_bench.results.history import CaseState, TrackedCase, TrackedRun
from iree_bench.results.runs import Results
from iree_bench.workflows.tracking.history import History


def run_of(name, *cases, **fields):
    about = Results(format=1, created="2026-01-01T03:00:00+00:00", commit=name[:6], cases=[])
    empty = {"notes": [], "alerts": [], "open_alerts": []}
    return TrackedRun(
        format=1, name=name, history="h", about=about, cases=list(cases), **empty | fields
    )


def entry(case_id="M/a", reason="", **state):
    return TrackedCase(id=case_id, standing="unchanged", reason=reason, state=CaseState(**state))


def add(folder, *cases, blobs=None):
    history = History(folder)
    history.add(run := run_of(history.new_name(), *cases), blobs or {})
    return folder / f"runs/{run.name}.json"


def reasons(history):
    return {case_id: case.reason for case_id, case in history.latest().items()}


def test_a_run_that_leaves_a_case_out_keeps_its_state(tmp_path):
    add(tmp_path, entry("M/a", "first"), entry("M/b", "first"))
    add(tmp_path, entry("M/b", "second"))
    assert reasons(History(tmp_path)) == {"M/a": "first", "M/b": "second"}


@pytest.mark.parametrize("change", [{"anchors": 2}, {"anchors": 1, "news": 1}])
def test_a_job_that_ends_last_undoes_nothing(tmp_path, change):
    add(tmp_path, entry(reason="changed", **change))
    add(tmp_path, entry(reason="did not see that", anchors=1))
    assert reasons(History(tmp_path)) == {"M/a": "changed"}


def test_jobs_that_start_a_history_at_once_lose_nothing(tmp_path):
    folder, blobs = tmp_path / "new", {bytes_digest(b"x"): b"x"}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: add(folder, entry(f"M/{n}"), blobs=blobs), range(32)))
    history = History(folder)
    assert len(history.latest()) == 32 and history.notes == []
    assert len(list(folder.glob("blobs/*/*"))) == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:40],
        lambda _: "",
        lambda _: "[]",
        lambda _: "[" * 100_000,
        lambda text: text.replace('"unchanged"', '"splendid"'),
        lambda text: text.replace('"state":{}', '"state":{"scale":0}'),
    ],
)
def test_a_damaged_run_is_named_once_and_skipped(tmp_path, damage):
    add(tmp_path, entry(reason="first"))
    second = add(tmp_path, entry(reason="second"))
    second.write_text(damage(second.read_text()))
    for reads_all in (False, True):
        history = History(tmp_path)
        assert not reads_all or len(history.runs()) == 1
        assert reasons(history) == {"M/a": "first"}
        assert [str(second) in note for note in history.notes] == [True]
    assert history.origin(second.stem).commit == "000001"


def test_a_history_with_no_sound_run_is_not_taken_for_a_new_one(tmp_path):
    (run := add(tmp_path, entry())).write_text("version of a file that git did not fetch")
    with pytest.raises(InputError, match="No run of this history can be read"):
        History(tmp_path).latest()
    run.unlink()
    assert History(tmp_path).latest() == {}


def test_an_editor_s_line_ends_and_mark_are_no_damage(tmp_path):
    run = add(tmp_path, entry(reason="é"))
    run.write_text(run.read_text().replace(',"', ',\r\n"'), encoding="utf-8-sig")
    assert reasons(History(tmp_path)) == {"M/a": "é"}


@pytest.mark.parametrize("pattern", ["runs/*", "*.json"])
def test_a_later_format_is_refused(tmp_path, pattern):
    add(tmp_path, entry())
    next(tmp_path.glob(pattern)).write_text('{"format": 2}')
    with pytest.raises(InputError, match="Upgrade"):
        History(tmp_path).latest()


def test_a_file_that_changed_while_it_was_timed_records_nothing(tmp_path):
    (tmp_path / "module").write_text("new")
    with pytest.raises(BenchError, match="changed while"):
        add(tmp_path / "h", entry(), blobs={bytes_digest(b"old"): tmp_path / "module"})
    assert list((tmp_path / "h").iterdir()) == []


def test_what_a_killed_job_left_is_ignored_and_later_removed(tmp_path):
    for name in (".partial-old", ".partial-busy"):
        (tmp_path / name).mkdir()
    os.utime(tmp_path / ".partial-old", (0, 0))
    add(tmp_path, entry())
    assert [path.name for path in tmp_path.glob(".partial*")] == [".partial-busy"]


def test_runs_are_ordered_by_number_and_not_by_a_clock(tmp_path):
    add(tmp_path, entry())
    History(tmp_path).add(replace(run_of("999999-2099"), cases=[entry(reason="earlier")]), {})
    last = add(tmp_path, entry(reason="later"))
    shutil.copy(last, tmp_path / "index.html")
    assert reasons(History(tmp_path)) == {"M/a": "later"}


def test_the_remedy_for_a_damaged_marker_keeps_the_history(tmp_path):
    add(tmp_path, entry())
    (marker := tmp_path / "iree-bench-history.json").write_text("{")
    (note,) = History(tmp_path).notes
    marker.write_text(note.rpartition("write ")[2].removesuffix(" into it."))
    assert (History(tmp_path).notes, list(History(tmp_path).latest())) == ([], ["M/a"])
