"""A command loads nothing heavy that it does not use, and no two types share a name.

import-linter checks the layers.
"""

import re
import sys
from collections import Counter
from pathlib import Path

import iree_bench
from tests.projects import execute


def test_each_type_has_a_name_of_its_own():
    sources = (file.read_text() for file in Path(iree_bench.__file__).parent.rglob("*.py"))
    names = Counter(name for text in sources for name in re.findall(r"(?m)^class ([A-Z]\w*)", text))
    assert names["Entrant"] == 1
    assert [name for name, uses in names.items() if uses > 1] == []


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
