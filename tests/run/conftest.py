import pytest

from tests.projects import Project, rule, scale_mlir

RIGHT = "FUNCTION_INPUTS;4xf32=1 2 3 4;EXPECTED_OUTPUTS;4xf32=2 4 6 8"
MATMUL = """
func.func @main(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %y = stablehlo.dot %x, %x : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  return %y : tensor<64x64xf32>
}
"""
# The name of each model, and what it is compiled for.
TARGETS = {
    "host": "llvm-cpu DRIVER local-sync",
    "portable": "vmvx BENCHMARK_MODES 1-thread",
    "by-run-module": "vmvx BENCHMARK_TOOL iree-run-module",
    "arm": "llvm-cpu TARGET_ARCHITECTURE CPU-ARM64-v8A BENCHMARK_MODES 1-thread,big-core",
    "vulkan": "vulkan-spirv",
    "adreno": "vulkan-spirv TARGET_ARCHITECTURE GPU-Adreno",
    "rocm": "rocm",
}


@pytest.fixture(scope="session")
def many_targets(tmp_path_factory, shared_cache):
    """A built project with one verified case for each of TARGETS. Tests must not change it."""
    project = Project(tmp_path_factory.mktemp("many-targets"), cache=shared_cache)
    project.write("a.mlir", scale_mlir(2))
    project.write("matmul.mlir", MATMUL)
    body = "".join(
        rule(f'MODULES "NAME;{name};SOURCE;a.mlir;{RIGHT}" TARGET_BACKEND {target}')
        for name, target in TARGETS.items()
    )
    # No CPU has both AMD's FMA4 and Intel's AVX-512.
    features = "--iree-llvmcpu-target-cpu=generic --iree-llvmcpu-target-cpu-features=+fma4,+avx512f"
    project.make(
        body + rule(f"MODULES matmul.mlir TARGET_BACKEND llvm-cpu TRANSLATION_FLAGS {features}")
    )
    return project
