"""The compiler's command line, read as LLVM's option parser reads it.

`normalize` brings every form to one word for each flag, `--name` or `--name=value`. All other
code looks at that form only.
"""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from iree_bench.errors import InputError
from iree_bench.text import decode

_FLAG = re.compile(r"--?(\w[^=]*)(=.*)?", re.DOTALL)
# In a response file a backslash escapes inside both kinds of quotes, and # starts no comment.
_PIECE = re.compile(r"""\\(.)|"((?:\\.|[^"])*+)"?|'((?:\\.|[^'])*+)'?""", re.DOTALL)
_WORD = re.compile(rf"(?:{_PIECE.pattern}|[^ \t\r\n])++", re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_FALSE = ("false", "False", "FALSE", "0")

# The flag that converts each element type, and the type that it gives.
CONVERSIONS = {
    "f32": ("iree-input-demote-f32-to-f16", "f16"),
    "i64": ("iree-input-demote-i64-to-i32", "i32"),
    "f16": ("iree-input-promote-f16-to-f32", "f32"),
    "bf16": ("iree-input-promote-bf16-to-f32", "f32"),
    "f64": ("iree-input-demote-f64-to-f32", "f32"),
}
CONVERTED_BY_DEFAULT = "f64"


def normalize(
    words: Iterable[str], takes_value: Callable[[str], bool | None] = lambda _: None
) -> list[str]:
    """`takes_value` says whether a flag needs one, or None if the flag is unknown.

    A word that is no flag, such as `@file`, stays as it is.
    """
    flags: list[str] = []
    open_name = ""  # Of the flag before, if that had no value.
    for word in words:
        if open_name and not word.startswith("@"):
            needs_value = takes_value(open_name)
            if needs_value or (needs_value is None and not word.startswith("-")):
                flags[-1] += f"={word}"
                open_name = ""
                continue
        flag = _FLAG.fullmatch(word)
        flags.append(f"--{flag[1]}{flag[2] or ''}" if flag else word)
        open_name = flag[1] if flag and not flag[2] else ""
    return flags


def name_and_value(flag: str) -> tuple[str, str]:
    """A word that is no flag has no name."""
    name, _, value = flag.partition("=")
    return (name[2:], value) if flag.startswith("--") else ("", flag)


def last_value(flags: Iterable[str], *names: str) -> str | None:
    """The value that counts, of a flag that may go by several names."""
    values = [value for name, value in map(name_and_value, flags) if name in names]
    return values[-1] if values else None


def switch(flags: Iterable[str], name: str) -> bool | None:
    """Whether a boolean flag is on, or None if it is not given."""
    value = last_value(flags, name)
    return None if value is None else value not in _FALSE


def split_response_file(text: str) -> list[str]:
    def unquote(piece: re.Match[str]) -> str:
        return piece[1] or _ESCAPE.sub(r"\1", piece[2] or piece[3] or "")

    return [_PIECE.sub(unquote, word[0]) for word in _WORD.finditer(text)]


def expand_response_files(
    words: Iterable[str], folder: Path, read: set[Path], within: tuple[Path, ...] = ()
) -> list[str]:
    """Put each `@file`'s words in its place, and add the file to `read`."""
    expanded = []
    for word in words:
        if not word.startswith("@"):
            expanded.append(word)
            continue
        path = folder / word[1:]
        if path in within:
            raise InputError(f"{path} names itself, directly or not. Remove that line.")
        try:
            inner = split_response_file(decode(path.read_bytes()))
        except OSError as error:
            raise InputError(
                f"The flags in {path} cannot be read: {error.strerror}. Correct {word}."
            ) from error
        read.add(path)
        expanded += expand_response_files(inner, folder, read, (*within, path))
    return expanded
