"""Reading the public functions of MLIR text, without loading the compiler."""

import re
from collections.abc import Iterator
from mmap import mmap

import msgspec

Text = bytes | mmap

_FUNCTION = re.compile(
    rb'\.func\s+(?:(public|private|nested)\s+)?@("(?:[^"\\\n]|\\.)*"|[\w$.-]+)\s*\('
)
_TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*"|//[^\n]*|->|\bloc\(|[\[\](){}<>,:]')
_OPENERS = (b"(", b"[", b"{", b"<", b"loc(")
_CLOSERS = (b")", b"]", b"}", b">")
_TENSOR = re.compile(r"tensor<((?:(?:\d+|\?)x)*)(complex<\w+>|\w+)(?:,.*)?>", re.DOTALL)
_TORCH_TENSOR = re.compile(r"!torch\.v?tensor<\[([\d?,]*)\],(complex<\w+>|\w+)>")
_QUANTIZED = re.compile(r"!quant\.uniform<([iu])(\d+).*>(?=>$)", re.DOTALL)
_SCALAR = re.compile(r"[su]?i\d+|f\d+|index|!torch\.(int|float|bool)")


class Argument(msgspec.Struct, frozen=True):
    """A tensor has a shape, with None for a dynamic size. Anything else has only its text."""

    text: str
    shape: tuple[int | None, ...] | None = None
    element: str = ""

    @property
    def is_scalar(self) -> bool:
        return _SCALAR.fullmatch(self.text) is not None

    def __str__(self) -> str:
        if self.shape is None:
            return self.text
        return "x".join(
            [*("?" if size is None else str(size) for size in self.shape), self.element]
        )


def public_functions(text: Text) -> dict[str, list[Argument]]:
    found: list[tuple[int, str, list[Argument]]] = []
    for match in _FUNCTION.finditer(text):
        before = text[text.rfind(b"\n", 0, match.start()) + 1 : match.start()]
        is_function = before.endswith((b"func", b"util")) and b"//" not in before
        if is_function and match[1] in (None, b"public"):
            types = [_resolve_aliases(type_, text) for type_ in _types(text, match.end())]
            found.append((len(before), _name(match[2]), [parse_type(t) for t in types]))
    if len(found) > 1 and text.find(b".executable ") >= 0:
        # The functions inside an executable are its kernels, and are indented further.
        outermost = min(depth for depth, _, _ in found)
        found = [function for function in found if function[0] == outermost]
    return {name: arguments for _, name, arguments in found}


def declared_arguments(declarations: list[str], function: str) -> list[Argument] | None:
    """A function's arguments as a compiled module declares them, if it does."""
    for declaration in declarations:
        functions = public_functions(declaration.replace("sync func", "func.func", 1).encode())
        if function in functions:
            return functions[function]
    return None


def parse_type(text: str) -> Argument:
    text = re.sub(r"\s+", "", text)
    plain = _QUANTIZED.sub(lambda m: f"{'ui' if m[1] == 'u' else 'i'}{m[2]}", text)
    if match := _TENSOR.fullmatch(plain):
        sizes = match[1].split("x")[:-1]
    elif match := _TORCH_TENSOR.fullmatch(plain):
        sizes = match[1].split(",") if match[1] else []
    else:
        return Argument(text)
    shape = tuple(int(size) if size.isdigit() else None for size in sizes)
    return Argument(text, shape, re.sub(r"^si", "i", match[2]))


def _name(symbol: bytes) -> str:
    unescaped = re.sub(rb"\\([0-9A-Fa-f]{2})", lambda m: bytes.fromhex(m[1].decode()), symbol)
    return unescaped.strip(b'"').decode(errors="replace")


def _types(text: Text, start: int) -> Iterator[str]:
    """The type of each `%name: type {attributes} loc(...)` in the list that opens at `start`."""
    depth, type_start = 0, None
    for token in _TOKEN.finditer(text, start):
        word = token[0]
        ends_type = word in (b",", b")", b"{", b"loc(") or word.startswith(b"//")
        if depth == 0 and ends_type and type_start is not None:
            yield text[type_start : token.start()].decode(errors="replace")
            type_start = None
        if depth == 0 and word == b":":
            type_start = token.end()
        depth += (word in _OPENERS) - (word in _CLOSERS)
        if depth < 0:
            return


def _resolve_aliases(type_: str, text: Text) -> str:
    def definition(alias: re.Match[str]) -> str:
        pattern = rb"^[ \t]*" + re.escape(alias[0].encode()) + rb"\s*=\s*(.*?)\s*(?://.*)?$"
        match = re.search(pattern, text, re.MULTILINE)
        return match[1].decode(errors="replace") if match else alias[0]

    for _ in range(8):  # An alias may be defined by another.
        type_ = re.sub(r"!\w+(?![\w.<])", definition, type_)
    return type_
