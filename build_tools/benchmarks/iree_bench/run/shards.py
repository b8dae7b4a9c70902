"""Released names, which live in results/ now."""

from iree_bench.results.shards import *  # noqa: F403
