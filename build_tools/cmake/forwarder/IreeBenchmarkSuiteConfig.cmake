# Installed as <prefix>/share/cmake/IreeBenchmarkSuite, where find_package() looks. An editable
# install copies this file once, so it does nothing but find the real package.
cmake_path(SET _iree_bench_command NORMALIZE
  "${CMAKE_CURRENT_LIST_DIR}/../../../bin/iree-bench-build")
set(IREE_BENCH_COMMAND "${_iree_bench_command}" CACHE INTERNAL "")

execute_process(COMMAND "${IREE_BENCH_COMMAND}" package-dir
  OUTPUT_VARIABLE _iree_bench_package OUTPUT_STRIP_TRAILING_WHITESPACE
  RESULT_VARIABLE _iree_bench_status ENCODING UTF-8 TIMEOUT 60)
if(NOT _iree_bench_status EQUAL 0)
  message(FATAL_ERROR "${IREE_BENCH_COMMAND} does not run (${_iree_bench_status}). "
    "Install iree-benchmark-suites into that Python environment again.")
endif()
include("${_iree_bench_package}/IreeBenchmarkSuiteConfig.cmake")
