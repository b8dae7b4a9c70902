"""Checking that a case's archives hold the weights that its module will ask for."""

import re
from collections.abc import Sequence
from pathlib import Path

from iree_bench import processes
from iree_bench.errors import BenchError
from iree_bench.files import first_bytes, link_or_copy, mapped
from iree_bench.steps.cache.entries import HeldFile, Key, write_info
from iree_bench.steps.context import Context
from iree_bench.text import did_you_mean, shorten, some_of
from iree_bench.toolchain.tools import find_runtime_folder

_ARCHIVE_SUFFIXES = {b"IRPA": ".irpa", b"GGUF": ".gguf"}
_LISTING_TOOL = "iree-dump-parameters"
_LISTING_TIMEOUT_S = 120
_LISTED_KEY = re.compile(r"\| `(.*)`$", re.MULTILINE)


def archive_suffix(path: Path) -> str:
    """The runtime picks its reader by the suffix. Of its formats, one has no magic number."""
    return _ARCHIVE_SUFFIXES.get(first_bytes(path, 4), ".safetensors")


def check_parameters(
    context: Context,
    module: HeldFile,
    named: Sequence[tuple[str, str]],
    archives: list[tuple[str, HeldFile]],
) -> None:
    """`named` is the scope and key of each weight in the module's source."""
    for scope in dict.fromkeys(scope for scope, _ in named):
        listings = [_keys_in(context, file) for given, file in archives if given == scope]
        if None in listings:
            continue
        present = {key for listing in listings for key in listing or ()}
        keys = [key for its_scope, key in named if its_scope == scope]
        absent = [key for key in keys if key not in present]
        missing = _loaded_by(module, scope, keys, absent) if absent else []
        where = f'the scope "{scope}"' if scope else "no scope"
        if missing and listings:
            hint = did_you_mean(missing[0], sorted(present.difference(keys)))
            raise BenchError(
                f"The archives with {where} lack parameters that the module loads: "
                f"{some_of(missing, 4)}.{hint} Give PARAMETERS an "
                "archive that has them."
            )
        if missing:
            given = some_of(dict.fromkeys(f'"{s}"' if s else "no scope" for s, _ in archives))
            raise BenchError(
                f"The module loads parameters with {where}, and no archive is given for that"
                f"{f' (only for {given})' if given else ''}. Add to the model's record: "
                f"PARAMETERS {f'{scope}=' if scope else ''}<archive>"
            )


def _loaded_by(module: HeldFile, scope: str, keys: list[str], wanted: list[str]) -> list[str]:
    """Those of `wanted`, some of the scope's `keys`, that the module asks for when it is loaded.

    The compiler drops a weight that nothing uses, and a flag can build one into the module. The
    keys that are left lie end to end in strings, each of which has its length before it.
    """
    longest_first = sorted((key.encode() for key in keys if key), key=len, reverse=True)
    any_key = re.compile(b"|".join(map(re.escape, longest_first)))
    loaded: set[bytes] = set()
    with mapped(module.path) as vmfb:
        if any(vmfb.find(_with_length(text)) < 0 for text in ("io_parameters", scope)):
            return []
        for match in re.finditer(b"\0(?=%b)" % any_key.pattern, vmfb):
            start = match.end()
            length = int.from_bytes(vmfb[start - 4 : start], "little")
            if vmfb.find(b"\0", start, start + length) >= 0:
                continue
            text = vmfb[start : start + length]
            if b"".join(found := any_key.findall(text)) == text:
                loaded.update(found)
    return [key for key in wanted if key.encode() in loaded]


def _with_length(text: str) -> bytes:
    return len(text.encode()).to_bytes(4, "little") + text.encode()


def _keys_in(context: Context, archive: HeldFile) -> list[str] | None:
    """None if there is no tool to ask."""
    folder = find_runtime_folder(None)
    if folder is None or not (tool := folder / _LISTING_TOOL).is_file():
        return None

    def produce(output: Path) -> None:
        link = output / f"archive{archive_suffix(archive.path)}"
        link_or_copy(archive.path, link)
        command: list[str | Path] = [tool, f"--parameters={link.name}"]
        finished = processes.run(command, timeout_s=_LISTING_TIMEOUT_S, cwd=output)
        link.unlink()
        if not finished.ok:
            cause = shorten(finished.stderr.strip().partition("\n")[0].split("; ", 1)[-1])
            raise BenchError(
                f"A parameter archive cannot be read as {link.suffix}: {cause}. Give PARAMETERS a "
                "whole .irpa, .gguf or .safetensors file."
            )
        write_info(output, _LISTED_KEY.findall(finished.stdout))

    key = Key("parameter-keys", {"archive": archive.sha256})
    return context.store.run(key, produce, cached=False).info(list[str])
