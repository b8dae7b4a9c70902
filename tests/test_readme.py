"""The README's commands, in its order. CI and test_package.py cover its set-up and installation."""

import re
import shlex

import onnx.parser
import pytest

from tests.bisecting.histories import commit
from tests.projects import ROOT, execute, iree_bench
from tests.reducing.test_command import NET, PLANTED

README = (ROOT / "README.md").read_text()
# By a word of the command, what it must say. Nothing changes here, so no verdict needs a time.
SAYS = {
    "reduce": "Folder:  faults/1-compile-error",
    "run resnet": "2 ok",
    "profile": "CONV_2D 1x32x32x16xf32 -> 1x32x32x16xf32",
    "cmake": "0 compiled, 1 reused",
    "run build": "1 ok\n",
    "presubmit": "Passed: 1 identical",
    "track": "1 anchored",
    "report": "Wrote history.html",
}


@pytest.mark.slow
def test_each_command_works_on_its_model(project, corpus):
    commands = re.findall(r"^\$ (.*)", README, re.MULTILINE)
    (cmake_lists,) = re.findall(r"```cmake\n(.*?)```", README, re.DOTALL)
    project.write("resnet.tflite", (corpus / "pretrainedResnet.tflite").read_bytes())
    project.write("net.onnx", onnx.parser.parse_model(NET).SerializeToString())
    commit(project.source, "Benchmark the model", CMakeLists_txt=cmake_lists)
    plain = dict(project.env)
    project.use_compiler_wrapper(PLANTED.split("copy=")[0])

    for command, (word, said) in zip(commands, SAYS.items(), strict=True):
        assert word in command
        env, status = (project.env, 1) if word == "reduce" else (plain, 0)
        options = {"cwd": project.source, "env": env, "status": status}
        program, *words = shlex.split(command, comments=True)
        if program == "iree-bench":
            assert said in iree_bench(*words, **options)
        else:
            assert said in execute(["sh", "-ec", command], **options)
