"""HTTP downloads: streamed, resumed, and never left half done."""

import math
import re
import ssl
import time
from collections.abc import Callable
from contextlib import closing, suppress
from http.client import IncompleteRead, responses
from pathlib import Path
from urllib.parse import urlsplit

from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import HTTPError, InvalidHeader

from iree_bench import processes
from iree_bench.files import CHUNK_BYTES, bytes_digest, remove, write_atomically
from iree_bench.steps import http_client
from iree_bench.text import format_bytes
from iree_bench.tree.failures import StepError
from iree_bench.urls import redact

# A download has stalled when this long brings fewer bytes than that.
STALL_S = 15.0
_STALL_BYTES = 1024
# The pause before each further attempt. An attempt that gets further starts them anew.
BACK_OFF_S = (0.5, 1.0, 2.0)
_MAX_ATTEMPTS = 100
_MAX_RETRY_AFTER_S = 300
_REMEDY_BY_STATUS = {
    401: "It needs credentials: put them in the URL, as https://user:token@host/path.",
    403: "Check that the URL is public, or that its credentials are still valid.",
    404: "Check the URL; the file may have moved.",
    407: "Put the proxy's user and password in http_proxy.",
}
_NETWORK_REMEDY = "Check the network and any proxy, or put the file in IREE_BENCHMARK_MIRROR."
_BUSY_REMEDY = "Build again later, or put the file in IREE_BENCHMARK_MIRROR."


class DownloadError(StepError):
    def __init__(self, url: str, cause: str, remedy: str, status: int = 0) -> None:
        message = f"{redact(url)} cannot be downloaded: {redact(cause)}. {remedy}"
        super().__init__(message, "download")
        self.status = status


class _PassingError(Exception):
    """A fault that another attempt may not meet."""

    def __init__(self, cause: str, retry_after_s: float = 0) -> None:
        super().__init__(cause)
        self.retry_after_s = retry_after_s


class _Part:
    """The bytes so far, and the server's name for the version of the file that they are of."""

    def __init__(self, path: Path, is_pinned: bool) -> None:
        self.path = path
        self._is_pinned = is_pinned
        self._version_file = path.with_suffix(".version")
        self.version = ""
        with suppress(FileNotFoundError):
            self.version = self._version_file.read_text(encoding="latin-1")
        if not self.version:
            self.discard()

    @property
    def resumable_bytes(self) -> int:
        """Halves of two versions must not be joined, unless a checksum would tell."""
        is_safe = self.version or self._is_pinned
        return self.path.stat().st_size if is_safe and self.path.exists() else 0

    def begin(self, version: str) -> None:
        self.discard()
        write_atomically(self._version_file, version.encode("latin-1"))
        self.version = version

    def discard(self) -> None:
        remove(self.path)
        remove(self._version_file)


def download(
    url: str,
    target: Path,
    *,
    unfinished: Path | None = None,
    is_pinned: bool = False,
    say: Callable[[str], None] = print,
) -> None:
    """Follow redirects, and use the proxies in http_proxy, https_proxy and no_proxy.

    What a failed download got stays in the folder `unfinished`, for a later call to continue.
    """
    part = _Part((unfinished or target.parent) / bytes_digest(url.encode()), is_pinned)
    try:
        _complete(url, part, say)
        target.parent.mkdir(parents=True, exist_ok=True)
        part.path.replace(target)
    finally:
        if not (unfinished and part.version and part.resumable_bytes):
            part.discard()


def _complete(url: str, part: _Part, say: Callable[[str], None]) -> None:
    pauses, furthest = list(BACK_OFF_S), part.resumable_bytes
    for attempts in range(1, _MAX_ATTEMPTS + 1):
        try:
            _attempt(url, part)
            return
        except _PassingError as error:
            if part.resumable_bytes > furthest:
                pauses, furthest = list(BACK_OFF_S), part.resumable_bytes
            wait_s = math.ceil(error.retry_after_s)
            if wait_s > _MAX_RETRY_AFTER_S:
                cause = f"{error}, and asks for a wait of over {_MAX_RETRY_AFTER_S} s"
                raise DownloadError(url, cause, _BUSY_REMEDY) from None
            if not pauses or attempts == _MAX_ATTEMPTS:
                remedy = _BUSY_REMEDY if wait_s else _NETWORK_REMEDY
                raise DownloadError(url, f"{error} ({attempts} attempts)", remedy) from None
            if wait_s:
                say(f"Waiting {wait_s} s for {redact(url)}, as its server asks")
            processes.pause(max(pauses.pop(0), wait_s))


def _attempt(url: str, part: _Part) -> None:
    start = part.resumable_bytes
    headers = {"Range": f"bytes={start}-"} if start else {}
    if start and part.version:
        headers["If-Range"] = part.version
    with closing(_ask(url, headers)) as response:
        if response.status == 200:
            part.begin(_version_of(response))
            length = response.length_remaining
        elif response.status in (206, 416) and start:
            found = re.fullmatch(
                r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", "")
            )
            # Some servers serve a range without a look at If-Range.
            is_same_file = _version_of(response) in ("", part.version)
            if not (found and int(found[1]) == start and is_same_file):
                part.discard()
                raise _PassingError("the server did not continue where it was cut off")
            length = int(found[2])
        else:
            raise _refusal(url, response)
        _copy_body(response, part.path, length)


def _ask(url: str, headers: dict[str, str]) -> BaseHTTPResponse:
    try:
        return http_client.get(url, headers, STALL_S)
    except ValueError:
        raise DownloadError(url, "it is not a valid URL", "Check it for typing errors.") from None
    except HTTPError as error:
        if isinstance(cause := http_client.first_cause(error), ssl.SSLCertVerificationError):
            remedy = "For a private certificate authority, set SSL_CERT_FILE."
            raise DownloadError(url, str(cause.verify_message), remedy) from None
        raise _PassingError(_describe(error)) from None


def _version_of(response: BaseHTTPResponse) -> str:
    """What If-Range may hold: a strong ETag, or the date of a file that has no ETag."""
    tag = response.headers.get("ETag") or response.headers.get("Last-Modified", "")
    return tag if tag.isprintable() and not tag.startswith("W/") else ""


def _refusal(url: str, response: BaseHTTPResponse) -> Exception:
    status = response.status
    cause = f"the server answered {status} {responses.get(status, '')}".rstrip()
    if status in http_client.BUSY_STATUSES:
        with suppress(InvalidHeader):
            return _PassingError(cause, Retry().get_retry_after(response) or 0)
        return _PassingError(cause)
    remedy = _REMEDY_BY_STATUS.get(status, "Check the URL.")
    if status == 401 and urlsplit(url).username:
        remedy = "Check the user and the password in the URL."
    return DownloadError(url, cause, remedy, status)


def _copy_body(response: BaseHTTPResponse, path: Path, length: int | None) -> None:
    with path.open("ab") as file:
        size_at_check, checked_at = file.tell(), time.monotonic()
        try:
            while chunk := response.read1(CHUNK_BYTES, decode_content=False):
                processes.raise_if_stopping()
                file.write(chunk)
                if time.monotonic() - checked_at > STALL_S:
                    if file.tell() - size_at_check < _STALL_BYTES:
                        raise _PassingError(f"the server stalled after {format_bytes(file.tell())}")
                    size_at_check, checked_at = file.tell(), time.monotonic()
        except HTTPError as error:
            fault = _describe(error)
        else:
            if length in (None, file.tell()):
                return
            fault = "it was cut off"
        of_length = f" of {length:,}" if length else ""
        raise _PassingError(f"{fault} after {file.tell():,}{of_length} bytes")


def _describe(error: HTTPError) -> str:
    cause = http_client.first_cause(error)
    if isinstance(cause, TimeoutError):
        return f"the server stalled for {STALL_S:g} s"
    if isinstance(cause, (IncompleteRead, ConnectionResetError)):
        return "it was cut off"
    return http_client.describe(error)
