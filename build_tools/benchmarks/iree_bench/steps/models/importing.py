"""The import step: from a fetched model to MLIR under a fixed name, with its signatures."""

import mmap
import re
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import msgspec

from iree_bench import processes
from iree_bench.errors import InputError
from iree_bench.files import CHUNK_BYTES, first_bytes, link_or_copy, mapped
from iree_bench.steps.cache.entries import Entry, HeldFile, Key, held, write_info
from iree_bench.steps.context import Context, RejectedError
from iree_bench.steps.fetch.formats import Format, format_of
from iree_bench.steps.fetch.graphless import refuse_graphless
from iree_bench.steps.fetch.step import Fetched, Fetcher
from iree_bench.steps.long_work import WORKER_LIMIT, working
from iree_bench.steps.models.left_over import refuse_left_over_operators
from iree_bench.suite.plan import Model
from iree_bench.text import encoding_of
from iree_bench.toolchain.model_formats import FORMATS, starts_like_mlir
from iree_bench.toolchain.tools import wheel_compiler_folder
from iree_bench.tree.signatures import (
    Argument,
    named_parameters,
    public_functions,
    public_results,
    with_plain_functions,
)
from iree_bench.workers.calling import WORKER_TIMEOUT_S, WorkerError, package_version, run_worker
from iree_bench.workers.protocol import BYTECODE_FILE, MLIR_FILE, PARAMETERS_FILE
from iree_bench.workers.weights_file import SCOPE, WEIGHTS_FILE


class ImportInfo(msgspec.Struct, frozen=True):
    functions: dict[str, list[Argument]]
    operations: int  # Roughly. It predicts the compile's time.
    results: dict[str, list[Argument]] = {}
    parameters: list[tuple[str, str]] = []  # The scope and key of each that it names.


class Original(NamedTuple):
    """A model as its framework knows it."""

    format: Format
    file: HeldFile
    external_data: dict[str, HeldFile]

    def facts(self) -> dict[str, str]:
        data = {f"data {name}": file.sha256 for name, file in self.external_data.items()}
        return {"model": self.file.sha256, **data}

    def request(self) -> dict[str, object]:
        data = {name: file.path for name, file in self.external_data.items()}
        return {"format": self.format, "model": self.file.path, "external_data": data}


class Imported(NamedTuple):
    mlir: HeldFile
    info: ImportInfo
    parameters: list[tuple[str, HeldFile]]  # The scope and archive of weights that it moved out.
    examples: dict[str, HeldFile] = {}  # noqa: RUF012 - Inputs from the file, by FUNCTION/inputN.npy.


def open_original(context: Context, fetcher: Fetcher, fetched: Fetched, shown: str) -> Original:
    refuse_graphless(fetched.file.path, shown)
    found = format_of(fetched.file.path)
    # Where the name says MLIR, the compiler's own error tells more.
    is_prose = (
        found == "mlir" and ".mlir" not in shown.lower() and not starts_like_mlir(fetched.file.path)
    )
    if found not in FORMATS or is_prose:
        *titles, last = dict.fromkeys(row.title for row in FORMATS.values())
        raise InputError(
            f"{shown} is not {', '.join(titles)} or {last}: it is cut off, damaged, or of another "
            "format. Get it again, or convert it with a script (see docs/sources.md)."
        )
    if WEIGHTS_FILE in fetched.entry.index.files:
        return Original(found, fetched.file, {WEIGHTS_FILE: held(fetched.entry, WEIGHTS_FILE)})
    names = _external_data_names(context, fetched.file, shown) if found == "onnx" else []
    return Original(found, fetched.file, {n: fetcher.fetch_beside(fetched, n) for n in names})


def import_model(
    context: Context, model: Model, original: Original, shapes: list[tuple[int, ...]]
) -> Imported:
    if not FORMATS[original.format].importer:
        entry = _take_as_it_is(context, original)
    else:
        entry = _convert(context, model, original, shapes)
        # Some operators are stored differently from one MLIR version to the next, yet print alike.
        if original.format == "tflite" and not _is_readable(context, held(entry, BYTECODE_FILE)):
            text = _convert(context, model, original, shapes, as_text=True)
            entry = text if _is_readable(context, held(text, MLIR_FILE)) else entry
    name = BYTECODE_FILE if BYTECODE_FILE in entry.index.files else MLIR_FILE
    scopes = re.findall(r"--params-scope[= ](\S+)", " ".join(model.import_flags)) or ["model"]
    has_parameters = PARAMETERS_FILE in entry.index.files
    parameters = [(scopes[-1], held(entry, PARAMETERS_FILE))] if has_parameters else []
    info = entry.info(ImportInfo)
    if WEIGHTS_FILE in entry.index.files:
        parameters.append((SCOPE, held(entry, WEIGHTS_FILE)))
    elif info.parameters and WEIGHTS_FILE in original.external_data:
        parameters.append((SCOPE, original.external_data[WEIGHTS_FILE]))
    examples = {file: held(entry, file) for file in entry.index.files if file.endswith(".npy")}
    return Imported(held(entry, name), info, parameters, examples)


def _external_data_names(context: Context, file: HeldFile, shown: str) -> list[str]:
    version = package_version("onnx", "onnx", extra="onnx")
    with mapped(file.path) as content:
        if content.find(b"location") < 0:
            return []
    key = Key("onnx-data", {"model": file.sha256, "onnx": version})

    def produce(folder: Path) -> None:
        try:
            run_worker("onnx_files", {"model": file.path}, folder, context.logs / f"{key.name}.log")
        except WorkerError as error:
            raise type(error)(f"{shown} cannot be read. {error}") from error

    return context.store.run(key, produce).info(list[str])


def _is_readable(context: Context, mlir: HeldFile) -> bool:
    """False only if the compiler says that it is not. Other trouble is for the compile to show."""

    def produce(folder: Path) -> None:
        # The shortest stretch of the pipeline: the compiler cannot be asked only to parse.
        flags = ["--compile-from=input", "--compile-to=abi", "--emit-mlir-bytecode", "-o=/dev/null"]
        command = [str(context.compiler.path), str(mlir.path), *flags]
        finished = processes.run(command, timeout_s=WORKER_TIMEOUT_S)
        write_info(folder, finished.ok or " error: " not in finished.stderr)

    key = Key("readable", {"model": mlir.sha256, "reader": context.compiler.version})
    return context.store.run(key, produce, cached=False).info(bool)


def _convert(
    context: Context,
    model: Model,
    original: Original,
    shapes: list[tuple[int, ...]],
    *,
    as_text: bool = False,
) -> Entry:
    row = FORMATS[original.format]
    importer = "".join(package_version(*package) for package in row.importer_packages)
    # The entry function only says whose inputs the shapes are.
    entry = model.entry_function if shapes else ""
    options = {"flags": shlex.join(model.import_flags), "shapes": str(shapes), "entry": entry}
    options |= {"form": "text"} if as_text else {}
    key = Key("import", {**original.facts(), **options, "importer": importer})

    def produce(folder: Path) -> None:
        request = {"flags": model.import_flags, "shapes": shapes, "entry": entry}
        log = context.logs / f"{key.name}.log"
        try:
            with working(f"importing {model.shown_source}", WORKER_LIMIT):
                run_worker(row.importer, original.request() | request, folder, log)
        except InputError as error:
            raise InputError(f"{model.shown_source} cannot be imported: {error}") from error
        except WorkerError as error:
            cause, _, details = str(error).partition("\n")
            if cause == "couldn't parse flatbuffer":  # Only the converter's log tells this.
                raise InputError(
                    f"{model.shown_source} is cut off or damaged: it is not a whole TFLite model. "
                    "Get it again."
                ) from error
            headline = f"{model.shown_source} cannot be imported: {cause}"
            raise RejectedError(headline, details, "import-error", cause) from error
        with mapped(folder / MLIR_FILE) as text:
            if row.left_over:
                refuse_left_over_operators(text, row.left_over, model.shown_source)
            write_info(folder, _describe(text))
        if (folder / BYTECODE_FILE).exists():
            (folder / (BYTECODE_FILE if as_text else MLIR_FILE)).unlink()

    return context.store.run(key, produce)


def _take_as_it_is(context: Context, original: Original) -> Entry:
    is_bytecode = original.format == "mlirbc"
    # Bytecode is read by the compiler's own parser, so its signatures depend on which that is.
    facts = original.facts() | ({"read by": context.compiler.version} if is_bytecode else {})

    def produce(folder: Path) -> None:
        target = folder / (BYTECODE_FILE if is_bytecode else MLIR_FILE)
        (link_or_copy if is_bytecode else _copy_as_plain_utf8)(original.file.path, target)
        with mapped(target) as text:
            is_plain = not is_bytecode and text.find(b'.func"(') < 0
            write_info(folder, _describe(text if is_plain else _printed(context, target)))

    return context.store.run(Key("mlir", facts), produce, cached=False)


def _copy_as_plain_utf8(source: Path, target: Path) -> None:
    """Drop a byte order mark, which the compiler rejects, and CRs, which would change the key."""
    encoding = encoding_of(first_bytes(source, 2))
    errors = "replace" if encoding == "utf-16" else "surrogateescape"
    with (
        source.open(encoding=encoding, errors=errors) as reader,
        target.open("w", encoding="utf-8", errors=errors, newline="\n") as writer,
    ):
        shutil.copyfileobj(reader, writer, CHUNK_BYTES)


def _printed(context: Context, mlir: Path) -> bytes:
    """Bytecode or the generic form as ordinary text. If it is invalid, the compile will say why."""
    folders = (context.compiler.path.parent, wheel_compiler_folder())
    for tool in (folder / "iree-opt" for folder in folders if folder):
        if tool.is_file():
            elide = (
                "--mlir-elide-elementsattrs-if-larger=8",
                "--mlir-elide-resource-strings-if-larger=8",
            )
            printed = processes.run([tool, mlir, *elide], timeout_s=WORKER_TIMEOUT_S).stdout
            return with_plain_functions(printed.encode())
    return b""


def _describe(text: bytes | mmap.mmap) -> ImportInfo:
    operations = sum(1 for _ in re.finditer(rb"\n +%", text))
    return ImportInfo(
        public_functions(text), operations, public_results(text), named_parameters(text)
    )
