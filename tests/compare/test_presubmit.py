"""The pre-submit step."""

import json
import shlex
import zipfile
from functools import partial
from importlib import metadata

import pytest

from iree_bench import presubmit_change
from iree_bench.errors import InputError
from iree_bench.workflows.presubmit import work_folder
from tests.projects import (
    COMPILER,
    ROOT,
    by_model,
    chain_mlir,
    execute,
    iree_bench,
    rule,
    scale_mlir,
)
from tests.rigs import require_file, rig_dir


def git_in(folder, *arguments):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    return execute(["git", *identity, *arguments], cwd=folder)


def commit_base(project):
    for command in (("init", "-qb", "base"), ("add", "."), ("commit", "-qm", "Base")):
        git_in(project.source, *command)


def write_compiler_wheel(folder, version, flag):
    """A release whose compiler is the real one with one more flag."""
    info = f"iree_base_compiler-{version}.dist-info"
    files = {
        "iree/compiler/_mlir_libs/iree-compile": (
            f'#!/bin/sh\nexec {shlex.quote(str(COMPILER))} "$@" {flag}\n'
        ),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: iree-base-compiler\nVersion: {version}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(folder / f"iree_base_compiler-{version}-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o100755 << 16
            wheel.writestr(member, text)


def test_presubmit(project):
    git = partial(git_in, project.source)

    def presubmit(name, content, status):
        git("checkout", "-q", "-B", "change", "base")
        project.write(name, content)
        git("add", name)
        git("commit", "-qm", "Change")
        project.write("notes.txt", "uncommitted")
        before = git("status", "--porcelain=v2", "--branch") + git("worktree", "list")
        output = iree_bench(
            "presubmit", "--base=base", cwd=project.source, env=project.env, status=status
        )
        assert git("status", "--porcelain=v2", "--branch") + git("worktree", "list") == before
        assert "with itself" not in output
        return output

    project.write("a.mlir", chain_mlir(10))
    project.declare(rule("MODULES a.mlir TARGET_BACKEND llvm-cpu DRIVER local-sync"))
    commit_base(project)
    reports = project.source / "build/presubmit/reports"

    assert "Passed: 1 identical" in presubmit("README.md", "Only docs", 0)
    assert sorted(path.suffix for path in reports.iterdir()) == [".html", ".json", ".md", ".xml"]
    assert json.loads((reports / "comparison.json").read_text())["base"]["commit"] in git(
        "rev-parse", "base"
    )

    assert "FAILED: 1 failed" in presubmit("a.mlir", "func.func @main() { oops }", 1)
    assert "did not build" in (reports / "comparison.md").read_text()
    assert "compiler differs" not in (reports / "comparison.md").read_text()

    assert "FAILED: 1 regressed" in presubmit("a.mlir", chain_mlir(40), 1)
    assert "matmul_64x64x64" in by_model(reports / "comparison.json")["a"]["dispatches"][0]["name"]

    assert "cmake -S" in presubmit("CMakeLists.txt", "oops(", 1)
    assert [path.name for path in reports.iterdir()] == ["comparison.md"]
    assert "deprecated" not in (reports / "comparison.md").read_text()
    assert "Put it after --" in iree_bench("presubmit", "--strict", cwd=project.source, status=2)

    git("checkout", "-q", "base")
    (project.source / "notes.txt").unlink()
    output = iree_bench("presubmit", "--base=base", cwd=project.source, env=project.env)
    assert "with itself" in output
    assert "with itself" in (reports / "comparison.md").read_text()
    options = ("--base=base", "--target=nope")
    assert 'target "nope"' in iree_bench("presubmit", *options, cwd=project.source, status=2)
    assert "right --base?" in iree_bench("presubmit", "--base=nope", cwd=project.source, status=2)
    assert not reports.exists()
    options = ("--base=base", "--work-dir=.")
    assert "holds other files" in iree_bench("presubmit", *options, cwd=project.source, status=2)


def test_base_may_not_read_a_changed_file_of_the_working_tree(project):
    def presubmit(status):
        options = ("--base=base", "--", "--budget=0.1", "--threshold=900")
        options += (f"--json={project.folder}/own.json", f"--markdown={project.folder}/own.md")
        return iree_bench("presubmit", *options, cwd=project.source, env=project.env, status=status)

    # Each file's text in the base, and after the change.
    texts = {
        "absolute.mlir": (scale_mlir(2), scale_mlir(3)),
        "linked.mlir": (scale_mlir(2), scale_mlir(3)),
        "flags.txt": ("--iree-opt-level=O0", "--iree-opt-level=O0\n"),
        "x.bin": ("0" * 16, "1" * 16),
    }
    for name, (before, _) in texts.items():
        project.write(name, before)
    project.write(".gitignore", "ignored.mlir\n")
    project.write("ignored.mlir", scale_mlir(2))
    (project.source / "link.mlir").symlink_to(project.source / "linked.mlir")
    top = project.source
    record = f"SOURCE;{top}/absolute.mlir;FUNCTION_INPUTS;4xf32=@{top}/x.bin"
    target = f"TARGET_BACKEND vmvx DRIVER local-sync TRANSLATION_FLAGS @{top}/flags.txt"
    project.declare(rule(f'MODULES "{record}" link.mlir {top}/ignored.mlir {target}'))
    commit_base(project)
    assert "Passed: 3 identical" in presubmit(0)
    usual = top / "build/presubmit/reports/comparison.json"
    assert (project.folder / "own.json").read_text() == usual.read_text()

    for name, (_, after) in texts.items():
        project.write(name, after)
    assert "working tree's absolute.mlir, flags.txt, linked.mlir, x.bin in place" in presubmit(2)
    assert "FAILED" in (top / "build/presubmit/reports/comparison.md").read_text()
    assert "FAILED" in (project.folder / "own.md").read_text()


def test_a_second_presubmit_leaves_the_first_alone(project):
    project.write("a.mlir", scale_mlir())
    project.declare(rule("MODULES a.mlir TARGET_BACKEND vmvx"))
    commit_base(project)
    with work_folder(project.source, None) as work:
        (work / "new").mkdir()
        output = iree_bench("presubmit", "--base=base", cwd=project.source, status=2)
        assert "Another presubmit is running" in output
        assert (work / "new").exists()
    options = {"base": "base", "definitions": [f"IREE_BENCHMARK_CACHE_DIR={project.cache}"]}
    with pytest.raises(InputError, match="given for two reports"):
        presubmit_change(project.source, json=work / "x", html=work / "x", **options)
    assert not (work / "new").exists()  # That was found before any build.
    assert presubmit_change(project.source, **options).passed


@pytest.mark.slow
def test_each_side_gets_the_release_that_it_pins(project, tmp_path):
    def presubmit(version, status, *options):
        project.write("requirements.txt", f"iree-base-compiler=={version}\n")
        env = {**project.env, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": tmp_path}
        options += ("--base=base", "--", "--size-threshold=0", "--budget=0.1", "--threshold=900")
        return iree_bench("presubmit", *options, cwd=project.source, env=env, status=status)

    write_compiler_wheel(tmp_path, "1.0", "--iree-llvmcpu-debug-symbols=false")
    project.write("a.mlir", chain_mlir(1))
    project.write("requirements.txt", "iree-base-compiler==1.0\n")
    project.write(".gitignore", "requirements-local.txt\n")
    project.write("requirements-local.txt", "iree-base-runtime==0.1\n")
    project.declare(rule("MODULES a.mlir TARGET_BACKEND llvm-cpu DRIVER local-sync"))
    commit_base(project)

    output = presubmit(metadata.version("iree-base-compiler"), 1, "-DIREE_HOST_BIN_DIR=")
    assert "The base pins iree-base-compiler==1.0" in output
    assert "The change pins" not in output
    assert "size in bytes grew" in output
    assert "pip cannot get iree-base-compiler==2.0" in presubmit("2.0", 3)
    assert "The change pins" in presubmit("2.0", 3, "--base-host-bin-dir", COMPILER.parent)
    assert "is not measured" in presubmit("2.0", 0, f"-DIREE_HOST_BIN_DIR={COMPILER.parent}")


def test_workflow_passes_actionlint():
    workflow = ROOT / ".github/workflows/benchmarks.yml"
    assert execute([require_file(rig_dir() / "actionlint/actionlint"), workflow]) == ""
