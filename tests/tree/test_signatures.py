import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from iree_bench.tree.signatures import public_functions, public_results

shapes = st.lists(st.none() | st.integers(0, 999), max_size=4).map(tuple)
elements = st.sampled_from(["f32", "bf16", "i1", "ui8", "i64", "complex<f32>"])
decorations = st.sampled_from(
    [
        "",
        ' {a = "x, %y: z)"}',
        " {b = [1, 2], c = {d = (i32) -> i32}}",
        ' loc("f":1:2)',
        " // a, b)\n",
    ]
)


def spell(shape, element, dialect):
    sizes = ["?" if size is None else str(size) for size in shape]
    if dialect == "torch":
        return f"!torch.vtensor<[{','.join(sizes)}],{element}>"
    return f"tensor<{'x'.join([*sizes, element])}>"


@given(
    st.lists(st.tuples(shapes, elements, decorations), max_size=4),
    st.sampled_from(["torch", "builtin"]),
    st.sampled_from([" ", "\n    "]),
)
def test_arguments_are_read_back(arguments, dialect, space):
    listed = f",{space}".join(
        f"%a{n}:{space}{spell(shape, element, dialect)}{decoration}"
        for n, (shape, element, decoration) in enumerate(arguments)
    )
    returned = re.sub(r"%a\d+:", "", listed)
    text = f'module {{\n  func.func @"a-b"({listed}) -> ({returned}) {{ }}\n}}'
    (read,) = public_functions(text.encode()).values()
    assert [(a.shape, a.element) for a in read] == [argument[:2] for argument in arguments]
    assert list(public_results(text.encode()).values()) == [read]


@pytest.mark.parametrize(
    ("rest", "results"),
    [
        ("{ }", []),
        ("-> () { }", []),
        ("-> tensor<?xcomplex<f32>>{ }", ["?xcomplex<f32>"]),
        ("// A comment.\n  -> f32 attributes {a = 1} { }", ["f32"]),
        ("-> tensor<2xf32,\n #e<{a = 1}>> // x > y\n { }", ["2xf32"]),
        ("-> (%x as tensor<2xi8> {a = 1}, !hal.buffer)", ["2xi8", "!hal.buffer"]),
    ],
)
def test_results_are_read(rest, results):
    text = f"func.func @main(%x: i32) {rest}".encode()
    assert list(map(str, public_results(text)["main"])) == results


def test_only_public_functions_count():
    text = b"""
    !size = f32
    !input = tensor<2x!size>  // Aliases nest.
    // func.func @commented(%x: i32)
    func.func private @helper(%x: i32)
    flow.executable private @kernels {
      builtin.module {
        func.func @kernel(%x: i32)
      }
    }
    util.func public @main(%x: !input, %n: index, %q: tensor<3x!quant.uniform<u8:f32, 0.5:1>>)
    """
    functions = public_functions(text)
    assert {name: list(map(str, found)) for name, found in functions.items()} == {
        "main": ["2xf32", "index", "3xui8"]
    }
