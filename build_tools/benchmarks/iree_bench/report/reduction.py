"""A reduction as a folder for each fault, as lines for the terminal, and as a page."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from iree_bench.report.commands import Command, path_argument
from iree_bench.report.frame import Opening, format_moment, render_page
from iree_bench.report.rendering import render
from iree_bench.text import count, plain, some_of
from iree_bench.workflows.reducing.reduction import (
    ErrorAfter,
    Fault,
    FaultyNode,
    Reduction,
    Reproducer,
)

TEXT_FILE = "README.md"
SCRIPT_FILE = "reproduce.sh"
_MOST_FIGURES = 8
_INCOMPLETE = "The reduction is incomplete: there may be smaller cuts, and more faults."
_SYMPTOMS = {
    "import-error": "The import fails",
    "compile-error": "The compile fails",
    "compile-crash": "The compiler crashes",
    "compile-timeout": "The compiler hangs",
    "run-error": "The run fails",
    "wrong-answer": "The answer is wrong",
}
_IMPORTERS = {
    "onnx": "iree-import-onnx model.onnx --opset-version 17 -o /dev/null",
    "tflite": "tosa-converter-for-tflite model.tflite --text -o /dev/null",
    "pt2": "python3 -c 'import torch; from iree.compiler.extras.fx_importer import FxImporter\n"
    'FxImporter().import_program(torch.export.load("model.pt2").run_decompositions())\'',
    "jax": "python3 -c 'import jax\n"
    'print(jax.export.deserialize(bytearray(open("model.jax", "rb").read())).mlir_module())\' |\n'
    "  iree-compile - --compile-to=flow -o /dev/null",
}


def reduction_files(
    reduction: Reduction, reproducers: Sequence[Reproducer]
) -> dict[str, str | Path]:
    """Each file's text, or what to copy there, by its path in the output folder."""
    files: dict[str, str | Path] = {}
    for fault, reproducer in zip(reduction.faults, reproducers, strict=True):
        values = {"it": reduction, "fault": fault, "case": reproducer}
        texts = {
            TEXT_FILE: _render("fault.md.j2", **values),
            SCRIPT_FILE: _render("fault.sh.j2", **values),
        }
        folder = Path(fault.folder).name
        files |= {f"{folder}/{name}": file for name, file in (reproducer.files | texts).items()}
    return files


def render_reduction(reduction: Reduction, bisections: Sequence[str] = ()) -> str:
    """`bisections` has a command for each fault, or none."""
    return _render("reduction.txt.j2", it=reduction, bisections=bisections)


def render_reduction_page(reduction: Reduction) -> str:
    is_sure = reduction.complete and not reduction.notes
    nodes = count(reduction.nodes, "node") if reduction.nodes else ""
    builds = count(reduction.builds, "build")
    opening = Opening(
        "reduction",
        headline(reduction),
        "bad" if reduction.faults else "good" if is_sure else "unsure",
        commands=[_reproduce(fault) for fault in reduction.faults[:1]],
        summary=[reduction.model, nodes, builds, format_moment(reduction.created)],
        notes=reduction.notes if reduction.complete else [_INCOMPLETE, *reduction.notes],
    )
    return render_page("reduction.html.j2", opening, it=reduction, **_helpers())


def headline(reduction: Reduction) -> str:
    if not reduction.faults:
        is_sure = reduction.complete and not reduction.notes
        return "Nothing is wrong" + ("" if is_sure else ", as far as it was tried")
    first, *others = reduction.faults
    return plain(_title(first)) + (f"; {count(len(others), 'more fault')}" if others else "")


def _reproduce(fault: Fault) -> Command:
    script = path_argument(str(Path(fault.folder, SCRIPT_FILE)))
    return Command("Reproduce it", shlex.join(["sh", script]))


def _render(template: str, **values: object) -> str:
    return render(template, **_helpers(), **values)


def _helpers() -> dict[str, object]:
    return {
        "title": _title,
        "names": _names,
        "figures": _figures,
        "reproduce": _reproduce,
        "importers": _IMPORTERS,
        "incomplete": _INCOMPLETE,
    }


def _title(fault: Fault) -> str:
    if fault.growth:
        return "The error grows slowly over many layers, and no node is to blame"
    operators = some_of(dict.fromkeys(node.op for node in fault.nodes), 4)
    if not fault.is_smallest:
        operators = f"a part of {count(len(fault.nodes), 'node')}" if fault.nodes else "the model"
        if fault.symptom == "compile-timeout":  # So large a part may only be slow.
            return f"The compile reaches its time limit for {operators}"
    return f"{_SYMPTOMS[fault.symptom]} for {operators}"


def _names(nodes: Sequence[FaultyNode]) -> str:
    return some_of((f"{node.name} ({node.op})" for node in nodes), 6)


def _figures(growth: Sequence[ErrorAfter]) -> list[tuple[FaultyNode, str]]:
    """A few, evenly spaced, with the last."""
    shown = growth[:: -(len(growth) // _MOST_FIGURES + 1)][::-1]
    return [(each.node, "NaN" if each.error is None else f"{each.error:.2g}") for each in shown]
