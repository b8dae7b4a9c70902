"""Which chip a CUDA or ROCm device has, and whether code for a chip runs on it."""

import re
from functools import cache

from iree_bench.devices.base import Launch
from iree_bench.devices.station import Station

CHIP_DRIVERS = ("cuda", "hip", "amdgpu")
_QUERY_TIMEOUT_S = 60
_AMD_CHIP = re.compile(r"\bgfx[0-9a-f]+\b(?!-)")
_NVIDIA_CHIP = re.compile(r"sm_(\d+)")


@cache
def chips_by_uri(station: Station, driver: str) -> dict[str, str]:
    """Each device's chip under the compiler's name for it, where the driver tells."""
    tool = station.tool(station.runtime.any_tool().name)
    launch = Launch([tool, f"--dump_devices={driver}"], _QUERY_TIMEOUT_S)
    dump = station.device.run([launch])[0].finished.stdout
    _, *pieces = re.split(r"^# --device=(\S+)$", dump, flags=re.MULTILINE)
    chips = {}
    for uri, details in zip(pieces[::2], pieces[1::2], strict=True):
        capability = re.search(r"gpu-compute-capability: (\d+)\.(\d+)", details)
        if driver == "cuda" and capability:
            chips[uri] = f"sm_{capability[1]}{capability[2]}"
        elif name := _AMD_CHIP.search(details):
            chips[uri] = name[0]
    return chips


def runs_on(wanted: str, present: str) -> bool:
    """PTX runs on later GPUs too, and AMD's code on its own chip only. In doubt, it is tried."""
    needed, has = _NVIDIA_CHIP.match(wanted), _NVIDIA_CHIP.match(present)
    if needed and has:
        return int(needed[1]) <= int(has[1])
    return not (_AMD_CHIP.fullmatch(wanted) and _AMD_CHIP.fullmatch(present)) or wanted == present
