"""Programs with a known amount of work, as MLIR text."""

import re
import tempfile
from pathlib import Path

from workbench import BIN, execute

_SQUARE = "tensor<128x128xf32>"
_SMALL = "tensor<64x64xf32>"
_MAIN = re.compile(r"func\.func @main\(%arg0: (tensor<\w+>)")
_RETURN = re.compile(r"^ +return .* : (.*)$", re.MULTILINE)


def chain_mlir(products: int) -> str:
    lines = [f"func.func @main(%x0: {_SQUARE}, %w: {_SQUARE}) -> {_SQUARE} {{"]
    lines += [
        f"  %x{n + 1} = stablehlo.dot %x{n}, %w : ({_SQUARE}, {_SQUARE}) -> {_SQUARE}"
        for n in range(products)
    ]
    return "\n".join([*lines, f"  return %x{products} : {_SQUARE}", "}"])


def looped_chain_mlir(products: int) -> str:
    """A chain that is too long to write out."""
    return f"""func.func @main(%x: {_SQUARE}, %w: {_SQUARE}) -> {_SQUARE} {{
  %first = arith.constant 0 : index
  %step = arith.constant 1 : index
  %end = arith.constant {products} : index
  %y = scf.for %n = %first to %end step %step iter_args(%z = %x) -> {_SQUARE} {{
    %next = stablehlo.dot %z, %w : ({_SQUARE}, {_SQUARE}) -> {_SQUARE}
    scf.yield %next : {_SQUARE}
  }}
  return %y : {_SQUARE}
}}"""


def with_more_work(model: Path, products: int) -> str:
    """A model of one input, and then small matrix products that wait for its first result."""
    with tempfile.TemporaryDirectory() as folder:
        execute([BIN / "iree-opt", model, "-o", f"{folder}/model.mlir"])
        text = Path(folder, "model.mlir").read_text(encoding="utf-8")
    (argument,), (results,) = _MAIN.findall(text), _RETURN.findall(text)
    types = results.split(", ")
    corner = ", ".join(["%origin"] * types[0].count("x"))
    lines = [
        f"func.func @main(%input: {argument}, %w: {_SMALL}) -> ({results}, {_SMALL}) {{",
        f"  %y:{len(types)} = func.call @model(%input) : ({argument}) -> ({results})",
        "  %origin = arith.constant 0 : index",
        f"  %empty = tensor.empty() : {_SMALL}",
        f"  %x0 = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>], "
        f'iterator_types = ["parallel", "parallel"]}} outs(%empty : {_SMALL}) {{',
        "  ^bb0(%unused: f32):",
        f"    %value = tensor.extract %y#0[{corner}] : {types[0]}",
        "    linalg.yield %value : f32",
        f"  }} -> {_SMALL}",
        f"  %zeros = arith.constant dense<0.0> : {_SMALL}",
    ]
    lines += [
        f"  %x{n + 1} = linalg.matmul ins(%x{n}, %w : {_SMALL}, {_SMALL}) "
        f"outs(%zeros : {_SMALL}) -> {_SMALL}"
        for n in range(products)
    ]
    returned = ", ".join(f"%y#{n}" for n in range(len(types)))
    lines += [f"  return {returned}, %x{products} : {results}, {_SMALL}", "}", ""]
    return text.replace("func.func @main(", "\n".join(lines) + "func.func private @model(")
