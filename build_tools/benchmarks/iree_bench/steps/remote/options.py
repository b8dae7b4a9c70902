"""The two URLs, and the settings for other machines that only the environment holds."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import SplitResult, unquote, urlsplit

from iree_bench.errors import InputError
from iree_bench.files import with_home
from iree_bench.urls import basic_authorization, has_host_and_port, without_user

CACHE_VARIABLE = "IREE_BENCHMARK_REMOTE_CACHE"
EXECUTOR_VARIABLE = "IREE_BENCHMARK_REMOTE_EXECUTOR"
TIMEOUT_VARIABLE = "IREE_BENCHMARK_REMOTE_TIMEOUT"
CA_VARIABLE = "IREE_BENCHMARK_REMOTE_CA"
HEADERS_VARIABLE = f"{EXECUTOR_VARIABLE}_HEADERS"
PLATFORM_VARIABLE = f"{EXECUTOR_VARIABLE}_PLATFORM"
_CERTIFICATE_VARIABLE = f"{EXECUTOR_VARIABLE}_CERTIFICATE"
_JOBS_VARIABLE = f"{EXECUTOR_VARIABLE}_JOBS"

_DEFAULT_PATIENCE_S = 20
_DEFAULT_JOBS = 32


@dataclass(frozen=True)
class ClusterOptions:
    address: str
    instance: str
    uses_tls: bool
    authority: bytes | None
    platform: list[tuple[str, str]]
    jobs: int
    identity: bytes | None = field(repr=False)  # A client certificate and its key.
    headers: list[tuple[str, str]] = field(repr=False)
    secrets: list[str] = field(repr=False)


def cluster_options(location: str) -> ClusterOptions:
    url = parse_url(EXECUTOR_VARIABLE, location, ("grpc", "grpcs"))
    if url.query:
        raise InputError(
            f"{EXECUTOR_VARIABLE} takes no query. Write it as grpcs://HOST:PORT/INSTANCE, and "
            f"put a token in {HEADERS_VARIABLE}."
        )
    headers = [(name.lower(), value) for name, value in _pairs(HEADERS_VARIABLE)]
    if not all(re.fullmatch(r"[a-z0-9_.-]+(?<!-bin)=[ -~]*", "=".join(h)) for h in headers):
        raise InputError(f"{HEADERS_VARIABLE} holds a character that no header may. Remove it.")
    headers += basic_authorization(url).items()
    secrets = [value.rpartition(" ")[2] for _, value in headers] + [unquote(url.password or "")]
    return ClusterOptions(
        address=without_user(url).netloc,
        instance=url.path.strip("/"),
        uses_tls=url.scheme == "grpcs",
        authority=certificate_authority(),
        platform=sorted(_pairs(PLATFORM_VARIABLE)),
        jobs=_whole_number(_JOBS_VARIABLE, _DEFAULT_JOBS),
        identity=_pem_file(_CERTIFICATE_VARIABLE, "CERTIFICATE", "PRIVATE KEY"),
        headers=headers,
        secrets=[secret for secret in secrets if secret],
    )


def patience_s() -> int:
    """How long a server may leave a request without an answer."""
    return _whole_number(TIMEOUT_VARIABLE, _DEFAULT_PATIENCE_S)


def certificate_authority() -> bytes | None:
    return _pem_file(CA_VARIABLE, "CERTIFICATE")


def parse_url(variable: str, location: str, schemes: tuple[str, ...]) -> SplitResult:
    """The error never quotes the URL: in a malformed one, any part could be the password."""
    url = urlsplit(location if has_host_and_port(location) else "")
    is_sound = "@" not in url.path + url.query + url.fragment
    if not is_sound or url.scheme not in schemes or re.search(r"\s", location):
        raise InputError(
            f"{variable} is not a URL that can be used. Start it with one of "
            f"{', '.join(f'{scheme}://' for scheme in schemes)} and a host, and percent-encode "
            "any space, /, ? or # in a password."
        )
    return url


def _pairs(variable: str) -> list[tuple[str, str]]:
    items = filter(str.strip, re.split(r"[,\n]", os.environ.get(variable, "")))
    parts = [item.partition("=") for item in items]
    if not all(name.strip() and equals for name, equals, _ in parts):
        raise InputError(f"{variable} cannot be read. Write it as NAME=VALUE,NAME=VALUE.")
    return [(name.strip(), value.strip()) for name, _, value in parts]


def _whole_number(variable: str, default: int) -> int:
    text = os.environ.get(variable) or str(default)
    if not re.fullmatch(r"[1-9][0-9]{0,5}", text):
        raise InputError(f'{variable} is "{text}". Make it a whole number, such as {default}.')
    return int(text)


def _pem_file(variable: str, *blocks: str) -> bytes | None:
    if not (path := os.environ.get(variable)):
        return None
    remedy = f"Point it at a PEM file that holds a {' and a '.join(blocks).lower()}."
    try:
        content = with_home(path).read_bytes()
    except OSError as error:
        # Not quoted, in case the variable holds the key itself.
        raise InputError(f"{variable} cannot be read: {error.strerror}. {remedy}") from error
    if not all(f"{block}-----".encode() in content for block in blocks):
        raise InputError(f"{variable} is {path}, which is not what is needed. {remedy}")
    return content
