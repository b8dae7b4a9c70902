"""The client of remote execution by itself, and answers that a proxy can give it."""

import shutil

from buildgrid.common.protos.build.bazel.remote.execution.v2 import remote_execution_pb2 as api
from buildgrid.common.protos.google.longrunning.operations_pb2 import Operation

from iree_bench.files import file_digest
from iree_bench.steps.cache.entries import HeldFile
from iree_bench.steps.compile.job import MODULE_FILE, CompileJob
from iree_bench.steps.console import Console
from iree_bench.steps.context import Context
from iree_bench.steps.remote.executor import RemoteExecutor
from iree_bench.toolchain.compiler import Compiler
from iree_bench.toolchain.vmfb import inspect_module
from tests.projects import COMPILER, constant_mlir

FLAGS = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=vmvx"]


class Cluster:
    """The product's client, and a proxy in front of a server that holds the compiler."""

    def __init__(self, folder, proxy, memo):
        self.proxy = proxy
        self.compiler = Compiler(COMPILER)
        self._folder = folder
        self._memo = memo

    def compile(self, *, factor=2, timeout_s=900, path=""):
        """Whether the client returned a module. If not, it must leave nothing behind."""
        source, output = self._folder / "work/mlir/model.mlir", self._folder / "output"
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(constant_mlir(factor))
        shutil.rmtree(output, ignore_errors=True)
        output.mkdir()
        job = CompileJob(HeldFile(source, file_digest(source)), FLAGS, [], {}, timeout_s)
        context = Context(None, self._memo, Console(), self.compiler, self._folder, self._folder)
        client = RemoteExecutor(self.proxy.url + path, context)
        try:
            finished = client.run(job, output)
        finally:
            client.close()
        if finished:
            assert finished.ok
            assert finished.cpu_s > 0
            inspect_module(output / MODULE_FILE)
        else:
            assert list(output.iterdir()) == []
        return bool(finished)


def failing(code, message="spoiled"):
    return lambda call: call.fail(code, message)


def update(stage, name="operation"):
    operation = Operation(name=name)
    operation.metadata.Pack(api.ExecuteOperationMetadata(stage=stage))
    return operation.SerializeToString()


def ending(**response):
    operation = Operation(name="operation", done=True)
    operation.response.Pack(api.ExecuteResponse(**response))
    return lambda _: iter([operation.SerializeToString()])


def staying_in(stage):
    def answer(call):
        yield update(stage)
        call.stall()

    return answer
