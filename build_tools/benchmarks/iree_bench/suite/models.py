"""From the fields of a record to a checked model."""

import math
import os
import re
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from iree_bench.errors import InputError, about
from iree_bench.suite import sources
from iree_bench.suite.arguments import Fields
from iree_bench.suite.checks import parse_checks
from iree_bench.suite.plan import Model, Source
from iree_bench.text import parse_amount
from iree_bench.toolchain.model_formats import MODEL_SUFFIXES
from iree_bench.tree.manifest import Throughput
from iree_bench.tree.names import check_name, suite_folder
from iree_bench.tree.values import is_npy_file, parse_tensor, split_values
from iree_bench.urls import redact, scheme_of

DEFAULT_TOLERANCE = 1e-4
PACKAGE_PREFIX = "package:"
_LABELS = ("NAME", "TAGS", "THROUGHPUT")
_AUTO, _AUTO_TOLERANCE = "AUTO", 1e-3
_TRUE = ("ON", "TRUE", "YES")
_FALSE = ("OFF", "FALSE", "NO")


class NamedModel(NamedTuple):
    name: str
    folder: str
    category: str  # Only the 2021 form gives each model its own.
    model: Model
    throughput: Throughput | None = None


def one(fields: Fields, keyword: str) -> str:
    """The value of a keyword that takes one, or nothing."""
    return fields[keyword][0] if fields.get(keyword) else ""


def comma_list(text: str) -> tuple[str, ...]:
    return tuple(filter(None, (part.strip() for part in text.split(","))))


def name_of(fields: Fields) -> str:
    if name := one(fields, "NAME"):
        return name
    return sources.stem_of(sources.file_name(one(fields, "MEMBER") or one(fields, "SOURCE")))


def parse_model(fields: Fields, folder: Path, import_flags: list[str]) -> NamedModel:
    if "SOURCE" not in fields:
        raise InputError(
            "The model has no SOURCE. A model with fields is a record: SOURCE PATH SHA256 ..."
        )
    location = sources.resolve_location("SOURCE", one(fields, "SOURCE"), folder)
    name = check_name("NAME", name_of(fields))
    tags = comma_list(",".join(fields.get("TAGS", [])))
    is_plain = sources.file_name(location).lower().endswith((*MODEL_SUFFIXES, ".py"))
    is_plain |= bool(one(fields, "MEMBER"))
    # Large suites have many records that differ only in their names.
    rest = tuple((k, tuple(values)) for k, values in fields.items() if k not in _LABELS)
    model = _model(rest, location, "" if is_plain else name, folder, tuple(import_flags))
    throughput = _throughput(" ".join(fields["THROUGHPUT"])) if "THROUGHPUT" in fields else None
    return NamedModel(name, suite_folder(name, tags), one(fields, "CATEGORY"), model, throughput)


def _throughput(text: str) -> Throughput:
    match = re.fullmatch(r"(\d+(?:\.\d+)?(?:e\d\d?)?) +(\D.{0,39})", " ".join(text.split()))
    if not match or not 0 < float(match[1]) < math.inf or not match[2].isprintable():
        raise InputError(
            f'THROUGHPUT "{text}" is not a count and a unit. Say what one call handles, as '
            'THROUGHPUT "128 tokens".'
        )
    return Throughput(float(match[1]), match[2])


@cache
def _model(
    items: tuple[tuple[str, tuple[str, ...]], ...],
    location: str,
    stem: str,
    folder: Path,
    import_flags: tuple[str, ...],
) -> Model:
    fields = {keyword: list(values) for keyword, values in items}
    _check_script_fields(fields, location)

    member = one(fields, "MEMBER")
    sha256 = checked_sha256(one(fields, "SHA256"))
    source = Source(
        location, sha256, member, stem, tuple(map(_data_pin, fields.get("DATA_SHA256", [])))
    )
    expected_outputs = _values("EXPECTED_OUTPUTS", fields, folder)
    _check_expected_outputs(expected_outputs)
    checks = parse_checks(fields)
    tolerance = _tolerance(fields, bool(expected_outputs or checks))
    return Model(
        source=source,
        shown_source=_shown(location, folder) + (f" ({member})" if member else ""),
        script_arguments=tuple(fields.get("SCRIPT_ARGS", [])),
        script_dependencies=tuple(_dependency(d, folder) for d in fields.get("DEPENDS", [])),
        python=sources.resolve_python(one(fields, "PYTHON"), folder),
        import_flags=(*fields.get("IMPORT_FLAGS", []), *import_flags),
        entry_function=one(fields, "ENTRY_FUNCTION").removeprefix("@"),
        inputs=_values("FUNCTION_INPUTS", fields, folder),
        parameters=tuple(_parameters(text, folder) for text in fields.get("PARAMETERS", [])),
        verify=tolerance is not None,
        verify_if_possible=one(fields, "VERIFY").upper() == _AUTO and not checks,
        verify_if_expected=sources.is_script(location) and "VERIFY" not in fields,
        tolerance=tolerance or 0.0,
        has_own_tolerance=parse_amount(one(fields, "VERIFY")) is not None,
        checks=checks,
        expected_outputs=expected_outputs,
    )


def _shown(location: str, folder: Path) -> str:
    if scheme_of(location):
        return redact(location.replace(" ", "%20"))
    relative = os.path.relpath(location, folder)
    return Path(location).name if relative.startswith("..") else relative


def checked_sha256(text: str) -> str:
    digest = text.lower()
    if digest and not re.fullmatch(r"[0-9a-f]{64}", digest):
        raise InputError(f'SHA256 "{digest}" is not 64 hex digits. Get it with: sha256sum FILE')
    return digest


def _data_pin(text: str) -> tuple[str, str]:
    name, _, digest = text.rpartition("=")
    if not name or not digest:
        raise InputError(f'DATA_SHA256 "{text}" pins no file. Write DATA_SHA256 weights.bin=DIGEST')
    return name, checked_sha256(digest)


def _check_script_fields(fields: Fields, location: str) -> None:
    if not sources.is_script(location):
        for keyword in ("SCRIPT_ARGS", "DEPENDS", "PYTHON"):
            if keyword in fields:
                raise InputError(f"{keyword} is only for a SOURCE that is a .py script.")
    elif scheme_of(location):
        raise InputError("A script is run only from a local file. Download it and read it first.")
    elif "SHA256" in fields:
        raise InputError("SHA256 does not go with a script, which is run whenever it changes.")


def _dependency(text: str, folder: Path) -> str:
    is_package = text.startswith(PACKAGE_PREFIX)
    return text if is_package else sources.resolve_file("DEPENDS", text, folder)


def _parameters(text: str, folder: Path) -> tuple[str, Source]:
    match = re.fullmatch(r"(?:([\w.-]*)=)?(.+)", text)
    is_only_a_file = _is_file(folder, text.partition("#sha256=")[0])
    scope, location = match.groups("") if match and not is_only_a_file else ("", text)
    location, _, digest = location.partition("#sha256=")
    resolved = sources.resolve_location("PARAMETERS", location, folder)
    return scope, Source(resolved, checked_sha256(digest))


def _is_file(folder: Path, name: str) -> bool:
    # Unlike Path.is_file, this does not raise for a name that is too long.
    return os.path.isfile(folder / name)  # noqa: PTH113


def _values(keyword: str, fields: Fields, folder: Path) -> tuple[str, ...]:
    """Inputs or outputs, with each file as `@` and its absolute path."""
    values = []
    with about(keyword):
        pieces = split_values(",".join(fields.get(keyword, [])), partial(_is_file, folder))
    for value in pieces:
        tensor = parse_tensor(value)
        if tensor and tensor.contents.startswith("@"):
            path = sources.resolve_file(keyword, tensor.contents[1:], folder)
            values.append(f"{tensor.type}=@{path}")
        elif not tensor and (value.startswith("@") or is_npy_file(value)):
            values.append("@" + sources.resolve_file(keyword, value.removeprefix("@"), folder))
        else:
            values.append(value)
    return tuple(values)


def _check_expected_outputs(outputs: tuple[str, ...]) -> None:
    for output in outputs:
        if (tensor := parse_tensor(output)) and not tensor.contents and 0 not in tensor.shape:
            raise InputError(
                f"EXPECTED_OUTPUTS {output} has no values. Write {output}=1 2 3, or name a .npy "
                "file."
            )


def _tolerance(fields: Fields, is_implied: bool) -> float | None:
    """The tolerance, or None if the model's outputs are not to be checked."""
    text = one(fields, "VERIFY")
    if text.upper() in _FALSE or ("VERIFY" not in fields and not is_implied):
        return None
    if not text or text.upper() in _TRUE:
        return DEFAULT_TOLERANCE
    if text.upper() == _AUTO:
        return _AUTO_TOLERANCE
    if (tolerance := parse_amount(text)) is None:
        raise InputError(f'VERIFY "{text}" is not a tolerance. Write VERIFY, or as VERIFY 1e-3.')
    return tolerance
