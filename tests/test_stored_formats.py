"""What users stored with a release opens whole. Never edit the samples; add a folder."""

import json

import msgspec
import pytest

from iree_bench.compare.comparison import read_comparison
from iree_bench.results.history import read_tracked_run
from iree_bench.results.runs import read_results
from iree_bench.tree.reader import read_manifest
from tests.projects import ROOT

READERS = {
    "manifest.json": lambda path: read_manifest(path.parent),
    "results.json": read_results,
    "comparison.json": read_comparison,
    "tracked-run.json": read_tracked_run,
}


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("name", READERS)
def test_format_1(name):
    path = ROOT / "tests/stored/format-1" / name
    assert holds(msgspec.to_builtins(READERS[name](path)), json.loads(path.read_text()))
