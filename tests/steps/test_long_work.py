"""Long steps say what they are doing. The builds run in this process, with a short quiet time."""

import re
import time

import pytest

from iree_bench.steps import long_work
from iree_bench.steps.build import build
from iree_bench.steps.long_work import working
from iree_bench.suite.plan import ALL_TARGET
from tests.projects import rule
from tests.rigs.web import web_server
from tests.steps.test_advice import onnx_add

SCRIPT = (
    f"import sys, time\ntime.sleep(0.3)\nopen(sys.argv[1], 'wb').write({onnx_add('float')!r})\n"
)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(long_work, "QUIET_S", 0.001)


def wait_for(capsys, text):
    said, deadline = "", time.monotonic() + 60
    while text not in said and time.monotonic() < deadline:
        time.sleep(0.01)
        said += capsys.readouterr().out
    assert text in said
    return said


def test_quick_work_is_quiet(capsys):
    with working("blinking"):
        pass
    assert capsys.readouterr().out == ""


@pytest.mark.usefixtures("impatient")
def test_only_the_innermost_work_speaks(capsys):
    with working("outside"):
        with working("inside", "It has a limit."):
            wait_for(capsys, "Still inside")
            assert "outside" not in wait_for(capsys, "s so far. It has a limit.")
        wait_for(capsys, "Still outside")


@pytest.mark.usefixtures("impatient")
def test_each_kind_of_step_says_what_runs_and_its_limit(project, monkeypatch, capsys):
    project.write("make.py", SCRIPT)
    project.use_compiler_wrapper("sleep 0.3")
    for name, value in project.env.items():
        monkeypatch.setenv(name, str(value))

    def slowly(handler):
        time.sleep(0.5)
        handler.begin(200, len(model := onnx_add("float")))
        handler.wfile.write(model)

    with web_server({"/far.onnx": slowly}) as server:
        models = f'"SOURCE;make.py;VERIFY" {server.url}/far.onnx'
        project.declare(rule(f"MODULES {models} TARGET_BACKEND vmvx TIMEOUT 77")).configure()
        assert not build(project.build_dir, ALL_TARGET).failures
    said = capsys.readouterr().out
    for what, limit in (
        (r"downloading \S+far.onnx", "if the server stalls"),
        ("running make.py", "after 3600 s"),
        (r"importing \S+", "after 3600 s"),
        (r"running \S+ in onnxruntime", "after 3600 s"),
        (r"compiling \w+ for .*", "after 77 s; TIMEOUT sets that limit"),
    ):
        assert re.search(rf"Still {what}, \d+ s so far. It is stopped {limit}", said), what
