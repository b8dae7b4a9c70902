"""Programs that import a module of the first release by its old name."""

import importlib

import pytest

from iree_bench.moved import MOVED, RENAMED


@pytest.mark.parametrize(
    ("old", "new"), [*MOVED.items(), ("run.devices.host", "devices.host")], ids=str
)
def test_old_name_gives_the_very_same_module(old, new):
    module = importlib.import_module(f"iree_bench.{old}")
    assert module is importlib.import_module(f"iree_bench.{new}")
    assert module.__spec__.name == f"iree_bench.{new}"


@pytest.mark.parametrize("old", RENAMED)
def test_renamed_things_keep_their_old_names(old):
    assert RENAMED[old].keys() <= vars(importlib.import_module(f"iree_bench.{old}")).keys()


def test_a_module_that_never_was_is_still_missing():
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("iree_bench.run.devices.toaster")
