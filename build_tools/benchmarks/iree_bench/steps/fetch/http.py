"""HTTP downloads: streamed, retried, and never left half done."""

import http.client
import ssl
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import IO
from urllib.parse import quote, urlsplit

from iree_bench import processes
from iree_bench.errors import BenchError
from iree_bench.files import CHUNK_BYTES, staged
from iree_bench.text import format_bytes
from iree_bench.urls import basic_authorization, redact, without_user

# A download has stalled when this long brings fewer bytes than that.
STALL_S = 15.0
_STALL_BYTES = 1024
# The pause before each further attempt.
BACK_OFF_S = (0.5, 1.0, 2.0)
_RETRIED_STATUSES = (408, 425, 429, 500, 502, 503, 504)
_REMEDY_BY_STATUS = {
    401: "It needs credentials: put them in the URL, as https://user:token@host/path.",
    403: "Check that the URL is public, or that its credentials are still valid.",
    404: "Check the URL; the file may have moved.",
}
_NETWORK_REMEDY = "Check the network and any proxy, or put the file in IREE_BENCHMARK_MIRROR."


class DownloadError(BenchError):
    def __init__(self, url: str, cause: str, remedy: str, status: int = 0) -> None:
        super().__init__(f"{redact(url)} cannot be downloaded: {redact(cause)}. {remedy}")
        self.status = status


class _PassingError(Exception):
    """A fault that another attempt may not meet."""


def download(url: str, target: Path) -> None:
    """Follow redirects, and use the proxies in http_proxy, https_proxy and no_proxy."""
    pauses = list(BACK_OFF_S)
    while True:
        try:
            with staged(target) as temporary, temporary.open("wb") as file:
                return _attempt(url, file)
        except _PassingError as error:
            if not pauses:
                cause = f"{error} ({len(BACK_OFF_S) + 1} attempts)"
                raise DownloadError(url, cause, _NETWORK_REMEDY) from None
            time.sleep(pauses.pop(0))


def _attempt(url: str, file: IO[bytes]) -> None:
    try:
        response = urllib.request.build_opener().open(_request(url), timeout=STALL_S)
    except urllib.error.HTTPError as error:
        error.close()
        cause = f"the server answered {error.code} {http.client.responses.get(error.code, '')}"
        if error.code in _RETRIED_STATUSES:
            raise _PassingError(cause) from None
        remedy = _REMEDY_BY_STATUS.get(error.code, "Check the URL.")
        if error.code == 401 and urlsplit(url).username:
            remedy = "Check the user and the password in the URL."
        raise DownloadError(url, cause, remedy, error.code) from None
    except (ValueError, http.client.InvalidURL):
        raise DownloadError(url, "it is not a valid URL", "Check it for typing errors.") from None
    except (OSError, http.client.HTTPException) as error:
        reason = getattr(error, "reason", error)
        if isinstance(reason, ssl.SSLCertVerificationError):
            remedy = "For a private certificate authority, set SSL_CERT_FILE."
            raise DownloadError(url, str(reason.verify_message), remedy) from None
        raise _PassingError(_describe(reason)) from None
    with response:
        _copy_body(response, file)


def _request(url: str) -> urllib.request.Request:
    parts = urlsplit(url)
    keep = "/%:@!$&'()*+,;=?"
    public = without_user(parts)._replace(
        path=quote(parts.path, keep), query=quote(parts.query, keep)
    )
    request = urllib.request.Request(public.geturl(), headers={"User-Agent": "iree-bench"})
    for name, value in basic_authorization(parts).items():
        # Unredirected, so that the password does not follow a redirect to another host.
        request.add_unredirected_header(name, value)
    return request


def _copy_body(response: http.client.HTTPResponse, file: IO[bytes]) -> None:
    promised = response.length
    received = received_at_check = 0
    checked_at = time.monotonic()
    while True:
        processes.raise_if_stopping()
        try:
            chunk = response.read1(CHUNK_BYTES)
        except (OSError, http.client.HTTPException) as error:
            raise _PassingError(f"{_describe(error)} after {format_bytes(received)}") from None
        if not chunk:
            break
        file.write(chunk)
        received += len(chunk)
        if time.monotonic() - checked_at > STALL_S:
            if received - received_at_check < _STALL_BYTES:
                raise _PassingError(f"the server stalled after {format_bytes(received)}")
            received_at_check, checked_at = received, time.monotonic()
    if promised is not None and received < promised:
        raise _PassingError(f"it was cut off after {received:,} of {promised:,} bytes")


def _describe(error: object) -> str:
    if isinstance(error, TimeoutError):
        return f"the server stalled for {STALL_S:g} s"
    if isinstance(error, (http.client.IncompleteRead, ConnectionResetError)):
        return "it was cut off"
    return str(getattr(error, "strerror", None) or error)
