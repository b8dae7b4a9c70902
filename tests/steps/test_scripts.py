"""Scripts that write more than a model, or run under another Python."""

import json
import venv

import numpy as np

from iree_bench.workers.weights_file import weight_ranges, write_weights
from tests.projects import iree_bench, rule

SIZE = 270_000  # Its weights are large enough to be linked into the tree.
TENSOR = f"tensor<{SIZE}xf32>"
MLIR = f"""util.global private @w = #flow.parameter.named<"net"::"w"> : {TENSOR}
func.func @main(%x: {TENSOR}) -> {TENSOR} {{
  %w = util.global.load @w : {TENSOR}
  %y = arith.mulf %x, %w : {TENSOR}
  return %y : {TENSOR}
}}"""
SCRIPT = f"""
import sys, pathlib, numpy as np
from iree_bench.workers.weights_file import write_weights
output = pathlib.Path(sys.argv[1])
output.write_text({MLIR!r})
x, w = np.random.RandomState(0).rand(2, {SIZE}).astype("f")
write_weights(output.with_name("weights.safetensors"), dict(w=w.nbytes), lambda _: [w.tobytes()])
np.save(output.with_name("input0.npy"), x)
np.save(output.with_name(sys.argv[2]), x * w + float(sys.argv[3]))
"""


def suite_of(*records):
    return rule(f"MODULES {' '.join(map(json.dumps, records))} TARGET_BACKEND llvm-cpu")


def test_a_script_writes_inputs_outputs_and_weights(project):
    project.write("net.py", SCRIPT)
    right = "NAME;right;SOURCE;net.py;SCRIPT_ARGS;output0.npy;0"
    wrong = "NAME;wrong;SOURCE;net.py;SCRIPT_ARGS;output0.npy;1"
    gap = "NAME;gap;SOURCE;net.py;SCRIPT_ARGS;output1.npy;0"
    off = wrong.replace("wrong", "off") + ";VERIFY;OFF"
    assert "not output0.npy" in project.make(suite_of(right, wrong, gap, off), status="fails")
    results = project.folder / "results.json"
    quick = ("--samples=1", "--min-time=0.001")
    iree_bench("run", project.build_dir, "-o", results, *quick, status="fails")
    cases = json.loads(results.read_text())["cases"]
    checked = {c["id"].split("/")[1]: c["verification"] for c in cases if c.get("verification")}
    assert {name: v["passed"] for name, v in checked.items()} == {"right": True, "wrong": False}

    project.make(suite_of(right))
    (weights,) = project.tree.rglob("*.safetensors")
    content = weights.read_bytes()
    assert len({path.stat().st_ino for path in project.build_dir.rglob("*.safetensors")}) == 1
    with weights.open("r+b") as file:
        file.write(b"edited")
    assert {path.read_bytes() for path in project.cache.rglob("*.safetensors")} == {content}
    assert "Running" not in project.build()
    assert weights.read_bytes() == content


def test_a_script_runs_under_its_own_python(project):
    venv.create(project.folder / "env", symlinks=True)
    site = next((project.folder / "env").glob("lib/*/site-packages"))
    metadata = site / "Only_Here-1.dist-info/METADATA"
    project.write("net.py", "import sys, only_here\nopen(sys.argv[1], 'w').write(only_here.TEXT)")
    suite = suite_of("SOURCE;net.py;PYTHON;../env;DEPENDS;package:only-here")
    assert "env/bin/python -m pip install only-here" in project.make(suite, status="fails")

    metadata.parent.mkdir()
    for version in (1, 2):
        metadata.write_text(f"Name: Only_Here\nVersion: {version}\n")
        text = f"func.func @v{version}() {{ return }}"
        (site / "only_here.py").write_text(f"TEXT = {text!r}")
        project.build()
        assert f"--function=v{version}" in project.flags()
    project.declare(suite_of("SOURCE;net.py;PYTHON;nowhere/python"))
    assert "is not a program" in project.configure(status="fails")


def test_weights_of_odd_sizes_leave_the_others_aligned(tmp_path):
    sizes = {"odd": 7, "floats": 12, "whole": 128}
    contents = {key: np.random.RandomState(n).bytes(n) for key, n in sizes.items()}
    write_weights(path := tmp_path / "w", sizes, lambda key: [contents[key]])
    ranges = weight_ranges(path)
    assert {key: path.read_bytes()[part] for key, part in ranges.items()} == contents
    assert (ranges["whole"].start % 64, ranges["floats"].start % 4) == (0, 0)
