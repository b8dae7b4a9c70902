"""The device interface, on mksh with toybox and on dash with GNU's tools."""

import itertools
import signal

import pytest

from iree_bench.devices.base import Launch
from iree_bench.devices.connect import DeviceChoice, connect
from iree_bench.toolchain.runtime import Runtime
from tests.devices.remote import ODD_NAME
from tests.rigs import write_script
from tests.rigs.sshd import ssh_host


@pytest.fixture(scope="module", params=["android", "ssh"])
def device(request, tools):
    with pytest.MonkeyPatch.context() as patch, ssh_host() as board:
        if request.param == "ssh":
            rig, on = board, f"ssh://{board.alias}"
        else:
            rig = request.getfixturevalue("all_phones")["mali"]
            on = f"android:{rig.serial}"
        patch.setenv("PATH", rig.env["PATH"])
        with connect(DeviceChoice(on), Runtime(tools)) as connected:
            yield connected


def shell(script, *arguments, **options):
    return Launch(["sh", "-c", script, "sh", *arguments], 60, **options)


def test_text_and_bytes_arrive_unchanged(device, tmp_path):
    file = tmp_path / f"{ODD_NAME}.npy"
    file.write_bytes(bytes(range(256)) * 100)
    (path,) = device.place([file])
    text = f"{ODD_NAME};\n* \\ é"
    script = 'cp "$1" "a copy"; printf %s "$2"; printf %s "$WORD" >&2; exit 7'
    launch = shell(script, path, text, env={"WORD": text}, collect=["a copy", "absent"])
    ((finished, files),) = device.run([launch])
    assert path.endswith(file.name)
    assert (finished.status, finished.stdout, finished.stderr) == (7, text, text)
    assert files == {"a copy": file.read_bytes()}


def test_a_tool_brings_the_libraries_that_it_names(device, tmp_path):
    write_script(tmp_path / "tool", 'ls "$LD_LIBRARY_PATH" # libneeded.so.1')
    (tmp_path / "libneeded.so.1").write_text("libindirect.so")
    (tmp_path / "libindirect.so").touch()
    (tmp_path / "libother.so").touch()
    (launched,) = device.run([Launch([device.place_tool(tmp_path / "tool")], 60)])
    assert launched.finished.stdout.split() == ["libindirect.so", "libneeded.so.1", "tool"]


def test_launches_on_one_core_run_at_the_same_time(device):
    # Each ends only once it has seen the other.
    script = ': >"../../$1"; until [ -f "../../$2" ]; do sleep 0.01; done'
    cores = device.machine.cores[-1:]
    launches = [shell(script, *names, cores=cores) for names in ("ab", "ba")]
    assert [launched.finished.ok for launched in device.run(launches)] == [True, True]


def test_signals_time_and_memory_are_reported(device):
    hungry = 'text=$(head -c 8000000 /dev/zero | tr "\\0" x); sleep 2; true'
    crashed, measured = device.run([shell("kill -ILL $$"), shell(hungry, watch_memory=True)])
    assert crashed.finished.status == -signal.SIGILL
    assert crashed.finished.peak_bytes == 0
    assert measured.finished.peak_bytes > 8_000_000
    assert measured.finished.wall_s > 0


def test_turns_never_overlap(device):
    script = (
        'echo >ready; sleep 0.1; for n in $(seq 99); do echo "$1"; sleep 0.01; done >>../../log'
    )
    last = f"{script}; until [ $(grep -c . ../../log) = 198 ]; do sleep 0.01; done; cat ../../log"
    launched = device.take_turns([shell(last, name) for name in "ab"], "ready", 0.1)
    turns = [name for name, _ in itertools.groupby(launched[0].finished.stdout.split())]
    assert 3 <= len(turns) <= 99  # Side by side they would swap about 197 times.


def test_launch_gets_its_own_files(device, tmp_path):
    (tmp_path / "data").write_text("placed")
    text = f"{ODD_NAME} %s\\n" * 20_000
    links = {"link": device.place([tmp_path / "data"])[0]}
    (launched,) = device.run([shell("cat link text", texts={"text": text}, links=links)])
    assert launched.finished.stdout == "placed" + text
