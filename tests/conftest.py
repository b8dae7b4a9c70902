import compileall
import gc
import os
import signal
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings

from tests.projects import ROOT, Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A test run that was started in the background ignores Ctrl-C, and so would its children.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_sessionstart():
    # Where Python may not write bytecode, every child would compile each edited module again.
    compileall.compile_dir(ROOT / "build_tools/benchmarks/iree_bench", quiet=2)


def pytest_collection_finish():
    # Commands run in this process. Collecting garbage among all our modules would stall them.
    gc.freeze()


def pytest_terminal_summary(terminalreporter):
    """Why tests were skipped, in a line for each remedy."""
    reasons = (report.longrepr[2] for report in terminalreporter.stats.get("skipped", []))
    remedies = Counter(
        "A rig is missing. Run .ci/install-rigs; -rs lists these tests."
        if "install-rigs" in reason
        else reason.removeprefix("Skipped: ").partition("\n")[0]
        for reason in reasons
    )
    for remedy, tests in remedies.most_common():
        terminalreporter.write_line(f"{tests} skipped: {remedy}")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory, request):
    """The cache of all tests and workers of this run. Not for a test that counts compiles."""
    folder = tmp_path_factory.getbasetemp()
    return (folder.parent if hasattr(request.config, "workerinput") else folder) / "shared-cache"


@pytest.fixture
def warm_project(tmp_path, shared_cache):
    """As `project`, but it reuses what other tests have imported and compiled."""
    return Project(tmp_path, cache=shared_cache)


@pytest.fixture(scope="session")
def corpus():
    """A folder of public models; docs/development.md lists them."""
    folder = os.environ.get("IREE_BENCH_MODEL_CORPUS")
    if not folder:
        pytest.skip("IREE_BENCH_MODEL_CORPUS is not set.")
    return Path(folder)
