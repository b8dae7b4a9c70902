"""Released names, which live in results/ now."""

from iree_bench.results.benchmark_output import *  # noqa: F403
