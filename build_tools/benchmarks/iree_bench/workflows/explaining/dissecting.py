"""Compiling a side's model again, as far as its dispatches and their lowering configuration."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from iree_bench.files import file_digest
from iree_bench.text import decode, shorten
from iree_bench.toolchain import mlir_text
from iree_bench.workflows.explaining.sides import CONFIGURED, ExplainedSide
from iree_bench.workflows.privacy import masked_mlir

_OPTIMIZER = "iree-opt"
_SOURCE = "source.mlir"
_LINE = re.compile(rf'"{re.escape(_SOURCE)}":(\d+):')
_MOST_CHARACTERS = 400


class Dispatch(NamedTuple):
    runs: int = 1
    roots: frozenset[int] = frozenset()  # The source's lines that it was formed around.
    lines: frozenset[int] = frozenset()  # Those, and the lines that were fused into it.
    lowering: tuple[str, ...] = ()
    program: str = ""


class Dissection(NamedTuple):
    dispatches: dict[str, Dispatch]
    target: list[str]
    # The source's operations, by their lines. There are none if iree-opt could not read it.
    source: dict[int, str]
    model_digest: str

    def shares_lines_with(self, other: "Dissection") -> bool:
        """Whether a line's number stands for the same operation in both."""
        if self.model_digest != other.model_digest:
            return bool(self.source) and self.source == other.source
        return bool(self.source) and mlir_text.outline(self.source) == mlir_text.outline(
            other.source
        )

    def operations(self, lines: frozenset[int]) -> list[str]:
        return [shorten(masked_mlir(self.source[n]), _MOST_CHARACTERS) for n in sorted(lines)]


def dissect(side: ExplainedSide, folder: Path) -> Dissection:
    """`folder` is an empty one to work in."""
    located, configured, dumps = folder / "located.mlirbc", folder / "out.mlirbc", folder / "dumps"
    # Importers leave no locations, or the user's paths. So each operation gets its line's number.
    snapshot = f"--snapshot-op-locations=filename={_SOURCE}"
    model = side.recipe.folder / side.recipe.input
    is_located = _optimize(side, folder, model, snapshot, "--emit-bytecode", "-o", located)
    flags = [f"--compile-to={CONFIGURED}", "--emit-mlir-bytecode"]
    flags.append(f"--iree-hal-dump-executable-benchmarks-to={dumps}")
    side.recipe.compile_again(located if is_located else model, configured, *flags)

    programs = [decode(file.read_bytes()) for file in sorted(dumps.glob("*.mlir"))]
    listing = folder / "out.mlir"
    is_located = is_located and _optimize(
        side, folder, configured, *mlir_text.WITH_LOCATIONS, "-o", listing
    )
    whole = decode(listing.read_bytes()) if is_located else "\n".join(programs)
    source_text = decode((folder / _SOURCE).read_bytes()) if is_located else ""
    source = mlir_text.operations(source_text)

    sites: dict[str, list[frozenset[int]]] = defaultdict(list)
    for site in mlir_text.sites(whole, side.case.function, _LINE):
        sites[site.dispatch].append(site.lines)
    program_of = {name: text for text in reversed(programs) for name in mlir_text.kernels(text)}
    dispatches = {}
    for name, kernel in mlir_text.kernels(whole).items():
        if sites and name not in sites:  # It belongs to the start-up, or to another function.
            continue
        places, program = sites.get(name, []), program_of.get(name, "")
        # A location also names the function around it, which all dispatches share.
        roots = frozenset[int]().union(*places).intersection(source)
        dispatches[name] = Dispatch(
            len(places) or 1,
            roots,
            roots | mlir_text.source_lines(kernel, _LINE).intersection(source),
            tuple(map(masked_mlir, mlir_text.lowering(kernel))),
            masked_mlir(
                mlir_text.with_resources(mlir_text.program_for(name, program), source_text)
            ),
        )
    target = list(map(masked_mlir, mlir_text.target(whole)))
    return Dissection(dispatches, target, source, file_digest(model))


def _optimize(side: ExplainedSide, folder: Path, *arguments: str | Path) -> bool:
    """Whether the compiler has an iree-opt, and that did as it was asked."""
    beside = (part.with_name(_OPTIMIZER) for part in (side.compiler.path, *side.compiler.parts))
    optimizer = next((path for path in beside if path.is_file()), None)
    return bool(
        optimizer
        and side.recipe.run([optimizer, *arguments, *mlir_text.WITHOUT_WEIGHTS], folder).ok
    )
