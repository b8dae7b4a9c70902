import pytest

from iree_bench.steps.cache.entries import HeldFile
from iree_bench.steps.compile import savings as compile_savings
from iree_bench.steps.compile.job import MODULE_FILE, CompileJob, run_here
from iree_bench.toolchain.backends import BACKENDS
from iree_bench.toolchain.compiler import Compiler
from tests.projects import COMPILER, chain_mlir

FLAGS = [*BACKENDS["llvm-cpu"].flags, "--iree-llvmcpu-target-cpu=host"]


@pytest.fixture
def job(tmp_path, monkeypatch):
    for name in ("LD_PRELOAD", "GLIBC_TUNABLES"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "model.mlir").write_text(chain_mlir(1))
    return CompileJob(HeldFile(tmp_path / "model.mlir", ""), FLAGS, [], {}, 120)


def test_cheaper_compiles_give_the_bytes_of_the_plain_one(job, tmp_path, monkeypatch):
    jobs = [job, compile_savings.made_cheaper(job, Compiler(COMPILER), cores_are_busy=True)]
    monkeypatch.setattr(compile_savings, "_ALLOCATORS", ())
    jobs.append(compile_savings.made_cheaper(job, Compiler(COMPILER), cores_are_busy=False))
    assert [each.flags[len(FLAGS) :] for each in jobs] == [[], ["--mlir-disable-threading"], []]
    assert list(jobs[2].environment) == ["GLIBC_TUNABLES"]
    modules = set()
    for each in jobs:
        finished = run_here(each, COMPILER, tmp_path, tmp_path / "log")
        assert finished.ok
        assert "preload" not in finished.stderr
        modules.add((tmp_path / MODULE_FILE).read_bytes())
    assert len(modules) == 1


def test_own_compiler_and_own_allocator_are_left_alone(job, tmp_path, monkeypatch):
    own = tmp_path / "iree-compile"
    own.symlink_to(COMPILER)
    assert compile_savings.made_cheaper(job, Compiler(own), cores_are_busy=False) == job
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.check=0")
    assert compile_savings.made_cheaper(job, Compiler(COMPILER), cores_are_busy=False) == job
