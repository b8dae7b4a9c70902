# The models of the GPU table in docs/measurements.md. It needs the transformers and jax extras.
cmake_minimum_required(VERSION 3.21)
project(gpu_suite NONE)
find_package(IreeBenchmarkSuite CONFIG REQUIRED)

set(RESNET NAME ResNet18 SOURCE ../../../benchmarks/PyTorch/export_resnet18.py VERIFY 1e-3)
set(ENCODER NAME Encoder SOURCE export_encoder.py VERIFY 1e-3)
set(MLP NAME MLP SOURCE export_mlp.py SCRIPT_ARGS default VERIFY 1e-3)
# A plain loop cannot keep an export from TF32. So this one is there to check the baseline by.
set(MLP_IN_FULL NAME MLP TAGS highest SOURCE export_mlp.py SCRIPT_ARGS highest VERIFY 1e-3)

iree_mlir_benchmark_suite(
  CATEGORY GPU
  MODULES "${RESNET}" "${ENCODER}" "${MLP}" "${MLP_IN_FULL}"
  TARGET_BACKEND cuda
  TRANSLATION_FLAGS --iree-cuda-target=sm_80
  BASELINES all)
