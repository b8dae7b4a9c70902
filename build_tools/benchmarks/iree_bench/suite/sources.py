"""What SOURCE can name: a path, or a file://, http(s)://, pypi:// or hf:// URL."""

import re
import shutil
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from iree_bench.errors import InputError
from iree_bench.files import stays_inside, with_home
from iree_bench.text import did_you_mean
from iree_bench.toolchain.model_formats import MODEL_SUFFIXES
from iree_bench.urls import has_host_and_port, redact, scheme_of

_SCHEMES = ("https", "http", "file", "pypi", "hf")
_PYPI = re.compile(r"pypi://([A-Za-z0-9][\w.-]*)==(\d[\w.+!-]*)/(.+)")
_HUB = re.compile(
    r"hf://(?!buckets/)(?:(model|dataset|space)s/)?+([\w.-]+/[\w.-]+)"
    r"(?:@(refs/pr/\d+|refs/convert/[\w.-]+|[^/]+))?/(.+)"
)
_KNOWN_SUFFIXES = (*MODEL_SUFFIXES, ".py", ".tar", ".tgz", ".gz", ".zip")
_SUFFIXES = re.compile(f"({'|'.join(map(re.escape, _KNOWN_SUFFIXES))})+$", re.IGNORECASE)


class WheelFile(NamedTuple):
    project: str
    version: str
    path: str


class HubFile(NamedTuple):
    repository: str
    revision: str | None
    path: str
    kind: str = "model"


def parse_wheel_file(location: str) -> WheelFile:
    match = _PYPI.fullmatch(location)
    if not match or not stays_inside(match[3]):
        raise InputError(
            f"{redact(location)} is not a file in a wheel. Write pypi://PROJECT==VERSION/PATH."
        )
    return WheelFile(*match.groups())


def parse_hub_file(location: str) -> HubFile:
    match = _HUB.fullmatch(location)
    if not match or not stays_inside(match[4]):
        raise InputError(
            f"{redact(location)} is not a file in a repository on Hugging Face. Write "
            "hf://OWNER/REPO/PATH or hf://OWNER/REPO@REVISION/PATH, with datasets/ or spaces/ "
            "before the OWNER of those."
        )
    kind, repository, revision, path = match.groups()
    return HubFile(repository, revision and unquote(revision), path, kind or "model")


@cache
def resolve_location(keyword: str, text: str, folder: Path) -> str:
    """Check a location, and return it as a URL or as the absolute path of a file that exists."""
    scheme = scheme_of(text)
    if not scheme:
        return resolve_file(keyword, text, folder)
    location = scheme + text[len(scheme) :]
    if scheme == "file":
        return resolve_file(keyword, path_of_file_url(location), folder)
    if scheme == "pypi":
        parse_wheel_file(location)
    elif scheme == "hf":
        parse_hub_file(location)
    elif scheme not in _SCHEMES:
        raise InputError(
            f"{keyword} has the unknown scheme {scheme}://.{did_you_mean(scheme, _SCHEMES)} "
            f"Use a path, or one of {', '.join(f'{known}://' for known in _SCHEMES)}."
        )
    elif not has_host_and_port(location):
        # The URL stays out of the message: there is no telling which part is the password.
        raise InputError(
            f"{keyword} is a URL without a valid host and port. In a password, write / as %2F, "
            "? as %3F and # as %23."
        )
    return location


def path_of_file_url(url: str) -> str:
    path = url[len("file://") :].removeprefix("localhost")
    return path if Path(path).exists() else unquote(path)


def resolve_file(keyword: str, text: str, folder: Path) -> str:
    path = folder / with_home(text)
    if path.is_file():
        return str(path)
    if path.is_dir():
        raise InputError(f"{keyword} {path} is a folder. Name a file in it.")
    beside = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
    raise InputError(
        f"{keyword} {path} does not exist.{did_you_mean(path.name, beside)} "
        "A relative path starts at the folder of the CMakeLists.txt."
    )


def resolve_python(text: str, folder: Path) -> str:
    """A program's path or name, or an environment's folder. Links stay: they make it that one."""
    if not text:
        return ""
    path = folder / with_home(text)
    for candidate in (f"{path}/bin/python", str(path), *([] if "/" in text else [text])):
        if found := shutil.which(candidate):
            return found
    raise InputError(
        f"PYTHON {text} is not a program. Name an environment or its Python, as env/bin/python. "
        "A relative path starts at the folder of the CMakeLists.txt."
    )


@cache
def file_name(location: str) -> str:
    if scheme_of(location) in ("http", "https"):
        return PurePosixPath(unquote(urlsplit(location).path)).name
    return PurePosixPath(location).name


@cache
def stem_of(name: str) -> str:
    """`model` for `model.tflite.gz`."""
    return _SUFFIXES.sub("", name)


def is_script(location: str) -> bool:
    return file_name(location).lower().endswith(".py")
