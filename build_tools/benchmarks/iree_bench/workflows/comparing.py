"""Comparing two trees, or two result files."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from iree_bench.compare.comparison import CaseComparison, Comparison
from iree_bench.compare.files import compare_files
from iree_bench.compare.request import Request
from iree_bench.compare.trees import TreeComparison, TreeSide
from iree_bench.devices.connect import DeviceChoice, connect
from iree_bench.devices.station import Station
from iree_bench.errors import InputError
from iree_bench.run.provenance import commit_of, runtime_for
from iree_bench.tree.reader import open_tree
from iree_bench.workflows.progress import Progress, no_progress


@dataclass(frozen=True)
class CompareOptions:
    request: Request = field(default_factory=Request)
    device: DeviceChoice = field(default_factory=DeviceChoice)
    tool_dir: Path | None = None
    base_tool_dir: Path | None = None

    def check(self, *, for_trees: bool) -> None:
        only_for_trees = {
            "--budget": self.request.budget_s,
            "--tool-dir": self.tool_dir or self.base_tool_dir,
            "--on": self.device.on != "host",
            "--compile-time-threshold": self.request.compile_time_thresholds,
            "--output-tolerance": self.request.output_tolerances,
        }
        unfit = {"--drift": self.request.drift is not None} if for_trees else only_for_trees
        for option in (option for option, is_given in unfit.items() if is_given):
            raise InputError(
                f"{option} is only for two {'result files' if for_trees else 'trees'}."
            )


def compare_sides(
    base: Path,
    new: Path,
    options: CompareOptions,
    progress: Progress[CaseComparison] = no_progress,
    on_cut_short: Callable[[Comparison], None] = lambda _so_far: None,
) -> Comparison:
    """If an interrupt or an error ends it, `on_cut_short` gets what was done until then."""
    for path in (base, new):
        if not path.exists():
            raise InputError(f"{path} does not exist. Give two trees, or two result files.")
    if base.is_dir() != new.is_dir():
        raise InputError("A tree and a result file cannot be compared. Give two of one kind.")
    options.check(for_trees=base.is_dir())
    if not base.is_dir():
        return compare_files(base, new, options.request)

    trees = open_tree(base), open_tree(new)
    folders = options.base_tool_dir or options.tool_dir, options.tool_dir
    runtimes = list(map(runtime_for, trees, folders))
    with connect(options.device, runtimes[1]) as device:
        stations = {runtime.folder: Station(device, runtime) for runtime in runtimes}
        sides = [
            TreeSide(str(path), commit_of(tree), tree, stations[runtime.folder])
            for path, tree, runtime in zip((base, new), trees, runtimes, strict=True)
        ]
        session = TreeComparison(sides[0], sides[1], options.request)
        try:
            with progress(len(session.pending)) as advance:
                return session.measure_all(advance)
        except BaseException:
            on_cut_short(session.so_far())
            raise
