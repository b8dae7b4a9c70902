"""The IREE_* settings: from CMake's variables, and from the environment at build time."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

import msgspec

from iree_bench.errors import InputError
from iree_bench.files import with_home
from iree_bench.suite.plan import Settings
from iree_bench.text import parse_bytes
from iree_bench.urls import redact, scheme_of

_URL_VARIABLES = {
    "mirror": "IREE_BENCHMARK_MIRROR",
    "remote_cache": "IREE_BENCHMARK_REMOTE_CACHE",
    "remote_executor": "IREE_BENCHMARK_REMOTE_EXECUTOR",
}
CACHE_DIR_VARIABLE = "IREE_BENCHMARK_CACHE_DIR"
CACHE_SIZE_VARIABLE = "IREE_BENCHMARK_CACHE_SIZE"
_READ_ONLY_VARIABLE = "IREE_BENCHMARK_REMOTE_CACHE_READ_ONLY"
_VARIABLES = {
    "host_bin_dir": "IREE_HOST_BIN_DIR",
    "compile_flags": "IREE_BENCHMARK_COMPILE_FLAGS",
    "cache_dir": CACHE_DIR_VARIABLE,
    "cache_size": CACHE_SIZE_VARIABLE,
    "remote_cache_read_only": _READ_ONLY_VARIABLE,
    **_URL_VARIABLES,
}


def parse_settings(variables: dict[str, str], source_dir: Path) -> Settings:
    def path(name: str) -> str:
        value = variables.get(name, "")
        is_path = value and not scheme_of(value)
        return str(source_dir / with_home(value)) if is_path else value

    settings = Settings(
        host_bin_dir=path("IREE_HOST_BIN_DIR"),
        compile_flags=_split_flags(variables.get("IREE_BENCHMARK_COMPILE_FLAGS", "")),
        cache_dir=path(CACHE_DIR_VARIABLE),
        cache_size=variables.get(CACHE_SIZE_VARIABLE, ""),
        mirror=path(_URL_VARIABLES["mirror"]),
        remote_cache=path(_URL_VARIABLES["remote_cache"]),
        remote_cache_read_only=_is_on(variables.get(_READ_ONLY_VARIABLE, "")),
        remote_executor=variables.get(_URL_VARIABLES["remote_executor"], ""),
        builds_compiler=_is_on(variables.get("builds_compiler", "")),
        overridden=tuple(filter(None, variables.get("overridden", "").split(";"))),
    )
    if settings.cache_size:
        size_in_bytes(CACHE_SIZE_VARIABLE, settings.cache_size)
    return settings


def with_environment(settings: Settings) -> Settings:
    """Add what only the build's environment has: credentials, and settings that were left empty.

    None of these can change a module, so they need no new configure.
    """
    changes: dict[str, str | bool] = {
        "cache_dir": settings.cache_dir or os.environ.get(CACHE_DIR_VARIABLE, ""),
        "cache_size": settings.cache_size or os.environ.get(CACHE_SIZE_VARIABLE, ""),
        "remote_cache_read_only": settings.remote_cache_read_only
        or _is_on(os.environ.get(_READ_ONLY_VARIABLE, "")),
    }
    for field, variable in _URL_VARIABLES.items():
        value = os.environ.get(variable, "")
        if value and getattr(settings, field) in ("", redact(value)):
            changes[field] = value
    return msgspec.structs.replace(settings, **changes)


def ignored_exports(settings: Settings, source_dir: Path, build_dir: Path) -> list[str]:
    """A warning for each variable that was exported too late to have an effect."""
    warnings = []
    in_effect = with_environment(settings)
    for field, variable in _VARIABLES.items():
        exported = os.environ.get(variable, "")
        if not exported or variable in settings.overridden:
            continue
        meanings = [exported]
        with suppress(InputError):
            meanings.append(getattr(parse_settings({variable: exported}, source_dir), field))
        if getattr(in_effect, field) not in meanings:
            remedy = f"cmake -U{variable} {shlex.quote(str(build_dir))}"
            warnings.append(
                f"{variable} is exported, but ignored: this build directory keeps the value that "
                f"it was configured with. To take the exported one, run: {remedy}"
            )
    return warnings


def size_in_bytes(what: str, text: str) -> int:
    size = parse_bytes(text)
    if size is None:
        raise InputError(f'{what} is "{text}", which is not a size. Write it as 20GB or 500MB.')
    return size


def _is_on(value: str) -> bool:
    # When in doubt, do not write to a cache that others trust.
    return value.upper() not in ("", "0", "OFF", "NO", "FALSE", "N")


def _split_flags(text: str) -> tuple[str, ...]:
    """Read flags that are separated by spaces, as in a shell, or by semicolons, as in CMake."""
    words = shlex.shlex(text, posix=True)
    words.whitespace += ";"
    words.whitespace_split = True
    words.commenters = ""
    try:
        return tuple(words)
    except ValueError as error:
        raise InputError(f"IREE_BENCHMARK_COMPILE_FLAGS: {error}. Close the quote.") from error
