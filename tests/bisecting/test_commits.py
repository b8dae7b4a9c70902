"""Bisecting git histories, with real builds."""

import json
import shlex

import pytest

from iree_bench import bisect_changes, git
from iree_bench.errors import InputError
from iree_bench.report.bisection import render_bisection_text
from iree_bench.workflows.bisecting import probe, session
from tests.bisecting.histories import commit, wrapper
from tests.compare.test_presubmit import git_in
from tests.projects import COMPILER, chain_mlir, iree_bench, rule, scale_mlir

CPU = "TARGET_BACKEND llvm-cpu DRIVER local-sync"


@pytest.mark.slow
def test_a_suites_history(project, tmp_path):
    project.declare(rule(f"MODULES a.mlir other.mlir {CPU}"))
    first = commit(project.source, "Start", a_mlir=chain_mlir(4), other_mlir="never built")
    good = commit(project.source, "Docs", README="Only docs")
    broken = commit(project.source, "Break it", a_mlir="oops")
    slow = commit(project.source, "Add <b>work</b>", a_mlir=chain_mlir(16))
    project.write("a.mlir", "uncommitted")
    state = git_in(project.source, "status", "--porcelain=v2", "--branch", "--ignored")

    found, page = tmp_path / "found.json", tmp_path / "page.html"
    options = (f"--commits={first}..HEAD", "--filter=/a/", "--threshold=30")
    output = iree_bench(
        "bisect",
        ".",
        *options,
        "--json",
        found,
        "--html",
        page,
        cwd=project.source,
        env=project.env,
    )
    assert git_in(project.source, "status", "--porcelain=v2", "--branch", "--ignored") == state
    document = json.loads(found.read_text())
    (step,) = document["steps"]
    assert (step["before"], step["between"], step["after"]) == (good, [broken], slow)
    assert step["interval"][0] < step["ratio"] < step["interval"][1]
    assert step["causes"] == ["suite"]
    assert "The model changed." in step["notes"]
    (skipped,) = document["skipped"]
    assert skipped["revision"] == broken
    assert "did not build" in skipped["reason"]
    assert f"{first[:10]} to {good[:10]} (neighbours): identical" in output
    assert f"Slower in the range up to {slow[:10]}" in output
    assert page.read_text().count("<circle") == 3
    assert "Add &lt;b&gt;work" in page.read_text()


def test_a_step_names_the_flags_that_changed(project):
    stripped = "--iree-llvmcpu-debug-symbols=false"
    project.declare(rule(f"MODULES a.mlir {CPU} TRANSLATION_FLAGS {stripped}"))
    first = commit(project.source, "Start", a_mlir=scale_mlir())
    project.declare(rule(f"MODULES a.mlir {CPU} TRANSLATION_FLAGS --iree-opt-level=O1"))
    commit(project.source, "Keep the symbols")

    (step,) = bisect_changes(project.source, commits=f"{first}..HEAD", metric="size").steps
    assert step.notes == [f"Flags removed: {stripped}. Flags added: --iree-opt-level=O1."]


@pytest.mark.parametrize("subject", [".", "link.mlir"])
def test_commit_that_reads_the_working_tree_is_not_called_identical(project, subject):
    project.declare(rule(f"MODULES {project.source}/a.mlir {CPU}"))
    (project.source / "link.mlir").symlink_to(project.source / "a.mlir")
    first = commit(project.source, "Start", a_mlir=scale_mlir())
    commit(project.source, "Add work", a_mlir=chain_mlir(2))

    options = (subject, f"--commits={first}..HEAD", "--metric=size")
    output = iree_bench("bisect", *options, cwd=project.source, env=project.env, status=2)
    assert "It read the working tree's a.mlir" in output


def test_each_commit_of_a_model_gets_its_own_inputs_and_flag_files(tmp_path, monkeypatch):
    folder, stripped = tmp_path / "models", "--iree-llvmcpu-debug-symbols=false"
    first = commit(folder, "Start", a_mlir=scale_mlir(), x_bin=16 * "0", flags_txt=stripped)
    commit(folder, "Change both", x_bin=16 * "1", flags_txt="--iree-opt-level=O1")
    monkeypatch.chdir(folder)

    (step,) = bisect_changes(
        folder / "a.mlir",
        commits=f"{first}..HEAD",
        metric="size",
        inputs=["4xf32=@x.bin"],
        flags=["@flags.txt"],
    ).steps
    assert "inputs changed" in " ".join(step.notes)
    assert f"Flags removed: {stripped}" in " ".join(step.notes)


@pytest.mark.parametrize(
    "metric", ["memory", "device-memory", pytest.param("compile-time", marks=pytest.mark.slow)]
)
@pytest.mark.slow
def test_a_step_in_what_a_model_costs(tmp_path, metric):
    folder = tmp_path / "models"
    costly = chain_mlir(60) if metric == "compile-time" else scale_mlir(size=8_000_000)
    cheap = commit(folder, "Start", a_mlir=scale_mlir())
    grown = commit(folder, "Grow", a_mlir=costly)
    commit(folder, "Docs", README="Only docs")

    found = bisect_changes(
        folder / "a.mlir", commits=f"{cheap}..HEAD", metric=metric, threshold_percent=20, budget_s=1
    )
    (step,), values = found.steps, found.cases[0].values
    assert (step.before, step.after) == (cheap, grown)
    assert step.ratio == pytest.approx(values[grown] / values[cheap])


@pytest.mark.slow
def test_the_tools_history_resumes(project, tmp_path, monkeypatch):
    record = "SOURCE;a.mlir;FUNCTION_INPUTS;4xf32=1;EXPECTED_OUTPUTS;4xf32=2"
    project.declare(rule(f'MODULES "{record}" {CPU}')).write("a.mlir", scale_mlir())
    iree, calls, wrong = tmp_path / "iree", tmp_path / "calls", tmp_path / "wrong.mlir"
    wrong.write_text(scale_mlir(3))
    miscompile = f'case "$1" in *.mlir) shift; set -- {shlex.quote(str(wrong))} "$@";; esac'
    first = commit(iree, "Start", tool=wrapper(COMPILER))
    git_in(iree, "rm", "-q", "tool")
    unbuilt = commit(iree, "Lose the tool")
    miscompiled = commit(iree, "Miscompile", tool=wrapper(COMPILER, miscompile))
    last = commit(iree, "Strip", tool=wrapper(COMPILER, flags="--iree-llvmcpu-debug-symbols=false"))
    command = f"echo $IREE_BISECT_COMMIT >>{shlex.quote(str(calls))}; "
    command += 'install tool "$IREE_BISECT_TOOLS/iree-compile"'
    options = session.BisectOptions(
        commits=f"{first}..main", build_command=command, repository=iree, metric="size"
    )
    measured, measure = [], probe.hold_contest
    monkeypatch.setattr(probe, "hold_contest", lambda *a: measured.append(a) or measure(*a))

    def interrupt(line):
        if "(the ends)" in line:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        session.bisect(project.source, options, interrupt)
    found = session.bisect(project.source, options, lambda _line: None)

    assert calls.read_text().split() == [last, first, unbuilt, miscompiled]
    assert len(measured) == 2  # The ends, and the confirmation.
    (step,) = found.steps
    assert (step.before, step.after, step.causes) == (first, last, ["compiler"])
    assert step.ratio < 0.99
    assert "The build command exited with status 1" in found.skipped[0].reason
    assert "It fails its check: Wrong answer" in found.skipped[1].reason
    assert not list(project.cache.glob("entries/bisect-*/*/"))


def test_no_culprit_without_a_difference_or_a_build(tmp_path):
    folder = tmp_path / "my models"
    commit(folder, "Start")
    commit(folder, "Still no model")
    commit(folder, "Add it", a_mlir=scale_mlir())
    commit(folder, "Docs", README="Only docs")

    same = bisect_changes(folder / "a.mlir", commits="HEAD~2..HEAD")
    assert (same.steps, same.cases[0].outcome) == ([], "same")
    assert "The ends do not differ" in render_bisection_text(same)
    assert "was searched" in render_bisection_text(same)

    nothing = bisect_changes(folder / "a.mlir", commits="HEAD~3..HEAD~2")
    assert (nothing.steps, len(nothing.skipped)) == ([], 2)
    assert "This commit has no a.mlir" in render_bisection_text(nothing)
    output = iree_bench("bisect", folder / "a.mlir", "--commits=HEAD~3..HEAD~2", status=2)
    assert "Nothing could be searched" in output
    assert "No step found" not in output


def test_bad_input(tmp_path):
    folder, tree = tmp_path / "suite", tmp_path / "benchmark_suites"
    commit(folder, "Start", a_mlir=scale_mlir())
    commit(folder, "Docs")
    tree.mkdir()
    (tree / "manifest.json").write_text("{}")
    model, span = folder / "a.mlir", "HEAD~1..HEAD"
    linked = {"repository": folder, "build_command": 'ln -s "$PWD/a.mlir" "$IREE_BISECT_TOOLS/'}
    linked["build_command"] += 'iree-compile"'
    for subject, options, message in (
        (model, {}, "either --releases"),
        (model, {"commits": "HEAD"}, "is not a range"),
        (model, {"commits": "nope..HEAD"}, '"nope" is not a commit'),
        (model, {"commits": "HEAD..HEAD~1"}, "older commit first"),
        (model, {"commits": "HEAD..main"}, "the same commit"),
        (model, {"commits": span, **linked}, "next commit's build replaces"),
        (model, {"releases": "latest..3.14"}, '"latest" is not a release'),
        (tree, {"commits": span}, "without its sources"),
        (folder, {"commits": span}, "has no CMakeLists.txt"),
        (folder / "b.mlir", {"commits": span}, "Did you mean a.mlir"),
        ("hf://owner/repo/model.onnx", {"commits": span}, "has no commits"),
    ):
        with pytest.raises(InputError, match=message):
            bisect_changes(subject, **options)


def test_a_merge_stands_for_its_branch(tmp_path):
    folder = tmp_path / "repository"
    commit(folder, "Start")
    git_in(folder, "checkout", "-qb", "topic")
    side = commit(folder, "Side", a="")
    git_in(folder, "checkout", "-q", "main")
    commit(folder, "Main", b="")
    git_in(folder, "merge", "-qm", "Merge", "topic")

    def subjects(first):
        return [each.subject for each in git.commits_between(folder, first, "HEAD")]

    assert subjects("HEAD~2") == ["Start", "Main", "Merge"]
    assert subjects(side) == ["Side", "Merge"]


def test_the_copy_follows_submodules_and_keeps_what_is_unchanged(tmp_path):
    folder, copy = tmp_path / "iree", tmp_path / "copy"
    commit(folder, "Start", same="")
    commit(folder / "llvm", "One", version="1")
    first = commit(folder, "Add LLVM", gone="")
    commit(folder / "llvm", "Two", version="2")
    (folder / "gone").unlink()
    last = commit(folder, "Bump LLVM")

    git.update_copy(folder, first, copy, tmp_path / "indexes")
    assert (copy / "llvm/version").read_text() == "1"
    assert git_in(folder, "status", "--porcelain") == ""
    written = (copy / "same").stat().st_mtime_ns
    (copy / "built").touch()
    git.update_copy(folder, last, copy, tmp_path / "indexes")
    assert (copy / "llvm/version").read_text() == "2"
    assert sorted(path.name for path in copy.iterdir()) == ["built", "llvm", "same"]
    assert (copy / "same").stat().st_mtime_ns == written
