"""Cases for another CUDA or ROCm chip, on stand-ins that answer as IREE's drivers do."""

import pytest

from iree_bench.devices.diagnosis import find_obstacle
from iree_bench.devices.host import HostDevice
from iree_bench.devices.station import Station
from iree_bench.toolchain.runtime import Runtime
from iree_bench.toolchain.vmfb import ExecutableTarget
from tests.projects import RUNTIME, iree_bench
from tests.rigs import write_script

DUMPS = {
    "cuda": "# --device=cuda://GPU-a\n#   Tesla T4\n\n- gpu-compute-capability: 7.5\n"
    "# --device=cuda://GPU-b\n#   NVIDIA B200\n\n- gpu-compute-capability: 10.0\n"
    "# --device=cuda://GPU-c\n#   Silent\n",
    "hip": "# --device=hip://GPU-a\n#   AMD Instinct MI300X\n\n- gpu-compute-capability: 9.4\n"
    "- gpu-arch-name: gfx942:sramecc+:xnack-\n",
}


@pytest.fixture
def tools(tmp_path):
    answers = "".join(f"--dump_devices={d}) echo '{text}'; exit;; " for d, text in DUMPS.items())
    for name in ("iree-benchmark-module", "iree-run-module"):
        write_script(tmp_path / name, f'case $1 in {answers}esac\nexec {RUNTIME}/{name} "$@"')
    return tmp_path


def test_only_code_that_the_chip_cannot_run_is_refused(tools):
    station = Station(HostDevice(), Runtime(tools))

    def cause(chip, device):
        target = ExecutableTarget("cuda" if "cuda" in device else "rocm", "", chip)
        found = find_obstacle([target], device, station)
        return found and found.cause

    assert cause("sm_80", "cuda") == "it is for sm_80 GPUs, and this one is Tesla T4 (sm_75)"
    assert cause("gfx90a", "hip://0")
    for chip, device in [
        ("sm_75", "cuda"),
        ("sm_80", "cuda://1"),
        ("sm_80", "cuda://GPU-b"),
        ("sm_80", "cuda://2"),
        ("gfx942", "hip"),
    ]:
        assert cause(chip, device) is None


def test_a_case_for_another_amd_chip_is_skipped(many_targets, tools):
    options = ("--filter=rocm|host", "--min-time=0.01", "--samples=1", "-o", tools / "results.json")
    output = iree_bench("run", many_targets.tree, "--tool-dir", tools, *options)
    assert "1 skipped" in output
    assert "it is for gfx1100 GPUs" in (tools / "results.json").read_text()
