"""Which IREE each side of the pre-submit step gets.

With the installed wheels on both sides, an upgrade of IREE would pass as identical.
"""

from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from iree_bench.errors import InputError, UnreachableError
from iree_bench.files import remove
from iree_bench.git import is_ignored
from iree_bench.toolchain.pins import Pin, changed_pins, pins_in
from iree_bench.toolchain.releases import (
    available_releases,
    is_installed,
    known_release,
    pins_of_release,
)
from iree_bench.workflows.cached_wheels import provide_cached_tools
from iree_bench.workflows.definitions import TOOLS_VARIABLE, cache_for, setting_in
from iree_bench.workflows.progress import Say, to_stderr


def tools_for_both(
    base_folders: list[Path],
    new_folders: list[Path],
    definitions: Sequence[str],
    base_tools: Path | None,
    downloads: Path,
    say: Say = to_stderr,
    releases: tuple[Version | None, Version | None] = (None, None),
) -> tuple[Path | None, Path | None]:
    """The base's folder of tools and the change's. None leaves it to the side's configure.

    `releases` are those that the user named outright. They come before a side's pins.
    """
    base_pins, new_pins = changed_pins(
        pins_in(base_folders), pins_in(new_folders, lambda file: not is_ignored(file))
    )
    base_release, new_release = releases
    has_own_tools = bool(setting_in(definitions, TOOLS_VARIABLE))

    def provided(side: str, name: str, pins: list[Pin], release: Version | None) -> Path | None:
        pins = pins_of_release(release) if release else [] if has_own_tools else pins
        missing = [pin for pin in pins if not is_installed(pin)]
        if not missing and not release:
            return None
        listed = " and ".join(map(str, missing))
        say(f"{side} gets IREE {release}" if release else f"{side} pins {listed}")
        try:
            provide_cached_tools(missing, downloads / name, cache_for(definitions), say)
        except UnreachableError as error:
            # The index is asked only now, so that a cached release needs none.
            if release and (known := known_release(release, available_releases(), say)) != release:
                remove(downloads / name)
                return provided(side, name, pins, known)
            advice = "Or name the tools yourself: the base's with --base-host-bin-dir."
            raise UnreachableError(f"{error}\n{advice}") from error
        return downloads / name

    if base_release and base_tools:
        raise InputError("--base-release and --base-host-bin-dir both name tools. Leave one out.")
    if has_own_tools and (base_pins or new_pins) and not (base_tools or any(releases)):
        say(
            f"warning: The change to IREE's pins is not measured: {TOOLS_VARIABLE} gives both "
            "sides the same tools. Leave it out, or add --base-host-bin-dir."
        )
    return (
        base_tools or provided("The base", "base", base_pins, base_release),
        provided("The change", "new", new_pins, new_release),
    )
