"""Cases that a user made by hand, and cases that share a module."""

import json
import shutil

import pytest

from iree_bench.digests import DigestMemo
from iree_bench.tree import writer
from iree_bench.tree.manifest import CaseRecord
from iree_bench.tree.reader import open_tree
from tests.projects import by_model, constant_mlir, iree_bench, rule, run_by_hand


def test_hand_made_cases_stay_with_their_files_and_run(project):
    project.write("a.mlir", constant_mlir())
    project.make(rule("MODULES a.mlir TARGET_BACKEND vmvx"))
    built, (module,) = project.case_folder(), project.modules()
    # One borrows the build's module. The others bring their own, in our folder and in theirs.
    mine = [project.tree / name / built.name for name in ("Cat/copy", "Cat/Own", "Mine/Net")]
    for folder in mine:
        shutil.copytree(built, folder)
    (mine[1] / "flagfile").write_text(
        (built / "flagfile").read_text().replace(module.name, "m.vmfb")
    )
    shutil.copy(module, module.with_name("m.vmfb"))
    shutil.copytree(module.parent, project.tree / "Mine/vmfb")

    project.write("b.mlir", constant_mlir(3))
    project.make(rule("MODULES b.mlir TARGET_BACKEND vmvx"))
    assert not built.parent.exists()
    for folder in mine:
        run_by_hand(folder)
    assert "4 cases, 4 built" in iree_bench("list", project.tree)
    results = project.folder / "results.json"
    iree_bench("run", project.tree, "--samples=1", "--min-time=0.001", "-o", results)
    assert set(by_model(results)) == {"b", "copy", "Own", "Net"}

    shutil.rmtree(mine[0])
    project.build()
    assert not module.exists()


@pytest.mark.parametrize("dies_in", ["_write_suite", "remove_leftovers"])
def test_what_an_interrupted_build_leaves_is_not_taken_for_the_user_s(
    tmp_path, monkeypatch, dies_in
):
    root = tmp_path / "tree"
    (root / "Cat").mkdir(parents=True)

    def write(*names):
        ids = [f"Cat/{name}/case" for name in names]
        contents = writer.TreeContents([CaseRecord(case_id, "built") for case_id in ids])
        contents.case_files = dict.fromkeys(ids, writer.CaseFiles(b"--module=m\n", b"tool\n"))
        writer.write_tree(root, contents, DigestMemo(tmp_path / "memo"))

    def die(*arguments):
        if dies_in == "_write_suite":
            write_suite(*arguments)
        raise KeyboardInterrupt

    write("old")
    write_suite = writer._write_suite
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(writer, dies_in, die)
        write("new")
    assert len(list(root.rglob("flagfile"))) == 2
    assert len(open_tree(root).cases) == 1
    write("last")
    assert [path.name for path in (root / "Cat").iterdir()] == ["last"]


def test_cases_that_share_a_module_keep_their_own_commands(project):
    project.write("a.mlir", constant_mlir())
    project.make(
        rule("MODULES a.mlir TARGET_BACKEND vmvx CONFIG one TRANSLATION_FLAGS --verify=true")
        + rule("MODULES a.mlir TARGET_BACKEND vmvx CONFIG two TRANSLATION_FLAGS --verify=false")
    )
    assert len(project.modules()) == 1
    one, two = json.loads(iree_bench("list", project.tree, "--format=json"))["cases"]
    assert "--verify=true" in one["compile"]
    assert "--verify=false" in two["compile"]
    tree = open_tree(project.tree)
    assert [tree.module_of(case).results for case in tree.cases] == [{"main": ["4xf32", "i32"]}] * 2
    assert set(tree.compile_cpu_s) == {case.compile_key for case in tree.cases}
    assert len(tree.compile_cpu_s) == 2
