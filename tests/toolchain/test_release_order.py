"""Nightly and stable releases in one range."""

import pytest
from packaging.version import Version

from iree_bench.toolchain import releases
from tests.bisecting.histories import write_wheel

# As IREE's 3.6.0, which was made from a nightly some days before its release.
BY_AGE = ["1.0.0", "1.1.0rc20250717", "1.1.0rc20250718", "1.1.0", "1.1.0rc20250719", "1.2.0"]


@pytest.fixture
def between(tmp_path, monkeypatch):
    stamp = {"iree/_runtime_libs/version.py": 'VERSION = "1.1.0rc20250718"\n'}

    def download(pin, _folder):
        assert str(pin) == "iree-base-runtime==1.1.0"  # No other release has nightlies.
        write_wheel(tmp_path, pin.wheel, "1.1.0", stamp)
        return next(tmp_path.glob("*.whl"))

    monkeypatch.setattr(releases, "download_wheel", download)
    available = sorted(map(Version, BY_AGE))
    return lambda *ends: list(map(str, releases.releases_between(*map(Version, ends), available)))


def test_a_stable_release_follows_the_nightly_that_it_was_made_from(between):
    assert between("1.0", "1.2") == BY_AGE


def test_the_ends_of_a_range_go_by_age_too(between):
    assert between("1.0", "1.1") == BY_AGE[:4]
    assert between("1.1", "1.1.0rc20250719") == BY_AGE[3:5]
    assert between("1.1.0rc20250719", "1.1") == between("1.2", "1.0") == []
