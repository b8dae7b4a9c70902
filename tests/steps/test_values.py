"""Values of every type, through the real compiler and runtime."""

import math
import random
import re

import ml_dtypes
import numpy as np
import pytest

from iree_bench.tree import arrays
from iree_bench.tree.elements import ELEMENTS
from iree_bench.tree.values import file_input, parse_tensor
from tests.projects import RUNTIME, Project, by_model, execute, iree_bench, rule, run_by_hand

# Spelt out here, so that the test does not take its encoding from the code that it checks.
FLOATS = {
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "bf16": ml_dtypes.bfloat16,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E8M0FNU": ml_dtypes.float8_e8m0fnu,
    "complex<f32>": np.complex64,
    "complex<f64>": np.complex128,
}
INTEGERS = ["i1", *(f"{s}i{bits}" for s in ("", "s", "u") for bits in (2, 4, 8, 16, 32, 64))]
SCALARS = ["i1", "i4", "i8", "i16", "i32", "i64", "index", "f16", "bf16", "f32", "f8E4M3FN"]
KEEP_F64 = "TRANSLATION_FLAGS --iree-input-demote-f64-to-f32=false"


def bits_of(element):
    return 64 if element == "index" else int(element.lstrip("sui"))


def draw(generator, element):
    if element in FLOATS:  # Any bits at all: the tiniest, the largest, infinity and NaN too.
        dtype = np.dtype(FLOATS[element])
        with np.errstate(invalid="ignore"):
            number = np.frombuffer(generator.randbytes(dtype.itemsize), dtype)[0].item()
        return generator.choice([number, number, 0.5, 4.0])
    half = 2 ** (bits_of(element) - 1)
    least = 0 if element[0] == "u" or element == "i1" else -half
    most = half - 1 if element[0] == "s" else 2 * half - 1
    return generator.choice([least, most, generator.randint(least, most)])


def as_bytes(element, numbers):
    if element in FLOATS:
        return np.array(numbers, FLOATS[element]).tobytes()
    bits = 8 if element == "i1" else bits_of(element)
    packed = sum((n % 2**bits) << (bits * place) for place, n in enumerate(numbers))
    return packed.to_bytes(math.ceil(bits * len(numbers) / 8), "little")


def spell(project, generator, type_, element, numbers):
    """As literal values, or as a raw file."""
    if numbers and generator.random() < 0.6:
        words = [str(number).strip("()") for number in numbers]
        prefixes = ["", "", "+", "0"]  # The runtime takes + for a file, and 0 for octal.
        words = [generator.choice(prefixes) + w if w[0].isdigit() else w for w in words]
        return f"{type_}=" + " ".join(words)
    name = f"v@{generator.getrandbits(32)}=, .bin"
    project.write(name, as_bytes(element, numbers))
    return f"{type_}=@{name}"


def passing_on(name, types):
    """A function that returns its arguments. The barrier keeps the runtime's check of each type."""
    arguments = ", ".join(f"%a{n}: {t}" for n, t in enumerate(types))
    body = "".join(f"%b{n} = util.optimization_barrier %a{n} : {t}\n" for n, t in enumerate(types))
    results, listed = ", ".join(f"%b{n}" for n in range(len(types))), ", ".join(types)
    return (
        f"func.func @{name}({arguments}) -> ({listed}) {{\n{body}return {results} : {listed}\n}}\n"
    )


def record(name, inputs="", outputs="", more="", source="a.mlir"):
    fields = {"FUNCTION_INPUTS": inputs, "EXPECTED_OUTPUTS": outputs}
    given = "".join(f";{keyword};{value}" for keyword, value in fields.items() if value)
    return f'"NAME;{name};SOURCE;{source}{given}{more}" '


def run_all(project, status=0):
    results = project.folder / "results.json"
    options = ("--samples=1", "--min-time=0.001", "-o", results)
    iree_bench("run", project.build_dir, *options, status=status)
    return by_model(results)


def seeded_input(text, seed, folder):
    tensor = parse_tensor(text)
    path = folder / f"input{seed}{'.npy' if tensor.fits_npy else '.bin'}"
    arrays.save(arrays.seeded_array(tensor, seed), tensor.element, path)
    return f"--input={file_input(tensor, str(path))}"


@pytest.mark.slow
def test_generated_types_ranks_and_values_come_back_exactly(project):
    generator, elements = random.Random(11), [*FLOATS, *INTEGERS]
    assert set(elements) == set(ELEMENTS)
    text, records, files = "", "", {}
    for rank in range(4):
        shapes = {}
        for element in elements:
            shape = [generator.randint(1, 3) for _ in range(rank)]
            if element in INTEGERS and bits_of(element) in (
                2,
                4,
            ):  # The compiler wants whole bytes.
                if not shape:
                    continue
                shape[-1] *= 4
            shapes[element] = shape
        if rank == 1:
            shapes["f32"] = [0]
        types = {e: "x".join([*map(str, shape), e]) for e, shape in shapes.items()}
        text += passing_on(f"rank{rank}", [f"tensor<{t}>" for t in types.values()])
        entry = f";ENTRY_FUNCTION;rank{rank}"
        records += record(f"default{rank}", more=entry)
        files[rank] = list(types.values())
        for sample in range(2):
            values = {e: [draw(generator, e) for _ in range(math.prod(shapes[e]))] for e in types}
            inputs, outputs = (
                ",".join(spell(project, generator, t, e, values[e]) for e, t in types.items())
                for _ in range(2)
            )
            records += record(f"values{rank}{sample}", inputs, outputs, f"{entry};VERIFY;0")
    text += passing_on("scalars", SCALARS)
    records += record("default-scalars", more=";ENTRY_FUNCTION;scalars")
    for sample in range(3):
        numbers = {element: draw(generator, element) for element in SCALARS}
        bare = ",".join(map(str, numbers.values()))
        typed = ",".join(spell(project, generator, e, e, [n]) for e, n in numbers.items())
        pair = (bare, typed) if sample % 2 else (typed, bare)
        records += record(f"values-scalars{sample}", *pair, ";ENTRY_FUNCTION;scalars;VERIFY;0")
    project.write("a.mlir", text)
    project.make(rule(f"MODULES {records} TARGET_BACKEND vmvx DRIVER local-sync {KEEP_F64}"))

    cases = run_all(project)
    assert len(cases) == 16
    for name, case in cases.items():
        assert case["status"] == "ok"
        assert name.startswith("default") or case["verification"]["largest_error"] == 0

    # Every bare input can also be seeded.
    for rank in (0, 2):
        folder, flags = project.case_folder(f"default{rank}"), project.flags(f"default{rank}")
        bare = [flag.removeprefix("--input=") for flag in flags[3:]]
        inputs = [seeded_input(text, n, project.folder) for n, text in enumerate(bare)]
        execute(
            [RUNTIME / "iree-run-module", *flags[:3], *inputs, *["--output="] * len(bare)],
            cwd=folder,
        )


COMPUTING = """
func.func @narrow(%i: tensor<8xi4>, %b: tensor<2xbf16>, %e: tensor<2xf8E4M3FN>, %m: tensor<4xi1>)
    -> (tensor<8xi32>, tensor<2xbf16>, tensor<2xf32>, tensor<4xi1>) {
  %0 = arith.extsi %i : tensor<8xi4> to tensor<8xi32>
  %1 = arith.addf %b, %b : tensor<2xbf16>
  %2 = arith.extf %e : tensor<2xf8E4M3FN> to tensor<2xf32>
  %true = arith.constant dense<true> : tensor<4xi1>
  %3 = arith.xori %m, %true : tensor<4xi1>
  return %0, %1, %2, %3 : tensor<8xi32>, tensor<2xbf16>, tensor<2xf32>, tensor<4xi1>
}
func.func @half(%x: f16) -> tensor<1xf16> {
  %y = tensor.from_elements %x : tensor<1xf16>
  return %y : tensor<1xf16>
}
func.func @into(%x: tensor<4xf32>, %out: !hal.buffer {iree.abi.output = 0 : index})
    -> tensor<4xf32> {
  %y = arith.mulf %x, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
func.func @buffer(%x: !hal.buffer) -> !hal.buffer { return %x : !hal.buffer }
func.func @view(%x: !hal.buffer_view) -> !hal.buffer_view { return %x : !hal.buffer_view }
func.func @long(%x: tensor<1xi64>) -> tensor<1xi64> { return %x : tensor<1xi64> }
func.func @any(%x: tensor<?xbf16>) -> tensor<?xbf16> { return %x : tensor<?xbf16> }
"""


def test_the_module_sees_the_numbers_that_were_written(project):
    project.write("a.mlir", COMPUTING)
    project.write("ones.bin", as_bytes("bf16", [1, 1]))
    np.save(project.source / "b.npy", np.array([1, 1], ml_dtypes.bfloat16))
    np.save(project.source / "m.npy", np.array([True, False, True, False]))
    nibbles = "1 2 3 4 -8 7 -1 0"
    answers = f"8xi32={nibbles},2xbf16=2,2xf32=448 -0.25,4xi1=0 1 0 1"
    cases = {
        "narrow-a": (f"8xi4={nibbles},2xbf16=@ones.bin,2xf8E4M3FN=448 -0.25,4xi1=1 0 1 0", answers),
        "narrow-b": (f"8xi4={nibbles},2xbf16=@b.npy,2xF8e4m3fn=448,-0.25,m.npy", answers),
        "narrow-c": (f"8xi4={nibbles},2xbf16=1,2xf8E4M3FN=448 -0.25,4xi8=1 0 1 0", answers),
        "half-a": ("1.5", "1xf16=1.5"),
        "into-default": ("", "4xf32=0"),
        "into-given": ("4xf32=1 2 3 4,&4xf32", "4xf32=1 4 9 16"),
        "buffer-a": ("&2xcf64=1+2j 3", "&4xf32=1 2 3 0"),
        "view-a": ("2xbf16=1 2", "2xbf16=1 2"),
        "view-wrong": ("2xf32=1 2", "2xi32=1 2"),
        "long-wrong": ("1xi64=1152921504606846977", "1xi64=1152921504606847076"),
        "any-wrong": ("3xbf16=1", "2xbf16=1"),
    }
    records = "".join(
        record(name, *values, f";ENTRY_FUNCTION;{name.partition('-')[0]}")
        for name, values in cases.items()
    )
    project.make(rule(f"MODULES {records} TARGET_BACKEND llvm-cpu DRIVER local-sync"))
    results = run_all(project, status=1)
    assert "only zeros" in results.pop("into-default")["verification"]["unchecked"]
    assert {n for n, case in results.items() if not case["verification"]["passed"]} == {
        name for name in cases if name.endswith("wrong")
    }
    assert "1152921504606846977 where" in results["long-wrong"]["reason"]
    assert results["long-wrong"]["verification"]["largest_error"] == 99
    assert "has the type float32" in results["view-wrong"]["reason"]
    assert "has the shape (3,)" in results["any-wrong"]["reason"]


WEIGHTS = """
util.global private @w = #flow.parameter.named<"model"::"weight"> : tensor<4xf32>
util.global private @unused = #flow.parameter.named<"other"::"spare"> : tensor<4xf32>
util.global private @short = #flow.parameter.named<"model"::"w"> : tensor<4xf32>
util.global private @b = #flow.parameter.named<"model"::"bias"> : tensor<4xf32>
func.func @main() -> (tensor<4xf32>, tensor<4xf32>) {
  %w = util.global.load @w : tensor<4xf32>
  %b = util.global.load @b : tensor<4xf32>
  return %w, %b : tensor<4xf32>, tensor<4xf32>
}
"""
# The function or the archives; the inputs; the expected outputs; what the error says.
MISTAKES = [
    ("two", "", "2xi8=0", "EXPECTED_OUTPUTS do not fit"),
    ("two", "", "3xi8=0,0", "EXPECTED_OUTPUTS do not fit"),
    ("two", "", "2xf32=0,0", "EXPECTED_OUTPUTS do not fit"),
    ("two", "", "2xi8=0 0,1e39", "out of range for f32"),
    ("two", "2xi8=256,1", "", "256 is out of range for i8"),
    ("two", "2xi8=1.5,1", "", "whole numbers"),
    ("two", "2xsi8=128,1", "", "from -128 to 127"),
    ("two", "&2xi8,1", "", "FUNCTION_INPUTS do not fit"),
    ("two", "2xi8=@three.bin,1", "", "it has 3 bytes, not 2"),
    ("two", "2xi8=@floats.npy,1", "", "which is not a 2xi8"),
    ("float", "2xf16", "", "FUNCTION_INPUTS do not fit"),
    ("float", "2xf32=1e39", "", "out of range for f32"),
    ("float", "2xf32=1j", "", "is complex"),
    ("small", "2xf8E4M3FN=500,2xui8,2xi1,0", "", "out of range for f8E4M3FN"),
    ("small", "2xf8E4M3FN,2xi8=-1,2xi1,0", "", "out of range for ui8"),
    ("small", "2xf8E4M3FN,2xui8,2xi8=2 2,0", "", "out of range for i1"),
    ("small", "2xf8E4M3FN,2xui8,2xi1,0.5", "", "out of range for i32"),
    ("small", "2xf8E4M3FN,2xui8,2xi1=@two.bin,0", "", "2 is out of range for i1"),
    ("buffer", "99999999999xf32=1e-40", "", "too large"),
    ("odd", "", "", "cannot pass values of the type i24"),
    ("buffer", "", "", "such as &4xf32"),
    ("buffer", "7", "", "FUNCTION_INPUTS do not fit"),
    ("PARAMETERS;wrong=w.irpa", "", "", 'the scope "model", and no archive .* "wrong"'),
    ("PARAMETERS;w.irpa", "", "", "PARAMETERS model=<archive>"),
    ("PARAMETERS;model=misspelt.irpa", "", "", "lack .*: weight. Did you mean weights"),
    ("PARAMETERS;model=three.bin", "", "", "cannot be read as .safetensors"),
]


def write_archive(path, key):
    splats = [f"--splat={name}=4xf32=10" for name in (key, "bias")]
    execute([RUNTIME / "iree-create-parameters", *splats, f"--output={path}"])


@pytest.fixture(scope="module")
def reasons(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("mistakes"))
    functions = {
        "two": ["tensor<2xi8>", "f32"],
        "float": ["tensor<2xf32>"],
        "small": ["tensor<2xf8E4M3FN>", "tensor<2xui8>", "tensor<2xi1>", "i32"],
        "odd": ["tensor<2xi24>"],
        "buffer": ["!hal.buffer"],
    }
    project.write("a.mlir", "".join(passing_on(*function) for function in functions.items()))
    project.write("w.mlir", WEIGHTS)
    project.write("two.bin", bytes([1, 2]))
    project.write("three.bin", b"abc")
    np.save(project.source / "floats.npy", np.zeros(2, np.float32))
    write_archive(project.source / "w.irpa", "weight")
    write_archive(project.source / "misspelt.irpa", "weights")
    records = "".join(
        record(f"m{n}", inputs, outputs, f";ENTRY_FUNCTION;{what}")
        if what in functions
        else record(f"m{n}", more=f";{what}", source="w.mlir")
        for n, (what, inputs, outputs, _) in enumerate(MISTAKES)
    )
    project.make(rule(f"MODULES {records} TARGET_BACKEND vmvx"), status="fails")
    assert project.modules() == []
    return {case["id"].split("/")[1]: case["reason"] for case in project.manifest()["cases"]}


@pytest.mark.parametrize("number", range(len(MISTAKES)))
def test_what_can_be_known_fails_the_build(reasons, number):
    assert re.search(MISTAKES[number][3], reasons[f"m{number}"])


def test_values_follow_flags_that_change_types_unless_they_do_not_fit(project):
    project.write("a.mlir", passing_on("main", ["tensor<2xf32>", "tensor<2xi64>"]))
    fits = "2xf32=0.5 0.00001,2xi64=-5 7"
    records = record("fits", fits, fits) + record("narrow", "2xf16=1,2xi32=2", "2xf16=1,2xi32=2")
    records += record("float", "2xf32=1e6,2xi64") + record("integer", "2xf32,2xi64=3000000000")
    flags = "--iree-input-demote-f32-to-f16 --iree-input-demote-i64-to-i32"
    body = rule(f"MODULES {records} TARGET_BACKEND vmvx TRANSLATION_FLAGS {flags}")
    output = project.make(body, status="fails")
    assert "1000000.0 is out of range for f16" in output
    assert "3000000000 is out of range" in output
    cases = run_all(project, status=1)
    assert [name for name in cases if cases[name]["status"] == "ok"] == ["fits", "narrow"]


def test_any_name_in_any_folder_runs(tmp_path):
    project = Project(tmp_path / "a@b=c, d")
    project.write("w@1=2 é.mlir", WEIGHTS)
    write_archive(tmp_path / "w.irpa", "weight")
    for name in ("model=w@1.irpa", "x=y.irpa"):
        project.write(name, (tmp_path / "w.irpa").read_bytes())
    names = ["a@b", "a=b", "a b", "#a", "-a", "a'&$(b)"]
    archives = ";PARAMETERS;model=model=w@1.irpa"
    records = "".join(record(name, more=archives, source="w@1=2 é.mlir") for name in names)
    body = rule(f'MODULES {records} CATEGORY "c@t=1 x" TARGET_BACKEND vmvx')
    body += rule(
        'MODULES "w@1=2 é.mlir" TARGET_BACKEND vmvx '
        'RUNTIME_FLAGS "--parameters=model=${CMAKE_CURRENT_SOURCE_DIR}/x=y.irpa" '
        '"--parameters=${CMAKE_CURRENT_SOURCE_DIR}/x=y.irpa"'
    )
    project.make(body)
    assert len(project.case_ids()) == len(names) + 1
    for case_id in project.case_ids():
        run_by_hand(project.tree / case_id)
