import threading

import pytest

from iree_bench.steps.scheduler import Slots
from tests.projects import Project, execute, rule, scale_mlir


@pytest.mark.parametrize(
    ("first", "second", "together"), [(4, 6, True), (5, 6, False), (99, 1, False)]
)
def test_compiles_run_together_only_within_the_memory(first, second, together):
    slots, admitted = Slots(jobs=8, memory=10), threading.Event()

    def another():
        with slots.taken(second):
            admitted.set()

    with slots.taken(first):
        threading.Thread(target=another).start()
        assert admitted.wait(30 if together else 0.2) == together
    assert admitted.wait(30)


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_one_job_compiles_one_at_a_time_and_the_longest_first(tmp_path, generator):
    project = Project(tmp_path, generator=generator)
    project.write("short.mlir", scale_mlir())
    padding = "".join(f"  %pad{n} = arith.constant {n} : i32\n" for n in range(50))
    project.write("long.mlir", scale_mlir().replace("  return", padding + "  return"))
    busy = tmp_path / "busy"
    project.use_compiler_wrapper(before=f"mkdir {busy} || exit; sleep 0.3; rmdir {busy}")
    project.declare(rule("MODULES short.mlir long.mlir TARGET_BACKEND vmvx")).configure()
    output = execute([*project.build_command(), "-j", "1"], env=project.env)
    assert output.index("Compiled long") < output.index("Compiled short")
