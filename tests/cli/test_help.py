"""`iree-bench --help`."""

import re

from iree_bench.cli import main
from tests.projects import iree_bench


def test_every_command_stands_under_a_question_or_with_the_tools():
    sections = re.findall(r"^(\S.*)\n((?:  .*\n)+)", iree_bench("--help"), re.MULTILINE)
    listed = {heading: re.findall(r"^  (\w\S*)", text, re.MULTILINE) for heading, text in sections}
    assert [heading for heading in listed if heading.endswith("?")] == [
        "Does it work?",
        "Is it fast?",
        "Why not?",
        "Did my change slow it?",
        "Is it drifting?",
    ]
    assert "presubmit" in listed["Did my change slow it?"]
    assert {name for names in listed.values() for name in names} == set(main.iree_bench.commands)
