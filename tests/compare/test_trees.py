"""`iree-bench compare` on two trees."""

import pytest

from iree_bench.timing import timer
from tests.projects import (
    COMPILER,
    RUNTIME,
    Project,
    by_model,
    chain_mlir,
    execute,
    iree_bench,
    rule,
    scale_mlir,
)
from tests.rigs import write_script

FOR_ARM = ("--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-triple=aarch64-linux-gnu")


def vmvx(model, more=""):
    return rule(f"MODULES {model}.mlir TARGET_BACKEND vmvx DRIVER local-sync {more}")


@pytest.fixture
def sides(tmp_path, shared_cache):
    projects = [Project(tmp_path / name, cache=shared_cache) for name in ("base", "new")]
    for project in projects:
        for name in ("a", "b", "c", "d"):
            project.write(f"{name}.mlir", scale_mlir())
    return projects


def compare(sides, *options, status=0):
    output = sides[0].folder / "comparison.json"
    trees = [side.build_dir for side in sides]
    iree_bench("compare", *trees, "--json", output, *options, status=status)
    return by_model(output)


def test_only_what_changed_is_measured(sides, monkeypatch):
    monkeypatch.setattr(timer, "_UNLIKE_UTILISATION", 1e9)  # A busy machine must not matter.
    sides[0].make(vmvx("a") + vmvx("b") + vmvx("c"))
    sides[1].make(
        vmvx("a")
        + vmvx("b", "TRANSLATION_FLAGS --iree-vm-bytecode-module-strip-source-map")
        + vmvx("d")
    )
    cases = compare(sides, "--budget=1", "--threshold=1000")
    assert [cases[name]["verdict"] for name in "acd"] == ["identical", "removed", "added"]
    assert [name for name, case in cases.items() if case["new_samples_ms"]] == ["b"]
    assert cases["b"]["method"] == "shared core"
    assert cases["b"]["interval"][0] <= cases["b"]["ratio"] <= cases["b"]["interval"][1]


def test_each_side_has_its_own_runtime(sides, tmp_path):
    """The new runtime waits where the base's works, which CPU time alone would not show."""
    for side in sides:
        side.make(vmvx("a"))
    write_script(
        tmp_path / "tools/iree-benchmark-module",
        f'{RUNTIME}/iree-benchmark-module "$@" || exit\n'
        '[ ! -e report.json ] || sed -i \'s/"real_time": [^,]*/"real_time": 5.0/\' report.json',
    )
    options = ("--tool-dir", tmp_path / "tools", "--base-tool-dir", RUNTIME)
    (case,) = compare(sides, *options, status=1).values()
    assert (case["verdict"], case["method"]) == ("regressed", "alternating")


def test_newly_wrong_answer_fails(sides):
    record = '"SOURCE;a.mlir;FUNCTION_INPUTS;4xf32=1;EXPECTED_OUTPUTS;4xf32=2"'
    sides[1].write("a.mlir", scale_mlir(3))
    for side in sides:
        side.make(rule(f"MODULES {record} TARGET_BACKEND vmvx"))
    assert "Wrong answer" in compare(sides, status=1)["a"]["reason"]
    assert compare(sides[::-1])["a"]["verdict"] == "added"

    sides[1].write("a.mlir", scale_mlir(2))  # The same module again, with another right answer.
    sides[1].make(rule(f"MODULES {record.replace('=2', '=5')} TARGET_BACKEND vmvx"))
    assert "Wrong answer" in compare(sides, status=1)["a"]["reason"]


def test_figures_that_need_no_device_can_gate(sides):
    for side, products in zip(sides, (1, 3), strict=True):
        side.write("a.mlir", chain_mlir(products))
        side.make(rule("MODULES a.mlir TARGET_BACKEND rocm"))
    case = compare(sides, "--dispatch-threshold=200")["a"]
    assert (case["verdict"], case["method"]) == ("inconclusive", None)
    assert (case["base_static"]["dispatch_count"], case["new_static"]["dispatch_count"]) == (1, 3)
    assert case["new_static"]["compile_cpu_s"] > 0
    assert "from 1 to 3" in compare(sides, "--dispatch-threshold=0", status=1)["a"]["reason"]
    assert "size" in compare(sides, "--size-threshold=Cat/a=0", status=1)["a"]["reason"]


def test_case_that_can_no_longer_run_here_fails_unless_that_was_meant(sides):
    sides[0].make(vmvx("a") + vmvx("b") + vmvx("c"))
    sides[1].write("b.mlir", "not MLIR")
    sides[1].declare(vmvx("a", "GROUP_NAME g") + vmvx("b", "GROUP_NAME g XFAIL b why") + vmvx("c"))
    sides[1].configure()
    sides[1].build("iree-benchmark-suites-g")
    assert "not built yet" in iree_bench("run", sides[1].tree, "--filter=Cat/c", status=2)
    flagfile = sides[1].case_folder("Cat/a") / "flagfile"
    execute([COMPILER, sides[1].source / "a.mlir", *FOR_ARM, "-o", flagfile.with_name("m")])
    flagfile.write_text("--module=m\n--device=local-sync\n--function=main\n--input=4xf32\n")
    cases = compare(sides, status=1)
    assert [cases[name]["verdict"] for name in "abc"] == ["failed", "removed", "inconclusive"]


def test_trees_with_nothing_in_common(sides):
    sides[0].make(vmvx("a"))
    sides[1].make(vmvx("b"))
    assert "no case in common" in iree_bench("compare", *(s.tree for s in sides), status=2)
