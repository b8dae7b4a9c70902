"""Machines share results through a server, and no fault of that server can spoil a build."""

import base64
import os
import random
import select
import shutil
import sys

import pytest
import urllib3

from iree_bench.errors import BenchError, InputError
from iree_bench.steps.cache.entries import Entry, Key, open_entry, seal
from iree_bench.steps.console import Console
from iree_bench.steps.remote.objects import MAX_OBJECT_BYTES
from iree_bench.steps.remote.opening import open_shared_cache
from iree_bench.steps.remote.shared_cache import ObjectCache
from iree_bench.suite.settings import parse_settings
from tests.projects import execute, files_in
from tests.rigs import free_port
from tests.rigs.cache_server import cache_server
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

URL = "IREE_BENCHMARK_REMOTE_CACHE"
KEY = Key("compile", {"model": "a"})


@pytest.fixture(autouse=True)
def no_real_cloud(monkeypatch):
    """A developer's own endpoint or keys would take precedence over the tests'."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "IREE_BENCHMARK"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def server():
    with cache_server() as server:
        yield server


@pytest.fixture
def entry(tmp_path):
    return make_entry(tmp_path / "entry", b"the module")


def make_entry(folder, content):
    (folder / "below").mkdir(parents=True)
    (folder / "below/module").write_bytes(content)
    return Entry(folder, seal(folder, KEY))


def client(url, read_only=False):
    return ObjectCache(str(url), read_only, Console())


def is_hit(cache, tmp_path):
    target = tmp_path / "target"
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    hit = cache.get(KEY, target)
    assert hit == (open_entry(target, KEY) is not None)
    return hit


def test_second_machine_compiles_nothing_and_leaks_no_password(tmp_path):
    with cache_server(basic_auth=("ci", "hunter/2")) as server:
        url = server.url.replace("://", "://ci:hunter%2F2@") + "/team"
        first, second = (machine(tmp_path / name, **{URL: url}) for name in "12")
        second.use_compiler_wrapper()
        shutil.copytree(second.folder / "tools", first.folder / "tools")  # The same compiler.
        first.env["IREE_HOST_BIN_DIR"] = first.folder / "tools"
        assert "2 compiled" in first.make(TWO_MODELS)
        assert len(second.take_compiles()) == 2

        output = second.declare(TWO_MODELS).configure() + second.build()
        assert "0 compiled, 2 reused (2 from the shared cache)" in output
        assert second.take_compiles() == []
        assert files_in(second.tree) == files_in(first.tree)
        assert warnings_in(output) == []
        for secret in ("hunter", base64.b64encode(b"ci:hunter/2").decode()):
            assert_nowhere(secret, output, second)

        requests = server.requests()
        assert "up to date" in second.build()
        assert server.requests() == requests


def test_warm_machine_fills_a_new_cache_unless_it_is_read_only(tmp_path, server):
    project = machine(tmp_path)
    project.make(ONE_MODEL)

    def writes_of_new_build_directory(**env):
        before = len(server.requests())
        shutil.rmtree(project.build_dir / "iree-bench/work")
        project.env.update({URL: server.url, **env})
        assert "1 from the local cache" in project.build()
        return [path for method, path, _ in server.requests()[before:] if method != "GET"]

    assert writes_of_new_build_directory(**{f"{URL}_READ_ONLY": "ON"}) == []
    *blobs, index = writes_of_new_build_directory(**{f"{URL}_READ_ONLY": "OFF"})
    assert index.startswith("/entries/compile-")
    assert {path.split("/")[1] for path in blobs} == {"blobs"}
    assert writes_of_new_build_directory() == []


def test_damaged_entry_is_compiled_again_and_repaired(tmp_path, server):
    first, second = (machine(tmp_path / name, **{URL: server.url}) for name in "12")
    first.make(ONE_MODEL)
    module = max((server.storage / "blobs").iterdir(), key=lambda path: path.stat().st_size)
    whole = module.read_bytes()
    module.write_bytes(whole[:-1])
    output = second.make(ONE_MODEL)
    assert "1 compiled" in output
    assert len(warnings_in(output)) == 1
    assert files_in(second.tree) == files_in(first.tree)
    assert module.read_bytes() == whole


@pytest.mark.parametrize("folder", ["blobs", "entries"])
@pytest.mark.parametrize("damage", [None, b"", b"the modulE", b"<html>Sign in</html>"])
def test_any_damage_is_a_miss_until_the_next_write(tmp_path, server, entry, folder, damage):
    cache = client(server.url)
    cache.put(entry)
    (victim,) = (server.storage / folder).iterdir()
    if damage is None:
        victim.unlink()
    else:
        victim.write_bytes(damage)
    assert not is_hit(cache, tmp_path)
    cache.put(entry)
    assert is_hit(cache, tmp_path)


@pytest.mark.parametrize("size", [0, MAX_OBJECT_BYTES, 2 * MAX_OBJECT_BYTES + 1])
def test_large_file_travels_in_parts(tmp_path, size):
    with cache_server(directives=f"location / {{ client_max_body_size {MAX_OBJECT_BYTES}; }}") as s:
        client(s.url).put(make_entry(tmp_path / "entry", random.Random(0).randbytes(size)))
        assert is_hit(client(s.url), tmp_path)


@pytest.mark.parametrize("prefix", ["", "file://"])
def test_folder(tmp_path, entry, prefix):
    location = f"{prefix}{tmp_path}/a new/folder"
    client(location, read_only=True).put(entry)
    assert not is_hit(client(location, read_only=True), tmp_path)
    assert not (tmp_path / "a new").exists()
    client(location).put(entry)
    assert is_hit(client(location, read_only=True), tmp_path)


@pytest.mark.parametrize("status", [401, 403, 405])
def test_server_that_refuses_writes_still_serves_reads(tmp_path, entry, capsys, status):
    with cache_server(directives=f"if ($request_method = PUT) {{ return {status}; }}") as server:
        client(server.storage).put(entry)
        cache = client(server.url)
        cache.put(entry)
        cache.put(entry)
        assert is_hit(cache, tmp_path)
        assert [method for method, _, _ in server.requests()].count("PUT") == 1
    (warning,) = warnings_in(capsys.readouterr().err)
    assert f"refused a write. It answered {status}" in warning


@pytest.mark.parametrize("status", [401, 403, 500])
def test_answer_that_quotes_the_credentials_is_not_shown(tmp_path, entry, capsys, status):
    with cache_server(directives=f'return {status} "$http_authorization $args";') as server:
        cache = client(server.url.replace("://", "://ci:hunter2@") + "?token=hunter3")
        assert not is_hit(cache, tmp_path)
        cache.put(entry)
    (warning,) = warnings_in(capsys.readouterr().err)
    assert f"It answered {status}" in warning
    assert "hunter" not in warning
    assert "Basic" not in warning


def test_server_that_answers_in_chunks_is_read(tmp_path, entry):
    # With server-side includes, nginx does not know an answer's length.
    with cache_server(directives="ssi on; ssi_types *;") as server:
        client(server.url).put(entry)
        answer = urllib3.request("GET", f"{server.url}/entries/{KEY.name}")
        assert answer.headers["Transfer-Encoding"] == "chunked"
        assert is_hit(client(server.url), tmp_path)


def test_private_certificate_authority(tmp_path, entry, capsys, monkeypatch):
    certificate = make_certificate(tmp_path)
    with cache_server(tls=certificate) as server:
        client(server.url).put(entry)
        assert "Name its authority in IREE_BENCHMARK_REMOTE_CA" in capsys.readouterr().err
        assert not is_hit(client(server.url), tmp_path)
        assert "Name its authority in IREE_BENCHMARK_REMOTE_CA" in capsys.readouterr().err
        monkeypatch.setenv("IREE_BENCHMARK_REMOTE_CA", str(certificate.public))
        client(server.url).put(entry)
        assert is_hit(client(server.url), tmp_path)


def test_bucket_that_is_down_costs_one_warning(tmp_path):
    keys = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "hunter2"}
    endpoint = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}"}
    project = machine(tmp_path, **{URL: "s3://bucket/prefix"}, **keys, **endpoint)
    output = project.make(TWO_MODELS)
    (warning,) = warnings_in(output)
    assert "without the shared cache s3://bucket/prefix. Connection refused" in warning
    assert "2 compiled" in output
    assert_nowhere("hunter2", output, project)


def test_endpoint_without_a_scheme(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"127.0.0.1:{free_port()}")
    assert not is_hit(client("s3://bucket"), tmp_path)
    assert "an endpoint starts with https://" in capsys.readouterr().err


def test_server_that_stalls_is_waited_for_once(tmp_path):
    with silent_server() as (address, listener):
        project = machine(tmp_path, **{URL: f"http://{address}"}, **SHORT_PATIENCE)
        project.declare(TWO_MODELS).configure()
        output = execute([*project.build_command(), "-j1"], env=project.env)
        listener.accept()[0].close()
        assert not select.select([listener], [], [], 0)[0], "There was a second request."
    (warning,) = warnings_in(output)
    assert "no answer in 1 s" in warning
    assert "2 compiled" in output


def test_ctrl_c_ends_the_wait(tmp_path):
    with silent_server() as (address, listener):
        project = machine(tmp_path, **{URL: f"http://{address}"}, **ENDLESS_PATIENCE)
        project.declare(ONE_MODEL).configure()
        output = interrupt_build(project, lambda: select.select([listener], [], [], 0)[0])
    assert "Interrupted." in output


@pytest.mark.parametrize(
    "url", ["ftp://ci:hunter2@127.0.0.1", "http://ci:hunter/2@127.0.0.1", "http://"]
)
def test_unusable_url_is_an_error_that_does_not_quote_it(url):
    with pytest.raises(InputError, match=URL) as error:
        client(url)
    assert "hunter" not in str(error.value)


def test_missing_extra_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "obstore", None)
    with pytest.raises(
        BenchError, match=rf"{URL} is set.* -m pip install 'iree-benchmark-suites\[remote\]'"
    ):
        open_shared_cache(parse_settings({URL: "folder"}, tmp_path), Console())


def test_build_on_one_machine_loads_no_network_library(tmp_path):
    project = machine(tmp_path)
    project.declare(ONE_MODEL).configure()
    imports = execute(project.step_command(), env={**project.env, "PYTHONPROFILEIMPORTTIME": "1"})
    assert "steps.remote.opening" in imports
    assert " obstore" not in imports
    assert " grpc" not in imports
    assert " urllib3" not in imports
