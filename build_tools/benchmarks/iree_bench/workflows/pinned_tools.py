"""Which IREE each side of the pre-submit step gets.

With the installed wheels on both sides, an upgrade of IREE would pass as identical.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from iree_bench.git import is_ignored
from iree_bench.toolchain.pins import Pin, changed_pins, pins_in
from iree_bench.toolchain.releases import is_installed, provide_tools
from iree_bench.workflows.progress import Say, to_stderr

_TOOLS_VARIABLE = "IREE_HOST_BIN_DIR"


def tools_for_both(
    base_folders: list[Path],
    new_folders: list[Path],
    definitions: Sequence[str],
    base_tools: Path | None,
    downloads: Path,
    say: Say = to_stderr,
) -> tuple[Path | None, Path | None]:
    """The base's folder of tools and the change's. None leaves it to the side's configure."""
    base_pins, new_pins = changed_pins(
        pins_in(base_folders), pins_in(new_folders, lambda file: not is_ignored(file))
    )
    if not _names_own_tools(definitions):
        base_tools = base_tools or _pinned_tools("The base", base_pins, downloads / "base", say)
        return base_tools, _pinned_tools("The change", new_pins, downloads / "new", say)
    if (base_pins or new_pins) and not base_tools:
        say(
            f"warning: The change to IREE's pins is not measured: {_TOOLS_VARIABLE} gives both "
            "sides the same tools. Leave it out, or add --base-host-bin-dir."
        )
    return base_tools, None


def _names_own_tools(definitions: Sequence[str]) -> bool:
    defined = re.findall(rf"^{_TOOLS_VARIABLE}(?::\w+)?=(.*)", "\n".join(definitions), re.MULTILINE)
    return bool(defined[-1] if defined else os.environ.get(_TOOLS_VARIABLE))


def _pinned_tools(side: str, pins: list[Pin], folder: Path, say: Say) -> Path | None:
    missing = [pin for pin in pins if not is_installed(pin)]
    if not missing:
        return None
    say(f"{side} pins {' and '.join(map(str, missing))}; downloading that")
    provide_tools(missing, folder)
    return folder
