import json
import shutil

import pytest

from iree_bench.workflows.tracking import contender
from tests.projects import Project, chain_mlir, iree_bench, rule

SUITE = rule("MODULES a.mlir TARGET_BACKEND vmvx DRIVER local-sync")


@pytest.fixture(autouse=True)
def short_launches(monkeypatch):
    monkeypatch.setattr(contender, "_LAUNCH_S", 0.005)


@pytest.fixture(scope="package")
def trees(tmp_path_factory, shared_cache):
    """Builds of one case, by name. `slow` does eight times the work."""
    built = {}
    for name, products in {"fast": 1, "slow": 8}.items():
        project = Project(tmp_path_factory.mktemp(name), cache=shared_cache)
        project.write("a.mlir", chain_mlir(products).replace("64x64", "16x16"))
        project.make(SUITE)
        built[name] = project.build_dir
    return built


@pytest.fixture(scope="package")
def first_night(trees, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first") / "history"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(contender, "_LAUNCH_S", 0.005)
        iree_bench("track", trees["fast"], "--history", folder, "--commit=c1")
    return folder


@pytest.fixture
def history(first_night, tmp_path):
    """One that `fast` has anchored, and that has moved since."""
    return shutil.copytree(first_night, tmp_path / "hé story")


def track(tree, history, *options, status=0):
    """The run's JSON, with what was printed as its `output`."""
    file = history.parent / "run.json"
    command = ["track", tree, "--history", history, "--json", file, "--budget=1", *options]
    output = iree_bench(*command, status=status)
    return json.loads(file.read_text()) | {"output": output}


def copy_of(tree, folder):
    """The tree alone, and the folder of its one case."""
    shutil.copytree(tree / "benchmark_suites", folder)
    (flagfile,) = folder.rglob("flagfile")
    return folder, flagfile.parent
