# The default suite: six trained models from Google's MediaPipe (Apache-2.0) on CPUs and GPUs.
# Copy from it freely; docs/rule.md explains every keyword.

# ---- Models ----
# A model is a record. Its entry function and inputs are read from the file unless you give them.
# VERIFY stores seeded inputs with LiteRT's outputs, which `iree-bench run` checks before it times.

set(MEDIAPIPE "pypi://mediapipe==0.10.14/mediapipe/modules")

set(FACE_DETECTION
  NAME FaceDetection
  TAGS fp32
  SOURCE "${MEDIAPIPE}/face_detection/face_detection_short_range.tflite"
  SHA256 bbff11cebd1eb27a1e004cae0b0e63ec8c551cbf34a4451148b4908b8db3eca8
  VERIFY 1e-3)

set(FACE_LANDMARK
  NAME FaceLandmark
  TAGS fp32
  SOURCE "${MEDIAPIPE}/face_landmark/face_landmark.tflite"
  SHA256 1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814
  VERIFY 1e-3)

set(HAND_LANDMARK
  NAME HandLandmark
  TAGS fp32
  SOURCE "${MEDIAPIPE}/hand_landmark/hand_landmark_lite.tflite"
  SHA256 048edd3645c9bf7397d19a9f6e3a42957d6e414c9bea6598030a2e9b624156e6
  ENTRY_FUNCTION main
  FUNCTION_INPUTS 1x224x224x3xf32
  VERIFY 1e-3)

set(PALM_DETECTION
  NAME PalmDetection
  TAGS fp32
  SOURCE "${MEDIAPIPE}/palm_detection/palm_detection_lite.tflite"
  SHA256 e9a4aaddf90dda56a87235303cf00e4c2d3fb28725f68fd88772997dac905c18
  VERIFY 1e-3)

set(IRIS_LANDMARK
  NAME IrisLandmark
  TAGS fp32
  SOURCE "${MEDIAPIPE}/iris_landmark/iris_landmark.tflite"
  SHA256 d1744d2a09c25f501d39eba4faff47e53ecca8852c5ce19bce8eeac39357521f
  VERIFY 1e-3)

# One source can serve several records.
set(HAND_RECROP_FILE
  NAME HandRecrop
  SOURCE "${MEDIAPIPE}/holistic_landmark/hand_recrop.tflite"
  SHA256 67d996ce96f9d36fe17d2693022c6da93168026ab2f028f9e2365398d8ac7d5d)
set(HAND_RECROP ${HAND_RECROP_FILE} TAGS fp32 VERIFY 1e-3)
set(HAND_RECROP_FP16 ${HAND_RECROP_FILE} TAGS fp16 VERIFY 5e-2)

# ---- CPUs ----
# Suites that share a model and its compile flags share one compile, whatever their driver.

# Compiles all six models, and takes the keywords that say for what.
function(suite_of_all_models)
  iree_mlir_benchmark_suite(
    MODULES
      "${FACE_DETECTION}" "${FACE_LANDMARK}" "${HAND_LANDMARK}"
      "${HAND_RECROP}" "${IRIS_LANDMARK}" "${PALM_DETECTION}"
    ${ARGN})
endfunction()

# With no architecture and no flags, llvm-cpu compiles for this machine's own CPU.
# BASELINES all adds a case with as many threads in LiteRT, and in OpenVINO if that is installed.
suite_of_all_models(
  GROUP_NAME host
  BENCHMARK_MODES "1-thread,full-inference"
  TARGET_BACKEND llvm-cpu
  DRIVER local-sync
  BASELINES all)

suite_of_all_models(
  GROUP_NAME host
  BENCHMARK_MODES "2-thread,full-inference"
  TARGET_BACKEND llvm-cpu
  DRIVER local-task
  RUNTIME_FLAGS --task_topology_group_count=2
  BASELINES all)

# A mode names a case, and tells the runner which cores to pin it to.
set(ANDROID_CPU
  GROUP_NAME android-arm64
  TARGET_BACKEND llvm-cpu
  TARGET_ARCHITECTURE CPU-ARM64-v8A
  TRANSLATION_FLAGS --iree-llvmcpu-target-triple=aarch64-none-linux-android29)

suite_of_all_models(${ANDROID_CPU}
  BENCHMARK_MODES "big-core,full-inference" "little-core,full-inference"
  DRIVER local-sync)

foreach(threads IN ITEMS 1 4)
  suite_of_all_models(${ANDROID_CPU}
    BENCHMARK_MODES
      "${threads}-thread,big-core,full-inference"
      "${threads}-thread,little-core,full-inference"
    DRIVER local-task
    RUNTIME_FLAGS --task_topology_group_count=${threads})
endforeach()

iree_mlir_benchmark_suite(
  GROUP_NAME vmvx
  MODULES "${HAND_RECROP}" "${IRIS_LANDMARK}"
  BENCHMARK_MODES "2-thread,full-inference"
  TARGET_BACKEND vmvx
  DRIVER local-task
  RUNTIME_FLAGS --task_topology_group_count=2)

# ---- GPUs ----

# An sm_80 module also runs on later GPUs.
suite_of_all_models(
  GROUP_NAME cuda
  TARGET_BACKEND cuda
  TRANSLATION_FLAGS --iree-cuda-target=sm_80)

iree_mlir_benchmark_suite(
  GROUP_NAME rocm
  MODULES "${HAND_RECROP}" "${IRIS_LANDMARK}"
  TARGET_BACKEND rocm
  TRANSLATION_FLAGS --iree-rocm-target=gfx1100)

set(ADRENO
  GROUP_NAME android-adreno
  TARGET_BACKEND vulkan-spirv
  TARGET_ARCHITECTURE GPU-Adreno
  TRANSLATION_FLAGS --iree-vulkan-target=adreno)

set(MALI
  GROUP_NAME android-mali
  TARGET_BACKEND vulkan-spirv
  TARGET_ARCHITECTURE GPU-Mali-Valhall
  TRANSLATION_FLAGS --iree-vulkan-target=valhall4)

iree_mlir_benchmark_suite(${ADRENO} MODULES "${HAND_RECROP}" "${IRIS_LANDMARK}")
iree_mlir_benchmark_suite(${MALI} MODULES "${HAND_RECROP}" "${IRIS_LANDMARK}")

# The inputs follow the demotion to f16 by themselves.
iree_mlir_benchmark_suite(${MALI}
  MODULES "${HAND_RECROP_FP16}"
  TRANSLATION_FLAGS --iree-input-demote-f32-to-f16)

# Kernel execution repeats each dispatch, to time the kernels without the cost of submitting them.
# The repeats change the outputs, so this record does not ask for VERIFY.
foreach(gpu IN ITEMS ADRENO MALI)
  iree_mlir_benchmark_suite(${${gpu}}
    MODULES "${HAND_RECROP_FILE};TAGS;fp32"
    BENCHMARK_MODES kernel-execution
    TRANSLATION_FLAGS --iree-hal-benchmark-dispatch-repeat-count=16
    RUNTIME_FLAGS --batch_size=16)
endforeach()

if(IREE_BENCHMARK_TFLITE_2022)
  include(suite_2022.cmake)
endif()
