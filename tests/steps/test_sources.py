"""Where models come from, through whole builds."""

import gzip
import hashlib
import zipfile

import numpy as np
import pytest

from tests.projects import RUNTIME, Project, constant_mlir, execute, files_in, rule, run_by_hand
from tests.rigs.web import web_server

MODEL = constant_mlir().encode()
PIN = hashlib.sha256(MODEL).hexdigest()


def suite_of(record, more=""):
    return rule(f'MODULES "{record}" TARGET_BACKEND vmvx {more}')


def fetch(project, body, *options):
    """A build that stops before the compile."""
    project.declare(body).configure(*options)
    return project.build("iree-benchmark-import-models")


def test_every_form_of_one_model_gives_the_same_cases(tmp_path):
    text = constant_mlir()
    forms = {
        "a.mlir": MODEL,
        "crlf/a.mlir": text.replace("\n", "\r\n").encode(),
        "bom/a.mlir": text.encode("utf-8-sig"),
        "utf16/a.mlir": text.encode("utf-16"),
        "upper/a.MLIR": MODEL,
        "gz/a.MLIR.GZ": gzip.compress(MODEL),
    }
    project = Project(tmp_path)
    for name, content in forms.items():
        project.write(name, content)
    with zipfile.ZipFile(project.source / "a.zip", "w") as archive:
        archive.writestr("models/a.mlir", MODEL)
        archive.writestr("models/b.mlir", "another")

    with web_server({"/a.mlir": MODEL}) as server:
        urls = [f"{server.url}/a.mlir?download=true", (project.source / "a.mlir").as_uri()]
        records = [*forms, *urls, "SOURCE;a.zip;MEMBER;models/a.mlir"]
        project.declare("".join(suite_of(r, f"CATEGORY c{n}") for n, r in enumerate(records)))
        suite_file = project.source / "CMakeLists.txt"
        suite_file.write_bytes(suite_file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
        project.configure()
        assert "1 compiled, 0 reused" in project.build()
    assert len(project.case_ids()) == len(records)
    for n, record in enumerate(records):
        assert files_in(project.tree / f"c{n}") == files_in(project.tree / "c0"), record


def test_one_download_serves_all_suites_and_a_pinned_one_all_build_directories(tmp_path):
    first, second = (Project(tmp_path / name, cache=tmp_path / "cache") for name in "12")
    with web_server({"/a.mlir": MODEL}) as server:
        url = f"{server.url}/a.mlir"
        body = suite_of(f"SOURCE;{url};SHA256;{PIN.upper()}") + suite_of(f"NAME;b;SOURCE;{url}")
        assert f"add to its record: SHA256 {PIN}" in fetch(first, body)
        first.build()
        fetch(second, suite_of(f"SOURCE;{url};SHA256;{PIN}"))
    assert len(server.requests) == 1


def test_wrong_checksum_shows_both_and_is_not_kept(project):
    wrong = constant_mlir(7).encode()
    with web_server({"/a.mlir": [wrong, MODEL]}) as server:
        output = project.make(suite_of(f"SOURCE;{server.url}/a.mlir;SHA256;{PIN}"), status="fails")
        assert f"expected SHA256 {PIN}" in output
        assert f"actual   SHA256 {hashlib.sha256(wrong).hexdigest()}" in output
        project.build()
    assert len(project.case_ids()) == 1


def test_credentials_reach_the_server_and_nothing_else(project):
    with web_server({"/a.mlir": MODEL}) as server:
        url = server.url.replace("://", "://me:hunter2@")
        project.env["IREE_BENCHMARK_MIRROR"] = f"{url}/mirror?key=hunter2"
        body = suite_of(f"{url}/a.mlir?token=hunter2") + suite_of(f"{url}/gone.mlir?token=hunter2")
        output = project.declare(body).configure() + project.build(status="fails")
    assert "404" in output
    assert all(
        headers["Authorization"] == "Basic bWU6aHVudGVyMg==" for _, headers in server.requests
    )
    assert "hunter2" not in output
    holders = {
        path.name
        for path in project.folder.rglob("*")
        if path.is_file() and b"hunter2" in path.read_bytes()
    }
    assert holders == {"CMakeLists.txt", "declarations", "plan.msgpack"}  # The suite file's own.


@pytest.mark.parametrize("kind", ["folder", "server"])
def test_mirror_comes_first(project, kind):
    with web_server({"/a.mlir": MODEL}) as mirror, web_server({}) as origin:
        folder = project.write("mirror/a.mlir", MODEL).parent
        setting = f"-DIREE_BENCHMARK_MIRROR={folder if kind == 'folder' else mirror.url}"
        fetch(project, suite_of(f"SOURCE;{origin.url}/deep/a.mlir;SHA256;{PIN}"), setting)
    assert origin.requests == []


def test_mirror_with_another_file_of_that_name_is_passed_over(project):
    project.env["IREE_BENCHMARK_MIRROR"] = project.write("mirror/a.mlir", constant_mlir(9)).parent
    with web_server({"/a.mlir": MODEL}) as origin:
        assert "passed over" in fetch(project, suite_of(f"SOURCE;{origin.url}/a.mlir;SHA256;{PIN}"))


def test_mirror_s_bare_name_never_stands_for_two_unpinned_urls(project):
    project.env["IREE_BENCHMARK_MIRROR"] = project.write("mirror/model.mlir", MODEL).parent
    with web_server({"/a/model.mlir": MODEL, "/b/model.mlir": constant_mlir(9).encode()}) as origin:
        project.make(
            "".join(suite_of(f"NAME;{n};SOURCE;{origin.url}/{n}/model.mlir") for n in "ab")
        )
    assert len(project.modules()) == 2


def test_file_in_a_wheel_comes_through_pip(project):
    wheels = project.folder / "wheels"
    wheels.mkdir()
    with zipfile.ZipFile(wheels / "zoo-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("zoo/a.mlir", MODEL)
        wheel.writestr(
            "zoo-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: zoo\nVersion: 1.0\n"
        )
        wheel.writestr("zoo-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    project.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": wheels}
    body = suite_of(f"SOURCE;pypi://zoo==1.0/zoo/a.mlir;SHA256;{PIN}")
    output = project.make(body + suite_of("pypi://zoo==1.0/zoo/b.mlir"), status="fails")
    assert output.count("Downloading the wheel") == 1
    assert 'has no single member "zoo/b.mlir"' in output
    assert len(project.case_ids()) == 1


def test_file_on_a_hub(project):
    def file(handler):
        headers = {"X-Repo-Commit": "1" * 40, "ETag": f'"{PIN}"'}
        handler.begin(200, len(MODEL), **headers)
        if handler.command == "GET":
            handler.wfile.write(MODEL)

    def no_file(handler):
        handler.begin(404, 0, **{"X-Error-Code": "EntryNotFound"})

    answers = {
        "/datasets/me/zoo/resolve/v2/sub/a.mlir": file,
        "/me/zoo/resolve/main/b.mlir": no_file,
    }
    with web_server(answers) as hub:
        project.env |= {"HF_ENDPOINT": hub.url, "HF_HOME": project.folder / "hub"}
        body = suite_of("hf://datasets/me/zoo@v2/sub/a.mlir") + suite_of("hf://me/zoo/b.mlir")
        assert "me/zoo has no file b.mlir" in project.make(body, status="fails")
    assert len(project.case_ids()) == 1


def test_script_runs_again_only_when_it_or_a_dependency_changes(project):
    script = (
        "import pathlib, sys\n"
        "open('runs', 'a').write('x')\n"
        "pathlib.Path(sys.argv[1]).write_text(open(sys.argv[2]).read())\n"
    )
    project.write("make.py", script)
    project.write("template", constant_mlir(2))
    project.make(suite_of("SOURCE;make.py;SCRIPT_ARGS;template;DEPENDS;template;package:numpy"))
    project.build()
    assert (project.source / "runs").read_text() == "x"
    project.write("template", constant_mlir(2, size=8))
    project.build()
    assert "--input=8xf32" in project.flags()
    project.write("make.py", script + "sys.exit('no licence')\n")
    assert "exited with status 1: no licence" in project.build(status="fails")


EXPORT = """import sys
from size import SIZE
open(sys.argv[1], "w").write(open("template").read().replace("4x", f"{SIZE}x"))
"""
UNWATCHED_EXPORT = "import os, sys; os.system(f'cp template \"{sys.argv[1]}\"')"


def test_scripts_with_equal_bytes_each_give_the_model_beside_them(tmp_path):
    def inputs(project):
        return [f for name in "abc" for f in project.flags(f"/{name}/") if "--input" in f]

    first, second = (Project(tmp_path / name, cache=tmp_path / "cache") for name in "12")
    for project, size in ((first, 2), (second, 3)):
        project.write("a/size.py", f"SIZE = {size}")
        for name, script, width in (
            ("a", EXPORT, 4),
            ("b", UNWATCHED_EXPORT, 2),
            ("c", UNWATCHED_EXPORT, 3),
        ):
            project.write(f"{name}/export.py", script)
            project.write(f"{name}/template", constant_mlir(size=width))
        output = project.make("".join(suite_of(f"NAME;{n};SOURCE;{n}/export.py") for n in "abc"))
        assert inputs(project) == [f"--input={n}xf32" for n in (size, 2, 3)]
    assert output.count("Running") == 1

    second.write("a/template", constant_mlir(size=5))
    second.build()
    assert inputs(second)[0] == "--input=5xf32"
    assert "Running" not in second.build()


def test_missing_package_gives_the_install_command(project):
    project.write("make.py", "")
    output = project.make(suite_of("SOURCE;make.py;DEPENDS;package:no-such-zoo"), status="fails")
    assert "-m pip install no-such-zoo" in output


WITH_PARAMETER = """
util.global private @w = #flow.parameter.named<"model"::"w"> : tensor<4xf32>
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %w = util.global.load @w : tensor<4xf32>
  %y = arith.mulf %x, %w : tensor<4xf32>
  return %y : tensor<4xf32>
}
"""


def test_inputs_and_parameters_travel_in_the_tree(project):
    project.write("a.mlir", WITH_PARAMETER)
    np.save(project.source / "my x.npy", np.array([1, 2, 3, 4], ">f4"))
    archive = project.source / "w.irpa"
    execute([RUNTIME / "iree-create-parameters", "--splat=w=4xf32=10", f"--output={archive}"])
    project.make(
        suite_of("SOURCE;a.mlir;FUNCTION_INPUTS;my x.npy;PARAMETERS;model=w.irpa")
        + suite_of("NAME;b;SOURCE;a.mlir", "RUNTIME_FLAGS --parameters=model=w.irpa")
    )
    cases = project.case_ids()
    moved = project.tree.rename(project.folder / "moved")
    archive.unlink()
    result = execute([RUNTIME / "iree-run-module", "--flagfile=flagfile"], cwd=moved / cases[0])
    assert "4xf32=10 20 30 40" in result
    for case_id in cases:
        run_by_hand(moved / case_id)
