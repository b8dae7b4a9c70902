"""What becomes of the last tree when a configure or a build fails as a whole."""

from contextlib import suppress
from pathlib import Path

from iree_bench.digests import DigestMemo
from iree_bench.errors import BenchError
from iree_bench.tree import manifest
from iree_bench.tree.failures import failure_of, record_error
from iree_bench.tree.manifest import CaseRecord
from iree_bench.tree.reader import read_manifest
from iree_bench.tree.writer import TreeContents, write_tree


def withdraw_tree(build_dir: Path, error: Exception) -> None:
    """Mark every case as failed, or `compare` would pass the old modules as the new ones.

    The work folder stays, so the next build brings back what is up to date without a compile.
    """
    with suppress(OSError):
        record_error(build_dir, error)
    with suppress(BenchError, OSError):  # There may be no tree, or no way to write it.
        root, failure = build_dir / manifest.TREE_FOLDER, failure_of(error)
        earlier = read_manifest(root)
        reason = f"The last build failed as a whole: {failure.error}"
        cases = [
            CaseRecord(c.id, "failed", group=c.group, reason=reason, facts=c.facts, failure=failure)
            for c in earlier.cases
        ]
        memo = DigestMemo(build_dir / manifest.DIGESTS_FILE)
        write_tree(root, TreeContents(cases, earlier.not_built), memo)
