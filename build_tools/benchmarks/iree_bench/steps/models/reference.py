"""The step that asks a model's own framework for the right outputs."""

from pathlib import Path

from iree_bench.errors import BenchError
from iree_bench.steps.cache.entries import Entry, Key, held
from iree_bench.steps.context import Context
from iree_bench.steps.long_work import WORKER_LIMIT, working
from iree_bench.steps.models.data import (
    Reference,
    expected_reference,
    read_value,
    stored_value,
)
from iree_bench.steps.models.entry_point import EntryPoint, Value
from iree_bench.steps.models.importing import Original
from iree_bench.suite.plan import Model
from iree_bench.toolchain.engines import ENGINES, Engine
from iree_bench.toolchain.model_formats import FORMATS
from iree_bench.tree.manifest import InputSet
from iree_bench.workers.calling import WorkerError, package_version, run_worker


def make_reference(
    context: Context, model: Model, original: Original, entry: EntryPoint
) -> Reference:
    """Under VERIFY auto, a framework that cannot answer gives a reference with only a `problem`."""
    if model.expected_outputs:
        values = [read_value(context, text, "EXPECTED_OUTPUTS") for text in model.expected_outputs]
        return expected_reference(context, entry.inputs, values, None)
    engine = ENGINES.get(FORMATS[original.format].engine)
    if engine is None:
        raise BenchError(
            "VERIFY needs a framework to ask for the right outputs, and MLIR has none. Give "
            "EXPECTED_OUTPUTS as well, or remove VERIFY."
        )
    inputs = [
        Value(value.tensor, stored_value(context, value, seed))
        for seed, value in enumerate(entry.inputs)
    ]
    try:
        result = _ask(context, engine, original, entry, inputs, model.shown_source)
    except WorkerError as error:
        problem = f"{engine.title} cannot run {model.shown_source}"
        if model.verify_if_possible:
            return Reference(inputs, [], engine.title, problem=f"{problem}: {error.first_line}")
        raise BenchError(
            f"{problem} for VERIFY: {error}\nGive EXPECTED_OUTPUTS instead. To time it unchecked, "
            "write VERIFY auto."
        ) from error
    timed, *others = (
        _reference_in(result, found, inputs, engine) for found in result.info(list[InputSet])
    )
    return timed._replace(others=tuple(others))


def _ask(
    context: Context,
    engine: Engine,
    original: Original,
    entry: EntryPoint,
    inputs: list[Value],
    shown: str,
) -> Entry:
    try:
        module = engine.distribution.replace("-", "_")
        version = package_version(module, engine.distribution, engine.extra)
    except BenchError as error:
        raise WorkerError(str(error)) from error
    files = [value.file for value in inputs if value.file]
    asked = {
        "entry": entry.function,
        "elements": [value.tensor.element if value.tensor else "f64" for value in inputs],
        "seeded": [bool(v.tensor and not (v.file or v.tensor.contents)) for v in entry.inputs],
    }
    facts = original.facts() | {name: str(fact) for name, fact in asked.items()}
    facts |= {"inputs": " ".join(file.sha256 for file in files), "framework": version}
    key = Key("reference", facts)

    def produce(folder: Path) -> None:
        request = original.request() | asked | {"inputs": [file.path for file in files]}
        with working(f"running {shown} in {engine.title}", WORKER_LIMIT):
            run_worker("reference", request, folder, context.logs / f"{key.name}.log")

    return context.store.run(key, produce)


def _reference_in(result: Entry, found: InputSet, timed: list[Value], engine: Engine) -> Reference:
    inputs = [
        Value(value.tensor, held(result, name))
        for value, name in zip(timed, found.inputs, strict=False)
    ]
    return Reference(
        inputs or timed,
        [held(result, name) for name in found.outputs.values()],
        engine.title,
        noise=found.noise,
        name=found.name,
    )
