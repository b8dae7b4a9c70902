"""`iree-bench explain` on real trees, and the folder that it writes."""

import json
import re
import shutil
import subprocess
from importlib import metadata

import pytest

from iree_bench.compare.request import Request
from iree_bench.errors import InputError
from iree_bench.workflows.comparing import CompareOptions
from iree_bench.workflows.explaining.workflow import explain_regression
from tests.projects import COMPILER, RUNTIME, Project, files_in, iree_bench, rule
from tests.rigs import write_script

# The locations are such as an importer leaves. The transpose is the same on both sides.
MODEL = """
!square = tensor<48x48xf32>
func.func @main(%a: !square, %b: tensor<4x2xf32>) -> (!square, tensor<2x4xf32>) {
  %c = stablehlo.dot %a, %a {note = "/home/alice/notes"} : (!square, !square) -> !square
    loc("/home/alice/model.py":3:1)
  %d = stablehlo.transpose %b, dims = [1, 0] : (tensor<4x2xf32>) -> tensor<2x4xf32>
  return %c, %d : !square, tensor<2x4xf32>
}"""
CASE = "Cat/net/iree-local-sync__CPU-Portable__full-inference"
QUICK = ("--budget=1", "--threshold=20")


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    """The new side has lost its microkernels, which makes its product many times slower."""
    folder = tmp_path_factory.mktemp("alice")
    projects = [Project(folder / name, cache=folder / "cache") for name in ("base", "new side")]
    private = (
        f'"--iree-hal-executable-object-search-path={folder}/cache/../base/Cat/objects" '
        f"--iree-hal-dump-executable-sources-to={folder}/dumps"
    )
    fast = "--iree-vmvx-enable-microkernels --iree-opt-data-tiling"
    for project, flags in zip(projects, (fast, private), strict=True):
        project.write("net.mlir", MODEL)
        project.write("objects/none", "")
        project.make(
            rule(
                "MODULES net.mlir TARGET_BACKEND vmvx DRIVER local-sync "
                f"BENCHMARK_MODES full-inference other TRANSLATION_FLAGS {flags}"
            )
        )
    shutil.rmtree(folder / "dumps")
    return [project.build_dir for project in projects]


@pytest.fixture(scope="module")
def report(sides):
    folder = sides[0].parents[1] / "report"
    output = iree_bench("explain", *sides, "--filter", CASE, "-o", folder, *QUICK)
    assert "The slowdown shows alone in 1 of 1 finding, " in output
    return folder


def test_the_report_names_the_dispatch_its_source_and_its_lowering(report):
    text = (report / "README.md").read_text()
    assert re.search(r"^## 1\. `main_dispatch_0_matmul_48x48x48_f32`", text, re.MULTILINE)
    assert "stablehlo.dot" in text
    assert f"iree-base-compiler=={metadata.version('iree-base-compiler')} " in text
    assert "transpose" not in text
    assert "--iree-vmvx-enable-microkernels" in text
    diff = (report / "1/lowering.diff").read_text()
    assert re.search(r"^\+linalg\.\w+: #\w+\.lowering_config<.*>$", diff, re.MULTILINE)


def test_the_folder_holds_no_path_of_this_machine(report):
    files = files_in(report)
    assert {name.split("/")[1] for name in files if name.endswith(".mlir")} == {"base", "new"}
    for name, content in files.items():
        for private in ("alice", "iree-bench-", "site-packages"):
            assert private not in content.decode(), name
    assert b"--iree-hal-executable-object-search-path=<left out>" in files["README.md"]
    assert not (report.parent / "dumps").exists()


def test_the_script_runs_from_a_moved_folder_with_only_irees_tools(report, tmp_path):
    moved = shutil.copytree(report, tmp_path / "it's $moved")
    tools = tmp_path / "tools"
    tools.mkdir()
    for tool in (COMPILER, RUNTIME / "iree-benchmark-module", *map(shutil.which, ("mkdir", "rm"))):
        (tools / str(tool).rpartition("/")[2]).symlink_to(tool)

    def run(**env):
        env = {"PATH": str(tools), "ROUNDS": "1", "TMPDIR": str(tmp_path), **env}
        return subprocess.run(
            [moved / "run.sh"], env=env, cwd="/", capture_output=True, text=True, timeout=300
        )

    finished = run()
    assert (finished.returncode, finished.stderr) == (0, "")
    assert int(re.search(r"new \d+ ns: \+(\d+)%", finished.stdout)[1]) > 50
    assert sorted(tmp_path.iterdir()) == [moved, tools]
    finished = run(NEW_TOOLS="nowhere")
    assert finished.returncode == 1
    assert "nowhere/iree-compile was not found" in finished.stderr


def explain(base, new, pattern=CASE, **options):
    request = Request(pattern, thresholds=["20"], budget_s=1)
    return explain_regression(base, new, CompareOptions(request, **options), print)


@pytest.mark.slow
def test_without_a_profile_the_programs_rank_the_dispatches(sides, tmp_path):
    """As on CUDA, and with older runtimes."""
    write_script(
        tmp_path / "iree-benchmark-module",
        'case "$*" in *dispatch_statistics*) exit 1;; esac\n'
        f'exec "{RUNTIME}/iree-benchmark-module" "$@"',
    )
    (finding,) = explain(*sides, tool_dir=tmp_path).findings
    assert [(each.name, each.model_ms) for each in finding.new] == [
        ("main_dispatch_0_matmul_48x48x48_f32", None)
    ]
    assert finding.outcome == "slower"


def test_sides_that_do_not_differ_get_no_culprit_and_no_folder(sides, tmp_path):
    output = iree_bench(
        "explain", sides[0], sides[0], "--filter=full", "-o", tmp_path / "a/b", status=2
    )
    assert "Both sides have the same module" in output
    assert not list(tmp_path.iterdir())


def test_a_faster_side_has_nothing_to_explain(sides):
    with pytest.raises(InputError, match="wrong way round"):
        explain(*reversed(sides))


def test_a_filter_must_match_one_case(sides):
    with pytest.raises(InputError, match=rf"matches 2 cases(.|\n)*{CASE}"):
        explain(*sides, "net")


def test_a_tree_needs_its_sources_and_its_own_compiler(sides, tmp_path):
    copy = shutil.copytree(sides[0], tmp_path / "build")
    tools = copy / "iree-bench/tools.json"
    tools.write_text(json.dumps(json.loads(tools.read_text()) | {"compiler_digest": "another"}))
    with pytest.raises(InputError, match="has changed since it built"):
        explain(copy, sides[1])
    shutil.rmtree(copy / "iree-bench/work")
    with pytest.raises(InputError, match="is gone"):
        explain(copy, sides[1])
    tools.unlink()
    with pytest.raises(InputError, match="not in its build directory"):
        explain(copy, sides[1])
