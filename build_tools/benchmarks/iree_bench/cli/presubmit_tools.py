"""A released name, which lives in workflows/ now."""

from iree_bench.workflows.pinned_tools import tools_for_both

__all__ = ["tools_for_both"]
