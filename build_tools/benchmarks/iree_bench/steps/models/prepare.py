"""Everything that a model needs before any compile: its file, its MLIR, its entry point."""

from pathlib import Path
from typing import NamedTuple

from iree_bench.errors import BenchError
from iree_bench.steps.cache.entries import HeldFile, held
from iree_bench.steps.context import Context
from iree_bench.steps.fetch.formats import format_of
from iree_bench.steps.fetch.step import Fetched, Fetcher
from iree_bench.steps.models.data import read_value
from iree_bench.steps.models.entry_point import EntryPoint, Value, choose_entry_point
from iree_bench.steps.models.importing import Imported, Original, import_model, open_original
from iree_bench.steps.models.script_files import archives_of_script, with_values_of_script
from iree_bench.suite.plan import Model, Source
from iree_bench.suite.sources import is_script
from iree_bench.urls import scheme_of
from iree_bench.workers.protocol import input_file


class Prepared(NamedTuple):
    original: Original
    imported: Imported
    # None when no function could be read. The compiler then has the first word on what is wrong.
    entry_point: EntryPoint | None
    parameters: list[tuple[str, HeldFile]]
    expected_outputs: tuple[Value, ...] = ()
    model: Model | None = None  # With what its script has added to the record.


def prepare_model(context: Context, fetcher: Fetcher, model: Model) -> Prepared:
    source, written = model.source, None
    if is_script(source.location):
        from iree_bench.steps.fetch.script import OUTPUT, written_by_script

        written = written_by_script(context, model)
        source = Source(str(written.path(OUTPUT)), member=source.member)
        model = with_values_of_script(model, written)
    inputs = [read_value(context, text, "FUNCTION_INPUTS") for text in model.inputs]
    outputs = [read_value(context, text, "EXPECTED_OUTPUTS") for text in model.expected_outputs]
    shapes = [value.tensor.shape for value in inputs if value.tensor]

    if written and format_of(Path(source.location)) == "pt2":
        fetched = Fetched(held(written, OUTPUT), source, written)  # Its weights lie beside it.
    else:
        fetched = fetcher.fetch(source)
    try:
        original = open_original(context, fetcher, fetched, model.shown_source)
        imported = import_model(context, model, original, shapes)
    except BenchError:
        if scheme_of(source.location) and not source.sha256:
            context.store.forget(fetched.entry)  # The server may have a better file next time.
        raise

    entry_point = None
    if functions := imported.info.functions:
        entry_point = choose_entry_point(
            functions, model.entry_function, inputs, model.shown_source, imported.info.results
        )
        if not inputs:
            entry_point = _with_examples(context, entry_point, imported)
    elif model.entry_function:
        entry_point = EntryPoint(model.entry_function, inputs)
    archives = [(scope, fetcher.fetch(archive).file) for scope, archive in model.parameters]
    if written and not imported.parameters:
        scopes = {scope for scope, _ in imported.info.parameters}
        archives += archives_of_script(written, scopes - {scope for scope, _ in archives})
    parameters = imported.parameters + archives
    return Prepared(original, imported, entry_point, parameters, tuple(outputs), model)


def _with_examples(context: Context, entry: EntryPoint, imported: Imported) -> EntryPoint:
    inputs = list(entry.inputs)
    for position in range(len(inputs)):
        if file := imported.examples.get(f"{entry.function}/{input_file(position)}"):
            inputs[position] = read_value(context, f"@{file.path}", "The model's example input")
    return EntryPoint(entry.function, inputs)
