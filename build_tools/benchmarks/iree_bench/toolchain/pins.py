"""The versions of IREE's wheels that a project asks pip for, and how a change alters them."""

import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from iree_bench.text import decode
from iree_bench.toolchain.tools import COMPILER_WHEEL, RUNTIME_WHEEL

_FILES = ("pyproject.toml", "requirements*.txt", "constraints*.txt")
_INCLUDE = re.compile(r"(?:-r|-c|--requirement|--constraint)[\s=]*(.+)")


class Pin(NamedTuple):
    wheel: str
    versions: SpecifierSet

    @property
    def is_exact(self) -> bool:
        return any(specifier.operator.startswith("==") for specifier in self.versions)

    def __str__(self) -> str:
        return f"{self.wheel}{self.versions}"


def pins_in(folders: Iterable[Path], counts: Callable[[Path], bool] = lambda _: True) -> list[Pin]:
    """Every mention that holds on this machine, in pip's files and in those that they include."""
    files = [f for folder in folders for name in _FILES for f in sorted(folder.glob(name))]
    texts: list[str] = []
    seen: set[Path] = set()
    for file in files:  # It grows with each include.
        if not file.is_file() or file.resolve() in seen or not counts(file):
            continue
        seen.add(file.resolve())
        content = decode(file.read_bytes())
        if file.suffix == ".toml":
            with suppress(tomllib.TOMLDecodeError):
                texts += _strings_in(tomllib.loads(content))
            continue
        for line in re.sub(r"\\\r?\n", " ", content).splitlines():
            line = re.split(r"(?:^|\s)#|\s--hash", line)[0].strip()
            if include := _INCLUDE.fullmatch(line):
                files.append(file.parent / include[1].strip("\"'"))
            else:
                texts.append(line)
    return [pin for pin in map(_parse, texts) if pin]


def changed_pins(base: list[Pin], new: list[Pin]) -> tuple[list[Pin], list[Pin]]:
    """For each side, the pin of each wheel that the change has altered, added or removed."""
    changed: tuple[list[Pin], list[Pin]] = ([], [])
    for wheel in (COMPILER_WHEEL, RUNTIME_WHEEL):
        sides = [Counter(pin for pin in side if pin.wheel == wheel) for side in (base, new)]
        for chosen, own, other in zip(changed, sides, reversed(sides), strict=True):
            # One more mention or one less, beside an exact pin that stays, is no other release.
            is_aside = not other - own and any(pin.is_exact for pin in other)
            if (only_here := own - other) and not is_aside:
                chosen.append(max(only_here, key=lambda pin: pin.is_exact))
    return changed


def deciding_pins(pins: list[Pin]) -> list[Pin]:
    """For each wheel that is mentioned, its exact pin if it has one."""
    by_wheel = {pin.wheel: pin for pin in sorted(pins, key=lambda pin: pin.is_exact)}
    return list(by_wheel.values())


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)


def _parse(text: str) -> Pin | None:
    try:
        requirement = Requirement(text)
        holds_here = not requirement.marker or requirement.marker.evaluate()
    except (ValueError, KeyError):  # An option, a path, or what pip would refuse too.
        return None
    wheel = canonicalize_name(requirement.name)
    is_pin = holds_here and wheel in (COMPILER_WHEEL, RUNTIME_WHEEL) and requirement.specifier
    return Pin(wheel, requirement.specifier) if is_pin else None
