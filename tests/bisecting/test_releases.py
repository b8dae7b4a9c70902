"""Releases, served as stand-in wheels from a folder."""

from importlib import metadata

import pytest
from packaging.version import Version

from iree_bench import bisect_changes
from iree_bench.errors import InputError
from iree_bench.steps.cache.local import LocalCache
from iree_bench.toolchain import releases
from iree_bench.workflows.bisecting.histories import Releases
from iree_bench.workflows.pinned_tools import tools_for_both
from tests.bisecting.histories import wrapper, write_wheel
from tests.projects import COMPILER, RUNTIME, scale_mlir
from tests.rigs.web import web_server

INSTALLED = metadata.version("iree-base-compiler")


@pytest.mark.slow
def test_a_runtime_that_starts_slowly(tmp_path):
    compiler = wrapper(COMPILER, flags="--iree-llvmcpu-debug-symbols=false")
    runtime = wrapper(RUNTIME / "iree-benchmark-module", "sleep 0.4")
    for name, program, text in (
        ("iree-base-compiler", "iree/compiler/_mlir_libs/iree-compile", compiler),
        ("iree-base-runtime", "iree/_runtime_libs/iree-benchmark-module", runtime),
    ):
        write_wheel(tmp_path, name, "1.0.0", {program: text})

    with web_server({"/a.mlir": scale_mlir().encode()}) as server:
        options = {"metric": "startup", "threshold_percent": 50, "budget_s": 0.5}
        found = bisect_changes(f"{server.url}/a.mlir", releases=f"1.0..{INSTALLED}", **options)
    assert len(server.requests) == 1
    (step,) = found.steps
    assert (step.before, step.after, step.causes) == ("1.0.0", INSTALLED, ["runtime"])
    assert step.shares["runtime"].ratio < 0.4 < step.shares["compiler"].ratio

    # The pre-submit step finds the same wheels in the cache, with no index at all.
    for wheel in tmp_path.glob("*.whl"):
        wheel.unlink()
    named = Version("1.0"), None
    base, new = tools_for_both([], [], [], None, tmp_path / "tools", releases=named)
    assert (base / "iree-compile").read_text() == compiler
    assert (base / "iree-benchmark-module").read_text() == runtime
    assert new is None
    # `explain` reads these, to say which wheels reproduce a slowdown.
    assert {each.version for each in metadata.distributions(path=[base / "wheels"])} == {"1.0.0"}
    evicted = LocalCache.from_environment().prune(0)
    assert [entry.kind for entry in evicted].count("release") == 2
    assert (base / "iree-compile").is_file()


def test_which_releases_a_range_holds(monkeypatch, tmp_path):
    write_wheel(tmp_path, "iree-base-runtime", "1.1.0", {})
    index = {
        "iree-base-compiler": ["1.0.0", "1.1.0", "1.1.1", "1.2.0", "1.10.0"],
        "iree-base-runtime": ["1.0.0", "1.1.0", "1.10.0"],
    }
    monkeypatch.setattr(releases, "versions_in_index", lambda name: map(Version, index[name]))

    def names(span):
        return [revision.name for revision in Releases(span, print).revisions]

    assert names("v1.1..1.10.0rc20260101") == ["1.1.0", "1.1.1", "1.10.0"]
    with pytest.raises(InputError, match=r"1\.3 is not a release.*1\.1\.1, 1\.10\.0"):
        names("1.0..1.3")
    with pytest.raises(InputError, match="an older, then a newer"):
        names("1.1..1.0")
    for versions in index.values():
        versions.append("1.1.0rc20250101")
    assert names("1.0..1.1") == ["1.0.0", "1.1.0rc20250101", "1.1.0"]


@pytest.fixture
def old_release(tmp_path):
    write_wheel(
        tmp_path, "iree-base-compiler", "1.0.0", {"iree/compiler/_mlir_libs/iree-compile": ""}
    )
    write_wheel(tmp_path, "iree-base-runtime", "1.0.0", {})


@pytest.mark.usefixtures("old_release")
@pytest.mark.parametrize(
    ("name", "text", "inputs", "message"),
    [
        ("a.tflite", "Dear reader", [], "is not TFLite"),
        ("a.mlir", scale_mlir(), ["3x3xf32"], r"(?s)it takes: 4xf32.*given: +3x3xf32.*is --input"),
    ],
)
def test_bad_input_is_not_tried_on_other_releases(tmp_path, capsys, name, text, inputs, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        bisect_changes(tmp_path / name, releases=f"1.0..{INSTALLED}", inputs=inputs)
    assert capsys.readouterr().err.count("Building") == 1


@pytest.mark.usefixtures("old_release")
@pytest.mark.slow
def test_the_presubmit_step_takes_releases_as_bisect_does(tmp_path):
    def base_tools(release):
        named = Version(release), None
        return tools_for_both([], [], [], None, tmp_path / release, releases=named)[0]

    with pytest.raises(InputError, match=r"1\.5 is not a release.*nearest are 1\.0\.0"):
        base_tools("1.5")
    assert (base_tools("1.0.0rc20250101") / "iree-compile").read_text() == ""
