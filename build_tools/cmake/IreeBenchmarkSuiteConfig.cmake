# The CMake side of iree-benchmark-suites. The rule only records its arguments; the planner checks
# them once, at the end of configuration. The keywords are described in docs/rule.md.
include_guard(GLOBAL)

if(CMAKE_VERSION VERSION_LESS 3.21)
  message(FATAL_ERROR "IreeBenchmarkSuite needs CMake 3.21 or later; this is ${CMAKE_VERSION}. "
    "The Python package brings one: activate its environment, or run: pip install cmake")
endif()
cmake_policy(VERSION 3.21)

if("${CMAKE_SOURCE_DIR}${CMAKE_BINARY_DIR}" MATCHES ";")
  message(FATAL_ERROR "${CMAKE_SOURCE_DIR} or ${CMAKE_BINARY_DIR} has a semicolon, at which CMake "
    "splits a path. Rename that folder, or choose another.")
endif()

# Searches the .venv of a checkout, then the environment that holds this file, then PATH.
find_program(IREE_BENCH_COMMAND iree-bench-build
  HINTS "${CMAKE_CURRENT_LIST_DIR}/../../.venv/bin" "${CMAKE_CURRENT_LIST_DIR}/../../../../../bin"
  NO_CMAKE_FIND_ROOT_PATH)
mark_as_advanced(IREE_BENCH_COMMAND)
if(NOT EXISTS "${IREE_BENCH_COMMAND}")
  unset(IREE_BENCH_COMMAND CACHE)
  message(FATAL_ERROR "The Python package iree-benchmark-suites was not found. Run "
    "scripts/build.sh, or `pip install .` in its checkout and activate that environment.")
endif()

# Declares a cache variable that defaults to the environment variable of the same name.
function(_iree_bench_setting name type default description)
  if(NOT "$ENV{${name}}" STREQUAL "")
    set(default "$ENV{${name}}")
    # A value that overrides the environment from the start is meant, and gets no warning.
    if(DEFINED ${name} AND NOT "${${name}}" STREQUAL default AND NOT _IREE_BENCH_CONFIGURED)
      set(_IREE_BENCH_OVERRIDDEN ${_IREE_BENCH_OVERRIDDEN} ${name} CACHE INTERNAL "")
    endif()
  endif()
  set(${name} "${default}" CACHE ${type} "${description}")
  set_property(GLOBAL APPEND PROPERTY IREE_BENCH_SETTINGS ${name})
endfunction()

# The same for a URL, whose credentials must stay out of CMakeCache.txt.
function(_iree_bench_url_setting name description)
  _iree_bench_setting(${name} STRING "" "${description}")
  string(REGEX REPLACE "://([^/]*|[^/@:]*:[0-9]*[^0-9/@][^@]*)@" "://" public "$CACHE{${name}}")
  string(REGEX REPLACE "(://[^?]*)\\?.*" "\\1" public "${public}")
  if(NOT public STREQUAL "$CACHE{${name}}" AND NOT "$CACHE{${name}}" STREQUAL "$ENV{${name}}")
    message(WARNING "The credentials in ${name} are not kept. Put the whole URL in the "
      "environment variable ${name} when you build.")
  endif()
  set_property(CACHE ${name} PROPERTY VALUE "${public}")
endfunction()

_iree_bench_setting(IREE_BUILD_BENCHMARKS BOOL ON "Define the benchmark suite targets")
_iree_bench_setting(IREE_HOST_BIN_DIR PATH "" "Your own build of the IREE tools")
_iree_bench_setting(IREE_BENCHMARK_COMPILE_FLAGS STRING "" "Flags added to every compile")
_iree_bench_setting(IREE_BENCHMARK_CACHE_DIR PATH "" "The cache shared by build directories")
_iree_bench_setting(IREE_BENCHMARK_CACHE_SIZE STRING "" "The size limit of that cache, as 20GB")
_iree_bench_url_setting(IREE_BENCHMARK_MIRROR "A folder or URL tried before each download")
_iree_bench_url_setting(IREE_BENCHMARK_REMOTE_CACHE "A bucket or HTTP server to share compiles")
_iree_bench_setting(IREE_BENCHMARK_REMOTE_CACHE_READ_ONLY BOOL OFF "Never write to that cache")
_iree_bench_url_setting(IREE_BENCHMARK_REMOTE_EXECUTOR "A Remote Execution API cluster")
set(_IREE_BENCH_CONFIGURED TRUE CACHE INTERNAL "")

# Appends one record of three fields. ASCII's separators cannot clash with what users write.
function(_iree_bench_record first second third)
  string(ASCII 30 record)
  string(ASCII 31 field)
  set_property(GLOBAL APPEND_STRING PROPERTY IREE_BENCH_DECLARATIONS
    "${first}${field}${second}${field}${third}${record}")
endfunction()

foreach(_iree_bench_rule IN ITEMS iree_mlir_benchmark_suite iree_benchmark_suite)
  function(${_iree_bench_rule})
    # PARSE_ARGV escapes the semicolons inside an argument, which keeps each model record whole.
    cmake_parse_arguments(PARSE_ARGV 0 rule "" "" "")
    _iree_bench_record(
      "${CMAKE_CURRENT_LIST_FILE}" "${CMAKE_CURRENT_SOURCE_DIR}" "${rule_UNPARSED_ARGUMENTS}")
  endfunction()
endforeach()

# Every target runs the same command. It decides from file contents, not dates, what is left to do.
# The last argument is the folder of the project's own iree-compile target, or empty.
function(_iree_bench_target target)
  add_custom_target(${target}
    COMMAND "${IREE_BENCH_COMMAND}" build "${CMAKE_BINARY_DIR}" ${target}
      "$<GENEX_EVAL:$<TARGET_PROPERTY:iree-benchmark-suites,IREE_BENCH_BUILT_TOOLS>>"
    COMMENT "Checking ${target}"
    USES_TERMINAL VERBATIM)
endfunction()

# These exist from the start, so that add_dependencies can name them.
function(_iree_bench_main_targets)
  if(IREE_BUILD_BENCHMARKS AND NOT TARGET iree-benchmark-suites)
    _iree_bench_target(iree-benchmark-suites)
    _iree_bench_target(iree-benchmark-import-models)
  endif()
endfunction()

# Ninja builds a command's output by its name too, at a quarter of the cost of a target.
function(_iree_bench_light_targets names tools dependencies)
  foreach(name IN LISTS names)
    add_custom_command(OUTPUT "${CMAKE_BINARY_DIR}/${name}"
      COMMAND "${IREE_BENCH_COMMAND}" build "${CMAKE_BINARY_DIR}" ${name} ${tools}
      COMMENT "Checking ${name}"
      USES_TERMINAL VERBATIM)
  endforeach()
  list(TRANSFORM names PREPEND "${CMAKE_BINARY_DIR}/")
  add_custom_target(iree-benchmark-further-targets DEPENDS ${names})
  if(dependencies)
    add_dependencies(iree-benchmark-further-targets ${dependencies})
  endif()
endfunction()

# Finds out whether the compiler comes from this project, and has it built before the suites.
function(_iree_bench_use_built_tools)
  cmake_path(ABSOLUTE_PATH IREE_HOST_BIN_DIR NORMALIZE OUTPUT_VARIABLE folder)
  cmake_path(IS_PREFIX CMAKE_BINARY_DIR "${folder}" NORMALIZE is_built_here)
  if(NOT IREE_HOST_BIN_DIR)
    set(is_built_here FALSE)
    if(TARGET iree-compile)
      get_target_property(type iree-compile TYPE)
      get_target_property(is_imported iree-compile IMPORTED)
      if(type STREQUAL "EXECUTABLE" AND (is_imported OR NOT CMAKE_CROSSCOMPILING))
        set(is_built_here TRUE)
        set_property(TARGET iree-benchmark-suites
          PROPERTY IREE_BENCH_BUILT_TOOLS "$<TARGET_FILE_DIR:iree-compile>")
      else()
        message(WARNING "The benchmark suites use the wheel's compiler: the target iree-compile "
          "is no executable for this machine. Name the compiler's folder in IREE_HOST_BIN_DIR.")
      endif()
    endif()
  endif()
  foreach(tool IN ITEMS iree-compile iree-benchmark-module iree-run-module)
    if(is_built_here AND TARGET ${tool})
      add_dependencies(iree-benchmark-suites ${tool})
    endif()
  endforeach()
  get_target_property(dependencies iree-benchmark-suites MANUALLY_ADDED_DEPENDENCIES)
  if(is_built_here OR (IREE_HOST_BIN_DIR AND dependencies))
    _iree_bench_record("" builds_compiler TRUE)
  endif()
endfunction()

function(_iree_bench_add_targets)
  include("${CMAKE_BINARY_DIR}/iree-bench/targets.cmake")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${files_read}")
  get_property(tools TARGET iree-benchmark-suites PROPERTY IREE_BENCH_BUILT_TOOLS)
  get_property(dependencies TARGET iree-benchmark-suites PROPERTY MANUALLY_ADDED_DEPENDENCIES)
  if(further_targets AND CMAKE_GENERATOR STREQUAL "Ninja")
    _iree_bench_light_targets("${further_targets}" "${tools}" "${dependencies}")
    set(further_targets "")
  endif()
  foreach(target IN LISTS first_targets further_targets)
    _iree_bench_target(${target})
  endforeach()
  if(dependencies)
    foreach(target IN LISTS first_targets further_targets ITEMS iree-benchmark-import-models)
      add_dependencies(${target} ${dependencies})
    endforeach()
  endif()
endfunction()

function(_iree_bench_plan)
  set(exported "$ENV{IREE_BUILD_BENCHMARKS}")
  if(NOT exported STREQUAL "" AND NOT "IREE_BUILD_BENCHMARKS" IN_LIST _IREE_BENCH_OVERRIDDEN AND
     ((exported AND NOT IREE_BUILD_BENCHMARKS) OR (IREE_BUILD_BENCHMARKS AND NOT exported)))
    message(WARNING "IREE_BUILD_BENCHMARKS is exported, but ignored. To take that value, run: "
      "cmake -UIREE_BUILD_BENCHMARKS ${CMAKE_BINARY_DIR}")
  endif()
  if(NOT IREE_BUILD_BENCHMARKS)
    file(REMOVE "${CMAKE_BINARY_DIR}/iree-bench/plan.msgpack")
    return()
  endif()
  _iree_bench_main_targets()
  _iree_bench_use_built_tools()
  _iree_bench_record("" overridden "${_IREE_BENCH_OVERRIDDEN}")
  get_property(settings GLOBAL PROPERTY IREE_BENCH_SETTINGS)
  foreach(name IN LISTS settings)
    _iree_bench_record("" ${name} "${${name}}")
  endforeach()
  get_property(declarations GLOBAL PROPERTY IREE_BENCH_DECLARATIONS)
  file(WRITE "${CMAKE_BINARY_DIR}/iree-bench/declarations" "${declarations}")

  execute_process(COMMAND "${IREE_BENCH_COMMAND}" plan "${CMAKE_SOURCE_DIR}" "${CMAKE_BINARY_DIR}"
    RESULT_VARIABLE status ERROR_VARIABLE problem ENCODING UTF-8 TIMEOUT 600)
  # CMake wraps a message again unless its lines are indented.
  string(REPLACE "\n" "\n " indented " ${problem}")
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "The benchmark suites cannot be planned:\n${indented}")
  elseif(NOT problem STREQUAL "")
    message(WARNING "${indented}")
  endif()
  _iree_bench_add_targets()
endfunction()

_iree_bench_main_targets()
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _iree_bench_plan)
