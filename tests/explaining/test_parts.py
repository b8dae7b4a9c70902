"""Grouping, privacy and the output folder, without a compiler."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iree_bench.errors import InputError
from iree_bench.toolchain import mlir_text
from iree_bench.workflows.explaining.dissecting import Dispatch, Dissection
from iree_bench.workflows.explaining.folder import check_folder, write_folder
from iree_bench.workflows.explaining.grouping import match_by_source
from iree_bench.workflows.privacy import masked_flags, masked_mlir, public_source
from tests.projects import files_in


def dispatch(root, *fused):
    return Dispatch(roots=frozenset({root}), lines=frozenset({root, *fused}))


def test_an_operation_that_moves_to_a_neighbour_does_not_join_two_groups():
    base = {"conv": dispatch(1, 2), "pool": dispatch(3, 4), "end": dispatch(5)}
    new = {"im2col": dispatch(1), "matmul": dispatch(1), "pool": dispatch(3, 2), "end": dispatch(5)}
    assert sorted(match_by_source(base, new | {"add": dispatch(4)})) == [
        (("conv",), ("im2col", "matmul")),
        (("end",), ("end",)),
        (("pool",), ("add", "pool")),
    ]


LINES = st.frozensets(st.integers(1, 6), max_size=2)
DISPATCHES = st.dictionaries(
    st.builds("f_dispatch_{}_{}".format, st.integers(0, 4), st.sampled_from("ab")),
    st.builds(lambda roots, more: Dispatch(roots=roots, lines=roots | more), LINES, LINES),
)


@settings(max_examples=40)
@given(DISPATCHES, DISPATCHES)
def test_every_dispatch_is_in_one_group(base, new):
    matches = match_by_source(base, new)
    for side, names in enumerate((base, new)):
        assert sorted(name for match in matches for name in match[side]) == sorted(names)


def test_runs_are_counted_through_calls_and_not_in_the_start_up():
    def start(name, line):
        return (
            f"    stream.cmd.dispatch @e::@v::@{name}(%c0 : i32) {{\n      ro %a\n"
            f'    }} loc(callsite("s":{line}:1 at "other":9:1))\n'
        )

    text = (
        f"  util.initializer {{\n{start('pack', 1)}  }}\n"
        f"  util.func public @main$async() {{\n{start('mm', 2)}{start('mm', 3)}  }}\n"
        "  util.func public @main() {\n    util.call @main$async() : () -> ()\n  }\n"
    )
    assert mlir_text.sites(text, "main", re.compile(r'"s":(\d+):')) == [("mm", {2}), ("mm", {3})]


def test_a_setting_ends_at_its_own_bracket():
    setting = '#a.b<map = affine_map<(d0) -> (d0)>, set = <(d0 >= 0)>, name = ">">'
    kernel = f"  %0 = linalg.generic {{lowering_config = {setting}}} ins(%a : tensor<4xf32>)"
    assert mlir_text.lowering(kernel) == [f"linalg.generic: {setting}"]


@pytest.mark.parametrize(
    "flag",
    [
        "--iree-codegen-tuning-spec-path=/home/my SECRET/spec.mlir",
        "--iree-codegen-tuning-spec-path=../fetch-1/SECRET.mlir",
        "--iree-preprocessing-pass-pipeline=builtin.module(p{file=C:\\SECRET\\a})",
        "--server=https://me:SECRET@host",
        "--plugin-api-key=SECRET",
        "--plugin-options=user=me,password=SECRET",
        "@/SECRET/flags",
    ],
)
def test_a_private_flag_is_masked(flag):
    kept, masked = masked_flags(["--iree-opt-level=O3", flag])
    assert kept == "--iree-opt-level=O3"
    assert "SECRET" not in masked


@pytest.mark.parametrize("text", ["/a/b", "at ~/b", "../b", "s3://key@b", "f=/a b/c", "C:\\\\b"])
def test_a_path_in_mlir_is_masked(text):
    line = 'op {{name = "model/conv/BiasAdd", from = "{}"}} // 1/2'
    assert masked_mlir(line.format(text)) == line.format("<left out>")


@pytest.mark.parametrize(
    ("source", "public"),
    [
        ("/home/alice/net.onnx", "net.onnx"),
        ("https://me:pass/word@host/token/net.onnx?sig=a/b", "net.onnx"),
        ("pypi://mediapipe==0.10.14/a/net.tflite", "pypi://mediapipe==0.10.14/a/net.tflite"),
    ],
)
def test_a_source_is_named_without_its_place(source, public):
    assert public_source(source) == public


def test_an_earlier_explanation_is_replaced_whole(tmp_path):
    write_folder(tmp_path, {"README.md": "old", "2/base/a.mlir": "a"})
    write_folder(tmp_path, {"README.md": "new"})
    assert sorted(path.name for path in tmp_path.iterdir()) == [".iree-bench-explain", "README.md"]
    assert (tmp_path / "README.md").read_text() == "new"


@pytest.mark.parametrize("name", ["README.md", "notes.txt", "1/base/mine.mlir"])
def test_the_users_files_and_edits_are_kept(tmp_path, name):
    write_folder(tmp_path, {"README.md": "ours", "1/base/a.mlir": "a"})
    (tmp_path / name).write_text("mine")
    before = files_in(tmp_path)
    with pytest.raises(InputError, match=name):
        write_folder(tmp_path, {"README.md": "new"})
    assert files_in(tmp_path) == before


def test_a_file_or_a_link_is_no_place_to_write(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is not a folder"):
        check_folder(tmp_path / "file")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/1").symlink_to(tmp_path)
    with pytest.raises(InputError, match="did not write"):
        check_folder(tmp_path / "out")


def test_a_program_gets_the_data_of_its_own_constants():
    source = '{-#\n  builtin: {\n    bias: "0x0400AA",\n    bias_1: "0x0400BB"\n  }\n#-}'
    program = mlir_text.with_resources("%0 = arith.constant dense_resource<bias>\n", source)
    assert 'bias: "0x0400AA"\n' in program
    assert "BB" not in program


def test_two_releases_may_print_one_model_differently():
    def dissection(text, digest="one"):
        return Dissection({}, [], mlir_text.operations(text), digest)

    old = '%0 = "tosa.add"(%a, %b) : (f32, f32) -> f32\n%1 = tosa.abs %0 {mode = 1} : f32'
    new = "%0 = tosa.add %a, %b : f32\n%1 = tosa.abs %0 mode(1) : f32"
    assert dissection(old).shares_lines_with(dissection(new))
    assert dissection(new).shares_lines_with(dissection(new, "with other weights"))
    assert not dissection(old).shares_lines_with(dissection(new, "another"))
    assert not dissection(old).shares_lines_with(dissection(f"\n{new}"))
    assert not dissection("").shares_lines_with(dissection(""))
