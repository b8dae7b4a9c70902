"""A remote device's temperature and frequencies, and letting it cool."""

import fnmatch
import logging
import re
import time
from collections.abc import Mapping

from iree_bench.devices.machine import CPU_FOLDER, Machine
from iree_bench.devices.session import Session
from iree_bench.devices.survey import ADRENO_FOLDER, MALI_FOLDER, read_files

_ZONES = "/sys/class/thermal/thermal_zone*"
# Phones also list voltages, charge levels and fixed limits as thermal zones.
_CHIP_ZONE = re.compile(r"cpu|gpu|g3d|big|mid|little|tsens|pkg|soc[-_]therm", re.IGNORECASE)
_CASE_ZONE = re.compile(r"batt|skin|acpi", re.IGNORECASE)
_NO_SENSOR = re.compile(r"trip|limit|thresh|lvl|bcl|dcvs|[vi]bat", re.IGNORECASE)
# A zone that never moves, this far above all that do, is a limit whatever its name.
_FIXED_ABOVE_C = 20.0
# With the number of its units in a MHz.
_GPU_FREQUENCIES = {
    f"{ADRENO_FOLDER}/devfreq/cur_freq": 1e6,
    f"{MALI_FOLDER}/devfreq/*/cur_freq": 1e6,
    f"{MALI_FOLDER}/cur_freq": 1e3,
}
_POLL_S = 1.0
# The wait ends when this long has not brought one more degree, so it always ends.
_PATIENCE_S = 20.0
_SENSOR_NOISE_C = 2.0

_log = logging.getLogger(__name__)


class Conditions:
    def __init__(self, session: Session, machine: Machine, cool_to_c: float) -> None:
        self._session = session
        self._limit_c = cool_to_c
        self._zones: dict[str, float] = {}  # As last read.
        self._fixed: set[str] = set()
        self._frequencies = {
            f"cpu{core}_mhz": f"{CPU_FOLDER}/cpu{core}/cpufreq/scaling_cur_freq"
            for core in (min(cluster) for cluster in machine.clusters)
        }

    def settle(self) -> dict[str, float]:
        readings = self._read()
        coolest = readings.get("temperature_c", self._limit_c)
        if coolest <= self._limit_c:
            return readings
        name = self._session.link.name
        _log.warning("Letting %s cool from %.0f to %.0f °C.", name, coolest, self._limit_c)
        started = last_fall = time.monotonic()
        still = set(self._zones.items())
        while (celsius := readings.get("temperature_c", self._limit_c)) > self._limit_c:
            if celsius <= coolest - 1:
                coolest, last_fall = celsius, time.monotonic()
            elif time.monotonic() - last_fall > _PATIENCE_S:
                if fixed := self._far_above_the_others(dict(still)):
                    self._fixed |= fixed
                    return self.settle()
                _log.warning("It stays at %.0f °C, so that counts as cool from now on.", celsius)
                self._limit_c = celsius + _SENSOR_NOISE_C
                break
            time.sleep(_POLL_S)
            readings = self._read()
            still &= set(self._zones.items())
        return readings | {"cooling_s": round(time.monotonic() - started, 1)}

    def _far_above_the_others(self, still: dict[str, float]) -> set[str]:
        others = [c for zone, c in self._zones.items() if zone not in still or c <= self._limit_c]
        return {zone for zone, c in still.items() if others and c > max(others) + _FIXED_ABOVE_C}

    def _read(self) -> dict[str, float]:
        patterns = [f"{_ZONES}/type", f"{_ZONES}/temp", *self._frequencies.values()]
        files = read_files(self._session, [*patterns, *_GPU_FREQUENCIES])
        numbers = {path: int(text) for path, text in files.items() if text.isdecimal()}
        readings = {
            name: numbers[path] / 1e3 for name, path in self._frequencies.items() if path in numbers
        }
        for pattern, per_mhz in _GPU_FREQUENCIES.items():
            for path in fnmatch.filter(numbers, pattern):
                readings["gpu_mhz"] = numbers[path] / per_mhz
        files = {path: text for path, text in files.items() if path not in self._fixed}
        self._zones = _temperatures(files, _CHIP_ZONE) or _temperatures(files, _CASE_ZONE)
        if self._zones:
            readings["temperature_c"] = max(self._zones.values())
        return readings


def _temperatures(files: Mapping[str, str], kind: re.Pattern[str]) -> dict[str, float]:
    """By the path of each zone's `type`."""
    found = {}
    for path, name in files.items():
        if path.endswith("/type") and kind.search(name) and not _NO_SENSOR.search(name):
            text = files.get(path.removesuffix("type") + "temp", "")
            if text.isdecimal():
                # Older kernels give degrees, and newer ones thousandths.
                found[path] = int(text) / (1000 if len(text) > 3 else 1)
    return {path: celsius for path, celsius in found.items() if 0 < celsius < 150}
