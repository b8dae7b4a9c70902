"""Compiles that fail or hang, expectedly or not."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from iree_bench.errors import InputError
from iree_bench.tree.failures import StepError, failure_of
from iree_bench.tree.manifest import Failure
from iree_bench.tree.reader import open_tree
from tests.projects import COMPILER, execute, iree_bench, rule, scale_mlir
from tests.rigs import wait_for_end

BROKEN = scale_mlir().replace("arith.mulf", "arith.muli")


def failure_in(project):
    (failure,) = (case.failure for case in open_tree(project.build_dir).cases if case.failure)
    return failure


@pytest.mark.parametrize(
    ("said", "error", "place"),
    [
        ("model.mlir:3:8: error: 'a.b' op: error: x", "'a.b' op: error: x", "model.mlir:3:8"),
        ("my spec.mlir:1:2: error: bad", "bad", "my spec.mlir:1:2"),
        ('<unknown>:0: error: loc("conv 1"): bad', "bad", ""),
        ('loc("conv 1"): error: bad', "bad", ""),
        ("lld: error: undefined symbol: f", "undefined symbol: f", ""),
        ("LLVM ERROR: out of registers", "LLVM ERROR: out of registers", ""),
    ],
)
def test_a_failure_parts_the_error_from_its_place(said, error, place):
    failure = failure_of(StepError(f"{said}\nAdvice", "compile-error"))
    assert failure == Failure("compile-error", error, place)


def test_a_wrong_declaration_is_bad_input():
    assert failure_of(InputError("No such function.\nAdvice")).code == "bad-input"


def test_failed_compile_is_short_and_reproducible(project):
    project.write("good.mlir", scale_mlir(3))
    project.write("bad.mlir", scale_mlir())
    project.make(rule("MODULES good.mlir bad.mlir TARGET_BACKEND vmvx"))
    project.write("bad.mlir", BROKEN)
    output = project.build(status="fails")

    assert "bad cannot be built for vmvx CPU-Portable" in output
    assert "error: 'arith.muli' op" in output
    assert len(output.splitlines()) < 16
    assert "arith.muli" in Path(re.search(r"Full log: +(.+)", output)[1]).read_text()
    command = re.search(r"Reproduce: (.+)", output)[1]
    assert "'arith.muli' op" in execute(["sh", "-c", command], status="fails")
    # The module of the model as it was must not pass for the model as it is.
    assert [module.name.split("-")[0] for module in project.modules()] == ["good"]
    assert re.search(r"failed +Cat/bad/", iree_bench("list", project.build_dir))
    assert list(project.folder.rglob(".partial-*")) == []


def test_hanging_compile_is_stopped_with_its_children(project):
    project.write("a.mlir", scale_mlir())
    project.use_compiler_wrapper(before=f"sleep 300 & echo $! >{project.folder}/pid; wait")
    output = project.make(rule("MODULES a.mlir TARGET_BACKEND vmvx TIMEOUT 1"), status="fails")
    assert "at its TIMEOUT" in output
    assert failure_in(project).code == "compile-timeout"
    wait_for_end(int((project.folder / "pid").read_text()))


@pytest.mark.parametrize(
    ("before", "expected", "code"),
    [
        (
            "yes 'tensor<4xf32> = lots of IR' | head -c 3000000 >&2; kill -SEGV $$",
            "SIGSEGV",
            "compile-crash",
        ),
        ("exit 0", "wrote no whole module", "other"),
    ],
)
def test_compiler_that_misbehaves(project, before, expected, code):
    project.write("a.mlir", scale_mlir())
    project.use_compiler_wrapper(before=before)
    output = project.make(rule("MODULES a.mlir TARGET_BACKEND vmvx"), status="fails")
    assert expected in output
    assert len(output) < 3000
    assert failure_in(project).code == code


def test_expected_failure_is_listed_remembered_and_reported_when_it_passes(project):
    project.write("a.mlir", BROKEN)
    project.use_compiler_wrapper()
    output = project.make(rule('MODULES a.mlir TARGET_BACKEND vmvx XFAIL a "integers only"'))
    assert "a for vmvx CPU-Portable: integers only" in output
    assert "integers only" in iree_bench("list", project.build_dir)
    failure = failure_in(project)
    assert failure.code == "compile-error"
    assert failure.error.startswith("'arith.muli' op")
    assert re.fullmatch(r"model\.mlir:\d+:\d+", failure.place)
    assert "integers only" in project.build()
    assert failure_in(project) == failure
    assert len(project.take_compiles()) == 1

    project.write("a.mlir", scale_mlir())
    assert "remove their XFAIL" in project.build()
    assert len(project.case_ids()) == 1


def test_xfail_does_not_excuse_a_compiler_killed_from_outside(project):
    project.write("a.mlir", scale_mlir())
    project.use_compiler_wrapper(before="kill -KILL $$")
    output = project.make(rule('MODULES a.mlir TARGET_BACKEND vmvx XFAIL a "why"'), status="fails")
    assert "for want of memory" in output
    assert failure_in(project).code == "machine"


def test_xfail_does_not_excuse_a_misspelt_flag(project):
    project.write("a.mlir", scale_mlir())
    body = rule(
        'MODULES a.mlir TARGET_BACKEND vmvx XFAIL a "why" TRANSLATION_FLAGS --iree-opt-levl'
    )
    assert "Unknown command line argument" in project.make(body, status="fails")
    assert failure_in(project).code == "bad-flag"


def test_compiler_and_temporary_folder_under_paths_with_spaces(project):
    tools = project.folder / "Müller's tools"
    tools.mkdir()
    for name in ("iree-compile", "iree-lld"):
        shutil.copy(COMPILER.with_name(name), tools)
    # Not a hard link, which would change the original's stamp under other tests' builds.
    (tools / "libIREECompiler.so").symlink_to(COMPILER.with_name("libIREECompiler.so"))
    project.env |= {"IREE_HOST_BIN_DIR": tools, "TMPDIR": tools}
    project.write("a.mlir", scale_mlir())
    project.make(rule("MODULES a.mlir TARGET_BACKEND llvm-cpu"))
    listing = iree_bench("list", project.build_dir, "--format=json", cwd=project.folder)
    execute(["sh", "-c", json.loads(listing)["cases"][0]["compile"]])
    assert (project.folder / "reproduced.vmfb").read_bytes() == project.modules()[0].read_bytes()


def test_bytecode_builds_and_stale_bytecode_names_both_versions(project):
    command = [
        COMPILER.with_name("iree-opt"),
        project.write("x.mlir", scale_mlir()),
        "--emit-bytecode",
    ]
    bytecode = subprocess.run(command, capture_output=True, check=True, timeout=60).stdout
    project.write("a.mlirbc", bytecode)
    project.make(rule("MODULES a.mlirbc TARGET_BACKEND vmvx"))
    assert project.flags()[2:] == ["--function=main", "--input=4xf32"]

    producer = re.search(rb"MLIR[^\0]+", bytecode[4:])[0]
    older = b"MLIR15".ljust(len(producer), b"x")
    project.write("a.mlirbc", bytecode.replace(producer, older).replace(b"mulf", b"gone"))
    output = project.build(status="fails")
    assert f"written by {older.decode()}" in output
    assert producer.decode() in output


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("ENTRY_FUNCTION;mian", "Did you mean main?"),
        ("FUNCTION_INPUTS;5xf32", "it takes: 4xf32"),
        ("FUNCTION_INPUTS;4xi32", "it takes: 4xf32"),
        ("FUNCTION_INPUTS;4xf32,4xf32", "given:    4xf32,4xf32"),
        ("FUNCTION_INPUTS;4xf32=1 2", "needs 4 numbers"),
        ("VERIFY", "MLIR has none"),
    ],
)
def test_record_is_checked_against_the_model(project, fields, expected):
    project.write("a.mlir", scale_mlir())
    body = rule(f'MODULES "SOURCE;a.mlir;{fields}" TARGET_BACKEND vmvx')
    assert expected in project.make(body, status="fails")


def test_source_removed_after_configure(project):
    project.write("models/a.mlir", scale_mlir())
    project.make(rule("MODULES models/a.mlir TARGET_BACKEND vmvx"))
    shutil.rmtree(project.source / "models")
    assert "a.mlir does not exist" in project.build(status="fails")
    assert project.modules() == []
