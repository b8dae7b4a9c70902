"""Keeping credentials and this machine's paths out of what is published."""

import re
from collections.abc import Iterable

from iree_bench.toolchain.flags import name_and_value
from iree_bench.urls import redact, scheme_of

MASK = "<left out>"
_SECRET = re.compile(r"token|secret|passw|credential|auth|(api|access|private).?key", re.IGNORECASE)
_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*"')
# A layer's name, as model/conv/BiasAdd, has slashes too, but starts with none.
_PATH_OR_URL = re.compile(r"(?<![\w/])(~\w*|\.\.?)?/[^\s/]|://|\b[A-Za-z]:\\")
# These name a public package or model, and no server.
_PUBLIC_SCHEMES = ("pypi", "hf")


def is_private(flag: str) -> bool:
    """Whether it may hold a path, a URL or a secret."""
    return bool(re.search(r"[/\\]", flag) or (name_and_value(flag)[1] and _SECRET.search(flag)))


def masked_flags(flags: Iterable[str]) -> list[str]:
    return [_masked(flag) if is_private(flag) else flag for flag in flags]


def masked_mlir(text: str) -> str:
    """MLIR holds a path or a URL only in a string."""
    return _STRING.sub(lambda s: f'"{MASK}"' if _PATH_OR_URL.search(s[0]) else s[0], text)


def public_source(location: str) -> str:
    """A server's name and a URL's folders can be secrets too, so only the file's name is kept."""
    location = redact(location).partition("#")[0]
    if scheme_of(location) in _PUBLIC_SCHEMES:
        return location
    return re.split(r"[/\\]", location)[-1]


def _masked(flag: str) -> str:
    name, _ = name_and_value(flag)
    return f"--{name}={MASK}" if re.fullmatch(r"[\w-]+", name) else MASK
