"""Downloads that are cut off, put off or sent elsewhere; wheels and the Hub."""

import email.utils
import hashlib
import random
import ssl
import time
import zipfile

import pytest

from iree_bench.errors import BenchError, InputError
from iree_bench.steps.fetch import http
from iree_bench.steps.fetch.wheels import download_wheel
from iree_bench.suite.sources import parse_hub_file
from tests.projects import constant_mlir, rule
from tests.rigs.tls import make_certificate
from tests.rigs.web import redirect, web_server
from tests.steps.test_formats import write_onnx

OLD, NEW = (random.Random(seed).randbytes(10_000) for seed in (1, 2))
DATE = "Tue, 01 Jan 2019 00:00:00 GMT"


@pytest.fixture
def pauses(monkeypatch):
    monkeypatch.setattr(http.processes, "pause", (taken := []).append)
    return taken


@pytest.fixture
def get(tmp_path, pauses):
    def get(server, **options):
        http.download(f"{server.url}/a", tmp_path / "out", **options)
        return (tmp_path / "out").read_bytes()

    return get


def ranges_of(content, most=None, *, checks_version=True, **headers):
    """Serves ranges, and cuts each answer off after `most` bytes."""

    def answer(handler):
        start = int(handler.headers.get("Range", "bytes=0-")[6:-1])
        if checks_version and handler.headers["If-Range"] not in (None, *headers.values()):
            start = 0
        span = {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"}
        handler.begin(206 if start else 200, len(content) - start, **headers, **span)
        handler.wfile.write(content[start:][:most])

    return answer


def ranges_asked(server):
    return [headers.get("Range") for _, headers in server.requests]


@pytest.mark.parametrize(
    ("headers", "is_pinned"),
    [({"ETag": '"1"'}, False), ({"Last-Modified": DATE}, False), ({}, True)],
)
def test_download_that_is_cut_off_again_and_again_gets_each_byte_once(get, headers, is_pinned):
    with web_server({"/a": ranges_of(OLD, 1000, **headers)}) as server:
        assert get(server, is_pinned=is_pinned) == OLD
    assert ranges_asked(server) == [None, *(f"bytes={n}000-" for n in range(1, 10))]


@pytest.mark.parametrize(
    "answers",
    [
        [ranges_of(OLD, 9000, ETag='"1"'), ranges_of(NEW, ETag='"2"')],
        [ranges_of(OLD, 9000, ETag='"1"'), ranges_of(NEW, checks_version=False, ETag='"2"')],
        [ranges_of(OLD, 9000, ETag='W/"1"'), ranges_of(NEW, ETag='W/"1"')],
        [ranges_of(OLD, 9000), ranges_of(NEW)],
        [ranges_of(OLD, 9000, ETag='"1"'), 416, NEW],
        [ranges_of(OLD, 9000, ETag='"1"'), NEW],
    ],
)
def test_two_versions_are_never_joined(get, answers):
    with web_server({"/a": list(answers)}) as server:
        assert get(server) == NEW


def test_later_call_continues(get, tmp_path):
    kept = tmp_path / "kept"
    answers = [ranges_of(OLD, 9000, ETag='"1"'), *[503] * 3, ranges_of(OLD, ETag='"1"')]
    with web_server({"/a": answers}) as server:
        with pytest.raises(BenchError, match="503"):
            get(server, unfinished=kept)
        assert get(server, unfinished=kept) == OLD
    assert ranges_asked(server)[-1] == "bytes=9000-"
    assert list(kept.iterdir()) == []


def busy(status, retry_after):
    return lambda handler: handler.begin(status, 0, **{"Retry-After": retry_after})


def test_retry_after_is_honoured(get, pauses, capsys, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_000_000_000)
    date = email.utils.formatdate(time.time() + 200, usegmt=True)
    with web_server({"/a": [busy(429, 10), busy(503, date), busy(429, "soon"), OLD]}) as server:
        assert get(server) == OLD
    assert pauses == [10, 200, http.BACK_OFF_S[2]]
    assert "Waiting 10 s" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (busy(429, 86400), "a wait of over 300 s. Build again later"),
        (redirect("/a"), "redirects more than 10 times"),
        (redirect("file:///etc/hostname"), "not a valid URL"),
    ],
)
def test_hopeless_answer_is_an_error(get, answer, expected):
    with web_server({"/a": answer}) as server, pytest.raises(BenchError, match=expected):
        get(server)


def test_each_redirect_gets_its_own_proxy_and_passwords(tmp_path, monkeypatch):
    with web_server({"/b": redirect("c"), "/c": OLD}) as near, web_server({}) as far:
        answers = {f"{far.url}/a": redirect("/b"), f"{far.url}/b": redirect(f"{near.url}/b")}
        with web_server(answers) as proxy:
            monkeypatch.setenv("http_proxy", proxy.url.replace("http://", "a:b@"))
            monkeypatch.setenv("no_proxy", near.url.removeprefix("http://"))
            http.download(far.url.replace("://", "://c:d@") + "/a", tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == OLD
    sent = [(h.get("Proxy-Authorization"), h.get("Authorization")) for _, h in proxy.requests]
    assert sent == [("Basic YTpi", "Basic Yzpk")] * 2
    assert "Authorization" not in str(near.requests)


def test_certificate_is_checked(get, tmp_path, monkeypatch):
    certificate = make_certificate(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    with web_server({"/a": OLD}, tls=context) as server:
        with pytest.raises(BenchError, match="set SSL_CERT_FILE"):
            get(server)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate.public))
        assert get(server) == OLD


@pytest.mark.parametrize(
    "tags",
    [["py3-none-any"], ["cp312-cp312-manylinux_2_27_x86_64", "cp311-cp311-macosx_11_0_arm64"]],
)
def test_wheel_for_another_python_or_platform(tmp_path, monkeypatch, tags):
    for version, tag in [("2.0", "py3-none-any"), *(("1.0", tag) for tag in tags)]:
        with zipfile.ZipFile(tmp_path / f"my_zoo-{version}-{tag}.whl", "w") as wheel:
            fields = f"Metadata-Version: 2.1\nName: my-zoo\nVersion: {version}\n"
            fields += "Requires-Python: >=3.99\n"
            wheel.writestr(f"my_zoo-{version}.dist-info/METADATA", fields)
            wheel.writestr(f"my_zoo-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    (tmp_path / "out").mkdir()
    assert download_wheel("My.Zoo==1.0", tmp_path / "out").name == f"my_zoo-1.0-{tags[0]}.whl"


@pytest.mark.parametrize(
    "location",
    [
        "hf://datasets/org/repo/a/b.onnx",
        "hf://spaces/org/repo@v1.0/b.onnx",
        "hf://models/org/repo@refs/pr/3/b.onnx",
        "hf://datasets/org/repo@refs/convert/parquet/a/b.onnx",
        "hf://org/datasets@my%2Fbranch/b.onnx",
    ],
)
def test_hub_location_means_what_it_does_to_the_hub_s_client(location):
    from huggingface_hub import utils

    if not hasattr(utils, "parse_hf_uri"):
        pytest.skip("This huggingface_hub has no parser to compare with.")
    theirs = utils.parse_hf_uri(location)
    assert parse_hub_file(location) == (
        theirs.id,
        theirs.revision,
        theirs.path_in_repo,
        theirs.type,
    )


@pytest.mark.parametrize("location", ["hf://datasets/repo/a.onnx", "hf://buckets/org/b/a.onnx"])
def test_hub_location_without_a_repository_is_refused(location):
    with pytest.raises(InputError, match="OWNER/REPO"):
        parse_hub_file(location)


def test_build_continues_the_last_one_s_download_and_its_advice_pins_the_right_file(project):
    model, archive = constant_mlir().encode(), b"IRPA" + OLD
    cut = [ranges_of(model, 100, ETag='"1"'), 404, ranges_of(model, ETag='"1"')]
    with web_server({"/a.mlir": cut, "/w.irpa": archive}) as server:
        record = f"SOURCE;{server.url}/a.mlir;PARAMETERS;{server.url}/w.irpa"
        project.make(rule(f'MODULES "{record}" TARGET_BACKEND vmvx'), status="fails")
        output = project.build("iree-benchmark-import-models")
    assert ranges_asked(server)[:3] == [None, "bytes=100-", "bytes=100-"]
    assert f"its record: SHA256 {hashlib.sha256(model).hexdigest()}" in output
    assert f"PARAMETERS: #sha256={hashlib.sha256(archive).hexdigest()}" in output


def test_external_data_is_pinned_by_itself(project):
    write_onnx(project.source / "net.onnx", 1)
    files = {f"/{name}": (project.source / name).read_bytes() for name in ("net.onnx", "w.bin")}
    model_pin, data_pin = (hashlib.sha256(content).hexdigest() for content in files.values())
    with web_server(files) as server:
        pinned = f"SOURCE;{server.url}/net.onnx;SHA256;{model_pin}"
        wrong = f"DATA_SHA256;w.bin={model_pin}"
        records = f'"{pinned}" "NAME;b;{pinned};{wrong}" "NAME;c;SOURCE;net.onnx;{wrong}"'
        project.declare(rule(f"MODULES {records} TARGET_BACKEND vmvx")).configure()
        output = project.build("iree-benchmark-import-models", status="fails")
    assert f"add to its record: DATA_SHA256 w.bin={data_pin}" in output
    assert output.count("w.bin has the wrong checksum") == 2
