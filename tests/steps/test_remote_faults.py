"""One compile on a real server, through a proxy that makes it misbehave."""

import itertools
import time

import pytest
from buildgrid.common.protos.build.bazel.remote.execution.v2 import remote_execution_pb2 as api
from buildgrid.common.protos.google.bytestream.bytestream_pb2 import ReadResponse
from buildgrid.common.protos.google.rpc import code_pb2 as codes
from buildgrid.common.protos.google.rpc.error_details_pb2 import RetryInfo
from buildgrid.common.protos.google.rpc.status_pb2 import Status

from iree_bench.steps.remote import action, connection, execution, service
from iree_bench.steps.remote.service import Service
from iree_bench.toolchain.compiler import Compiler
from tests.projects import COMPILER
from tests.rigs import write_script
from tests.rigs.executor_proxy import Call, proxy_to
from tests.rigs.tls import make_certificate
from tests.steps.cluster import Cluster, ending, failing, staying_in, update
from tests.steps.machines import warnings_in

VARIABLE = "IREE_BENCHMARK_REMOTE_EXECUTOR"


@pytest.fixture
def cluster(tmp_path, warm_server, monkeypatch):
    monkeypatch.setattr(connection, "_PAUSES_S", (0, 0))
    monkeypatch.setattr(execution, "_WORKER_PATIENCE", 1)
    url, memo = warm_server
    with proxy_to(url) as proxy:
        yield Cluster(tmp_path, proxy, memo)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("IREE_BENCHMARK_REMOTE_TIMEOUT", "3")


def only_warning(capsys):
    (warning,) = warnings_in(capsys.readouterr().err)
    return warning


@pytest.mark.parametrize("method", ["GetCapabilities", "FindMissingBlobs", "Execute", "Read"])
def test_passing_error_is_retried_but_not_for_ever(cluster, capsys, method):
    cluster.proxy.spoil(method, failing("UNAVAILABLE"), times=2)
    assert cluster.compile()
    cluster.proxy.spoil(method, failing("UNAVAILABLE"))
    assert not cluster.compile()
    assert "UNAVAILABLE: spoiled" in only_warning(capsys)


def test_broken_stream_is_resumed_without_a_second_execution(cluster):
    def break_after_first_update(call):
        answers = list(call.forward())
        cluster.proxy.spoil("WaitExecution", lambda _: iter(answers[-1:]))
        yield update(api.ExecutionStage.EXECUTING)
        call.fail("UNAVAILABLE")

    cluster.proxy.spoil("Execute", break_after_first_update)
    assert cluster.compile()
    assert [c for c in cluster.proxy.calls if "Execut" in c] == ["Execute", "WaitExecution"]


def test_operation_that_the_server_forgot_is_submitted_again(cluster):
    cluster.proxy.spoil("Execute", lambda _: iter([update(api.ExecutionStage.QUEUED)]), times=1)
    cluster.proxy.spoil("WaitExecution", failing("NOT_FOUND"))
    assert cluster.compile()
    assert cluster.proxy.calls.count("Execute") == 2


def test_compile_that_is_lost_again_and_again(cluster, capsys):
    stages = [api.ExecutionStage.EXECUTING, api.ExecutionStage.QUEUED]
    cluster.proxy.spoil("Execute", lambda _: map(update, itertools.cycle(stages)))
    assert not cluster.compile()
    assert "keeps losing a compile" in only_warning(capsys)


def test_delay_that_the_server_asks_for_is_kept(cluster, monkeypatch):
    pauses = []
    monkeypatch.setattr(Service, "pause", lambda _, seconds: pauses.append(seconds))
    status = Status(code=codes.RESOURCE_EXHAUSTED)
    status.details.add().Pack(RetryInfo(retry_delay={"seconds": 7}))

    def busy(call):
        call.context.set_trailing_metadata(
            [("grpc-status-details-bin", status.SerializeToString())]
        )
        call.fail("RESOURCE_EXHAUSTED")

    cluster.proxy.spoil("Execute", busy, times=1)
    assert cluster.compile()
    assert pauses == [7]


def test_input_that_was_evicted_is_sent_again(cluster):
    cluster.proxy.spoil("FindMissingBlobs", lambda _: iter([b""]), times=1)  # "None is missing."
    assert cluster.compile(factor=5)
    assert cluster.proxy.calls.index("Execute") < cluster.proxy.calls.index("BatchUpdateBlobs")


def test_output_that_was_evicted_is_made_again(cluster):
    cluster.proxy.spoil("Read", failing("NOT_FOUND"), times=1)
    assert cluster.compile()
    assert cluster.proxy.calls.count("Execute") == 2


@pytest.mark.parametrize("damage", [bytes.swapcase, lambda b: b[:-1], lambda b: b + b"x"])
def test_output_with_other_bytes_is_refused(cluster, capsys, damage):
    def read(call):
        for answer in map(ReadResponse.FromString, call.forward()):
            yield ReadResponse(data=damage(answer.data)).SerializeToString()

    cluster.proxy.spoil("Read", read)
    assert not cluster.compile()
    assert "differ from their digest" in only_warning(capsys)


@pytest.mark.parametrize(
    ("response", "says"),
    [
        ({"result": {"exit_code": 137}}, "failed"),
        ({"result": {"exit_code": 0}}, "failed"),  # Without a module.
        ({"status": {"code": codes.DEADLINE_EXCEEDED}}, "reached its TIMEOUT"),
    ],
)
def test_failure_on_a_worker_is_no_verdict_on_the_model(cluster, capsys, response, says):
    cluster.proxy.spoil("Execute", ending(**response))
    assert not cluster.compile()
    assert capsys.readouterr() == (f"A compile {says} on the cluster, and is repeated here.\n", "")


def test_timeout_holds_where_the_server_ignores_it(cluster, capsys):
    assert not cluster.compile(timeout_s=0.001)
    assert "reached its TIMEOUT" in capsys.readouterr().out


def test_failure_that_the_server_remembers_is_run_again(cluster):
    cluster.proxy.spoil("Execute", ending(result={"exit_code": 1}, cached_result=True), times=1)
    assert cluster.compile()


def test_worker_that_lacks_a_library(cluster, capsys, monkeypatch):
    libraries_of = action.linked_libraries
    monkeypatch.setattr(
        action, "linked_libraries", lambda p: [x for x in libraries_of(p) if "c++" not in x.name]
    )
    assert not cluster.compile()
    warning = only_warning(capsys)
    assert "A worker cannot run the compiler" in warning
    assert "libstdc++" in warning


def test_wrapper_script_is_not_sent(cluster, capsys, tmp_path):
    write_script(tmp_path / "iree-compile", f'exec {COMPILER} "$@"')
    cluster.compiler = Compiler(tmp_path / "iree-compile")
    assert not cluster.compile()
    assert "is a script" in only_warning(capsys)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "fault", "says"),
    [
        ("Execute", staying_in(api.ExecutionStage.QUEUED), "No worker took a compile in 3 s"),
        ("Execute", staying_in(api.ExecutionStage.EXECUTING), "far beyond its TIMEOUT"),
        ("FindMissingBlobs", Call.stall, "no answer in 3 s"),
    ],
)
def test_stall_ends(cluster, capsys, impatient, method, fault, says):
    cluster.proxy.spoil(method, fault)
    assert not cluster.compile(timeout_s=0.001)
    assert says in only_warning(capsys)


@pytest.mark.slow
def test_upload_that_stalls(cluster, capsys, impatient, monkeypatch):
    def all_missing(call):
        digests = api.FindMissingBlobsRequest.FromString(next(call.requests)).blob_digests
        yield api.FindMissingBlobsResponse(missing_blob_digests=digests).SerializeToString()

    monkeypatch.setattr(service, "_MIN_BYTES_PER_S", 10**8)
    cluster.proxy.spoil("FindMissingBlobs", all_missing)
    cluster.proxy.spoil("Write", Call.stall)
    assert not cluster.compile()
    assert "no answer" in only_warning(capsys)


@pytest.mark.slow
def test_server_that_freezes_during_a_compile(cluster, capsys, impatient):
    def freeze(call):
        cluster.proxy.spoil("GetCapabilities", Call.stall)
        return staying_in(api.ExecutionStage.EXECUTING)(call)

    cluster.proxy.spoil("Execute", freeze)
    assert not cluster.compile()
    assert "no answer in 3 s" in only_warning(capsys)


@pytest.mark.slow
def test_long_compile_is_no_stall(cluster, impatient):
    def slowly(call):
        yield update(api.ExecutionStage.EXECUTING)
        while cluster.proxy.calls.count("GetCapabilities") < 3 and call.context.is_active():
            time.sleep(0.02)
        yield list(call.forward())[-1]

    cluster.proxy.spoil("Execute", slowly)
    assert cluster.compile()


def test_refusal_that_quotes_the_token_is_shown_without_it(cluster, capsys, monkeypatch):
    monkeypatch.setenv(f"{VARIABLE}_HEADERS", "authorization=Bearer hunter2")
    cluster.proxy.spoil("GetCapabilities", failing("UNAUTHENTICATED", "hunter2 has expired"))
    assert not cluster.compile()
    assert f"*** has expired. Check the credentials in {VARIABLE}_HEADERS" in only_warning(capsys)
    assert cluster.proxy.calls == ["GetCapabilities"]


def test_certificate_from_an_unknown_authority(cluster, capsys, tmp_path):
    with proxy_to(cluster.proxy.url, tls=make_certificate(tmp_path)) as cluster.proxy:
        assert not cluster.compile()
    assert cluster.proxy.calls == []
    assert "IREE_BENCHMARK_REMOTE_CA" in only_warning(capsys)


def test_instance_and_platform_reach_the_server(cluster, monkeypatch):
    monkeypatch.setenv(f"{VARIABLE}_PLATFORM", "pool=big, OSFamily=linux")
    blobs, requests = {}, []

    def keep_blobs(call):
        requests.append(api.BatchUpdateBlobsRequest.FromString(next(call.requests)))
        blobs.update({blob.digest.hash: blob.data for blob in requests[-1].requests})
        yield b""

    def all_small_ones(call):
        requests.append(api.FindMissingBlobsRequest.FromString(next(call.requests)))
        small = [digest for digest in requests[-1].blob_digests if digest.size_bytes < 10_000]
        yield api.FindMissingBlobsResponse(missing_blob_digests=small).SerializeToString()

    def execute(call):
        requests.append(api.ExecuteRequest.FromString(next(call.requests)))
        call.fail("INVALID_ARGUMENT")

    able = api.ServerCapabilities(execution_capabilities={"exec_enabled": True})
    cluster.proxy.spoil("GetCapabilities", lambda _: iter([able.SerializeToString()]))
    cluster.proxy.spoil("FindMissingBlobs", all_small_ones)
    cluster.proxy.spoil("BatchUpdateBlobs", keep_blobs)
    cluster.proxy.spoil("Execute", execute)
    assert not cluster.compile(path="/team/main")
    assert {request.instance_name for request in requests} == {"team/main"}
    sent = api.Action.FromString(blobs[requests[-1].action_digest.hash])
    properties = [(p.name, p.value) for p in sent.platform.properties]
    assert properties == [("OSFamily", "linux"), ("pool", "big")]
    assert sent.timeout.seconds == 900
