# Opt in with: scripts/build.sh -DIREE_BENCHMARK_ONNX=ON

# The file's batch and sequence length are dynamic; FUNCTION_INPUTS pins them.
set(MINILM
  NAME MiniLM-L6-v2
  TAGS fp32 seq128
  SOURCE "hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx"
  SHA256 759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e
  FUNCTION_INPUTS 1x128xi64,1x128xi64=1,1x128xi64=0  # Tokens, attention mask, token types.
  THROUGHPUT "128 tokens"
  VERIFY 1e-3)

iree_mlir_benchmark_suite(
  GROUP_NAME onnx
  MODULES "${MINILM}"
  BENCHMARK_MODES "1-thread,full-inference"
  TARGET_BACKEND llvm-cpu
  DRIVER local-sync
  BASELINES all)

iree_mlir_benchmark_suite(
  GROUP_NAME onnx
  MODULES "${MINILM}"
  BENCHMARK_MODES "2-thread,full-inference"
  TARGET_BACKEND llvm-cpu
  DRIVER local-task
  RUNTIME_FLAGS --task_topology_group_count=2
  BASELINES all)
