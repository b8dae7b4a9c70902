"""What the cases of one bisection share, whether a figure or their status is searched."""

import re
from collections.abc import Callable
from typing import NamedTuple

from iree_bench.devices.station import Station
from iree_bench.text import shorten
from iree_bench.tree.reader import Tree
from iree_bench.urls import redact
from iree_bench.workflows.bisecting.bisection import Revision
from iree_bench.workflows.bisecting.builds import Builds
from iree_bench.workflows.bisecting.histories import UnusableError, Workspace


class BisectContext(NamedTuple):
    revisions: list[Revision]
    suite_may_change: bool
    builds: Builds
    station_for: Callable[[Tree], Station]
    workspace: Workspace

    def label(self, position: int) -> str:
        return self.revisions[position].label

    def pass_over(self, position: int, error: UnusableError) -> str:
        """Tell the user that a revision cannot be used, and return the reason."""
        reason = reason_for(error, self.workspace)
        self.workspace.say(f"  Passing over {self.label(position)}. {reason}")
        return reason


def reason_for(error: Exception, workspace: Workspace) -> str:
    """One line, without the folders that are gone by the time it is read."""
    line = redact(str(error)).partition("\n")[0]
    return shorten(re.sub(re.escape(f"{workspace.scratch}/") + r"[^/]*/", "", line))
