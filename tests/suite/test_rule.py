"""What the rule accepts and refuses at configure time."""

import shlex

import pytest

from iree_bench.errors import InputError
from iree_bench.suite.arguments import RuleCall
from iree_bench.suite.plan import Settings, read_plan
from iree_bench.suite.planner import Planner
from iree_bench.toolchain.compiler import Compiler
from tests.projects import COMPILER, Project, execute, rule, scale_mlir

_COMPILER = Compiler(COMPILER)  # It remembers the compiler's answers.


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.write("a.mlir", scale_mlir(2))
    project.write("b.mlir", scale_mlir(3))
    return project


def planned(project, body, *options):
    project.declare(body).configure(*options)
    return read_plan(project.build_dir)


def planned_without_cmake(project, arguments):
    planner = Planner(Settings(), _COMPILER, project.source)
    planner.add(RuleCall(project.source / "CMakeLists.txt", project.source, shlex.split(arguments)))
    return planner.plan()


def ids(plan):
    return [case_id for suite in plan.suites for case_id in suite.case_ids]


A = "MODULES a.mlir TARGET_BACKEND vmvx"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("MODULES a.mlir TARGET_BACKEN vmvx", "Did you mean TARGET_BACKEND?"),
        (f"{A} DRIVR local-sync", "Did you mean DRIVER?"),
        (f"{A} driver local-sync", "Did you mean DRIVER?"),
        (f"{A} RUNTIME_FLAGS --a=1 TRANSLATON_FLAGS --b", "Did you mean TRANSLATION_FLAGS?"),
        ('MODULES "NAME;a;SORCE;a.mlir" TARGET_BACKEND vmvx', "Did you mean SOURCE?"),
        ('MODULES "NAME;a;TAGS;x;SHA265;0;SOURCE;a.mlir" TARGET_BACKEND vmvx', "mean SHA256?"),
        ('MODULES "NAME;a;TAGS;fp32" TARGET_BACKEND vmvx', "has no SOURCE"),
        ("MODULES SOURCE a.mlir NAME b SOURCE b.mlir TARGET_BACKEND vmvx", "lost their quotes"),
        ("MODULES NAME a SOURCE a.mlir TAGS x NAME b SOURCE b.mlir", "lost their quotes"),
        ('MODULES "NAME a SOURCE a.mlir" TARGET_BACKEND vmvx', "is one string"),
        (f"{A} BENCHMARK_MODES a driver local-sync", "Did you mean DRIVER?"),
        (
            "MODULES a.mlir TARGET_BACKEND llvm-cpu TARGET_ARCHITECTURE CPU-RV32 "
            "TRANSLATION_FLAGS --iree-llvmcpu-target-cpu=host",
            "for another architecture",
        ),
        ("MODULES a.mlir", "TARGET_BACKEND is missing"),
        ("TARGET_BACKEND vmvx", "MODULES is missing"),
        ("MODULES aa.mlir TARGET_BACKEND vmvx", "does not exist. Did you mean a.mlir?"),
        ("MODULES a.mlir TARGET_BACKEND llvm_cpu", "Did you mean llvm-cpu?"),
        ("MODULES a.mlir TARGET_BACKEND hip", "It is a driver; its backend is rocm"),
        ("MODULES a.mlir TARGET_BACKEND llvm-cpu DRIVER cuda", "Use local-task or local-sync"),
        ("MODULES a.mlir a.mlir TARGET_BACKEND vmvx", "is also made by"),
        ('MODULES "NAME;../x;SOURCE;a.mlir" TARGET_BACKEND vmvx', "cannot name a folder"),
        ('MODULES "TAGS;a/../..;SOURCE;a.mlir" TARGET_BACKEND vmvx', "cannot name a folder"),
        ('MODULES "NAME;vmfb;SOURCE;a.mlir" TARGET_BACKEND vmvx', "Give another NAME"),
        (f"{A} BASELINES onnx-runtime", "Did you mean onnxruntime?"),
        ("MODULES a.mlir TARGET_BACKEND cuda BASELINES litert", "runs on the CPU"),
        (f"{A} VARIANTS o3 --iree-opt-level=O3 tiled", '"tiled" has no flags'),
        ('MODULES "SOURCE;a.mlir;THROUGHPUT;tokens" TARGET_BACKEND vmvx', "a count and a unit"),
        (f"{A} CATEGORY ..", "cannot name a folder"),
        (f"{A} BENCHMARK_MODES /etc", "cannot name a folder"),
        (f"{A} CONFIG a/b", "cannot name a folder"),
        (f"{A} TIMEOUT soon", "not a number of seconds"),
        (f"{A} RUNTIME_FLAGS --benchmark_repetitions=3", "cannot stand in a flagfile"),
        (f"{A} RUNTIME_FLAGS --device=cuda://0", "contradicts DRIVER"),
        (f"{A} XFAIL a", "needs a reason"),
        (f'{A} XFAIL c "why"', "no model of this suite"),
        (f"{A} VERIFY", "is a field of a model"),
        ('MODULES "SOURCE;a.mlir;SHA256;abc" TARGET_BACKEND vmvx', "not 64 hex digits"),
        ('MODULES "SOURCE;a.mlir;FUNCTION_INPUTS;4by4" TARGET_BACKEND vmvx', "is not a tensor"),
        ('MODULES "SOURCE;a.mlir;VERIFY;-1" TARGET_BACKEND vmvx', "is not a tolerance"),
        ("MODULES htps://x/a.mlir TARGET_BACKEND vmvx", "Did you mean https?"),
        ("MODULES pypi://mediapipe/a.tflite TARGET_BACKEND vmvx", "PROJECT==VERSION"),
        ("MODULE_NAMES a b MLIR_SOURCES a.mlir TARGET_BACKEND vmvx", "MLIR_SOURCES has 1"),
        (
            "MODULES a.mlir TARGET_BACKEND llvm-cpu TARGET_ARCHITECTURE CPU-ARM64-v8A "
            "TRANSLATION_FLAGS --iree-llvmcpu-target-triple=riscv64-linux-gnu",
            "contradicts the target triple",
        ),
    ],
)
def test_bad_input_is_refused(project, arguments, expected):
    with pytest.raises(InputError, match=r"^CMakeLists\.txt, suite 1") as error:
        planned_without_cmake(project, arguments)
    assert expected in str(error.value)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ('MODULES "NAME;a;SORCE;a.mlir" TARGET_BACKEND vmvx', "Did you mean SOURCE?"),
        ('MODULES a.mlir "${UNSET}" TARGET_BACKEND vmvx', "empty entry"),
        (f'{A} RUNTIME_FLAGS "--a=1\\n--module=x"', "has a line break"),
    ],
)
def test_bad_input_fails_the_configure_and_names_the_place(project, arguments, expected):
    output = project.declare(rule(arguments)).configure(status=1)
    assert expected in output
    assert "error: CMakeLists.txt, suite 1" in output


def test_error_names_the_file_and_the_model(project):
    project.write("sub/CMakeLists.txt", rule('MODULES "NAME;Hand;SOURCE;../a.mlir" DRIVER cuda'))
    output = project.declare("add_subdirectory(sub)").configure(status=1)
    assert "sub/CMakeLists.txt, suite 1 (of Hand)" in output


@pytest.mark.parametrize(
    "modules",
    ['"${ONE}" "${TWO}"', "${ONE} ${TWO}", "a.mlir b.mlir", '"a.mlir;b.mlir"', '"${ONE}" b.mlir'],
)
def test_every_way_to_list_two_models(project, modules):
    records = "set(ONE NAME a SOURCE a.mlir)\nset(TWO NAME b SOURCE b.mlir)\n"
    plan = planned(project, records + rule(f"MODULES {modules} TARGET_BACKEND vmvx"))
    assert ids(plan) == [
        "Cat/a/iree-local-task__CPU-Portable__full-inference",
        "Cat/b/iree-local-task__CPU-Portable__full-inference",
    ]


@pytest.mark.parametrize(
    ("arguments", "architecture", "flag"),
    [
        ("cuda TRANSLATION_FLAGS --iree-cuda-target=sm_80", "GPU-CUDA-sm_80", "=cuda"),
        ("rocm TARGET_ARCHITECTURE GPU-gfx942", "GPU-gfx942", "--iree-rocm-target=gfx942"),
        ("vulkan-spirv TARGET_ARCHITECTURE GPU-Adreno", "GPU-Adreno", "-target=adreno"),
        ("llvm-cpu TARGET_ARCHITECTURE CPU-RV64", "CPU-RV64", "-triple=riscv64"),
    ],
)
def test_flags_and_architecture_complete_each_other(project, arguments, architecture, flag):
    plan = planned_without_cmake(project, f"MODULES a.mlir TARGET_BACKEND {arguments}")
    assert f"__{architecture}__" in ids(plan)[0]
    assert flag in " ".join(plan.modules[0].flags)


def test_spaces_after_commas_change_nothing(project):
    def plan_with(comma):
        model = f'"NAME;a;SOURCE;a.mlir;TAGS;x{comma}y;FUNCTION_INPUTS;4xf32{comma}2xi8"'
        return planned_without_cmake(
            project, f'MODULES {model} TARGET_BACKEND vmvx BENCHMARK_MODES "p{comma}q"'
        )

    assert plan_with(", ") == plan_with(",")


def test_two_flags_in_one_pair_of_quotes_are_two_flags(project):
    plan = planned(project, rule(f'{A} RUNTIME_FLAGS "--a=1 2 --b" TRANSLATION_FLAGS "--c --d"'))
    assert plan.suites[0].runtime_flags == ("--a=1 2", "--b")
    assert plan.modules[0].flags[-2:] == ("--c", "--d")


def test_settings_default_to_the_environment(project):
    project.env["IREE_BENCHMARK_COMPILE_FLAGS"] = "--iree-opt-level=O2 '--x=a b'"
    assert planned(project, rule(A)).modules[0].flags[-2:] == ("--iree-opt-level=O2", "--x=a b")


def test_benchmarks_can_be_switched_off(project):
    project.declare(rule("MODULES missing.mlir")).configure("-DIREE_BUILD_BENCHMARKS=OFF")
    assert "iree-benchmark" not in execute(project.build_command("help"))


def test_host_bin_dir_without_a_compiler_is_an_error(project):
    output = project.declare(rule(A)).configure(f"-DIREE_HOST_BIN_DIR={project.source}", status=1)
    assert "holds no iree-compile" in output
