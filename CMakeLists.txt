cmake_minimum_required(VERSION 3.21)
project(iree-benchmark-suites LANGUAGES NONE)

find_package(IreeBenchmarkSuite CONFIG REQUIRED
  PATHS "${CMAKE_CURRENT_SOURCE_DIR}/build_tools/cmake" NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)

# Inside another project, this checkout gives the rule and none of its own suites.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

option(IREE_BENCHMARK_ONNX "Also build benchmarks/ONNX (needs the onnx extra)" OFF)
option(IREE_BENCHMARK_PYTORCH "Also build benchmarks/PyTorch (needs the transformers extra)" OFF)
option(IREE_BENCHMARK_TENSORFLOW "Also build benchmarks/TensorFlow (needs the tensorflow extra)" OFF)
option(IREE_BENCHMARK_TFLITE_2022 "Also build the models of IREE's 2022 TFLite suite" OFF)

add_subdirectory(benchmarks/TFLite)
if(IREE_BENCHMARK_ONNX)
  add_subdirectory(benchmarks/ONNX)
endif()
if(IREE_BENCHMARK_PYTORCH)
  add_subdirectory(benchmarks/PyTorch)
endif()
if(IREE_BENCHMARK_TENSORFLOW)
  add_subdirectory(benchmarks/TensorFlow)
endif()
