# Opt in with: scripts/build.sh -DIREE_BENCHMARK_PYTORCH=ON

# Each script runs again when it changes, or when one of its packages does.
set(RESNET
  NAME ResNet18
  TAGS fp32
  SOURCE export_resnet18.py
  DEPENDS package:torch package:safetensors
  THROUGHPUT "1 images"
  VERIFY 1e-3)

set(MINILM
  NAME MiniLM-L6-v2
  TAGS fp32 seq128
  SOURCE export_minilm.py
  SCRIPT_ARGS 128
  DEPENDS package:torch package:transformers
  THROUGHPUT "128 tokens"
  VERIFY 1e-3)

# Three functions of one file: one export, one compile and one weights file serve them all.
set(SMOLLM
  NAME SmolLM2-135M
  SOURCE export_language_model.py
  SCRIPT_ARGS HuggingFaceTB/SmolLM2-135M-Instruct 12fd25f77366fa6b3b4b768ec3050bf629380bac 32 128
  DEPENDS package:torch package:transformers
  VERIFY 1e-3)
set(PREFILL_32 ${SMOLLM} TAGS fp32 prefill32 ENTRY_FUNCTION prefill_32 THROUGHPUT "32 tokens")
set(PREFILL_128 ${SMOLLM} TAGS fp32 prefill128 ENTRY_FUNCTION prefill_128 THROUGHPUT "128 tokens")
set(DECODE ${SMOLLM} TAGS fp32 decode ENTRY_FUNCTION decode THROUGHPUT "1 tokens")

iree_mlir_benchmark_suite(
  GROUP_NAME pytorch
  MODULES "${RESNET}" "${MINILM}"
  BENCHMARK_MODES "1-thread,full-inference"
  TARGET_BACKEND llvm-cpu
  DRIVER local-sync
  BASELINES pytorch torch-compile)

iree_mlir_benchmark_suite(
  GROUP_NAME pytorch
  MODULES "${RESNET}"
  BENCHMARK_MODES "2-thread,full-inference"
  TARGET_BACKEND llvm-cpu
  DRIVER local-task
  RUNTIME_FLAGS --task_topology_group_count=2
  BASELINES pytorch torch-compile)

# Without torch-compile, which would compile the language model once for each function.
iree_mlir_benchmark_suite(
  GROUP_NAME pytorch
  MODULES "${PREFILL_32}" "${PREFILL_128}" "${DECODE}"
  BENCHMARK_MODES "1-thread,full-inference"
  TARGET_BACKEND llvm-cpu
  DRIVER local-sync
  BASELINES pytorch)
