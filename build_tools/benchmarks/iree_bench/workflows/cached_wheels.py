"""The wheels of IREE's releases, as ordinary entries of the local cache.

The cache holds the wheel and not its tools: that is a quarter of the size, and each user of it
unpacks a copy which no eviction can touch.
"""

import sysconfig
from contextlib import suppress
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_version
from packaging.version import Version

from iree_bench import files
from iree_bench.steps.cache.entries import Entry, Key, seal
from iree_bench.steps.cache.local import LocalCache
from iree_bench.toolchain.pins import Pin
from iree_bench.toolchain.releases import download_wheel, provide_tools, versions_in_index
from iree_bench.workflows.progress import Say


def provide_cached_tools(pins: list[Pin], folder: Path, cache: LocalCache, say: Say) -> None:
    def wheel_of(pin: Pin, scratch: Path) -> Path:
        version = _version_for(pin)
        # A development build keeps its version while its code changes.
        if version is None or version.is_devrelease:
            return download_wheel(pin, scratch)
        exact = Pin(pin.wheel, SpecifierSet(f"=={version}"))
        facts = {"wheel": pin.wheel, "version": canonicalize_version(version)}
        key = Key("release", {**facts, "platform": sysconfig.get_platform()})
        if cache.get(key, scratch):
            return next(scratch.glob("*.whl"))
        files.remove(scratch)  # It may hold the parts of a damaged entry.
        say(f"Downloading {exact}")
        wheel = download_wheel(exact, scratch)
        with suppress(OSError):  # A cache that cannot be written only costs time.
            cache.put(Entry(scratch, seal(scratch, key)))
        cache.keep_within_limit()
        return wheel

    provide_tools(pins, folder, wheel_of)


def _version_for(pin: Pin) -> Version | None:
    """An exact pin needs no index, so it works offline once it is cached."""
    for specifier in pin.versions:
        if specifier.operator == "==" and "*" not in specifier.version:
            return Version(specifier.version)
    return max(pin.versions.filter(versions_in_index(pin.wheel)), default=None)
