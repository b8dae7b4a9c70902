import gzip
import sys
import zipfile

from tests.projects import ROOT, execute
from tests.rigs.web import web_server


def script(name, *arguments, **options):
    return execute([sys.executable, ROOT / "scripts" / name, *arguments], **options)


def test_generate_flagfile(tmp_path):
    script(
        "generate_flagfile.py",
        *("--module_file", "../my m.vmfb", "--driver", "dylib", "--entry-function=main"),
        *("--function_inputs", "1x384xi32, 2xf32=1 2", "--additional_args", "--a_b=1;--c"),
        *("-o", tmp_path / "new/flagfile"),
    )
    assert (tmp_path / "new/flagfile").read_text().splitlines() == [
        "--module=../my m.vmfb",
        "--device=local-task",
        "--function=main",
        "--input=1x384xi32",
        "--input=2xf32=1 2",
        "--a_b=1",
        "--c",
    ]


def test_download_file(tmp_path):
    packed = gzip.compress(b"model")
    with web_server({"/a.mlir.gz": packed}) as server:
        for name, expected in (("a.mlir", b"model"), ("a.mlir.gz", packed)):
            script("download_file.py", f"{server.url}/a.mlir.gz", "-o", tmp_path / name)
            assert (tmp_path / name).read_bytes() == expected
        assert "404" in script(
            "download_file.py", f"{server.url}/b", "-o", tmp_path / "a.mlir", status=1
        )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.mlir", "a.mlir.gz"]
    assert (tmp_path / "a.mlir").read_bytes() == b"model"


def test_download_file_names_its_own_option(tmp_path):
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.writestr("a.mlir", "first")
        archive.writestr("b.mlir", "second")
    command = ("download_file.py", tmp_path / "two.zip", "-o", tmp_path / "model.mlir")
    assert "Name one with --member" in script(*command, status=1)
    script(*command, "--member", "b.mlir")
    assert (tmp_path / "model.mlir").read_text() == "second"
    script(*command[:-1], tmp_path / "inner.zip", "--member", "a.mlir")
    assert (tmp_path / "inner.zip").read_text() == "first"
