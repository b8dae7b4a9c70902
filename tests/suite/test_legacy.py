"""Suite files of 2021 and 2022 build."""

import gzip
import io
import tarfile

import pytest

from iree_bench.suite.arguments import parse_suite_arguments
from iree_bench.suite.legacy import Translator
from tests.projects import rule, run_by_hand, scale_mlir
from tests.rigs.web import web_server

# Backend, architecture, flags and driver, as old files spelt them.
TARGETS = [
    (
        "dylib-llvm-aot",
        "CPU-ARM64-v8A",
        "-iree-llvm-target-triple=aarch64-none-linux-android29 --iree-llvm-loop-unrolling=true "
        "--iree-mlir-to-vm-bytecode-module",
        "dylib-sync",
    ),
    (
        "vmvx",
        "CPU-ARM64-v8A",
        "--iree-enable-fusion-with-reduction-ops --iree-input-type=mhlo",
        "vmvx",
    ),
    (
        "vulkan-spirv",
        "GPU-Adreno",
        "--iree-vulkan-target-triple=adreno-unknown-android11 "
        "--iree-flow-dispatch-formation-enable-operand-fusion",
        "vulkan",
    ),
    (
        "vulkan-spirv",
        "GPU-Mali-Valhall",
        "--iree-vulkan-target-triple=valhall-unknown-android11 --iree-flow-demote-f32-to-f16",
        "vulkan",
    ),
]
FOLDERS = [
    "iree-dylib-sync__CPU-ARM64-v8A",
    "iree-vmvx__CPU-ARM64-v8A",
    "iree-vulkan__GPU-Adreno",
    "iree-vulkan__GPU-Mali-Valhall",
]


@pytest.fixture
def project(warm_project):
    return warm_project


def calls(name, models, flags_keyword):
    return "".join(
        f"{name}({models} TARGET_BACKEND {backend} TARGET_ARCHITECTURE {architecture}\n"
        f"  {flags_keyword} {flags} DRIVER {driver})\n"
        for backend, architecture, flags, driver in TARGETS
    )


def test_2021_lists(project):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(project.write("x.mlir", scale_mlir(2)), "Net.mlir")
        archive.add(project.write("y.mlir", "not this one"), "other.mlir")
    with web_server({"/net.tar.gz": packed.getvalue()}) as server:
        models = (
            f'MODULE_NAMES "Net" MODULE_TAGS "fp32,imagenet" MODULE_SOURCES "TensorFlow" '
            f'MLIR_SOURCES "{server.url}/net.tar.gz" ENTRY_FUNCTIONS main FUNCTION_INPUTS "4xf32" '
            'BENCHMARK_MODE "big-core,full-inference"'
        )
        notes = project.declare(
            calls("iree_mlir_benchmark_suite", models, "TRANSLATION_FLAGS")
        ).configure()
        project.build()
    assert project.case_ids() == [
        f"TensorFlow/Net-fp32,imagenet/{folder}__big-core,full-inference" for folder in FOLDERS
    ]
    assert notes.count("backend dylib-llvm-aot is now llvm-cpu") == 1
    assert notes.count("--iree-mlir-to-vm-bytecode-module is gone") == 1
    assert "--device=local-sync" in project.flags("dylib-sync")
    assert "--input=4xf16" in project.flags("Mali")
    run_by_hand(project.case_folder("vmvx"))


def test_2022_records(project):
    with web_server({"/net.mlir.gz": gzip.compress(scale_mlir(2).encode())}) as server:
        record = (
            f'set(NET NAME "Net" TAGS "fp32" SOURCE "{server.url}/net.mlir.gz" '
            'ENTRY_FUNCTION "main" FUNCTION_INPUTS "4xf32")\n'
        )
        models = (
            'GROUP_NAME "android-arm64-v8a" MODULES "${NET}" BENCHMARK_TOOL iree-benchmark-module '
            'BENCHMARK_MODES "full-inference,default-flags"'
        )
        with_config = (
            'iree_benchmark_suite(MODULES "${NET}" CONFIG iree-dylib TARGET_BACKEND dylib '
            "TARGET_ARCHITECTURE CPU-ARM64-v8A DRIVER local-task BENCHMARK_MODES x)"
        )
        project.make(
            record + calls("iree_benchmark_suite", models, "COMPILATION_FLAGS") + with_config
        )
    assert project.case_ids() == sorted(
        [f"Cat/Net-fp32/{folder}__full-inference,default-flags" for folder in FOLDERS]
        + ["Cat/Net-fp32/iree-dylib__CPU-ARM64-v8A__x"]
    )


def test_bare_values_and_the_later_flags_of_2022(project):
    project.write("net.mlir", scale_mlir())
    arm = (
        "--iree-llvm-target-triple=aarch64-none-linux-android29 --iree-llvm-link-embedded=true "
        "--iree-input-type=tosa --iree-flow-inline-constants-max-byte-length=2048 "
        "--iree-flow-enable-data-tiling --iree-llvmcpu-enable-pad-consumer-fusion "
        '"--iree-flow-mmt4d-target-options=arch=aarch64 features=+dotprod" '
        "--iree-flow-enable-fuse-padding-into-consumer-ops "
        "--iree-flow-enable-fuse-padding-into-linalg-consumer-ops "
        "--iree-flow-enable-aggressive-fusion --iree-flow-demote-i64-to-i32 "
        "--iree-llvmcpu-fail-on-out-of-bounds-stack-allocation=false"
    )
    riscv = (
        "--iree-llvm-target-triple=riscv64 --iree-llvm-target-cpu=generic-rv64 "
        "--iree-llvm-target-abi=lp64d --iree-llvm-target-cpu-features=+m,+a,+f,+d,+zvl512b,+v "
        "--riscv-v-fixed-length-vector-lmul-max=8"
    )
    project.make(
        'set(A "BERT_BASE" "fp32,imagenet" "net.mlir" "main" "4xf32")\n'
        'set(B "B" "fp16" "net.mlir" "main" "4xf32")\n'
        "set(C NAME C TAGS fp32 MLIR_SOURCE net.mlir ENTRY_FUNCTION main FUNCTION_INPUTS 4xf32)\n"
        + rule(f"MODULES ${{A}} ${{B}} TARGET_BACKEND dylib-llvm-aot TRANSLATION_FLAGS {arm}")
        + rule(f'MODULES "${{A}}" TARGET_BACKEND dylib-llvm-aot TRANSLATION_FLAGS {riscv}')
        + rule(
            'MODULES "${C}" TARGET_BACKEND cuda '
            "COMPILATION_FLAGS --iree-hal-cuda-llvm-target-arch=sm_80"
        )
    )
    assert [case_id.removesuffix("__full-inference") for case_id in project.case_ids()] == [
        "Cat/B-fp16/iree-local-task__CPU-ARM64-v8A",
        "Cat/BERT_BASE-fp32,imagenet/iree-local-task__CPU-ARM64-v8A",
        "Cat/BERT_BASE-fp32,imagenet/iree-local-task__CPU-RV64",
        "Cat/C-fp32/iree-cuda__GPU-CUDA-sm_80",
    ]


def test_five_sources_are_five_models():
    sources = [f"{name}.mlir" for name in "abcde"]
    _, records = parse_suite_arguments(["MODULES", *sources])
    assert records == [{"SOURCE": [source]} for source in sources]


def test_a_compiler_that_knows_an_old_flag_gets_it():
    class OldCompiler:
        flags = frozenset({"iree-llvm-target-triple"})

    translator = Translator(OldCompiler())
    flags = translator.compile_flags(["--iree-llvm-target-triple=x", "--iree-llvm-target-cpu=y"])
    assert flags == ["--iree-llvm-target-triple=x", "--iree-llvmcpu-target-cpu=y"]
