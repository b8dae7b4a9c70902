"""GET through urllib3, with the user's proxies. Only a build that uses HTTP imports this."""

import ssl
import string
from collections.abc import Mapping
from functools import cache
from urllib.parse import SplitResult, quote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.exceptions import HTTPError, ProxyError

from iree_bench.urls import basic_authorization, scheme_of, without_user

BUSY_STATUSES = (408, 425, 429, 500, 502, 503, 504)
_MAX_REDIRECTS = 10


def get(
    url: str,
    headers: Mapping[str, str],
    timeout_s: float,
    *,
    retries: urllib3.Retry | bool = False,
    authority: bytes | None = None,
) -> urllib3.BaseHTTPResponse:
    """The answer, with its body unread. `authority` is a certificate to trust as well.

    Redirects are followed here, because each may need another proxy, or none.
    """
    first = parts = urlsplit(url)
    for _ in range(_MAX_REDIRECTS):
        public = without_user(parts)._replace(fragment="")
        is_same_server = public[:2] == without_user(first)[:2]
        credentials = basic_authorization(first) if is_same_server else {}
        response = _pools(_proxy_for(public), authority).request(
            "GET",
            public.geturl(),
            headers={"User-Agent": "iree-bench", **headers}
            | {name.title(): value for name, value in credentials.items()},
            timeout=timeout_s,
            retries=retries,
            redirect=False,
            preload_content=False,
        )
        location = response.get_redirect_location()
        if not location:
            return response
        response.close()
        # Headers arrive as Latin-1, so this gives the server its own bytes back.
        parts = urlsplit(urljoin(public.geturl(), quote(location, string.punctuation, "latin-1")))
    raise HTTPError(f"it redirects more than {_MAX_REDIRECTS} times")


def first_cause(error: BaseException) -> BaseException:
    """What went wrong, without urllib3's wrappers, whose texts quote the URL."""
    inner = [error.__cause__, *error.args] if isinstance(error, HTTPError) else []
    return next((first_cause(e) for e in inner if isinstance(e, Exception)), error)


def describe(error: BaseException) -> str:
    cause = first_cause(error)
    text = str(getattr(cause, "strerror", None) or cause)
    if isinstance(error, ProxyError):
        return f"the proxy failed: {text}"
    return text


def _proxy_for(url: SplitResult) -> str:
    proxy = "" if proxy_bypass(url.netloc) else getproxies().get(url.scheme, "")
    return f"http://{proxy}" if proxy and not scheme_of(proxy) else proxy


@cache
def _pools(proxy: str, authority: bytes | None) -> urllib3.PoolManager:
    trusted = None
    if authority:
        trusted = ssl.create_default_context()
        trusted.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
    if not proxy:
        return urllib3.PoolManager(ssl_context=trusted)
    try:
        parts = urlsplit(proxy)
        headers = {f"Proxy-{k.title()}": v for k, v in basic_authorization(parts).items()}
        address = without_user(parts).geturl()
        return urllib3.ProxyManager(address, proxy_headers=headers, ssl_context=trusted)
    except ValueError:
        raise HTTPError("http_proxy or https_proxy is not an http(s) URL") from None
