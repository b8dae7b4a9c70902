"""docs/walkthrough.md, as a newcomer would follow it. test_package.py covers the installation."""

import json
import re

import onnx
import pytest

from iree_bench.devices.host import HostDevice
from tests.projects import ROOT, execute

GIT_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"))
}


def blocks(language):
    text = (ROOT / "docs/walkthrough.md").read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.mark.slow
def test_from_a_model_file_to_a_red_gate(tmp_path):
    if "avx2" not in HostDevice().machine.cpu_features:
        pytest.skip("A generic CPU is clearly slower only than one with AVX2.")
    folder = tmp_path / "benchmarks"
    folder.mkdir()
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> '
        "net (float[128, 128] x) => (float[128, 128] y) { y = MatMul(x, x) }"
    )
    onnx.save(model, folder / "model.onnx")
    env = {"IREE_BENCHMARK_CACHE_DIR": tmp_path / "cache", **GIT_IDENTITY}

    def shell(commands, status=0):
        return execute(["sh", "-ec", commands], cwd=folder, env=env, status=status)

    time_it, keep_it, commit_it, change_it = blocks("sh")
    (cmake_lists,) = blocks("cmake")
    assert cmake_lists in shell(time_it)
    (folder / "CMakeLists.txt").write_text(cmake_lists)
    output = shell(keep_it)
    assert "0 compiled" in output
    assert "2 ok" in output
    shell(commit_it)
    assert "iree-bench explain" in shell(change_it, status=1)
    reports = folder / "build/presubmit/reports"
    cases = json.loads((reports / "comparison.json").read_text())["cases"]
    assert [case["verdict"] for case in cases] == ["regressed", "identical"]
    assert {"comparison.html", "comparison.md"} <= {path.name for path in reports.iterdir()}
