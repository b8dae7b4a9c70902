"""The Jinja2 environment of all reports, and the escaping that keeps users' text as text."""

import re
import shlex
from functools import cache
from typing import TYPE_CHECKING

from iree_bench.report import units
from iree_bench.text import count, format_bytes, shorten, some_of

if TYPE_CHECKING:
    import jinja2

# No terminal, browser or XML parser should be handed these.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def render(template: str, **values: object) -> str:
    """Templates that end in .html.j2 or .xml.j2 escape every value by themselves."""
    text = _environment().get_template(template).render(**values)
    return _CONTROL.sub("\ufffd", text)


def markdown_code(text: str) -> str:
    """A code span that is safe in a table. Nothing in one is a link, a tag or an @mention."""
    line = " ".join(text.split()).replace("|", "\\|")
    fence = "`" * (max(map(len, re.findall(r"`+", line)), default=0) + 1)
    padding = " " if "`" in line or not line else ""
    return f"{fence}{padding}{line}{padding}{fence}"


def markdown_fenced(text: str, language: str = "sh") -> str:
    """A block of code. Unlike a code span it keeps every space, and GitHub gives it a button."""
    fence = "`" * max(3, max(map(len, re.findall(r"`+", text)), default=0) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("iree_bench.report"),
        autoescape=jinja2.select_autoescape(["html.j2", "xml.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "ms": units.format_ms,
        "change": units.format_change,
        "interval": units.format_interval,
        "bytes": format_bytes,
        "counted": count,
        "shorten": shorten,
        "some_of": some_of,
        "code": markdown_code,
        "fenced": markdown_fenced,
    }
    environment.globals |= {"quote": shlex.quote, "words": shlex.join}
    return environment
