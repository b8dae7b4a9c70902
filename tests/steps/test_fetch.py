"""Downloads and archives, without a build around them."""

import gzip
import io
import lzma
import tarfile
import zipfile

import pytest

from iree_bench.errors import BenchError
from iree_bench.steps.console import Console
from iree_bench.steps.fetch import archives, http
from iree_bench.steps.fetch.downloads import Downloads
from iree_bench.steps.fetch.obtain import obtain
from iree_bench.suite.plan import Source
from tests.rigs.web import cut_off, redirect, stall, web_server

MODEL = b"func.func @main() { return }\n" * 50


@pytest.fixture
def get(tmp_path, monkeypatch):
    monkeypatch.setattr(http, "BACK_OFF_S", (0.01, 0.01))
    monkeypatch.setattr(http, "STALL_S", 0.3)

    def get(location, **fields):
        downloads = Downloads(tmp_path / "scratch", "", Console())
        obtain(Source(str(location), **fields), tmp_path / "out", downloads, Console())
        return (tmp_path / "out").read_bytes()

    return get


def tar_of(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname = tarfile.SYMTYPE, content
                archive.addfile(info)
            else:
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def zip_of(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def test_passing_faults_are_retried(get):
    with web_server({"/a": [503, cut_off, MODEL]}) as server:
        assert get(f"{server.url}/a") == MODEL


def test_redirect_is_followed_without_the_password(get):
    with web_server({"/caf%C3%A9%20x": MODEL}) as other:
        with web_server({"/a": redirect(f"{other.url}/caf%C3%A9%20x")}) as server:
            assert get(server.url.replace("://", "://me:secret@") + "/a") == MODEL
        assert "Authorization" not in other.requests[0][1]
        assert get(f"{other.url}/café x") == MODEL


def test_refused_password_is_told_from_a_missing_one(get):
    with web_server({"/a": 401}) as server:
        with pytest.raises(BenchError, match="It needs credentials"):
            get(f"{server.url}/a")
        with pytest.raises(BenchError, match="Check the user and the password"):
            get(server.url.replace("://", "://me:secret@") + "/a")


def test_proxy_is_used(get, monkeypatch):
    with web_server({}) as origin, web_server({f"{origin.url}/a": MODEL}) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert get(f"{origin.url}/a") == MODEL
    assert origin.requests == []


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (404, "404 Not Found. Check the URL"),
        (503, r"503 Service Unavailable \(3 attempts\)"),
        (cut_off, "cut off after 10 of 1,000 bytes"),
        (stall, "stalled"),
        (b"", "is empty"),
        (b'{"error": "expired"}', "is JSON, not a model"),
        (lzma.compress(MODEL), "packed with xz"),
        (b"\n<!DOCTYPE html><title>Sign in</title>", "is an HTML page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        (gzip.compress(MODEL)[:-9], "cut off or damaged"),
        (tar_of({"a.mlir": MODEL})[:-9], "cut off or damaged"),
        (zip_of({"a.mlir": MODEL})[:-30], "cut off or damaged"),
        (zip_of({"a.mlir": MODEL, "b.onnx": MODEL}), "Name one with MEMBER. It holds: a.mlir, b"),
        (zip_of({"a.mlir": MODEL, "../evil": b"x"}), "outside its folder"),
        (zip_of({"..\\evil.mlir": MODEL}), "outside its folder"),
        (tar_of({"/tmp/evil.mlir": MODEL}), "outside its folder"),
        (tar_of({"a.mlir": MODEL, "link": "../../etc"}), "outside its folder"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_download_names_its_cause(get, tmp_path, answer, expected):
    with web_server({"/a": answer}) as server, pytest.raises(BenchError, match=expected):
        get(f"{server.url}/a")
    assert list(tmp_path.rglob(".partial-*/*")) == []


@pytest.mark.parametrize(
    "pack", [gzip.compress, lambda b: zip_of({"a": b}), lambda b: tar_of({"a": b})]
)
def test_archive_past_the_limit_is_refused(get, tmp_path, monkeypatch, pack):
    monkeypatch.setattr(archives, "_ALWAYS_ALLOWED_BYTES", 2_000_000)
    (tmp_path / "bomb").write_bytes(pack(b" " * 5_000_000))
    with pytest.raises(BenchError, match=r"past the limit of 2\.0 MB"):
        get(tmp_path / "bomb")


def test_archive_made_on_a_mac(get, tmp_path):
    members = {"./m/._a.MLIR": b"junk", "./m/a.MLIR": MODEL, "README": b"hello"}
    (tmp_path / "a.tgz").write_bytes(tar_of(members))
    assert get(tmp_path / "a.tgz") == get(tmp_path / "a.tgz", member="a.mlir") == MODEL
