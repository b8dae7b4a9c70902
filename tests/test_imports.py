"""A command loads nothing heavy that it does not use. import-linter checks the layers."""

import sys

from tests.projects import execute


def test_build_starts_without_heavy_libraries():
    code = "import sys, iree_bench.steps.build, iree_bench.suite.configure; print(*sys.modules)"
    loaded = set(execute([sys.executable, "-c", code]).split())
    assert not loaded & {"numpy", "scipy", "click", "rich", "jinja2", "grpc", "obstore", "ssl"}


def test_command_starts_with_the_few_libraries_that_docs_running_lists():
    code = (
        "import sys, importlib.metadata as m; before = set(sys.modules)\n"
        "import iree_bench.cli.main\n"
        "owners = m.packages_distributions()\n"
        "print(*(d for name in set(sys.modules) - before for d in owners.get(name, ())))"
    )
    loaded = set(execute([sys.executable, "-c", code]).split())
    loaded.discard("typing_extensions")  # msgspec uses it only if it is there.
    assert loaded == {"click", "msgspec", "psutil", "rich"}
