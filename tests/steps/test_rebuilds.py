"""Exactly what has changed is compiled again, and the tree follows the declarations."""

import hashlib
import json
import os
import shutil

import pytest

from iree_bench.digests import stamp_of
from tests.projects import (
    Project,
    constant_mlir,
    execute,
    files_in,
    iree_bench,
    rule,
    run_by_hand,
    scale_mlir,
)


def suites(flags="", runtime="", second="b.mlir"):
    return (
        rule(f"MODULES a.mlir TARGET_BACKEND vmvx GROUP_NAME one TRANSLATION_FLAGS {flags}")
        + rule(f"MODULES a.mlir TARGET_BACKEND vmvx DRIVER local-sync TRANSLATION_FLAGS {flags}")
        + (rule(f"MODULES {second} TARGET_BACKEND vmvx RUNTIME_FLAGS {runtime}") if second else "")
    )


def new_project(folder, **options):
    project = Project(folder, **options)
    project.write("a.mlir", constant_mlir(2))
    project.write("b.mlir", constant_mlir(3))
    project.use_compiler_wrapper()
    return project


@pytest.mark.parametrize(
    "generator", ["Ninja", pytest.param("Unix Makefiles", marks=pytest.mark.slow)]
)
def test_life_of_a_tree(tmp_path, generator):
    project = new_project(tmp_path, generator=generator)
    project.make(suites())
    clean = files_in(project.tree)
    project.take_compiles()

    def stamps():
        folders = (project.tree, project.build_dir / "iree-bench")
        paths = (path for folder in folders for path in folder.rglob("*"))
        return {p: stamp_of(p) for p in paths if p.name not in ("digests.json", "lock")}

    before = stamps()
    os.utime(project.source / "a.mlir")
    assert "0 compiled, 2 reused" in project.build()
    assert stamps() == before

    (project.case_folder("local-sync") / "flagfile").unlink()
    (project.case_folder("Cat/b") / "tool").write_text("edited")
    project.modules()[0].unlink()
    project.modules()[0].write_bytes(b"damaged")
    project.build()
    assert files_in(project.tree) == clean

    notes = project.tree / "Cat/notes.txt"
    notes.write_text("mine")
    project.declare(suites(second="")).build()
    assert [module.name[:2] for module in project.modules()] == ["a-"]
    assert sorted(path.name for path in notes.parent.iterdir()) == ["a", "notes.txt", "vmfb"]
    assert project.take_compiles() == []


def test_each_change_compiles_what_it_touches_and_no_more(tmp_path):
    project = new_project(tmp_path)
    project.make(suites())
    assert len(project.take_compiles()) == 2  # For three cases.

    def why():
        return iree_bench("cache", "why", project.build_dir)

    # A new build directory takes everything from the cache.
    clean = files_in(project.tree)
    shutil.rmtree(project.build_dir)
    assert "0 compiled, 2 reused (2 from the local cache)" in project.make(suites())
    assert project.take_compiles() == []
    assert files_in(project.tree) == clean

    # New bytes are noticed, even with the old date and size.
    before, model = project.modules(), project.source / "b.mlir"
    status = model.stat()
    model.write_text(constant_mlir(4))
    os.utime(model, ns=(status.st_atime_ns, status.st_mtime_ns))
    project.build()
    assert len(project.take_compiles()) == 1
    assert [old == new for old, new in zip(before, project.modules(), strict=True)] == [True, False]
    assert "model changed" in why()

    # The module of a gets a compile flag, and the case of b only a runtime flag.
    project.declare(suites("--iree-opt-strip-assertions", "--task_topology_group_count=1")).build()
    assert ["strip-assertions" in line for line in project.take_compiles()] == [True]
    assert "--task_topology_group_count=1" in project.flags("Cat/b")
    assert "added --iree-opt-strip-assertions" in why()

    project.use_compiler_wrapper(before=": patched")
    project.build()
    assert len(project.take_compiles()) == 2
    assert "compiler binary changed" in why()


def test_a_file_that_a_flag_names_counts(project):
    spec = (
        "module attributes {transform.with_named_sequence} {\n"
        "  transform.named_sequence @__transform_main(%m: !transform.any_op {transform.readonly})"
        " {\n    transform.yield\n  }\n}\n"
    )
    project.write("a.mlir", constant_mlir())
    project.write("my spec.mlir", spec)
    project.use_compiler_wrapper()
    flag = '"--iree-preprocessing-transform-spec-filename=my spec.mlir"'
    project.make(rule(f"MODULES a.mlir TARGET_BACKEND vmvx TRANSLATION_FLAGS {flag}"))
    project.build()
    assert len(project.take_compiles()) == 1
    project.write("my spec.mlir", spec + "// edited\n")
    project.build()
    assert len(project.take_compiles()) == 1
    assert "my spec.mlir changed" in iree_bench("cache", "why", project.build_dir)


def test_a_target_builds_its_own_cases_and_drops_others_that_are_stale(tmp_path):
    project = new_project(tmp_path)
    project.declare(suites()).configure()
    project.build("iree-benchmark-import-models")
    assert project.take_compiles() == []
    project.build("iree-benchmark-suites-one")
    assert len(project.case_ids()) == len(project.take_compiles()) == 1
    project.build("iree-benchmark-suites-b")
    assert len(project.case_ids()) == 2
    project.write("b.mlir", constant_mlir(5))
    project.build("iree-benchmark-suites-one")
    assert [case_id.split("/")[1] for case_id in project.case_ids()] == ["a"]


def test_two_checkouts_give_one_tree_which_its_commands_reproduce(tmp_path):
    body = rule("MODULES a.mlir TARGET_BACKEND llvm-cpu")
    projects = [Project(tmp_path / name) for name in ("one", "zwei drei é")]
    for project in projects:
        project.write("a.mlir", scale_mlir())
        project.make(body)
    assert files_in(projects[0].tree) == files_in(projects[1].tree)

    (module,) = project.modules()
    assert module.name == f"a-{hashlib.sha1(module.read_bytes()).hexdigest()}.vmfb"
    listing = iree_bench("list", project.build_dir, "--format=json", cwd=tmp_path)
    (case,) = json.loads(listing)["cases"]
    execute(["sh", "-c", case["compile"]])
    assert (tmp_path / "reproduced.vmfb").read_bytes() == module.read_bytes()

    moved = project.tree.rename(tmp_path / "moved")
    shutil.rmtree(project.folder)
    run_by_hand(moved / case["id"])


def test_names_stay_text(project):
    name = "é $(touch x) `y` 'q' ${z} #1"
    project.write("a.mlir", constant_mlir())
    project.make(
        rule(f"MODULES [[NAME;{name};SOURCE;a.mlir]] TARGET_BACKEND vmvx GROUP_NAME [[{name}]]")
    )
    assert project.case_folder().parent.name == name
    run_by_hand(project.case_folder())
