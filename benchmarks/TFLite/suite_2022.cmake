# The models of IREE's 2022 suite. Opt in with: scripts/build.sh -DIREE_BENCHMARK_TFLITE_2022=ON
# docs/suites.md says which of them have been built. None is pinned, because the files at these
# addresses could not be seen; a build prints the SHA256 to add.

set(ARTIFACTS "https://storage.googleapis.com/iree-model-artifacts")

function(model_2022 variable name tags file inputs)
  set(${variable}
    NAME ${name} TAGS ${tags} SOURCE "${ARTIFACTS}/${file}"
    ENTRY_FUNCTION main FUNCTION_INPUTS ${inputs} ${ARGN}
    PARENT_SCOPE)
endfunction()

set(BERT_INPUTS 1x384xi32,1x384xi32,1x384xi32)
model_2022(DEEPLAB DeepLabV3 fp32 deeplabv3.tflite 1x257x257x3xf32 VERIFY 1e-3)
model_2022(SSD MobileSSD fp32 mobile_ssd_v2_float_coco.tflite 1x320x320x3xf32)
model_2022(POSENET PoseNet fp32 posenet.tflite 1x353x257x3xf32)
model_2022(BERT MobileBertSquad fp32 mobilebertsquad.tflite ${BERT_INPUTS})
model_2022(BERT_FP16 MobileBertSquad fp16 mobilebertsquad.tflite ${BERT_INPUTS})
model_2022(MOBILENET_V2 MobileNetV2 fp32,imagenet mobilenet_v2_1.0_224.tflite 1x224x224x3xf32)
model_2022(MOBILENET_V3
  MobileNetV3Small fp32,imagenet MobileNetV3SmallStaticBatch.tflite 1x224x224x3xf32)

function(suite_of_2022_models)
  iree_mlir_benchmark_suite(
    GROUP_NAME 2022
    MODULES "${DEEPLAB}" "${SSD}" "${POSENET}" "${BERT}" "${MOBILENET_V2}" "${MOBILENET_V3}"
    ${ARGN})
endfunction()

suite_of_2022_models(
  BENCHMARK_MODES "1-thread,full-inference"
  TARGET_BACKEND llvm-cpu
  DRIVER local-sync)

suite_of_2022_models(
  BENCHMARK_MODES "4-thread,big-core,full-inference" "4-thread,little-core,full-inference"
  TARGET_BACKEND llvm-cpu
  TARGET_ARCHITECTURE CPU-ARM64-v8A
  TRANSLATION_FLAGS --iree-llvmcpu-target-triple=aarch64-none-linux-android29
  RUNTIME_FLAGS --task_topology_group_count=4)

iree_mlir_benchmark_suite(
  GROUP_NAME 2022
  MODULES "${BERT_FP16}"
  TARGET_BACKEND vulkan-spirv
  TARGET_ARCHITECTURE GPU-Mali-Valhall
  TRANSLATION_FLAGS --iree-input-demote-f32-to-f16)
