"""Build, run and compare benchmark suites for the IREE ML compiler.

The names in `__all__` are the offered API; see docs/api.md.
"""

import sys
from typing import TYPE_CHECKING

from iree_bench.moved import OldNames

if TYPE_CHECKING:
    from iree_bench.api import (
        bisect_changes,
        build_model,
        build_project,
        compare_cases,
        explain_slowdown,
        merge_results,
        open_tree,
        presubmit_change,
        profile_model,
        prune_cache,
        read_comparison,
        read_results,
        reduce_model,
        run_cases,
        track_cases,
        tune_model,
        write_report,
    )
    from iree_bench.errors import BenchError, Interrupted

__all__ = [
    "BenchError",
    "Interrupted",
    "bisect_changes",
    "build_model",
    "build_project",
    "compare_cases",
    "explain_slowdown",
    "merge_results",
    "open_tree",
    "presubmit_change",
    "profile_model",
    "prune_cache",
    "read_comparison",
    "read_results",
    "reduce_model",
    "run_cases",
    "track_cases",
    "tune_model",
    "write_report",
]

# First, or Python would load a module of a moved package again under its old name.
sys.meta_path.insert(0, OldNames())


def __getattr__(name: str) -> object:
    """Load the API on first use, since the build and its workers need none of it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from iree_bench import api

    return getattr(api, name)
