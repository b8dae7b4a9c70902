"""Small pieces of wording that messages share."""

import codecs
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

# A terminal's control sequences, its commands with a text, and any other control character.
_CONTROLS = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    r"|\x1b[ -/]*[0-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)


def plain(text: str) -> str:
    """Text that a terminal only shows. A tool's message can quote anything from a model."""
    return _CONTROLS.sub("", text)


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence, with a leading space, that names the closest known word; or nothing."""
    import difflib

    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=cutoff)
    return f" Did you mean {by_folded[matches[0]]}?" if matches else ""


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def tally(counts: Mapping[Any, int]) -> str:
    """Such as "1 failed, 1,200 ok", in the order given."""
    return ", ".join(f"{number:,} {word}" for word, number in counts.items())


def some_of(items: Iterable[str], limit: int = 8) -> str:
    words = list(items)
    more = f" and {len(words) - limit:,} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + more


def shorten(text: str, limit: int = 300) -> str:
    return text if len(text) <= limit else text[: limit - 4] + " ..."


def indent(text: str) -> str:
    return "\n".join("  " + line for line in text.splitlines())


def listed(items: Sequence[str], limit: int) -> str:
    """The first few, each on an indented line."""
    more = [f"and {len(items) - limit:,} more"] if items[limit:] else []
    return indent("\n".join([*items[:limit], *more]))


def format_bytes(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if abs(size) < 1000:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"


def parse_bytes(text: str) -> int | None:
    """Read a size such as 20GB, 500M or 1.5 GiB."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([kmgt]?)(i?)b?", text.strip().lower())
    if not match:
        return None
    number, prefix, binary = match.groups()
    return int(float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " "))


def parse_amount(text: str) -> float | None:
    """Read a number that is finite and not negative."""
    try:
        number = float(text)
    except ValueError:
        return None
    return number if 0 <= number < math.inf else None


def encoding_of(head: bytes) -> str:
    """The encoding of a text file that starts with `head`. Both codecs drop the byte order mark."""
    return "utf-16" if head[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"


def decode(content: bytes) -> str:
    return content.decode(encoding_of(content), errors="replace")
