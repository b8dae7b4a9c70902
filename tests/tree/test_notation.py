import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from iree_bench.errors import InputError
from iree_bench.tree.flagfile import flag_values, parse_flagfile, render_flagfile
from iree_bench.tree.values import Tensor, split_values


def test_a_flag_has_one_dash_or_two():
    assert flag_values(["n=0", "-n=1", "--n=2", "---n=3"], "n") == ["1", "2"]


@st.composite
def tensors(draw):
    shape = tuple(draw(st.lists(st.integers(1, 3), max_size=3)))
    size = draw(st.sampled_from([0, math.prod(shape)]))
    numbers = draw(st.lists(st.sampled_from(["1", "-2.5", "1e-3"]), min_size=size, max_size=size))
    return Tensor(shape, draw(st.sampled_from(["f32", "i8", "ui8", "bf16"])), " ".join(numbers))


@given(st.lists(tensors(), max_size=4), st.sampled_from([",", ", ", " , "]), st.booleans())
def test_values_split_at_the_right_commas(values, comma, commas_inside):
    written = [str(value).replace(" ", comma) if commas_inside else str(value) for value in values]
    assert split_values(comma.join(written)) == [str(value) for value in values]


@given(
    st.lists(st.text("aé $'\"#=\\", min_size=1).map(lambda text: f"--x={text}.")),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_flagfile_is_read_back_however_it_was_saved(flags, encoding, newline):
    text = render_flagfile("m.vmfb", "cuda", "main", ["2xf32=1 2"], flags)
    read = parse_flagfile(text.replace("\n", newline).encode(encoding))
    assert read == [
        "--module=m.vmfb",
        "--device=cuda",
        "--function=main",
        "--input=2xf32=1 2",
        *flags,
    ]


def test_further_modules_come_before_the_case_s_own():
    lines = render_flagfile("m.vmfb", "cuda", "main", [], ["--a", "--module=lib.so"]).split()
    assert lines[:2] == ["--module=lib.so", "--module=m.vmfb"]


def test_a_line_break_cannot_add_a_flag():
    with pytest.raises(InputError, match="line break"):
        render_flagfile("m.vmfb", "cuda", "main\n--module=other", [], [])


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("4xf32=1,7", ["4xf32=1", "7"]),
        ("2xf32=1,7,8", ["2xf32=1 7", "8"]),
        ("2x2xi8=[[1,2],[3,4]],&2xCF64", ["2x2xi8=[[1 2] [3 4]]", "&2xcomplex<f32>"]),
        ("/a, b/x.npy,2xi8=@c,4xi8,1", ["/a, b/x.npy", "2xi8=@c,4xi8", "1"]),
    ],
)
def test_commas_between_values_elements_and_in_paths(text, values):
    assert split_values(text, lambda name: name in ("/a, b/x.npy", "c,4xi8")) == values
