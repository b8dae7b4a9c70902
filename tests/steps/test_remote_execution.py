"""Whole builds on a real server of the Remote Execution API."""

import pytest

from tests.projects import BIN, files_in, rule, scale_mlir
from tests.rigs import free_port
from tests.rigs.executor_proxy import Call, proxy_to
from tests.rigs.tls import make_certificate
from tests.steps.machines import (
    ENDLESS_PATIENCE,
    ONE_MODEL,
    SHORT_PATIENCE,
    TWO_MODELS,
    assert_nowhere,
    interrupt_build,
    machine,
    silent_server,
    warnings_in,
)

URL = "IREE_BENCHMARK_REMOTE_EXECUTOR"


@pytest.fixture
def server(warm_server):
    return warm_server[0]


@pytest.fixture
def proxy(server):
    with proxy_to(server) as proxy:
        yield proxy


def test_same_bytes_as_here_and_the_compiler_travels_once(tmp_path, proxy):
    suites = rule("MODULES a.mlir TARGET_BACKEND llvm-cpu TARGET_ARCHITECTURE CPU-ARM64-v8A")
    suites += rule(
        "MODULES b.mlir TARGET_BACKEND vmvx TRANSLATION_FLAGS "
        "--iree-preprocessing-transform-spec-filename=spec.mlir"
    )
    here, there = machine(tmp_path / "here"), machine(tmp_path / "there", **{URL: proxy.url})
    for project in (here, there):
        project.write(
            "spec.mlir",
            "module attributes {transform.with_named_sequence} { transform.named_sequence "
            "@__transform_main(%m: !transform.any_op {transform.readonly}) { transform.yield } }",
        )
        project.write("a.mlir", scale_mlir())  # With a kernel, so that the linker is needed.
    here.make(suites)
    output = there.make(suites)
    assert "2 compiled (2 remotely)" in output
    assert warnings_in(output) == []
    assert files_in(there.tree) == files_in(here.tree)
    assert "Write" not in proxy.calls  # The server has the compiler already.

    proxy.calls.clear()
    assert "up to date" in there.build()
    assert proxy.calls == []
    # The wheel's launcher stands for the compiler behind it.
    assert "1 compiled (1 remotely)" in there.make(ONE_MODEL, f"-DIREE_HOST_BIN_DIR={BIN}")
    assert "Write" not in proxy.calls


def test_compile_that_needs_this_machine_stays_here(tmp_path, proxy):
    project = machine(tmp_path, **{URL: proxy.url})
    project.write("objects/unused.o", "")
    output = project.make(
        rule("MODULES a.mlir TARGET_BACKEND llvm-cpu")  # For the host's CPU.
        + rule(
            "MODULES b.mlir TARGET_BACKEND vmvx "
            "TRANSLATION_FLAGS --iree-hal-executable-object-search-path=objects"
        )
    )
    assert "2 compiled, 0 reused" in output
    assert proxy.calls == []


def test_compiler_error_reads_like_a_local_one(tmp_path, proxy):
    project = machine(tmp_path)
    project.write("a.mlir", scale_mlir().replace("mulf", "muli"))
    local = project.make(ONE_MODEL, status="fails")
    project.env[URL] = proxy.url
    remote = project.build(status="fails")
    assert "Execute" in proxy.calls
    assert "'arith.muli' op" in remote
    assert local[local.index("error: ") : local.index("Modules: ")] in remote


def test_tls_with_headers_that_leak_nowhere(tmp_path, server):
    certificate = make_certificate(tmp_path)
    identity = tmp_path / "identity.pem"
    identity.write_text(certificate.public.read_text() + certificate.key.read_text())
    with proxy_to(server, tls=certificate) as proxy:
        env = {
            URL: proxy.url.replace("://", "://ci:hunter2@"),
            f"{URL}_HEADERS": "X-Api-Key=hunter3",
            f"{URL}_CERTIFICATE": identity,
            "IREE_BENCHMARK_REMOTE_CA": certificate.public,
        }
        project = machine(tmp_path, **env)
        output = project.declare(ONE_MODEL).configure() + project.build()
    assert "1 compiled (1 remotely)" in output
    sent = {(headers["x-api-key"], headers["authorization"]) for headers in proxy.headers}
    assert sent == {("hunter3", "Basic Y2k6aHVudGVyMg==")}
    for secret in ("hunter", "Y2k6aHVudGVyMg", "PRIVATE KEY"):
        assert_nowhere(secret, output, project)


@pytest.mark.parametrize("state", ["down", "silent"])
@pytest.mark.slow
def test_cluster_out_of_reach_costs_one_warning(tmp_path, state):
    with silent_server() as (silent, _):
        address = silent if state == "silent" else f"127.0.0.1:{free_port()}"
        project = machine(tmp_path, **{URL: f"grpc://{address}"}, **SHORT_PATIENCE)
        output = project.make(TWO_MODELS)
    (warning,) = warnings_in(output)
    assert f"without the cluster grpc://{address}" in warning
    assert "2 compiled, 0 reused" in output


def test_cluster_gets_more_compiles_than_there_are_cores_and_ctrl_c_ends_them(tmp_path, proxy):
    proxy.spoil("Execute", Call.stall)
    project = machine(tmp_path, **{URL: proxy.url}, **ENDLESS_PATIENCE)
    project.declare(TWO_MODELS).configure()
    project.env["CMAKE_BUILD_PARALLEL_LEVEL"] = 1
    output = interrupt_build(project, lambda: proxy.calls.count("Execute") == 2)
    assert "Interrupted." in output
    assert warnings_in(output) == []
