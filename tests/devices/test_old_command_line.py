"""run_benchmarks_on_android.py, with the flags that old pipelines pass."""

import json
import sys

import pytest

from iree_bench.results.runs import read_results
from tests.devices.remote import NOTES, OUR_FOLDER, settings_of, traces_in
from tests.projects import ROOT, execute
from tests.rigs.arm64 import arm64_tools

SCRIPT = ROOT / "build_tools/benchmarks/run_benchmarks_on_android.py"


@pytest.fixture
def old(suite, tmp_path):
    def run(phone, tools, *options, status=0):
        files = [f"--tmp_dir={tmp_path / 'tmp'}", "-o", tmp_path / "out.json"]
        command = [sys.executable, SCRIPT, f"--normal_benchmark_tool_dir={tools}", *files, *options]
        env = {**phone.env, "ANDROID_SERIAL": phone.serial}
        return execute([*phone.prefix, *command, suite], env=env, status=status)

    return run


@pytest.mark.slow
def test_an_arm64_case_with_pinning_and_a_trace(old, phones, tmp_path):
    phone, tarball = phones["arm"], tmp_path / "traces.tgz"
    before = settings_of(phone)
    with arm64_tools() as tools:
        tracing = [f"--traced_benchmark_tool_dir={tools.traced}", f"--capture_tarball={tarball}"]
        old(
            phone, tools.normal, *tracing, "--driver=dylib-sync", "--pin-cpu-freq", "--pin_gpu_freq"
        )

    (benchmark,) = json.loads((tmp_path / "out.json").read_text())["benchmarks"]
    device = benchmark["benchmark_info"].pop("device_info")
    assert benchmark["benchmark_info"] == {
        "model_name": "Double",
        "model_tags": ["fp32"],
        "model_source": "Cat",
        "bench_mode": ["native"],
        "runner": "iree-dylib-sync",
    }
    assert (device["model"], device["cpu_abi"]) == ("Rig Phone", "arm64-v8a")
    assert device["gpu_name"] == "Adreno (TM) 640"
    assert "asimddp" in device["cpu_features"]
    assert "date" in benchmark["context"]
    endings = {row["name"].rpartition("_")[2] for row in benchmark["results"]}
    assert {"mean", "median", "stddev"} <= endings
    (case,) = read_results(tmp_path / "out.json").cases
    assert len(case.samples_ms) == 10
    assert traces_in(tarball) == [f"{case.id}.tracy"]
    assert settings_of(phone) == before
    assert not phone.path(OUR_FOLDER).exists()
    assert not list((tmp_path / "tmp").iterdir())


def test_it_stops_at_a_failure_and_continues_from_its_folder(old, phones, tools, tmp_path):
    phone, chosen = phones["adreno"], ("--filter=little|once|odd", "--driver=vmvx-sync")

    def counts():
        cases = read_results(tmp_path / "out.json").cases
        return {case.id.rpartition("__")[2]: len(case.samples_ms) for case in cases}

    phone.path(f"{NOTES}/hang-on").write_text("Double\n")
    assert "--keep_going" in old(phone, tools, *chosen, "--timeout=1", status=1)
    assert counts() == {}
    old(phone, tools, "--filter=once|odd", "--timeout=3", "--keep_going", status=1)
    assert counts() == {"odd": 3}

    phone.path(f"{NOTES}/hang-on").write_text("Odd\n")
    (folder,) = (tmp_path / "tmp").iterdir()
    output = old(
        phone, tools, *chosen, f"--continue_from_directory={folder}", "--no-clean", "--verbose"
    )
    assert counts() == {"little-core": 3, "once": 3, "odd": 3}
    assert "Pushing Double-" in output
    assert list(phone.path(OUR_FOLDER).rglob("*.vmfb"))
