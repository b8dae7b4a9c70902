"""URLs, and the credentials that they may hold."""

import base64
import re
from urllib.parse import SplitResult, unquote, urlsplit

_URL = re.compile(r"([A-Za-z][\w+.-]*)://")


def scheme_of(location: str) -> str:
    """The scheme of a URL, or nothing for a path."""
    match = _URL.match(location)
    return match[1].lower() if match else ""


def has_host_and_port(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def redact(text: str) -> str:
    """Remove the user, password and query from each URL in `text`: any of them can be a secret."""
    if "://" not in text:
        return text
    # A colon that starts no port starts a password, even one with a raw slash or space in it.
    text = re.sub(r"://(?:[^/\s]*|[^/@\s:\[]*:(?!\d+(?:[/?\s]|$))[^@\n]*)@", "://", text)
    return re.sub(r"(://[^\s?]*)\?[^\s\"')]*", r"\1", text)


def without_user(url: SplitResult) -> SplitResult:
    return url._replace(netloc=url.netloc.rpartition("@")[2])


def basic_authorization(url: SplitResult) -> dict[str, str]:
    if url.username is None:
        return {}
    pair = f"{unquote(url.username)}:{unquote(url.password or '')}"
    return {"authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
