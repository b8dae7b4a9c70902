"""`iree-bench run` on the host, with the real runtime."""

import json
import shutil
import signal
import subprocess

import numpy as np
import pytest

from tests.projects import BIN, RUNTIME, by_model, environment, iree_bench
from tests.rigs import wait_for_end, wait_until, write_script
from tests.rigs.arm64 import arm64_tools
from tests.rigs.vulkan import lavapipe

QUICK = ("--samples=2", "--min-time=0.01")
TOOL = RUNTIME / "iree-benchmark-module"


@pytest.fixture
def tree(many_targets, tmp_path):
    """A moved copy, under an awkward name."""
    return shutil.copytree(many_targets.tree, tmp_path / "moved é $x")


def folder_of(tree, name):
    (folder,) = (tree / "Cat" / name).iterdir()
    return folder


def run(tree, *options, **expectations):
    output = iree_bench("run", tree, *QUICK, *options, **expectations)
    return by_model(tree / "results.json"), output


def edit_flagfile(tree, name, old, new):
    flagfile = folder_of(tree, name) / "flagfile"
    assert old in flagfile.read_text()
    flagfile.write_text(flagfile.read_text().replace(old, new))


def test_runs_what_suits_the_machine_and_says_why_not_the_rest(tree):
    with lavapipe() as env:
        cases, output = run(tree, "--dispatch-times", "--commit=abc", env=env)
    measured = {name for name, case in cases.items() if case["status"] == "ok"}
    assert measured == {"host", "portable", "by-run-module", "vulkan"}
    for name in measured:
        assert len(cases[name]["samples_ms"]) == 2
        assert cases[name]["verification"]["passed"]
    assert "for arm_64 CPUs" in cases["arm"]["reason"]
    assert "for Adreno GPUs" in cases["adreno"]["reason"]
    assert "hip driver" in cases["rocm"]["reason"]
    assert "CPU features" in cases["matmul"]["reason"]
    assert "4 ok, 4 skipped" in output

    assert (
        0
        < sum(cases["vulkan"]["dispatches_ms"].values())
        <= max(cases["vulkan"]["samples_ms"]) * 1.0001
    )
    host = cases["host"]
    assert len(host["cores"]) == 1
    assert 1e6 < host["peak_memory_bytes"] < 25e6  # The tool's own, and not that of our Python.
    assert ["main_dispatch_0" in name for name in host["dispatches_ms"]] == [True]
    assert cases["by-run-module"]["timed"] == "process"
    results = json.loads((tree / "results.json").read_text())
    assert results["commit"] == "abc"
    assert results["tools"]["runtime"] in results["tools"]["compiler"]
    assert "llvmpipe" in results["machine"]["gpus"][0]


def test_arm64_case_verifies_under_an_emulator(tree):
    with arm64_tools() as tools:
        options = ("--filter=Cat/(arm|host)", "--tool-dir", tools.normal)
        cases, _ = run(tree, *options, "--launcher", " ".join(tools.launcher))
        assert "was built for arm_64" in iree_bench("run", tree, *options, status=3)
    assert cases["arm"]["verification"]["passed"]
    assert cases["host"]["status"] == "skipped"


def test_wrong_answer_fails_untimed_and_the_run_goes_on(tree):
    edit_flagfile(tree, "host", "1 2 3 4", "1 2 3.25 4")
    cases, output = run(tree, "--filter=host|portable", status=1)
    assert (cases["host"]["status"], cases["host"]["samples_ms"]) == ("failed", [])
    assert "error of 0.0833, is at [2]: 6.5 where EXPECTED_OUTPUTS says 6" in output
    assert cases["portable"]["status"] == "ok"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("4xf32=1 2 3 4", "5xf32", "shape dimension 0 mismatch"),
        ("--device", "--divice=1\n--device", "'divice' not recognized"),
        ("local-sync", "local-synk", "Did you mean local-sync?"),
        ("local-sync", "vulkan", "compiled for llvm-cpu, which vulkan cannot run"),
        ("local-sync", "local-sync://3", "has no device 3"),
        ("vmfb/", "gone/", "is missing"),
    ],
)
def test_broken_case_fails_with_its_cause(tree, old, new, expected):
    edit_flagfile(tree, "host", old, new)
    cases, _ = run(tree, "--filter=host", status=1)
    assert expected in cases["host"]["reason"]


def test_exit_status_0_without_a_measurement_is_a_failure(tree):
    (tree / "manifest.json").unlink()  # What is left is a tree as one makes by hand.
    edit_flagfile(tree, "host", "--function=main\n", "")
    cases, _ = run(tree, "--filter=host", status=1)
    assert "measured nothing" in cases["host"]["reason"]


def test_files_saved_on_windows_run_the_same(tree):
    before, _ = run(tree, "--filter=host")
    for file in folder_of(tree, "host").iterdir():
        file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    after, _ = run(tree, "--filter=host")
    assert after["host"]["fingerprint"] == before["host"]["fingerprint"]


def test_each_bad_input_has_its_own_message(tree, tmp_path):
    assert "matches no case" in iree_bench("run", tree, "--filter=nothing", status=2)
    assert "not a regular expression" in iree_bench("run", tree, "--filter=(", status=2)
    assert "is not a shard" in iree_bench("run", tree, "--shard=0/2", status=2)
    assert "holds no benchmark suites" in iree_bench("run", tmp_path, status=2)
    assert "Nothing was measured" in iree_bench("run", tree, "--filter=arm", status=1)
    assert "is not in" in iree_bench("run", tree, "--tool-dir", tmp_path, status=3)

    (folder_of(tree, "portable") / "tool").write_text("iree-other-tool\n")
    cases, _ = run(tree, "--filter=host|portable", status=3)
    assert "The tool iree-other-tool is not in" in cases["portable"]["reason"]
    assert cases["host"]["status"] == "ok"

    (module,) = tree.glob("Cat/vmfb/host-*")
    module.write_bytes(module.read_bytes()[:-100])
    assert "is damaged" in run(tree, "--filter=host", status=1)[1]

    (tree / "manifest.json").write_text('{"format": 99}')
    assert "Upgrade iree-benchmark-suites" in iree_bench("run", tree, status=2)


@pytest.fixture
def hanging_tools(tmp_path):
    """The real tool, but for the VMVX case, which hangs in a child while `hang` exists."""
    (tmp_path / "hang").touch()
    write_script(
        tmp_path / "tools/iree-benchmark-module",
        f"case $1 in --flagfile=*) echo x >>{tmp_path}/launches\n"
        f'  if [ -e {tmp_path}/hang ] && grep -q local-task "${{1#*=}}"; then\n'
        f"    sleep 300 & echo $! >{tmp_path}/pid; wait; fi;; esac\n"
        f'exec {TOOL} "$@"',
    )
    return ("--tool-dir", tmp_path / "tools", "--filter=host|portable")


def test_hanging_case_times_out(tree, tmp_path, hanging_tools):
    cases, _ = run(tree, *hanging_tools, "--timeout=4", status=1)
    assert [case["status"] for case in cases.values()] == ["ok", "timeout"]
    wait_for_end(int((tmp_path / "pid").read_text()))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_keeps_finished_cases_and_resume_does_the_rest(
    tree, tmp_path, hanging_tools, how
):
    command = [BIN / "iree-bench", "run", tree, *QUICK, *hanging_tools]
    with subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text(), "a hang")
        process.send_signal(how)
        assert "--resume" in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    wait_for_end(int((tmp_path / "pid").read_text()))
    (first,) = by_model(tree / "results.json").values()

    (tmp_path / "hang").unlink()
    cases, _ = run(tree, *hanging_tools, "--resume")
    assert cases["host"] == first
    assert cases["portable"]["status"] == "ok"

    edit_flagfile(tree, "host", "1 2 3 4", "1 2 3 4.0")
    again, _ = run(tree, *hanging_tools, "--resume")
    assert again["host"]["samples_ms"] != first["samples_ms"]
    assert again["portable"] == cases["portable"]

    edit_flagfile(tree, "host", "4.0", "4")  # Out of date, and outside the filter.
    assert run(tree, *hanging_tools, "--filter=portable", "--resume")[0].keys() == {"portable"}


def test_run_that_measures_nothing_keeps_the_default_file(tree):
    cases, _ = run(tree, "--filter=host")
    assert run(tree, "--filter=arm", status=1)[0] == cases


def test_shards_merge_into_the_whole(tree, tmp_path):
    shards = [tmp_path / f"{n}.json" for n in (1, 2)]
    for n, shard in enumerate(shards, 1):
        iree_bench("run", tree, *QUICK, "--filter=arm|host|portable", f"--shard={n}/2", "-o", shard)
    iree_bench("merge", *shards, "-o", tmp_path / "all.json")
    assert not by_model(shards[0]).keys() & by_model(shards[1]).keys()
    assert by_model(tmp_path / "all.json") == by_model(shards[0]) | by_model(shards[1])
    assert len(by_model(tmp_path / "all.json")) == 3

    assert "Shard 2/2 is missing" in iree_bench("merge", shards[0], "-o", tmp_path / "x", status=2)
    assert "is shard 1/2" in iree_bench("compare", tmp_path / "all.json", shards[0], status=2)
    assert "Passed: 3 identical" in iree_bench("compare", *[tmp_path / "all.json"] * 2)

    other = json.loads(shards[1].read_text())
    other["machine"]["cpu"] = "Another CPU"
    shards[1].write_text(json.dumps(other))
    assert "not shards of one run" in iree_bench("merge", *shards, "-o", tmp_path / "x", status=2)


def test_damaged_reference_is_named(tree):
    (reference,) = tree.glob("Cat/data/*.npy")
    np.save(reference, np.zeros(5))
    assert "has the shape (4,)" in run(tree, "--filter=host", status=1)[1]
    reference.write_bytes(b"")
    assert "missing or damaged" in run(tree, "--filter=host", status=1)[1]


def test_runtime_whose_benchmark_tool_writes_no_outputs_still_verifies(tree, tmp_path):
    tools = tmp_path / "tools"
    write_script(tools / TOOL.name, f'{TOOL} "$@" && rm -f output*.npy')
    options = ("--filter=host", "--tool-dir", tools)
    assert "older than IREE 3.12" in run(tree, *options, status=1)[1]
    (tools / "iree-run-module").symlink_to(RUNTIME / "iree-run-module")
    assert run(tree, *options)[0]["host"]["verification"]["passed"]
    edit_flagfile(tree, "host", "1 2 3 4", "1 2 3 5")
    assert "Wrong answer" in run(tree, *options, status=1)[1]
