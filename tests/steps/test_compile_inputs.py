"""Whatever a compile reads is in its key."""

import json
import shlex
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from iree_bench.digests import DigestMemo
from iree_bench.errors import BenchError
from iree_bench.steps.cache.entries import Key, seal
from iree_bench.steps.cache.store import StepStore
from iree_bench.steps.compile.flags import resolve_flags
from iree_bench.steps.context import Context
from iree_bench.toolchain.compiler import Compiler
from tests.projects import COMPILER, constant_mlir, execute, iree_bench, rule, scale_mlir
from tests.rigs import write_script

SPEC = (
    "module attributes {transform.with_named_sequence} { transform.named_sequence "
    "@__transform_main(%m: !transform.any_op {transform.readonly}) { transform.yield } }"
)
PIPELINE = (
    "--iree-preprocessing-pass-pipeline="
    "builtin.module(iree-preprocessing-transform-interpreter{transform-spec-path=%s})"
)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "job@2, a=b"
    for name in ("spec.mlir", "my spec.mlir", "bare", "objects/a.o", "far/b.o", "cuda/x", "p.so"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("#!old")
    write_script(folder / "bin/tool", "")
    (folder / "objects/linked").symlink_to("../far")
    (folder / "objects/loop").symlink_to(".")
    (folder / "objects/dangling").symlink_to("nowhere")
    (folder / "a.rsp").write_text("-iree-link-bitcode\n'my spec.mlir'")
    return folder


def resolve(folder, flags=(), dependencies=()):
    memo = DigestMemo(folder.parent / "memo")
    store = StepStore(folder / "build/iree-bench/work", memo, None, None, None)
    store.work.mkdir(parents=True, exist_ok=True)
    context = Context(store, memo, None, Compiler(COMPILER), scratch=None, logs=None)
    return resolve_flags(context, tuple(flags), folder, tuple(dependencies))


@pytest.mark.parametrize(
    ("given", "edited", "can_travel"),
    [
        (PIPELINE % "HERE/spec.mlir", "spec.mlir", True),
        (PIPELINE % '"my spec.mlir" debug=1', "my spec.mlir", True),
        (PIPELINE % "bare", "bare", True),
        ("--iree-codegen-transform-dialect-library=HERE/spec.mlir@entry", "spec.mlir", True),
        ("--iree-link-bitcode=spec.mlir,x86=bare", "bare", True),
        ("@a.rsp", "my spec.mlir", True),
        ("--iree-hal-executable-object-search-path=objects", "far/b.o", False),
        ("--iree-hal-executable-object-search-path=.", "bare", False),
        ("--iree-hal-preprocess-executables-with=tool --cse", "bin/tool", False),
        ("--iree-hal-preprocess-executables-with=sh spec.mlir", "spec.mlir", False),
        ("--iree-load-plugin=mine=p.so", "p.so", False),
        ("IREE_LOAD_PLUGINS=none.so,HERE/p.so", "p.so", False),
        ("IREE_LLVM_SYSTEM_LINKER_PATH=tool", "bin/tool", False),
        ("objects", "far/b.o", False),
    ],
)
def test_an_edit_changes_the_key(folder, monkeypatch, given, edited, can_travel):
    given = given.replace("HERE", str(folder))
    monkeypatch.setenv("PATH", str(folder / "bin"), prepend=":")
    if given.startswith("IREE_"):
        monkeypatch.setenv(*given.split("=", 1))
    arguments = [given] if given.startswith(("-", "@")) else [], [given] if given.isalpha() else []
    before = resolve(folder, *arguments)
    assert resolve(folder, *arguments).facts == before.facts
    assert before.needs_this_machine != can_travel
    assert str(folder) not in str(before.facts)
    if can_travel:
        assert edited in [file.path.name for file in before.held_files]
        assert str(folder) not in str(before.flags)
    (folder / edited).write_text("#!new")
    assert resolve(folder, *arguments).facts != before.facts


def test_words_that_are_no_inputs_stay_words(folder):
    flags = [
        "--iree-hal-target-device=cuda",
        "--iree-llvmcpu-target-cpu=host",
        "--iree-llvmcpu-target-cpu=generic",
        "--iree-preprocessing-pass-pipeline=iree-io-export-parameters{path=spec.mlir}",
    ]
    resolved = resolve(folder, flags)
    assert (resolved.flags, resolved.facts) == (flags, {"flags": shlex.join(flags)})
    assert not resolved.needs_this_machine


def test_variables_count_where_they_are_read(folder, monkeypatch):
    monkeypatch.setenv("ANDROID_NDK", "/ndk")
    assert resolve(folder).environment == {}
    assert resolve(folder, ["--iree-llvmcpu-link-embedded=False"]).environment["ANDROID_NDK"]
    assert "/ndk" in resolve(folder, dependencies=["env:ANDROID_NDK"]).facts.values()
    with pytest.raises(BenchError, match=r"COMPILE_DEPENDS names .*gone"):
        resolve(folder, dependencies=["gone"])


def test_a_spec_in_a_pipeline_and_a_declared_file(project):
    project.write("a.mlir", constant_mlir())
    project.write("b.mlir", constant_mlir(3))
    spec = project.write("spec.mlir", SPEC)
    project.write("included.txt", "1")
    project.make(
        rule(f'MODULES a.mlir TARGET_BACKEND vmvx TRANSLATION_FLAGS "{PIPELINE % spec}"')
        + rule("MODULES b.mlir TARGET_BACKEND vmvx COMPILE_DEPENDS included.txt")
    )
    project.write("spec.mlir", "broken")
    project.write("included.txt", "2")
    assert "spec.mlir:1:1: error" in project.build(status="fails")
    assert "included.txt changed" in iree_bench("cache", "why", project.build_dir)


def test_an_edit_during_the_compile_is_not_kept_under_the_old_key(project):
    project.write("a.mlir", constant_mlir())
    project.use_compiler_wrapper(before=f"echo more >>{project.write('rules.txt', '')}")
    body = rule("MODULES a.mlir TARGET_BACKEND vmvx COMPILE_DEPENDS rules.txt")
    assert "changed during the build: file 1, rules.txt" in project.make(body, status="fails")


def test_the_linker_variable_counts_and_is_in_the_commands(project):
    project.write("a.mlir", scale_mlir())
    project.make(rule("MODULES a.mlir TARGET_BACKEND llvm-cpu"))
    project.env["IREE_LLVM_EMBEDDED_LINKER_PATH"] = "/bin/false"
    output = project.build(status="fails")
    assert "The linker /bin/false failed" in output
    assert "&& IREE_LLVM_EMBEDDED_LINKER_PATH=/bin/false " in output

    used, linker = project.folder / "used", project.folder / "linker"
    write_script(linker, f'touch {used}; exec {COMPILER.with_name("iree-lld")} "$@"')
    project.env["IREE_LLVM_EMBEDDED_LINKER_PATH"] = linker
    project.build()
    used.unlink()
    listing = iree_bench("list", project.build_dir, "--format=json", cwd=project.folder)
    execute(["sh", "-c", json.loads(listing)["cases"][0]["compile"]])
    assert used.exists()


def test_two_threads_that_look_for_one_result_take_it_once(tmp_path):
    taken, together = [], threading.Barrier(2)

    def get(key, target):
        taken.append(key)
        time.sleep(0.1)
        return seal(target, key)

    def find(_):
        together.wait(timeout=60)
        return store.find(Key("failure", {}))

    local = SimpleNamespace(get=get)
    store = StepStore(tmp_path, DigestMemo(tmp_path / "memo"), local, None, None)
    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(find, range(2)))
    assert len(taken) == 1
