"""The gates beside the time: outputs, memory and compile time."""

import shutil

import pytest

from tests.projects import Project, by_model, chain_mlir, iree_bench, rule, scale_mlir

QUICK = ("--budget=0.3", "--threshold=1e9")
UNARY = """func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {{
  %y = {} : tensor<4xf32>
  return %y : tensor<4xf32>
}}"""
NOT_A_NUMBER = UNARY.format("math.log %n").replace(
    "  %y", "  %n = arith.negf %x : tensor<4xf32>\n  %y", 1
)
ADD_OF_SIZE = """func.func @main(%x: tensor<{0}xf32>) -> tensor<{0}xf32> {{
  %y = arith.addf %x, %x : tensor<{0}xf32>
  return %y : tensor<{0}xf32>
}}"""
ZEROS = """func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {{
  %y = arith.constant dense<0.0> : tensor<4xf32>
  return %y : tensor<4xf32>
}}
util.func public @number{}() {{ util.return }}"""
FIRST_OF_FOUR = """func.func @main(%x: tensor<4xf32>) -> tensor<{0}xf32> {{
  %y = tensor.extract_slice %x[0] [{0}] [1] : tensor<4xf32> to tensor<{0}xf32>
  return %y : tensor<{0}xf32>
}}"""
# Many passes that change nothing, so the module's bytes stay the same.
SLOW_PASSES = ",".join(["canonicalize"] * 2500)


def vmvx(record, more=""):
    return rule(f'MODULES "{record}" TARGET_BACKEND vmvx DRIVER local-sync {more}')


@pytest.fixture(scope="module")
def sides(tmp_path_factory, shared_cache):
    folder = tmp_path_factory.mktemp("gates")
    projects = [Project(folder / name, cache=shared_cache) for name in ("base", "new")]
    for is_new, project in enumerate(projects):
        project.write("square.mlir", UNARY.format("arith.mulf %x, %x"))
        project.write("nan.mlir", UNARY.format("math.absf %x") if not is_new else NOT_A_NUMBER)
        project.write("drift.mlir", scale_mlir(2 + 0.01 * is_new))
        project.write("longer.mlir", chain_mlir([2, 30][is_new]))
        project.write("memory.mlir", ADD_OF_SIZE.format([4, 4_000_000][is_new]))
        project.write("work.mlir", chain_mlir(20))
        project.write("zeros.mlir", ZEROS.format(is_new))
        project.write("shape.mlir", FIRST_OF_FOUR.format(2 + is_new))
        project.write(
            "slow.flags", f"--iree-preprocessing-pass-pipeline=builtin.module({SLOW_PASSES})"
        )
        demote = "TRANSLATION_FLAGS --iree-input-demote-f32-to-f16" * is_new
        project.make(
            rule(
                'MODULES "SOURCE;square.mlir;FUNCTION_INPUTS;4xf32=1000" TARGET_BACKEND llvm-cpu '
                f"DRIVER local-sync {demote}"
            )
            + vmvx("nan.mlir")
            + vmvx("drift.mlir")
            + vmvx("longer.mlir")
            + vmvx("SOURCE;zeros.mlir;ENTRY_FUNCTION;main")
            + vmvx("shape.mlir")
            + vmvx("memory.mlir")
            + vmvx(f"NAME;inputs;SOURCE;drift.mlir;FUNCTION_INPUTS;4xf32={is_new}")
            + vmvx("work.mlir", "TRANSLATION_FLAGS @slow.flags" * is_new)
        )
    return [project.build_dir for project in projects]


@pytest.fixture
def compare(sides, tmp_path):
    def compare(name, *options, trees=sides, status=0):
        options += (f"--filter=Cat/{name}/", "--json", tmp_path / "out.json")
        output = iree_bench("compare", *trees, *options, status=status)
        return by_model(tmp_path / "out.json")[name], output

    return compare


def test_finite_answer_that_is_no_longer_finite_fails(compare):
    case, output = compare("square", status=1)
    assert (case["verdict"], case["code"]) == ("failed", "not-finite")
    assert "was 1000000, and is now inf" in output
    assert compare("nan", status=1)[0]["code"] == "not-finite"


def test_base_with_no_finite_value_is_compared_on_inputs_where_it_has_some(compare, sides):
    case, _ = compare("nan", "--output-tolerance=0", trees=sides[::-1], status=1)
    assert case["code"] == "outputs-differ"


def test_changed_model_that_overflows_only_on_our_own_inputs_does_not_fail(compare):
    assert compare("longer", *QUICK)[0]["answers"]["kind"] == "different"


def test_difference_shows_on_seeded_inputs_and_can_gate(compare):
    case, output = compare("drift", *QUICK)  # On zeros, both sides give zeros.
    assert 0.001 < case["answers"]["largest"] < 0.01
    assert "The outputs differ by up to" in output
    assert compare("drift", *QUICK, "--output-tolerance=1e-2")[0]["code"] in ("", "noisy")
    assert (
        compare("drift", "--output-tolerance=drift=1e-3", status=1)[0]["code"] == "outputs-differ"
    )


def test_outputs_of_other_inputs_are_not_compared_and_do_not_pass_a_gate(compare):
    case, _ = compare("inputs", *QUICK, "--output-tolerance=0")
    assert case["verdict"] == "inconclusive"
    assert "their inputs differ" in case["reason"]


def test_outputs_of_zeros_do_not_pass_a_gate(compare):
    case, _ = compare("zeros", *QUICK, "--output-tolerance=0")
    assert case["verdict"] == "inconclusive"
    assert "the base gives only zeros" in case["reason"]


def test_outputs_of_another_shape_fail_any_gate(compare):
    case, output = compare("shape", "--output-tolerance=1e9", status=1)
    assert case["code"] == "outputs-differ"
    assert "[(2,)] in the base, and now [(3,)]" in output


@pytest.mark.slow
def test_memory_is_shown_and_can_gate(compare, sides, tmp_path):
    case, output = compare("memory", *QUICK)
    assert case["memory"]["new"] - case["memory"]["base"] > 16e6
    assert "peak memory" in output
    case, _ = compare("memory", *QUICK, "--memory-threshold=50", status=1)
    assert (case["verdict"], case["code"]) == ("regressed", "memory")
    assert compare("drift", *QUICK, "--memory-threshold=50")[0]["memory"]["interval"]

    files = [tmp_path / f"{tree.parent.name}.json" for tree in sides]
    for tree, file in zip(sides, files, strict=True):
        iree_bench("run", tree, "--filter=memory", "--samples=3", "--min-time=0.01", "-o", file)
    options = ("--threshold=1e9", "--memory-threshold=50")
    assert compare("memory", *options, trees=files, status=1)[0]["code"] == "memory"


@pytest.mark.slow
def test_compile_time_with_equal_bytes_is_shown_as_recorded_and_gates_once_measured(compare):
    case, output = compare("work")
    assert (case["verdict"], case["compile_time"]) == ("identical", None)
    assert "as recorded, perhaps in a cache or on another machine" in output

    case, output = compare("work", "--compile-time-threshold=20", "--budget=1", status=1)
    assert (case["verdict"], case["code"]) == ("regressed", "compile-time")
    assert "Canonicalizer" in output.partition("The passes that grew: ")[2]


def test_compile_time_of_a_moved_tree_is_not_judged(compare, sides, tmp_path):
    moved = [shutil.copytree(t / "benchmark_suites", tmp_path / t.parent.name) for t in sides]
    case, output = compare("work", "--compile-time-threshold=20", trees=moved)
    assert case["code"] == "gate-not-measured"
    assert "not in its build directory" in output
