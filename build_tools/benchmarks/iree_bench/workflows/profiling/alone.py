"""The worst layer as a model of its own, with what shows its time with IREE's tools alone."""

from pathlib import Path

from iree_bench.devices.station import Station
from iree_bench.errors import BenchError
from iree_bench.timing.cases import load_case
from iree_bench.tree.reader import Tree
from iree_bench.workflows.model_project import build_model_in, when_slow
from iree_bench.workflows.model_suite import ModelSuite
from iree_bench.workflows.profiling.pairing import TimedPair, baseline_of, time_pair
from iree_bench.workflows.profiling.rows import LayerRow
from iree_bench.workflows.profiling.workflow import ProfileOptions
from iree_bench.workflows.progress import Say
from iree_bench.workflows.reducing.attempts import Attempt
from iree_bench.workflows.reducing.cuts import Specimen, suite_for_cut
from iree_bench.workflows.reducing.outputs import FailedRun
from iree_bench.workflows.reducing.reduction import Reproducer
from iree_bench.workflows.reducing.reproducers import reproducer_of
from iree_bench.workflows.reducing.subject import Subject, UncuttableError


def time_alone(
    row: LayerRow,
    whole: tuple[Tree, ModelSuite],
    station: Station,
    options: ProfileOptions,
    scratch: Path,
    say: Say,
) -> tuple[TimedPair, Reproducer]:
    """The reproducer's files lie in `scratch`. Its inputs are what the whole model computed."""
    tree, suite = whole
    try:
        subject = Subject(Attempt(tree.root.parent.parent, suite), scratch)
    except UncuttableError as error:
        raise BenchError(str(error)) from error
    values = subject.values(0)
    order = subject.graph.order(subject.graph.pieces_of(row.numbers), values)
    written = subject.file.cut(order, scratch / "model")
    model = scratch / "model" / subject.file.cut_name
    cut = Attempt(
        scratch / "project", suite_for_cut(suite.located(), model, order, written, values)
    )
    small = build_model_in(cut.folder, cut.suite, when_slow(say))
    record = next(case for case in small.cases if not case.is_baseline)
    rival = baseline_of(small, record, options.baseline)
    pair = time_pair(small, load_case(small, record), rival, station, options.timeout_s)
    specimen = Specimen(cut, FailedRun(0, pair.entrants[0].staged, []), order, written, values)
    return pair, reproducer_of(specimen, station, options.timeout_s)
