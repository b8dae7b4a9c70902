"""Released names, which live in results/ now."""

from iree_bench.results.old_results import *  # noqa: F403
