"""Noticing that a model is timed on one token or one pixel, because no one gave its shape."""

from pathlib import Path

from iree_bench.steps.cache.entries import Key, write_info
from iree_bench.steps.context import Context
from iree_bench.steps.models.entry_point import EntryPoint
from iree_bench.steps.models.prepare import Prepared
from iree_bench.suite.plan import Model
from iree_bench.workers.calling import WorkerError, run_worker
from iree_bench.workers.dynamic_axes import READERS

_EXAMPLE_SIZE = 128


def warn_of_pinned_dimensions(context: Context, model: Model, prepared: Prepared) -> None:
    """The first dimension is a batch, for which 1 is the usual size. So is any that a user gave."""
    entry = prepared.entry_point
    if model.inputs or entry is None:
        return
    if not any(value.tensor and 1 in value.tensor.shape[1:] for value in entry.inputs):
        return
    examples = []
    for value, axes in zip(entry.inputs, _dynamic_axes(context, prepared, entry), strict=False):
        if tensor := value.tensor:
            sizes = enumerate(tensor.shape)
            shape = tuple(_EXAMPLE_SIZE if a and a in axes and n == 1 else n for a, n in sizes)
            value = value._replace(tensor=tensor._replace(shape=shape))
        examples.append(value)
    given, example = (",".join(map(str, values)) for values in (entry.inputs, examples))
    if given != example and len(examples) == len(entry.inputs):
        context.console.warn(
            f"{model.shown_source} has a dynamic dimension other than the first, such as a "
            f"sequence length or an image size. It was pinned to 1, so the inputs are {given}.\n"
            f"  Give the real sizes, as FUNCTION_INPUTS {example} in the model's record, or with "
            "--input in `iree-bench run MODEL`."
        )


def _dynamic_axes(context: Context, prepared: Prepared, entry: EntryPoint) -> list[list[int]]:
    original = prepared.original
    if original.format not in READERS:
        shapes = (a.shape or () for a in prepared.imported.info.functions[entry.function])
        return [[axis for axis, size in enumerate(shape) if size is None] for shape in shapes]
    key = Key("dynamic-axes", {"model": original.file.sha256, "entry": entry.function})

    def produce(folder: Path) -> None:
        request = original.request() | {"entry": entry.function}
        try:
            run_worker("dynamic_axes", request, folder, context.logs / f"{key.name}.log")
        except WorkerError:  # IREE may run a model that its own runtime cannot open.
            write_info(folder, [])

    return context.store.run(key, produce).info(list[list[int]])
