"""MLIR that loads a weight from the weights file, by its key."""

from typing import Any

from iree.compiler import ir

from iree_bench.workers.weights_file import SCOPE


class NamedWeights:
    def __init__(self, module: Any) -> None:
        self._module = module
        self._symbols: dict[tuple[str, str], str] = {}

    def load(self, key: str, type_: Any) -> Any:
        """The weight as a value, at the current insertion point."""
        if (identity := (key, str(type_))) not in self._symbols:
            self._symbols[identity] = f"weight{len(self._symbols)}"
            named = f'#flow.parameter.named<"{SCOPE}"::"{key}"> : {type_}'
            attributes = {
                "sym_name": ir.StringAttr.get(self._symbols[identity]),
                "sym_visibility": ir.StringAttr.get("private"),
                "type": ir.TypeAttr.get(type_),
                "initial_value": ir.Attribute.parse(named),
            }
            top = ir.InsertionPoint.at_block_begin(self._module.body)
            ir.Operation.create("util.global", attributes=attributes, ip=top)
        symbol = ir.FlatSymbolRefAttr.get(self._symbols[identity])
        return ir.Operation.create(
            "util.global.load", [type_], attributes={"global": symbol}
        ).result
