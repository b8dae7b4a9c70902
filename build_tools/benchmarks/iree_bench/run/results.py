"""Released names, which live in results/ now."""

from iree_bench.results.runs import *  # noqa: F403
