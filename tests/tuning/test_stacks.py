"""A dispatch that really needs a large stack, in a suite."""

from tests.projects import rule, run_by_hand

LIMIT = "--iree-llvmcpu-stack-allocation-limit"
# The sums that it does not return lie on the stack.
RUNNING_SUM = """func.func @main(%x: tensor<150000xf32>) -> tensor<f32> {
  %r = flow.dispatch.region -> (tensor<f32>) {
    %e = tensor.empty() : tensor<150000xf32>
    %z = tensor.empty() : tensor<f32>
    %s:2 = iree_linalg_ext.scan dimension(0) inclusive(true) ins(%x : tensor<150000xf32>)
        outs(%e, %z : tensor<150000xf32>, tensor<f32>) {
    ^bb0(%a: f32, %b: f32):
      %sum = arith.addf %a, %b : f32
      iree_linalg_ext.yield %sum : f32
    } -> tensor<150000xf32>, tensor<f32>
    flow.return %s#1 : tensor<f32>
  }
  return %r : tensor<f32>
}
"""


def test_error_names_the_limit_and_a_case_on_threads_gets_its_stack(warm_project):
    project, suite = warm_project, "MODULES a.mlir TARGET_BACKEND llvm-cpu"
    project.write("a.mlir", RUNNING_SUM)
    output = project.make(
        rule(f"{suite} DRIVER local-task VARIANTS large {LIMIT}=1mib")
        + rule(f"{suite} DRIVER local-sync TRANSLATION_FLAGS {LIMIT}=1mib")
        + rule(
            f"{suite} DRIVER local-task TRANSLATION_FLAGS {LIMIT}=1mib BENCHMARK_MODES own "
            "RUNTIME_FLAGS --task_worker_stack_size=4000000"
        ),
        status="fails",
    )
    assert f"add the compile flag {LIMIT}=1048576." in output
    run_by_hand(project.case_folder("large"))
    for part, sizes in (("large", ["2097152"]), ("local-sync", []), ("own", ["4000000"])):
        stacks = [flag for flag in project.flags(part) if "stack" in flag]
        assert stacks == [f"--task_worker_stack_size={size}" for size in sizes]
