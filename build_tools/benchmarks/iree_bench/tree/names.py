"""Case ids: `<category>/<Name>-<tags>/<config>__<architecture>__<mode>`."""

import re
from functools import cache
from typing import NamedTuple

from iree_bench.errors import InputError

_SEPARATOR = "__"
_MAX_FOLDER_BYTES = 255
_FORBIDDEN = re.compile(r"[/\\\x00-\x1f\x7f]")


class CaseName(NamedTuple):
    category: str
    suite: str
    config: str
    architecture: str
    modes: list[str]


@cache
def check_name(keyword: str, name: str) -> str:
    """Return `name` if it can be one folder's name, and nothing more."""
    if not name or name.startswith(".") or _FORBIDDEN.search(name):
        raise InputError(
            f"{keyword} {name!r} cannot name a folder inside the tree. Use a name that is not "
            "empty, starts with no dot, and holds no slash, backslash or control character."
        )
    if len(name.encode()) > _MAX_FOLDER_BYTES:
        raise InputError(f'{keyword} "{name[:40]}..." is over 255 bytes long. Shorten it.')
    return name


def suite_folder(name: str, tags: tuple[str, ...]) -> str:
    return check_name("NAME with TAGS", f"{name}-{','.join(tags)}" if tags else name)


@cache
def case_folder(config: str, architecture: str, mode: str, variant: str = "") -> str:
    """For a baseline, `config` is its engine."""
    mode += f",{variant}" if variant else ""
    if _SEPARATOR in config or _SEPARATOR in architecture:
        raise InputError(
            f'"{_SEPARATOR}" separates the parts of a case\'s name. Remove it from '
            f'"{config if _SEPARATOR in config else architecture}".'
        )
    return check_name("The case", _SEPARATOR.join((config, architecture, mode)))


def parse_case_id(case_id: str) -> CaseName:
    category, suite, folder = ["", "", *case_id.split("/")][-3:]
    config, architecture, mode = [*folder.split(_SEPARATOR, 2), "", ""][:3]
    return CaseName(category, suite, config, architecture, mode.split(","))
