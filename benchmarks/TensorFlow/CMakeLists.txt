# Opt in with: scripts/build.sh -DIREE_BENCHMARK_TENSORFLOW=ON
# The weights are random. These models take the real ones' time, and classify nothing.

foreach(name IN ITEMS MobileNetV2 MobileNetV3Small)
  # The script runs again when it changes, or when one of these packages does.
  set(MODEL
    NAME ${name}
    TAGS fp32 random-weights
    SOURCE export_keras.py
    SCRIPT_ARGS ${name}
    DEPENDS package:tensorflow package:keras
    VERIFY)

  iree_mlir_benchmark_suite(
    GROUP_NAME tensorflow
    MODULES "${MODEL}"
    BENCHMARK_MODES "1-thread,full-inference"
    TARGET_BACKEND llvm-cpu
    DRIVER local-sync)

  iree_mlir_benchmark_suite(
    GROUP_NAME tensorflow
    MODULES "${MODEL}"
    BENCHMARK_MODES "4-thread,big-core,full-inference"
    TARGET_BACKEND llvm-cpu
    TARGET_ARCHITECTURE CPU-ARM64-v8A
    TRANSLATION_FLAGS --iree-llvmcpu-target-triple=aarch64-none-linux-android29
    RUNTIME_FLAGS --task_topology_group_count=4)
endforeach()
