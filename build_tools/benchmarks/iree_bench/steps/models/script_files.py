"""What a script wrote beside its model: inputs, expected outputs and weights."""

import re
from pathlib import PurePosixPath

from msgspec.structs import replace

from iree_bench.errors import BenchError
from iree_bench.steps.cache.entries import Entry, HeldFile, held
from iree_bench.suite.models import DEFAULT_TOLERANCE
from iree_bench.suite.plan import Model
from iree_bench.text import some_of

_ARCHIVE = re.compile(r"[^/]+\.(safetensors|irpa|gguf)")


def with_values_of_script(model: Model, written: Entry) -> Model:
    """The model, as if its record named the script's files. What it does name comes first."""
    inputs, outputs = (_numbered(model, written, kind) for kind in ("input", "output"))
    if model.inputs and inputs:
        return model  # The script's outputs belong to its own inputs.
    model = replace(model, inputs=model.inputs or inputs)
    if model.expected_outputs or not outputs:
        return model
    if model.verify_if_expected and not model.verify:
        model = replace(model, verify=True, tolerance=DEFAULT_TOLERANCE)
    return replace(model, expected_outputs=outputs)


def archives_of_script(written: Entry, scopes: set[str]) -> list[tuple[str, HeldFile]]:
    """`scopes` are those that the model loads from. If there are several, a file's name is one."""
    archives = []
    for name in filter(_ARCHIVE.fullmatch, written.index.files):
        scope = next(iter(scopes)) if len(scopes) == 1 else PurePosixPath(name).stem
        if scope in scopes:
            archives.append((scope, held(written, name)))
    return archives


def _numbered(model: Model, written: Entry, kind: str) -> tuple[str, ...]:
    """Those in the entry function's folder, if there is one."""
    files = written.index.files
    own = f"{model.entry_function}/"
    folder = own if any(name.startswith(own) for name in files) else ""
    found = [name for name in files if re.fullmatch(rf"{re.escape(folder)}{kind}\d+\.npy", name)]
    wanted = [f"{folder}{kind}{position}.npy" for position in range(len(found))]
    if missing := [name for name in wanted if name not in found]:
        raise BenchError(
            f"{model.shown_source} wrote {some_of(found)}, but not {missing[0]}. Number the "
            f"{kind}s from 0, without gaps."
        )
    return tuple(f"@{written.path(name)}" for name in wanted)
