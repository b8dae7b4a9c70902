"""The answer check through the real build, compiler and runtime."""

import json
import shutil

import pytest

from tests.answers.test_references import onnx_file
from tests.bisecting.histories import commit
from tests.projects import Project, by_model, iree_bench, rule, scale_mlir

NETS = {
    "small": "c = Constant<value=float{1e-9}>(); y = Mul(x, c)",
    "absolute": "y = Abs(x)",
    "cancels": "u = ReduceMean(x); d = Sub(x, u); y = ReduceSum(d)",
    "zeros": "y = Sub(x, x)",
    "random": "y = RandomUniformLike(x)",
}
# The compiler gets Relu in place of Abs, which is the same on the timed inputs.
PLANTED = """
if grep -q onnx.Abs "$1"; then
  source=$1; shift; sed s/onnx.Abs/onnx.Relu/ "$source" >"{0}"; set -- "{0}" "$@"
fi
"""
QUICK = ("--samples=1", "--min-time=0.01")


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("answers"))
    project.use_compiler_wrapper(PLANTED.format(project.folder / "planted.mlir"))
    for name, body in NETS.items():
        onnx_file(project.source, body).rename(project.source / f"{name}.onnx")
    records = " ".join(f'"SOURCE;{name}.onnx;VERIFY;auto"' for name in NETS)
    project.make(rule(f"MODULES {records} TARGET_BACKEND llvm-cpu DRIVER local-sync"))
    output = iree_bench("run", project.build_dir, *QUICK, status=1)
    return project, output, by_model(project.build_dir / "results.json")


def test_a_fault_that_only_negative_values_show_is_found(checked):
    _, output, cases = checked
    assert cases["absolute"]["reason"].startswith("Wrong answer on inputs from -1 to 1")
    assert cases["small"]["verification"]["passed"]
    assert "1 failed, 4 ok (" in output
    assert cases["cancels"]["status"] == "ok"


def test_a_model_that_cannot_be_checked_is_timed_and_marked_in_every_report(checked, tmp_path):
    project, output, cases = checked
    reports = tmp_path / "a.csv", tmp_path / "a.html"
    results = project.build_dir / "results.json"
    iree_bench("report", results, "--csv", reports[0], "--html", reports[1])
    texts = [output, *(report.read_text() for report in reports)]
    for name, reason in (("zeros", "gives only zeros"), ("random", "draws random numbers")):
        assert cases[name]["samples_ms"] and not cases[name]["verification"]["passed"]
        assert all(reason in text for text in texts)
    again = iree_bench(
        "compare",
        project.tree,
        project.tree,
        "--measure-identical",
        "--filter=zeros",
        "--budget=0.1",
        "--threshold=900",
    )
    assert "The answer is unchecked" in again and "the base gives only zeros" in again


def test_tune_rejects_a_build_that_gives_zeros_for_small_values(warm_project):
    model = warm_project.write("a.mlir", scale_mlir(2).replace("2.0", "1.0e-9"))
    found = model.with_suffix(".json")
    options = ["--no-built-in", "--candidate=--iree-input-demote-f32-to-f16", "--verify=5e-2"]
    iree_bench("tune", model, *options, "--json", found, env=warm_project.env)
    assert [each["fate"] for each in json.loads(found.read_text())["tried"]] == ["plain", "wrong"]


def test_bisect_passes_over_a_commit_whose_answer_is_nan(warm_project):
    models = [scale_mlir(2), scale_mlir(2).replace("2.0", "0x7FC00000")]
    hashes = [commit(warm_project.source, "step", a_mlir=text) for text in models]
    model, found = warm_project.source / "a.mlir", warm_project.folder / "found.json"
    options = [f"--commits={hashes[0]}..{hashes[1]}", "--metric=size", "--json", found]
    iree_bench("bisect", model, *options, env=warm_project.env, status=2)
    (skipped,) = json.loads(found.read_text())["skipped"]
    assert skipped["revision"] == hashes[1] and "no longer finite" in skipped["reason"]


def test_a_tree_of_an_earlier_release_is_checked_with_what_it_holds(checked, tmp_path):
    tree = shutil.copytree(checked[0].tree, tmp_path / "tree")
    manifest = json.loads((tree / "manifest.json").read_text())
    for expectation in filter(None, (case.get("expectation") for case in manifest["cases"])):
        for field in ("noise", "allows_noise", "others"):
            del expectation[field]
    (tree / "manifest.json").write_text(json.dumps(manifest))
    iree_bench("run", tree, *QUICK, "--filter=small|absolute")
    assert all(c["verification"]["passed"] for c in by_model(tree / "results.json").values())
