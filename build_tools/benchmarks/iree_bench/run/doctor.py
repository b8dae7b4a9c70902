"""Whether any vmfb loads on a device, and if not, why."""

from pathlib import Path

from iree_bench.devices import diagnosis
from iree_bench.devices.base import Launch
from iree_bench.devices.station import Station, runtime_message
from iree_bench.errors import BenchError, InputError
from iree_bench.toolchain.backends import CPU_DRIVERS
from iree_bench.toolchain.tools import BENCHMARK_TOOL
from iree_bench.toolchain.vmfb import inspect_module

_LOAD_TIMEOUT_S = 300


def examine(module: Path, device: str | None, station: Station) -> str:
    """Return a clean bill of health, or raise the diagnosis."""
    if not module.is_file():
        raise InputError(f"{module} is not a file. Give the path of a .vmfb.")
    targets = inspect_module(module).targets
    candidates = diagnosis.drivers_for(targets) or CPU_DRIVERS
    ready = (name for name in candidates if station.driver(name).state == "ready")
    device = device or next(ready, candidates[0])

    found = diagnosis.find_obstacle(targets, device, station)
    if not found:
        # Listing its benchmarks makes the tool load the module and create the device, and no more.
        (path,) = station.device.place([module])
        flags = [f"--module={path}", f"--device={device}", "--benchmark_list_tests=true"]
        launch = Launch([station.tool(BENCHMARK_TOOL), *flags], _LOAD_TIMEOUT_S)
        finished = station.device.run([launch])[0].finished
        compiled_for = f"  It was compiled for: {diagnosis.describe_targets(targets)}"
        if finished.ok:
            return f"{module.name} loads on {device}.\n{compiled_for}"
        found = diagnosis.explain_failure(finished, device, station)
        if not found:
            raise BenchError(
                f"{module.name} does not load on {device}, though the device suits it.\n"
                f"{compiled_for}\n  The runtime says:    {runtime_message(finished)}\n"
                "If it needs --parameters or other modules, that is why. If not, compile it again."
            )
    raise BenchError(diagnosis.describe(found, module.name, targets, device, station))
