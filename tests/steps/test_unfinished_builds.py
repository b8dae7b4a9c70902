"""A build that does not reach its end never passes the tree of the one before as its own."""

import pytest

from iree_bench.errors import BenchError
from iree_bench.workflows.building import build_project
from tests.projects import constant_mlir, iree_bench, rule

SUITE = rule("MODULES a.mlir TARGET_BACKEND vmvx")


def test_a_killed_build_does_not_time_the_earlier_model(project):
    project.use_compiler_wrapper("""grep -q 'constant 3' "$1" && kill -9 $PPID && exit""")
    arguments = (
        "run",
        project.write("a.mlir", constant_mlir(2)),
        "--samples=1",
        "--min-time=0.001",
    )
    assert "1 ok" in iree_bench(*arguments, env=project.env)
    project.write("a.mlir", constant_mlir(3))
    output = iree_bench(*arguments, env=project.env, status=1)
    assert "stopped before it had built the suites" in output
    assert "1 ok" not in output


def test_a_target_that_fails_ahead_of_the_suites_is_an_error(project):
    def build():
        cache = f"IREE_BENCHMARK_CACHE_DIR={project.cache}"
        return build_project(project.source, project.build_dir, definitions=[cache])

    project.write("a.mlir", constant_mlir())
    project.declare(SUITE)
    assert build().ok
    project.declare(
        f"{SUITE}add_custom_target(tools COMMAND cmake -E cat missing.txt)\n"
        "add_dependencies(iree-benchmark-suites tools)\n"
    )
    with pytest.raises(BenchError, match=r"(?s)stopped before.*missing\.txt"):
        build()
    project.declare(SUITE)
    assert build().ok
