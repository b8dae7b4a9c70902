"""PyTorch and JAX models. Only child processes load them, and most tests skip without them."""

import json
import os
import sys
import zipfile
from importlib.util import find_spec

import numpy as np
import pytest

from tests.projects import by_model, execute, iree_bench, rule

EXPORT_TORCH = """
import collections, numpy as np, torch
from torch import nn
from torch.export.pt2_archive._package import package_pt2

Result = collections.namedtuple("Result", "scores more")
torch.utils._pytree._register_namedtuple(Result, serialized_type_name="only.Here")

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.image = nn.Sequential(nn.ReLU(True), nn.Conv2d(16, 32, 3), nn.BatchNorm2d(32))
        self.words, self.attend = nn.Embedding(200, 32), nn.MultiheadAttention(32, 2)
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, image, words, scale):
        self.calls += 1
        seen, read = self.image(image).mean((2, 3)), self.words(words)
        scores = self.attend(seen, read, read)[0] @ self.words.weight.T
        return Result(scores * scale + self.calls, {"seen": seen, "none": None})

class Lookup(nn.Module):
    def __init__(self, words):
        super().__init__()
        self.words = words

    def forward(self, ids):
        return self.words(ids)

class Eigen(nn.Module):
    def forward(self, x):
        return torch.linalg.eigvalsh(x)

torch.manual_seed(0)
net, ids = Net().eval().to(memory_format=torch.channels_last), torch.tensor([7, 199, 42])
batch = ({0: torch.export.Dim("batch", max=8)}, None, None)
programs = {
    "net": torch.export.export(net, (torch.randn(2, 16, 5, 5), ids, 0.5), dynamic_shapes=batch),
    "lookup": torch.export.export(Lookup(net.words), (ids,)),
}
package_pt2("both.pt2", exported_programs=programs)
np.save("looked-up.npy", net.words(ids).detach())
torch.export.save(torch.export.export(Eigen(), (torch.eye(2),)), "eigen.pt2")
torch.save(net.state_dict(), "state.pt")
"""

# The layouts of older files are rebuilt with today's torch, which still reads them.
EXPORT_OLD_TORCH = """
import collections, zipfile, torch
from torch._export.serde.schema import SCHEMA_VERSION
from torch._export.serde.serialize import serialize

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = torch.nn.Linear(64, 64), torch.nn.Linear(64, 64)
        self.second.weight = self.first.weight

    def forward(self, x):
        return collections.defaultdict(list, y=self.second(self.first(x)))

program = torch.export.export(Net(), (torch.ones(1, 64),))
parts = serialize(program)
with zipfile.ZipFile("before.pt2", "w") as archive:
    archive.writestr("version", ".".join(map(str, SCHEMA_VERSION)))
    archive.writestr("serialized_exported_program.json", parts.exported_program)
    for name in ("state_dict", "constants", "example_inputs"):
        archive.writestr(f"serialized_{name}.pt", getattr(parts, name))
torch.export.save(program, "new.pt2")
with zipfile.ZipFile("new.pt2") as new, zipfile.ZipFile("at.pt2", "w") as archive:
    for name in new.namelist():
        if "/weights/" not in name and "/constants/" not in name:
            archive.writestr(name, new.read(name))
    archive.writestr("new/data/weights/model.pt", parts.state_dict)
    archive.writestr("new/data/constants/model.pt", parts.constants)
"""

EXPORT_JAX = """
import jax, numpy as np
weights = np.random.RandomState(0).randn(64, 96).astype("f") / 8
relu = jax.jit(lambda x, more: {"y": jax.nn.relu(x @ weights + more["bias"])})
more = {"bias": jax.ShapeDtypeStruct((96,), "float32"), "unused": jax.ShapeDtypeStruct((), "int32")}
def export(batch):
    shape = jax.export.symbolic_shape(f"{batch}, 64")
    return jax.export.export(relu)(jax.ShapeDtypeStruct(shape, "float32"), more)
open("relu.bin", "wb").write(export("b").serialize())
open("bytecode.mlirbc", "wb").write(export("2").mlir_module_serialized)
"""


def needs(extra):
    is_required = extra in os.environ.get("IREE_BENCH_REQUIRE_EXTRAS", "").split(",")
    is_skipped = not is_required and not find_spec(extra)
    return pytest.mark.skipif(is_skipped, reason=f"The {extra} extra is not installed.")


def suite_of(*records, more=""):
    modules = " ".join(map(json.dumps, records))
    return rule(f"MODULES {modules} TARGET_BACKEND llvm-cpu DRIVER local-sync {more}")


def run_in_iree(project):
    results = project.folder / "results.json"
    quick = ("--samples=1", "--min-time=0.01", "--filter=iree-local")
    iree_bench("run", project.build_dir, "-o", results, *quick, status=0)
    return by_model(results)


def assert_baseline_agrees(project, model, engine):
    """Its tool, run by hand, gives the first of the outputs that IREE was checked against."""
    cases = project.manifest()["cases"]
    (ours,) = (case for case in cases if f"/{model}/iree-" in case["id"])
    output = project.folder / "output.npy"
    command = ["iree-bench-baseline", "--flagfile=flagfile", "--benchmark_min_time=1x"]
    execute([*command, f"--output=@{output}"], cwd=project.case_folder(f"/{model}/{engine}"))
    expected = np.load(project.tree / ours["expectation"]["outputs"][0])
    np.testing.assert_allclose(np.load(output), expected, atol=1e-5)


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@needs("torch")
def test_pytorch(project):
    execute([sys.executable, "-c", EXPORT_TORCH], cwd=project.source)
    with zipfile.ZipFile(project.source / "eigen.pt2") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    program = json.loads(members["eigen/models/model.json"])
    program |= {"torch_version": "9.1.0+cu130", "schema_version": {"major": 99, "minor": 0}}
    members["eigen/models/model.json"] = json.dumps(program)
    write_zip(project.source / "newer.pt2", members)

    good = suite_of(
        "NAME;net;SOURCE;both.pt2;ENTRY_FUNCTION;net;VERIFY",
        "NAME;lookup;SOURCE;both.pt2;ENTRY_FUNCTION;lookup;EXPECTED_OUTPUTS;looked-up.npy",
        more="BASELINES pytorch",
    )
    output = project.make(good + suite_of("eigen.pt2", "newer.pt2", "state.pt"), status="fails")
    assert "cannot be imported: aten._linalg_eigh" in output
    assert "saved by torch 9.1.0" in output
    assert "pip install torch==9.1.0" in output
    assert "state.pt is a state dictionary" in output

    project.make(good)
    cases = run_in_iree(project)
    assert [cases[name]["verification"]["passed"] for name in ("net", "lookup")] == [True, True]
    assert cases["net"]["inputs"] == ["2x16x5x5xf32", "3xi64"]
    assert_baseline_agrees(project, "net", "pytorch")
    (weights,) = project.tree.rglob("*.safetensors")
    # The convolution's, and once the table that both programs hold.
    assert weights.stat().st_size // 1024 == (32 * 16 * 9 + 200 * 32) * 4 // 1024
    (module,) = project.modules()
    assert weights.read_bytes()[-256:] not in module.read_bytes()


@needs("torch")
def test_files_from_before_and_at_torch_2_8_that_return_a_defaultdict(project):
    execute([sys.executable, "-c", EXPORT_OLD_TORCH], cwd=project.source)
    project.make(suite_of("SOURCE;before.pt2;VERIFY", "SOURCE;at.pt2;VERIFY"))
    assert [case["verification"]["passed"] for case in run_in_iree(project).values()] == [True] * 2
    assert all("--parameters=model=" in " ".join(project.flags(n)) for n in ("/before", "/at"))
    for weights in project.tree.rglob("*.safetensors"):
        assert weights.stat().st_size // 1024 == 16  # The tied weight, once.
        assert all(weights.read_bytes()[-256:] not in m.read_bytes() for m in project.modules())


@needs("jax")
def test_jax(project):
    execute([sys.executable, "-c", EXPORT_JAX], cwd=project.source)
    sized = "NAME;at{0};SOURCE;relu.bin;VERIFY;FUNCTION_INPUTS;{0}x64xf32,96xf32,i32".format
    project.make(suite_of(sized(1), sized(5), "bytecode.mlirbc", more="BASELINES auto"))
    cases = run_in_iree(project)
    assert [cases[name]["verification"]["passed"] for name in ("at1", "at5")] == [True, True]
    assert cases["bytecode"]["inputs"] == ["2x64xf32", "96xf32"]
    assert len(list(project.tree.rglob("*.safetensors"))) == 1
    assert_baseline_agrees(project, "at5", "jax")


def test_files_without_a_graph(project):
    header = b'{"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}'.ljust(0x108)
    # Its first byte is also that of an ONNX file.
    project.write("a.safetensors", len(header).to_bytes(8, "little") + header + b"\0")
    write_zip(project.source / "b.pth", {"b/data.pkl": "", "b/data/0": ""})
    write_zip(project.source / "c.pt", {"c/data.pkl": "", "c/constants.pkl": ""})
    project.write("d.txt", "Buy milk.")
    output = project.make(suite_of("a.safetensors", "b.pth", "c.pt", "d.txt"), status="fails")
    assert "d.txt is not TFLite" in output
    for cause in ("a.safetensors is a safetensors", "b.pth is a state dict", "c.pt is TorchScript"):
        assert cause in output
    assert output.count('torch.export.save(program, "model.pt2")') == 3


@pytest.mark.skipif(bool(find_spec("torch")), reason="The torch extra is installed.")
def test_missing_extra(project):
    write_zip(project.source / "a.pt2", {"a/archive_format": "pt2"})
    assert "[torch]" in project.make(suite_of("a.pt2"), status="fails")


CUT_TORCH = """
import json, pathlib, numpy as np, torch
from iree_bench.graphs import model_file
from iree_bench.graphs.graph import Graph
from iree_bench.workers.graph import work

def run_here(_name, request, output, _log):
    output.mkdir(exist_ok=True)
    work(json.loads(json.dumps(request, default=str)), output)

class Net(torch.nn.Linear):
    def forward(self, x):
        y = super().forward(x)
        y[0].relu_()
        largest, places = y.max(1)
        return largest + places + self.bias.sum()

model_file.run_worker, here = run_here, pathlib.Path()
torch.export.save(torch.export.export(Net(4, 4), (torch.zeros(2, 4),)), "net.pt2")
np.save("x.npy", np.linspace(-1, 1, 8, dtype="f4").reshape(2, 4))
file = model_file.ModelFile("pt2", here / "net.pt2", {}, "", [])
values = file.values([here / "x.npy"], here / "values")
graph = Graph(file.listing(here / "listing"), values)
order = graph.order(graph.everything[-4:-2] + graph.everything[-1:], values)
written = file.cut(order, here / "cut")
inputs = [torch.from_numpy(np.load(values[name].file)) for name in order.inputs]
(result,) = torch.export.load("cut/model.pt2").module()(*inputs)
whole = torch.export.load("net.pt2").module()
assert torch.equal(result, whole(torch.from_numpy(np.load("x.npy"))))
print(*(graph.listing.nodes[n].op for n in order.nodes), len(inputs), written.weight_bytes)
"""


@needs("torch")
def test_a_cut_of_a_pytorch_model_computes_what_the_model_did(tmp_path):
    output = execute([sys.executable, "-c", CUT_TORCH], cwd=tmp_path)
    assert "aten.max.dim aten.add.Tensor aten.add.Tensor 1 4\n" in output


@needs("torch")
def test_profile_names_the_modules_of_a_program(warm_project):
    export = (
        "import torch; from torch import nn\n"
        "block = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(True)\n"
        "net = nn.Sequential(*block, nn.Conv2d(8, 4, 3))\n"
        "torch.export.save(torch.export.export(net.eval(), (torch.ones(1, 3, 9, 9),)), 'net.pt2')"
    )
    folder = warm_project.folder
    execute([sys.executable, "-c", export], cwd=folder)
    iree_bench("profile", "net.pt2", "--json", "profile.json", env=warm_project.env, cwd=folder)
    layers = json.loads((folder / "profile.json").read_text())["layers"]
    assert {layer["name"]: layer["kernels"] for layer in layers if layer["nodes"]} == {
        "0/conv2d": ["aten.conv2d", "aten.batch_norm", "aten.relu_"],
        "3/conv2d_1": ["aten.conv2d"],
    }


# Each adds two vectors of one dynamic size.
SUM_IN_TORCH = """
import torch
class Sum(torch.nn.Module):
    def forward(self, x, y): return x + y
size = {0: torch.export.Dim("n")}
program = torch.export.export(Sum(), (torch.ones(4), torch.ones(4)), dynamic_shapes=(size, size))
torch.export.save(program, "sum.pt2")
"""
SUM_IN_JAX = """
import jax, pathlib
vector = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), "float32")
exported = jax.export.export(jax.jit(lambda x, y: x + y))(vector, vector)
pathlib.Path("sum.jax").write_bytes(exported.serialize())
"""


def refusal_of_unequal_sizes(project, script, model):
    execute([sys.executable, "-c", script], cwd=project.source)
    return project.make(suite_of(f"SOURCE;{model};FUNCTION_INPUTS;2xf32,3xf32"), status="fails")


@needs("torch")
def test_sizes_that_pytorch_refuses_point_to_the_inputs(project):
    assert "Check FUNCTION_INPUTS." in refusal_of_unequal_sizes(project, SUM_IN_TORCH, "sum.pt2")


@needs("jax")
def test_sizes_that_jax_refuses_point_to_the_inputs(project):
    output = refusal_of_unequal_sizes(project, SUM_IN_JAX, "sum.jax")
    assert "Give FUNCTION_INPUTS that fit" in output
