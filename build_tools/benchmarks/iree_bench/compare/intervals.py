"""Released names, which live in results/ now."""

from iree_bench.results.intervals import *  # noqa: F403
