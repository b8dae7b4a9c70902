"""What the real frameworks give as references, and the damage that those must catch."""

import msgspec
import numpy as np
import onnx
import onnx.parser
import pytest

from iree_bench.errors import BenchError
from iree_bench.tree.arrays import seeded_array
from iree_bench.tree.manifest import InputSet
from iree_bench.tree.values import parse_tensor
from iree_bench.workers.reference import write_reference
from tests.answers.checking import verdict

SIGNED = "inputs from -1 to 1"
CORPUS = {
    "deeplabv3.tflite": "1x257x257x3xf32",
    "hello_world_float.tflite": "1x1xf32",
    "kws_ref_model.tflite": "1x49x10x1xi8",
    "light_squeezenet.onnx": "1x3x224x224xf32",
    "micro_speech_quantized.tflite": "1x1960xi8",
    "mobilenet_v1_0.25_128_quant.tflite": "1x128x128x3xui8",
    "multi_signature_model.tflite": "10x10xf32,10x10xf32",
    "pretrainedResnet.tflite": "1x32x32x3xf32",
    "pytorch_conv2d.onnx": "2x3x7x5xf32",
    "simple_add_dynamic_shape.tflite": "1x128x4xf32,1x128x4xf32",
}


def with_one_nan(right, random):
    is_chosen = np.arange(right.size).reshape(right.shape) == random.randint(right.size)
    return np.where(is_chosen, np.nan, right) if right.dtype.kind == "f" else right


def scaled(right, _random):
    if right.dtype.kind == "f":
        return right * 1.1
    limits = np.iinfo(right.dtype)
    return np.clip(np.round(right * 1.1), limits.min, limits.max)


DAMAGES = {
    "zeros": lambda right, _random: right * 0,
    "shuffled": lambda right, random: random.permutation(right.ravel()).reshape(right.shape),
    "shifted": lambda right, _random: np.roll(right, 1),
    "scaled by 1.1": scaled,
    "one NaN": with_one_nan,
}


def input_sets(folder, model, types, *, seeded=True):
    tensors = list(map(parse_tensor, types.split(",")))
    files = [folder / f"in{position}.npy" for position in range(len(tensors))]
    for position, tensor in enumerate(tensors):
        np.save(files[position], seeded_array(tensor, position))
    request = {
        "format": model.suffix[1:],
        "model": model,
        "external_data": {},
        "entry": "sub",
        "inputs": files,
        "elements": [tensor.element for tensor in tensors],
        "seeded": [seeded] * len(tensors),
    }
    write_reference(request, folder)
    return msgspec.json.decode((folder / "info.json").read_bytes(), type=list[InputSet])


def onnx_file(folder, body, results="float[] y", opset=20):
    text = f'<ir_version: 8, opset_import: ["": {opset}]> m (float[4,16] x, float[4,16] z) => '
    model = onnx.parser.parse_model(f"{text}({results}) {{\n{body.replace(';', chr(10))}\n}}")
    onnx.save(onnx.shape_inference.infer_shapes(model), folder / "m.onnx")
    return folder / "m.onnx"


def others(folder, body, results="float[] y", *, opset=20, **options):
    model = onnx_file(folder, body, results, opset)
    sets = input_sets(folder, model, "4x16xf32,4x16xf32", **options)
    return [(each.name, list(each.outputs)) for each in sets[1:]]


@pytest.mark.parametrize("name", CORPUS)
def test_every_damage_that_changes_a_real_answer_is_caught(tmp_path, corpus, name):
    timed = input_sets(tmp_path, corpus / name, CORPUS[name])[0]
    random, changed = np.random.RandomState(0), 0
    for number, file in timed.outputs.items():
        reference = np.load(tmp_path / file)
        limits = {"noise": [timed.noise[number]], "allows_noise": True}
        for scale in (1e-6, 1, 1e6) if reference.dtype.kind == "f" else (1,):
            right = (reference * scale).astype(reference.dtype)
            assert verdict(tmp_path, right, right, **limits) == "passed"
            for damage, apply in DAMAGES.items():
                damaged = apply(right, random).astype(right.dtype)
                if not np.array_equal(damaged, right):
                    changed += 1
                    assert verdict(tmp_path, damaged, right, **limits) == "wrong", (damage, scale)
    assert changed >= 3


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = Add(x, z)", [(SIGNED, [0])]),
        ("s = Mul(x, z); y = Log(s)", [(SIGNED, [])]),
        # The model guards its own square root.
        (
            "s = Mul(x, z); r = Sqrt(s); a = Abs(s); q = Equal(a, s); y = Where(q, r, z)",
            [(SIGNED, [0])],
        ),
        # Only z may be negative.
        ("l = Log(x); y = Add(l, z)", [(SIGNED, [0])]),
        # The maximum hides the logarithm's NaN here, and does not in IREE.
        ("s = Mul(x, z); l = Log(s); y = ReduceMax(l)", [(SIGNED, [])]),
        ("n = Neg(x); y = Relu(n)", [(SIGNED, [0])]),
        ("s = Min(x, z); y = Acosh(s)", [(SIGNED, []), ("inputs from 1 to 100", [0])]),
    ],
)
def test_other_inputs_are_those_on_which_the_model_is_defined(tmp_path, body, expected):
    assert others(tmp_path, body) == expected


def test_an_output_is_checked_on_negative_values_though_another_cannot_be(tmp_path):
    body = "s = Mul(x, z); y = Log(s); w = Abs(s)"
    assert others(tmp_path, body, "float[] y, float[] w")[0] == (SIGNED, [1])


def test_the_users_own_inputs_are_varied_only_if_they_show_nothing(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("own") for _ in range(2)]
    assert others(folders[0], "y = Add(x, z)", seeded=False) == []
    assert others(folders[1], "n = Neg(x); y = Relu(n)", seeded=False) == [(SIGNED, [0])]


def test_an_opset_older_than_onnxruntime_is_upgraded_for_it_too(tmp_path):
    assert others(tmp_path, "y = Add(x, z)", "float[4,16] y", opset=6) == [(SIGNED, [0])]


def test_a_random_model_has_no_reference(tmp_path):
    with pytest.raises(BenchError, match="random numbers"):
        others(tmp_path, "y = RandomUniformLike(x)")
