"""Which of IREE's cases share a baseline, and what VARIANTS accepts."""

from pathlib import Path

import pytest

from iree_bench.errors import InputError
from iree_bench.suite.arguments import RuleCall
from iree_bench.suite.baselines import parse_baselines
from iree_bench.suite.plan import Settings
from iree_bench.suite.planner import Planner
from iree_bench.toolchain.compiler import Compiler
from tests.projects import COMPILER

_COMPILER = Compiler(COMPILER)


def planned(*calls):
    here = Path(__file__).parent
    planner = Planner(Settings(), _COMPILER, here)
    for call in calls:
        words = f"TARGET_BACKEND llvm-cpu MODULES SOURCE https://example.com/m.onnx {call}".split()
        planner.add(RuleCall(here / "CMakeLists.txt", here, words))
    return planner.plan()


def test_cases_with_the_same_work_share_a_baseline():
    plan = planned(
        "BASELINES auto DRIVER local-sync",
        "BASELINES auto RUNTIME_FLAGS --task_topology_group_count=1",
        "BASELINES auto CONFIG wide",
    )
    names = [suite.modes[0].of_baseline for suite in plan.suites]
    assert names == ["full-inference", "full-inference", "all-thread,full-inference"]


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        (["BASELINES auto", "FUNCTION_INPUTS 2xf32 BASELINES auto CONFIG b"], "other inputs"),
        (["BASELINES auto", "CONFIG onnxruntime"], "Give another CONFIG"),
        (["CONFIG onnxruntime", "BASELINES auto"], "is a baseline's name"),
        (["BASELINES tvm"], "litert, onnxruntime, openvino, pytorch, torch-compile, jax"),
        (["BASELINES none openvino"], "either it or them"),
        (["VARIANTS --a"], "and no name"),
        (["VARIANTS a,b --a"], "cannot name a variant"),
        (["VARIANTS 2-thread --a"], "chooses cores"),
        (["VARIANTS a --a A --b"], "twice"),
        (["VARIANTS a -o=x"], 'In the variant "a"'),
        (["BENCHMARK_MODES m m,a VARIANTS a --a"], "is also made by"),
    ],
)
def test_refusals(calls, expected):
    with pytest.raises(InputError, match=expected):
        planned(*calls)


@pytest.mark.parametrize(
    ("word", "driver", "expected"),
    [
        ("Torch-Compile", "cuda", ("torch-compile",)),
        ("all", "cuda", ("all",)),
        ("auto", "vulkan", ()),
        ("none", "local-sync", ()),
    ],
)
def test_baselines_follow_the_driver(word, driver, expected):
    assert parse_baselines([word], driver) == expected


@pytest.mark.parametrize(("word", "driver"), [("openvino", "cuda"), ("jax", "vulkan")])
def test_named_baseline_on_a_device_that_it_lacks_is_refused(word, driver):
    with pytest.raises(InputError, match="runs on the CPU"):
        parse_baselines([word], driver)


def test_variant_s_flags_come_last_and_xfail_can_name_it():
    cpu = "--iree-llvmcpu-target-cpu"
    plan = planned(f"TRANSLATION_FLAGS --a VARIANTS AVX2 {cpu}=haswell --b XFAIL m,AVX2 why")
    plain, variant = plan.modules
    assert plain.flags[2:] == (f"{cpu}=host", "--a")
    assert variant.flags[2:] == ("--a", f"{cpu}=haswell", "--b")
    assert (plain.expected_failure, variant.expected_failure) == ("", "why")
