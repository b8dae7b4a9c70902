"""The rule inside a larger project, and settings that come too late."""

import shutil

import pytest

from iree_bench.suite import configure
from iree_bench.suite.plan import read_plan
from tests.projects import COMPILER, ROOT, Project, constant_mlir, execute, iree_bench, rule
from tests.rigs import require_program, write_script

SUITE = rule("MODULES a.mlir TARGET_BACKEND vmvx")
COPIED_COMPILER = """
set(IREE_HOST_BIN_DIR "{folder}")
add_custom_target(tools COMMAND ${{CMAKE_COMMAND}} -E copy
  "${{CMAKE_SOURCE_DIR}}/tool" "${{IREE_HOST_BIN_DIR}}/iree-compile")
add_dependencies(iree-benchmark-suites tools)
"""
FORWARDING_COMPILER = f"""#include <unistd.h>
int main(int count, char **words) {{ words[0] = "{COMPILER}"; return execv(words[0], words); }}
"""


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, generator="Ninja")
    project.write("a.mlir", constant_mlir())
    return project


def states(project):
    return [case["state"] for case in project.manifest()["cases"]]


def test_this_checkout_as_a_subdirectory_adds_no_suite(project):
    header = "cmake_minimum_required(VERSION 3.21)\nproject(p NONE)\n"
    project.write("CMakeLists.txt", f"{header}add_subdirectory([[{ROOT}]] suites)\n{SUITE}")
    assert "1 case, 1 module" in project.configure()


def test_compiler_that_a_dependency_makes(project):
    write_script(project.source / "tool", f'exec "{COMPILER}" "$@"')
    old_suite = rule("MODULES a.mlir TARGET_BACKEND vmvx TRANSLATION_FLAGS --iree-input-type=mhlo")
    project.declare(COPIED_COMPILER.format(folder=project.folder / "out") + old_suite).configure()
    assert "1 compiled" in project.build("iree-benchmark-suites-a")


def test_target_named_iree_compile_is_built_and_used(tmp_path):
    require_program("cc")
    project = Project(tmp_path, generator="Unix Makefiles")
    project.write("a.mlir", constant_mlir())
    project.write("tools/main.c", FORWARDING_COMPILER)
    project.write("tools/CMakeLists.txt", "add_executable(iree-compile main.c)")
    project.make(f"{SUITE}enable_language(C)\nadd_subdirectory(tools EXCLUDE_FROM_ALL)")
    used = (project.build_dir / "iree-bench/tools.json").read_text()
    assert str(project.build_dir / "tools/iree-compile") in used


def test_names_past_the_full_targets_can_be_built(project):
    last = configure._MAX_FULL_TARGETS
    records = " ".join(f'"NAME;m.{n};SOURCE;a.mlir"' for n in range(last + 1))
    project.declare(rule(f"MODULES {records} TARGET_BACKEND vmvx")).configure()
    project.build(f"iree-benchmark-suites-m.{last}")
    assert [case.split("/")[1] for case in project.case_ids()] == [f"m.{last}"]


def test_build_that_fails_as_a_whole_leaves_no_case_to_pass(tmp_path):
    project = Project(tmp_path)
    project.write("a.mlir", constant_mlir())
    project.use_compiler_wrapper()
    compiler = project.folder / "tools/iree-compile"
    body = SUITE + rule('MODULES "NAME;b;SOURCE;a.mlir" TARGET_BACKEND vmvx')
    project.make(body)
    base = shutil.copytree(project.tree, project.folder / "base")

    working = compiler.read_text()
    write_script(compiler, "kill -SEGV $$")
    project.build(status="fails")
    assert "failed as a whole" in iree_bench("compare", base, project.tree, status=1)
    compiler.write_text(working)
    assert "0 compiled" in project.build("iree-benchmark-suites-a")
    assert states(project) == ["built", "built"]

    project.declare(body + rule("MODULES missing.mlir")).build(status="fails")
    assert states(project) == ["failed", "failed"]
    assert project.case_ids() == []


def test_setting_that_is_exported_too_late_gets_a_warning_whose_advice_works(project):
    project.env["IREE_BENCHMARK_CACHE_SIZE"] = "1GB"
    assert "ignored" not in project.declare(SUITE).configure("-DIREE_BENCHMARK_CACHE_SIZE=2GB")
    project.use_compiler_wrapper()
    project.env["IREE_BENCHMARK_COMPILE_FLAGS"] = "--iree-opt-level=O1"
    project.env["IREE_BENCHMARK_MIRROR"] = "mirror"  # The build does read this one.
    assert project.configure().count("but ignored") == 2
    output = project.build("iree-benchmark-import-models")
    remedies = [line.split("run: ")[1] for line in output.splitlines() if "but ignored" in line]
    assert len(remedies) == 2
    execute(["sh", "-c", " && ".join(remedies)], env=project.env)
    assert "ignored" not in project.build()
    assert "--iree-opt-level=O1" in project.take_compiles()[0]

    project.env["IREE_BUILD_BENCHMARKS"] = "OFF"
    assert "IREE_BUILD_BENCHMARKS is exported, but ignored" in project.configure()


def test_edited_response_file_is_planned_again(project):
    project.write("my ${x}.rsp", "--iree-rocm-target=gfx942")
    project.declare(rule("MODULES a.mlir TARGET_BACKEND rocm TRANSLATION_FLAGS [[@my ${x}.rsp]]"))
    project.configure()
    project.write("my ${x}.rsp", "--iree-rocm-target=gfx90a")
    project.build("iree-benchmark-import-models")
    assert "gfx90a" in read_plan(project.build_dir).suites[0].first_case_id
