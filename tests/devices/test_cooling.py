"""A hot phone is left to cool, by a clock that the test moves."""

import shutil

import pytest

from iree_bench.devices import conditions
from iree_bench.devices.connect import DeviceChoice, connect
from iree_bench.toolchain.runtime import Runtime

SENSOR = "/sys/class/thermal/thermal_zone0/temp"


class Weather:
    """Stands in for `time`: each sleep takes 15 s, and brings the next temperature."""

    def __init__(self, phone, first, *later):
        self._phone, self._later, self._now = phone, iter(later), 0
        phone.write(SENSOR, first * 1000)

    def monotonic(self):
        return self._now

    def sleep(self, _):
        self._now += 15
        self._phone.write(SENSOR, next(self._later) * 1000)


@pytest.fixture
def settle(phones, tools, monkeypatch):
    phone = phones["arm"]
    monkeypatch.setenv("PATH", phone.env["PATH"])
    with connect(DeviceChoice(f"android:{phone.serial}"), Runtime(tools)) as device:

        def through(*temperatures):
            monkeypatch.setattr(conditions, "time", Weather(phone, *temperatures))
            readings = device.settle()
            return readings["temperature_c"], readings.get("cooling_s")

        yield through
    phone.write(SENSOR, 35_000)


def test_it_waits_until_the_phone_is_cool(settle):
    assert settle(80, 70, 60, 49) == (49, 45)


def test_a_phone_that_stays_warm_is_waited_for_only_once(settle):
    assert settle(80, 60, 60, 60) == (60, 45)
    assert settle(61) == (61, None)


@pytest.mark.parametrize(("name", "waited_s"), [("cpu-hw-trip-0", 45), ("cpu-max", 15)])
def test_a_fixed_limit_is_no_temperature(settle, phones, name, waited_s):
    zone = phones["arm"].path("/sys/class/thermal/thermal_zone99")
    zone.mkdir()
    try:
        (zone / "type").write_text(f"{name}\n")
        (zone / "temp").write_text("105000\n")
        assert settle(80, 70, 60, 49) == (49, waited_s)
        assert settle(80, 49) == (49, 15)
    finally:
        shutil.rmtree(zone)
