"""Pinning an ONNX graph's dynamic dimensions, as far as its inputs' shapes decide them."""

import onnx

_ALL = slice(None)
# The operands whose values, and not only whose shapes, decide the size of an operator's result.
_SIZING_OPERANDS = {
    **dict.fromkeys(("ConstantOfShape", "NonMaxSuppression", "NonZero", "Range", "Unique"), _ALL),
    **dict.fromkeys(("Resize", "Slice", "Upsample"), slice(1, None)),
    **dict.fromkeys(
        ("Compress", "Expand", "OneHot", "Pad", "Reshape", "Split", "Tile", "TopK"), slice(1, 2)
    ),
}


def inputs_of(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Older files list their weights as inputs too."""
    weights = {initializer.name for initializer in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def pin_shapes(graph: onnx.GraphProto, shapes: list[list[int]]) -> None:
    """Give each dynamic input dimension its size from `shapes`, or else 1."""
    inputs = inputs_of(graph)
    sizes_by_name: dict[str, int] = {}
    for position, value in enumerate(inputs):
        dimensions = value.type.tensor_type.shape.dim
        given = shapes[position] if len(shapes) == len(inputs) else []
        for axis, dimension in enumerate(dimensions):
            if dimension.dim_value <= 0:
                size = given[axis] if len(given) == len(dimensions) else 1
                sizes_by_name[dimension.dim_param] = size
                dimension.dim_value = size
    # The compiler infers such a value's type itself, and fails if ours says more than that.
    dynamic = tensors_sized_by_data(graph)
    for value in (*graph.output, *graph.value_info):
        for dimension in () if value.name in dynamic else value.type.tensor_type.shape.dim:
            if dimension.dim_param and dimension.dim_param in sizes_by_name:
                dimension.dim_value = sizes_by_name[dimension.dim_param]


def tensors_sized_by_data(graph: onnx.GraphProto) -> set[str]:
    """The values whose shape depends on what the inputs hold. Subgraphs are not looked into."""
    varying = {value.name for value in inputs_of(graph)}
    sized: set[str] = set()
    for node in graph.node:
        sizing = node.input[_SIZING_OPERANDS.get(node.op_type, slice(0))]
        results = set(node.output) - {""}
        if sized.intersection(node.input) or varying.intersection(sizing):
            sized |= results
            varying |= results
        elif varying.intersection(node.input) and node.op_type not in ("Shape", "Size"):
            varying |= results
    return sized
