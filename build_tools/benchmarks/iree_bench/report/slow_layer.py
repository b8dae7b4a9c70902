"""A profile's worst layer as a folder, of the kind that `reduce` writes for a fault."""

from pathlib import Path

from iree_bench.report.profile import alone_in_words
from iree_bench.report.reduction import SCRIPT_FILE, TEXT_FILE
from iree_bench.report.rendering import render
from iree_bench.workflows.profiling.profile import Alone, Layer, Profile
from iree_bench.workflows.reducing.reduction import Reproducer


def slow_layer_files(
    it: Profile, layer: Layer, alone: Alone, reproducer: Reproducer
) -> dict[str, str | Path]:
    """Each file's text, or what to copy there, by its name."""
    inputs = [f"--input={value}" for value in reproducer.inputs]
    values = {"it": it, "layer": layer, "case": reproducer, "inputs": inputs}
    outcome = alone_in_words(layer, alone, it.baseline)
    return {
        **reproducer.files,
        TEXT_FILE: render("slow_layer.md.j2", outcome=outcome, **values),
        SCRIPT_FILE: render("slow_layer.sh.j2", **values),
    }
