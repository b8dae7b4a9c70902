"""BASELINES, VARIANTS and THROUGHPUT, from the rule to cases that run by hand."""

import json
import shutil
import subprocess

import numpy as np
import pytest

from iree_bench.results.benchmark_output import parse_benchmark_output
from iree_bench.results.runs import read_results
from iree_bench.run import measuring
from iree_bench.toolchain.kernels import Kernel
from iree_bench.tree.manifest import CaseFacts, Throughput
from iree_bench.tree.reader import open_tree
from tests.projects import Project, execute, iree_bench, rule, run_by_hand, scale_mlir
from tests.steps.test_formats import write_onnx

NET = 'MODULES "SOURCE;net.onnx;FUNCTION_INPUTS;3x16xf32;VERIFY;THROUGHPUT;3 rows"'
VMVX = "TARGET_BACKEND vmvx TARGET_ARCHITECTURE CPU"
TWO_THREADS = "DRIVER local-task RUNTIME_FLAGS --task_topology_group_count=2"
PLAIN = "Cat/net/iree-local-sync__CPU__full-inference"
BASELINE = "Cat/net/onnxruntime__CPU__full-inference"
SYNC_SUITE = f"{NET} {VMVX} DRIVER local-sync GROUP_NAME sync"


def by_hand(folder, *flags, status=0):
    command = ["sh", "-c", '$(cat tool) --flagfile=flagfile "$@"', "sh", *flags]
    return execute(command, cwd=folder, status=status)


def records(project):
    return {case.id: case for case in open_tree(project.tree).cases}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("baselines"))
    write_onnx(project.source / "net.onnx", 0.01)
    project.write("plain.mlir", scale_mlir())
    variants = 'VARIANTS O2 "--iree-opt-level=O2" bad "--iree-opt-levl=O3"'
    project.output = project.make(
        rule(f"{SYNC_SUITE} BASELINES auto {variants}")
        + rule(f"{NET} {VMVX} {TWO_THREADS} BASELINES onnxruntime litert")
        + rule(f"MODULES plain.mlir {VMVX} BASELINES auto"),
        status="fails",
    )
    return project


def test_facts_tie_variants_and_baselines_to_the_plain_case(built):
    facts = {case_id: case.facts for case_id, case in records(built).items()}
    same = {"threads": 1, "inputs": ("3x16xf32",), "throughput": Throughput(3, "rows")}
    names = ("net", "CPU", "full-inference")
    assert facts[PLAIN] == CaseFacts(*names, **same, baseline=BASELINE)
    assert facts[f"{PLAIN},O2"] == CaseFacts(
        *names, **same, variant="O2", plain=PLAIN, baseline=BASELINE
    )
    assert facts[BASELINE] == CaseFacts(*names, "onnxruntime", **same)
    assert facts["Cat/plain/iree-local-task__CPU__full-inference"].baseline == ""


def test_baseline_has_the_inputs_and_the_threads_of_its_case(built):
    case = records(built)["Cat/net/iree-local-task__CPU__full-inference"]
    assert case.facts.baseline == "Cat/net/onnxruntime__CPU__2-thread,full-inference"
    ours, theirs = built.flags(case.id), built.flags(case.facts.baseline)
    assert "--threads=2" in theirs
    assert [f for f in ours if "--input" in f] == [f for f in theirs if "--input" in f] != []


def test_bad_variant_and_unfit_baseline_lose_nothing_else(built):
    assert "Compiled net (variant O2) for vmvx" in built.output
    assert "net (variant bad) cannot be built" in built.output
    assert "Did you mean '--iree-opt-level=O3'?" in built.output
    assert 'Correct it in the variant "bad"' in built.output
    assert "LiteRT cannot run net.onnx" in built.output
    assert "Write BASELINES onnxruntime" in built.output
    failed = [case_id for case_id, case in records(built).items() if case.state != "built"]
    assert failed == [f"{PLAIN},bad", "Cat/net/litert__CPU__2-thread,full-inference"]
    assert "--iree-opt-level=O2" in iree_bench("list", built.tree, "--filter", ",O2")


def test_baseline_runs_by_hand_from_a_moved_tree(built, tmp_path):
    moved = shutil.copytree(built.tree, tmp_path / "moved = @é")
    assert "(all graph optimisations), 1 thread" in run_by_hand(moved / BASELINE)
    flags = ["--benchmark_min_time=7x", "--benchmark_repetitions=3", "--benchmark_out=out.json"]
    by_hand(moved / BASELINE, *flags, "--output=@y.npy", "--enable_output_processing")
    rows = parse_benchmark_output((moved / BASELINE / "out.json").read_bytes()).repetitions
    assert [(row.iterations, row.wall_ms > 0) for row in rows] == [(7, True)] * 3
    (expected,) = records(built)[PLAIN].expectation.outputs
    np.testing.assert_allclose(np.load(moved / BASELINE / "y.npy"), np.load(moved / expected), 1e-5)

    next(moved.rglob("*.onnx")).unlink()
    (row,) = json.loads(iree_bench("list", moved, "--filter", BASELINE, "--format=json"))["cases"]
    assert (row["state"], row["inputs"]) == ("incomplete", ["3x16xf32"])


@pytest.mark.parametrize(
    ("flag", "status", "expected"),
    [
        ("--treads=2", 2, "unrecognized arguments: --treads=2"),
        ("--input=1xf32", 2, "takes 1 input, and got 2"),
        ("--module=gone.onnx", 2, "gone.onnx: No such file"),
        ("--module=tool", 1, "onnxruntime cannot run the model: [ONNXRuntimeError]"),
        ("--device=cuda", 2, "runs only on the CPU"),
        ("--input=three", 2, "is not a tensor"),
        ("--output=y.npy", 2, "names no file"),
    ],
)
def test_tool_refuses_bad_input(built, flag, status, expected):
    assert expected in by_hand(built.tree / BASELINE, flag, status=status)


def run(tree, tmp_path):
    file, quick = tmp_path / "results.json", ("--samples=1", "--min-time=0.01")
    output = iree_bench("run", tree, "-o", file, f"--filter={PLAIN}$|{BASELINE}", *quick)
    return *read_results(file).cases, output


def test_baseline_is_checked_and_loads_three_times(built, tmp_path, monkeypatch):
    commands, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda c, **k: commands.append(c) or start(c, **k))
    monkeypatch.setattr(measuring, "_SECONDS_FOR_A_CASE", 0)
    ours, theirs, _ = run(built.tree, tmp_path)
    assert sum("iree_bench.baselines.tool" in command for command in commands) == 3
    assert ours.versus_all == [ours.versus] and ours.versus.notes == ()
    assert theirs.verification.passed and theirs.compile_ms and theirs.peak_memory_bytes
    assert theirs.startup_ms > theirs.compile_ms


@pytest.mark.parametrize(
    ("file", "damage", "expected"),
    [
        ("*.bin", lambda old: (np.frombuffer(old, "f") * 1.01).tobytes(), "Wrong answer: "),
        ("*.onnx", lambda old: old[:-9], "cannot run the model: [ONNXRuntimeError]"),
    ],
)
def test_damaged_model_gives_no_ratio_and_costs_only_its_row(
    built, tmp_path, file, damage, expected
):
    tree = shutil.copytree(built.tree, tmp_path / "tree")
    (path,) = tree.rglob(file)
    path.chmod(0o644)
    path.write_bytes(damage(path.read_bytes()))
    ours, theirs, output = run(tree, tmp_path)
    assert (ours.status, ours.versus, ours.versus_all) == ("ok", None, [])
    assert (theirs.status, theirs.samples_ms) == ("failed", [])
    assert expected in theirs.reason and expected in output
    assert "than onnxruntime" not in output


def test_baselines_stay_with_their_case_and_leave_with_the_keyword(built, tmp_path):
    project = Project(tmp_path, cache=built.cache)
    shutil.copytree(built.source, project.source, dirs_exist_ok=True)
    project.make(rule(f"{SYNC_SUITE} BASELINES auto") + rule(f"MODULES plain.mlir {VMVX}"))
    project.build("iree-benchmark-suites-plain")
    assert BASELINE in project.case_ids()
    project.make(rule(SYNC_SUITE))
    assert project.case_ids() == [PLAIN]
    assert list(project.tree.rglob("*.onnx")) == []


def test_litert_uses_xnnpack_and_gives_the_right_outputs(project, corpus):
    models = (
        f'"SOURCE;{corpus}/hello_world_float.tflite;FUNCTION_INPUTS;5x1xf32;VERIFY" '
        f'"SOURCE;{corpus}/multi_signature_model.tflite;ENTRY_FUNCTION;sub;VERIFY"'
    )
    project.make(rule(f"MODULES {models} {VMVX} BASELINES litert"))
    verified = [case for case in records(project).values() if case.facts.baseline]
    assert len(verified) == 2
    for case in verified:
        folder = project.tree / case.facts.baseline
        output = by_hand(folder, "--benchmark_min_time=0.01s", "--output=@y.npy")
        assert "XNNPACK delegate" in output
        expected = np.load(project.tree / case.expectation.outputs[0])
        np.testing.assert_allclose(np.load(folder / "y.npy"), expected, atol=1e-5)


def kernels_by_hand(folder, report):
    by_hand(folder, "--benchmark_min_time=3x", "--dispatch_statistics", f"--benchmark_out={report}")
    return list(map(Kernel.labelled, parse_benchmark_output(report.read_bytes()).dispatches_ms))


def test_onnxruntime_says_at_which_tensor_a_kernel_ends(built, tmp_path):
    (kernel,) = kernels_by_hand(built.tree / BASELINE, tmp_path / "out.json")
    assert (kernel.kind, kernel.tensors) == ("MatMul", ("y",))


@pytest.mark.slow
def test_litert_lists_its_kernels_in_order(warm_project, corpus):
    model = f"SOURCE;{corpus}/kws_ref_model.tflite"
    warm_project.make(rule(f'MODULES "{model}" TARGET_BACKEND llvm-cpu BASELINES litert'))
    kernels = kernels_by_hand(warm_project.case_folder("litert"), warm_project.folder / "out.json")
    # The model alternates plain and depthwise convolutions.
    convolutions = [k for k in kernels if {"CONV_2D", "DEPTHWISE_CONV_2D"} & set(k.ops)][:9]
    assert ["DWConv" in k.kind for k in convolutions] == [False, *[True, False] * 4]
