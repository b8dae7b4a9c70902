"""VERIFY_COSINE and VERIFY_TOP_K: checks for outputs that no tolerance suits."""

import re

from msgspec.structs import replace

from iree_bench.errors import BenchError, InputError
from iree_bench.suite.arguments import Fields
from iree_bench.text import count
from iree_bench.tree.manifest import Check, Cosine, TopK

_OUTPUT = r"(?:(\d{1,6})=)?"
_SHARE = r"(0?\.\d*[1-9]\d*|1(?:\.0*)?)"


def parse_checks(fields: Fields) -> tuple[Check, ...]:
    checks: list[Check] = []
    for text in _values(fields, "VERIFY_COSINE"):
        if not (match := re.fullmatch(_OUTPUT + _SHARE, text)):
            raise InputError(
                f'VERIFY_COSINE "{text}" is not a similarity above 0 and up to 1. Write '
                "VERIFY_COSINE 0.99 for every output, or VERIFY_COSINE 0=0.99 for the first."
            )
        checks.append(Cosine(_output(match), float(match[2])))
    for text in _values(fields, "VERIFY_TOP_K"):
        if not (match := re.fullmatch(rf"{_OUTPUT}([1-9]\d{{0,8}})(?::{_SHARE})?", text)):
            raise InputError(
                f'VERIFY_TOP_K "{text}" is not [OUTPUT=]K[:SHARE]. Write VERIFY_TOP_K 1 for every '
                "output, or VERIFY_TOP_K 0=5:0.8 for four of the first output's top five."
            )
        checks.append(TopK(_output(match), int(match[2]), float(match[3] or 1)))
    return tuple(checks)


def for_each_output(checks: tuple[Check, ...], outputs: int) -> tuple[Check, ...]:
    """Each check with its output. One that names an output wins over one of its kind for all."""
    named = {(type(check), check.output) for check in checks}
    result: list[Check] = []
    for check in checks:
        if check.output is None:
            others = (n for n in range(outputs) if (type(check), n) not in named)
            result += (replace(check, output=n) for n in others)
        elif check.output < outputs:
            result.append(check)
        else:
            keyword = "VERIFY_COSINE" if isinstance(check, Cosine) else "VERIFY_TOP_K"
            raise BenchError(
                f"{keyword} names the output {check.output}, and the model has "
                f"{count(outputs, 'output')}. They are counted from 0."
            )
    return tuple(result)


def _values(fields: Fields, keyword: str) -> list[str]:
    if keyword not in fields:
        return []
    return " ".join(fields[keyword]).replace(",", " ").split() or [""]


def _output(match: re.Match[str]) -> int | None:
    return int(match[1]) if match[1] else None
