"""Small objects in a bucket, on an HTTP server or in a folder."""

import re
import ssl
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from http.client import responses
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import SplitResult, unquote, urlsplit

from obstore import store as stores
from obstore.exceptions import BaseError

from iree_bench.errors import InputError
from iree_bench.files import with_home
from iree_bench.steps.once import Once
from iree_bench.steps.remote import options
from iree_bench.steps.remote.service import Service, UnavailableError
from iree_bench.text import shorten
from iree_bench.urls import basic_authorization, redact, scheme_of, without_user

if TYPE_CHECKING:
    from obstore.store import ClientConfig, RetryConfig

T = TypeVar("T")

# An object passes through memory whole, since HTTP has no upload in parts.
MAX_OBJECT_BYTES = 8 << 20
_BUCKET_SCHEMES = ("s3", "gs", "az")
_REFUSALS = (401, 403, 405, 413, 501)
_FOLDER_REFUSAL = re.compile(r"Permission denied|Read-only file system")
_RETRIES = 3
_UNTRUSTED = f"Its certificate is not trusted. Name its authority in {options.CA_VARIABLE}."


class RefusedError(UnavailableError):
    """The server works, but does not allow this request."""


class Objects:
    def __init__(self, location: str, service: Service, *, may_create: bool) -> None:
        self._service = service
        self._open = _opener(location, service, may_create)
        self._server = urlsplit(location) if scheme_of(location) in ("http", "https") else None
        self._once: Once[stores.ObjectStore] = Once()

    def read(self, name: str) -> bytes | None:
        """None if the object is missing, or too large to be one of ours."""
        if self._server:
            return self._read_from(self._server, name)
        try:
            answer = self._call(lambda store: store.get(name))
            size = answer.meta["size"]
            if size > MAX_OBJECT_BYTES:
                return None
            return self._call(lambda _: answer.bytes(), size).to_bytes()
        except FileNotFoundError:
            return None

    def write(self, name: str, content: bytes) -> None:
        try:
            self._call(lambda store: store.put(name, content, use_multipart=False), len(content))
        except FileNotFoundError as error:
            raise RefusedError("It has no such bucket or folder.") from error

    def _read_from(self, server: SplitResult, name: str) -> bytes | None:
        from iree_bench.steps.remote.http_reader import read_object

        try:
            return read_object(server, name, self._service, MAX_OBJECT_BYTES, _answered)
        except ssl.SSLCertVerificationError as error:
            raise UnavailableError(_UNTRUSTED) from error
        except (OSError, ValueError) as error:
            raise _failed(str(error)) from error

    def _call(self, request: Callable[[stores.ObjectStore], T], size: int = 0) -> T:
        try:
            # Opening waits with the request: a network folder can hang as well.
            return self._service.call(lambda: request(self._once.get((), self._open)), size=size)
        except FileNotFoundError:
            raise
        except (BaseError, OSError, ValueError) as error:
            raise _explain(str(error)) from error
        except BaseException as error:
            # How obstore reports a request that it cannot put together. The class has no module.
            if type(error).__name__ != "PanicException":
                raise
            raise UnavailableError(
                "Its endpoint or a key is malformed. Check the cloud's variables: an endpoint "
                "starts with https:// or http://."
            ) from error


def _opener(location: str, service: Service, may_create: bool) -> Callable[[], stores.ObjectStore]:
    if scheme_of(location) in ("", "file"):
        folder = unquote(urlsplit(location).path) if scheme_of(location) else location
        return partial(stores.LocalStore, with_home(folder), mkdir=may_create)

    schemes = (*_BUCKET_SCHEMES, "http", "https", "file")
    url = options.parse_url(options.CACHE_VARIABLE, location, schemes)
    # The service's own limit comes first. This one ends a request that was left behind.
    timeout = timedelta(seconds=2 * service.time_for(MAX_OBJECT_BYTES))
    client: ClientConfig = {"allow_http": url.scheme != "https", "timeout": timeout}
    if authority := options.certificate_authority():
        client["root_certificate"] = authority
    retries: RetryConfig = {"max_retries": _RETRIES, "retry_timeout": timeout}
    if url.scheme in _BUCKET_SCHEMES:
        if url.username is not None or url.query:
            raise InputError(
                f"{options.CACHE_VARIABLE} names a bucket, whose credentials do not go in the URL. "
                "Use the cloud's own variables, such as AWS_ACCESS_KEY_ID."
            )
        return partial(stores.from_url, url.geturl(), client_options=client, retry_config=retries)
    client["default_headers"] = basic_authorization(url)
    public = without_user(url).geturl()
    return partial(stores.HTTPStore, public, client_options=client, retry_config=retries)


def _explain(report: str) -> UnavailableError:
    """Leaves out the body of an answer, in which a server may quote the request's credentials."""
    if found := re.search(r"status code: (\d{3})", report):
        return _answered(int(found[1]))
    if found := _FOLDER_REFUSAL.search(report):
        return RefusedError(f"{found[0]}.")
    if "InvalidCertificate" in report:
        return UnavailableError(_UNTRUSTED)
    system_messages = re.findall(r'(?:message|error): "(.+)"', report)
    return _failed(system_messages[-1] if system_messages else report.split("\n")[0])


def _answered(status: int) -> UnavailableError:
    cause = f"It answered {status} {responses.get(status, '')}".rstrip()
    return RefusedError(f"{cause}.") if status in _REFUSALS else _failed(cause)


def _failed(cause: str) -> UnavailableError:
    return UnavailableError(
        f"{shorten(redact(cause))}. Check the server and {options.CACHE_VARIABLE}."
    )
