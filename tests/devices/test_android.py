"""Running on phones, through real adb and adbd."""

import json
import os
import signal

import pytest

from iree_bench.devices.adb import choose_phone
from iree_bench.errors import BenchError
from tests.devices.remote import (
    NOTES,
    ODD_NAME,
    OUR_FOLDER,
    PhoneRuns,
    ending_of,
    is_sleeping,
    run_arguments,
    settings_of,
)
from tests.projects import iree_bench
from tests.rigs import wait_until

PIN = ("--pin-cpu-freq", "--pin-gpu-freq")
GOVERNOR = "sys/devices/system/cpu/cpu7/cpufreq/scaling_governor"


@pytest.fixture
def on(phones, suite, tools, tmp_path):
    return lambda name, tools=tools: PhoneRuns(phones[name], suite, tools, tmp_path)


def test_each_case_runs_its_own_tool_or_is_skipped_with_the_reason(on):
    runs = on("adreno")
    runs.run("once|odd|native|gpu")
    results = runs.results()
    assert results["once"]["verification"]["passed"]
    assert results["once"]["timed"] == "process"
    lines = runs.phone.read(f"{NOTES}/arguments").splitlines()
    plain = [line for line in lines if line.startswith("iree-run-module")]
    assert plain
    assert not any("--benchmark_" in line for line in plain)
    assert results["odd"]["status"] == "ok"
    assert ODD_NAME in results["odd"]["id"]
    assert "for arm_64 CPUs" in results["native"]["reason"]
    assert "for Mali GPUs, and this one is Adreno (TM) 640" in results["gpu"]["reason"]
    assert results["odd"]["conditions"] == {
        "temperature_c": 35,
        "cpu0_mhz": 1785.6,
        "cpu4_mhz": 2419.2,
        "gpu_mhz": 257,
    }


@pytest.mark.parametrize(
    ("name", "clusters"),
    [("mali", [4, 3, 1]), pytest.param("adreno", [4, 4], marks=pytest.mark.slow)],
)
def test_cores_come_from_the_topology(on, name, clusters):
    runs = on(name)
    known = len(runs.phone.taskset_masks())
    runs.run("core")
    assert list(map(len, json.loads(runs.output.read_text())["machine"]["clusters"])) == clusters
    cores = {mode: case["cores"] for mode, case in runs.results().items()}
    assert cores == {"big-core": [7], "little-core": [3], "4-thread,big-core": [4, 5, 6, 7]}
    assert set(runs.phone.taskset_masks()[known:]) == {"80", "8", "f0"}


def test_only_missing_or_damaged_files_are_pushed_and_only_ours_are_cleaned(on):
    runs = on("adreno")
    folder = runs.phone.path(OUR_FOLDER)

    def stamps():
        return {path: path.stat().st_ino for path in folder.rglob("*") if path.is_file()}

    runs.run("once")
    first = stamps()
    (module,) = folder.rglob("*.vmfb")
    runs.run("once")
    assert stamps() == first

    content = module.read_bytes()
    module.write_bytes(bytes(len(content)))
    runs.run("once")
    assert module.read_bytes() == content
    assert [path for path, stamp in stamps().items() if stamp != first[path]] == [module]

    theirs = {folder / "notes.txt", folder / "files/model.vmfb"}
    for path in theirs:
        path.touch()
    runs.run("once", "--clean")
    assert set(stamps()) == theirs


@pytest.mark.parametrize(
    ("name", "stop", "pinned"),
    [
        ("adreno", signal.SIGINT, {"sys/class/kgsl/kgsl-3d0/devfreq/min_freq": "585000000"}),
        ("mali", signal.SIGTERM, {"sys/devices/platform/1c500000.mali/power_policy": "always_on"}),
    ],
)
def test_an_interrupt_restores_frequencies_and_kills_the_case(on, name, stop, pinned):
    runs = on(name)
    runs.phone.write(GOVERNOR, "powersave")
    before = settings_of(runs.phone)
    with runs.hung("odd", *PIN) as process:
        assert {GOVERNOR: "performance", **pinned}.items() <= settings_of(runs.phone).items()
        # A terminal signals the whole group, and a CI system only the first process.
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        assert ending_of(process)[0] == 130
    assert settings_of(runs.phone) == before
    assert not is_sleeping(runs.phone)


def test_the_phone_restores_itself_when_the_runner_is_killed(on):
    runs = on("adreno")
    before = settings_of(runs.phone)
    with runs.hung("odd", *PIN):
        assert "Another run has pinned" in runs.run("once", *PIN, "--clean", status=3)
        assert list(runs.phone.path(OUR_FOLDER).rglob("*.vmfb"))
        assert settings_of(runs.phone)[GOVERNOR] == "performance"
    wait_until(lambda: not runs.phone.path(f"{OUR_FOLDER}/sessions").exists(), "the clean-up")
    assert settings_of(runs.phone) == before
    assert not is_sleeping(runs.phone)


@pytest.mark.slow
def test_a_run_resumes_after_the_phone_vanishes(on):
    runs = on("adreno")
    before = settings_of(runs.phone)
    with runs.hung("once|odd", *PIN) as process:
        runs.phone.kill_adbd()
        try:
            status, output = ending_of(process)
            assert '"offline"' in runs.run("odd", "--resume", status=3)
        finally:
            runs.phone.start_adbd()
    assert status == 3
    assert "Lost the phone" in output
    assert "--resume" in output
    kept = runs.results()
    assert list(kept) == ["once"]

    runs.run("once|odd", "--resume", *PIN)
    assert runs.results()["once"] == kept["once"]
    assert runs.results()["odd"]["status"] == "ok"
    assert settings_of(runs.phone) == before


def test_a_hung_case_is_killed_on_the_phone(on):
    runs = on("adreno")
    runs.phone.path(f"{NOTES}/hang-on").write_text("Odd\n")
    runs.run("odd", "--timeout", "2", status=1)
    assert runs.results()["odd"]["status"] == "timeout"
    assert not is_sleeping(runs.phone)


def test_unfit_phones_and_tools_are_named(on, tools, suite):
    assert "not enough space" in on("poor").run("odd", status=3)
    assert "needs root" in on("poor").run("odd", *PIN, status=3)
    without_tools = on("arm", tools=None).run("odd", status=3)
    assert "built for x86_64" in without_tools
    assert "Android NDK" in without_tools
    runs = on("arm")
    arguments = run_arguments(suite, "android", tools, "odd", runs.output)
    assert "several phones" in iree_bench(*arguments, env=runs.phone.env, status=2)


@pytest.mark.parametrize(
    ("lines", "wanted", "message"),
    [
        ("", "", "no phone. Plug one in"),
        ("A1\tdevice\n", "B2", r"no phone B2.*A1 \(device\)"),
        ("A1\tunauthorized\n", "", "allow USB debugging"),
        ("A1\tno permissions (missing udev rules?); see [url]\n", "", "udev"),
        ("A1\trecovery\n", "A1", '"recovery"'),
    ],
)
def test_states_that_the_rig_cannot_reach(lines, wanted, message):
    with pytest.raises(BenchError, match=message):
        choose_phone(f"List of devices attached\n{lines}\n", wanted)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--on", "phone"], "is not a device"),
        (["--on", "ssh://-oProxyCommand=x"], "no valid host"),
        (["--pin-cpu-freq"], "for a phone or a board"),
    ],
)
def test_bad_device_options(options, message):
    assert message in iree_bench("devices", *options, status=2)
