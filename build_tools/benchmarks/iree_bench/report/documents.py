"""The JSON files that `report` takes: one row for each command that writes one."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from rich.console import Console

from iree_bench import stored
from iree_bench.compare.comparison import read_comparison
from iree_bench.errors import InputError
from iree_bench.report import bisection, comparison_text, profile, reduction, tuning
from iree_bench.report.comparison_page import render_comparison_page
from iree_bench.report.csv_tables import comparison_as_csv, history_as_csv, runs_as_csv
from iree_bench.report.exports import ExportedFigures, export_of_run, export_of_tracking
from iree_bench.report.profile_page import render_profile_page
from iree_bench.report.profile_text import print_profile
from iree_bench.report.run_page import render_run_page
from iree_bench.report.run_table import print_run, tally_of_statuses
from iree_bench.report.trend_alerts import answer_of, read_tracked, render_tracked
from iree_bench.report.trend_history import render_history_page
from iree_bench.report.tuning_page import can_be_drawn, render_tuning_page
from iree_bench.results.runs import read_results
from iree_bench.workflows.bisecting import bisection as bisection_file
from iree_bench.workflows.profiling import profile as profile_file
from iree_bench.workflows.reducing import reduction as reduction_file
from iree_bench.workflows.tracking.history import is_history
from iree_bench.workflows.tuning import outcome as tuning_file

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class DocumentKind(Generic[T]):
    """Where a view takes a text too, that is the file's name."""

    command: str  # That writes it.
    keys: tuple[str, ...]  # Its JSON has all of these at the top, and no earlier row's has.
    read: Callable[[Path], T]
    headline: Callable[[T], str]
    print: Callable[[T, Console], None]
    page: Callable[[str, T], str]
    csv: Callable[[str, T], str] | None = None
    export: Callable[[T], ExportedFigures] | None = None  # For other services.


def _reader(
    kind: type[T], what: str, newest: int, is_sound: Callable[[T], bool] = lambda _document: True
) -> Callable[[Path], T]:
    """`is_sound` checks what the views rely on, and the types cannot say."""

    def read(path: Path) -> T:
        document = stored.convert(path, stored.read_json(path, what), kind, what, newest)
        if not is_sound(document):
            raise InputError(f"{path} is {what} whose parts do not fit together. Make it again.")
        return document

    return read


def _has_figures(found: profile_file.Profile) -> bool:
    divisors = (found.ms, found.baseline_ms, *(found.interval or ()))
    return bool(found.layers and found.operators) and all(x is None or x > 0 for x in divisors)


def _printer(text_of: Callable[[T], str]) -> Callable[[T, Console], None]:
    return lambda document, console: console.print(text_of(document), end="", soft_wrap=True)


RESULTS = DocumentKind(
    command="run",
    keys=(),  # It takes what no other row does, and says what is wrong with that.
    read=read_results,
    headline=lambda run: f"One run: {tally_of_statuses(run) or 'no case'}",
    print=print_run,
    page=render_run_page,
    csv=lambda name, run: runs_as_csv({name: run}),
    export=export_of_run,
)
TRACKING = DocumentKind(
    command="track",
    keys=("alerts", "about"),
    read=read_tracked,
    headline=lambda tracked: "\n".join([answer_of(tracked)[0], *tracked.notes]),
    print=_printer(render_tracked),
    page=lambda _name, tracked: render_history_page(tracked),
    csv=lambda _name, tracked: history_as_csv(tracked.runs),
    export=lambda tracked: export_of_tracking(tracked.runs[-1], tracked.notes),
)
KINDS: tuple[DocumentKind[Any], ...] = (
    DocumentKind(
        command="compare",
        keys=("base", "new"),
        read=read_comparison,
        headline=comparison_text.headline,
        print=_printer(comparison_text.render_terminal),
        page=lambda _name, comparison: render_comparison_page(comparison),
        csv=lambda _name, comparison: comparison_as_csv(comparison),
    ),
    DocumentKind(
        command="tune",
        keys=("tried", "outcome"),
        read=_reader(tuning_file.Tuning, "a tuning", tuning_file.FORMAT, can_be_drawn),
        headline=tuning.headline,
        print=_printer(tuning.render_text),
        page=lambda _name, result: render_tuning_page(result),
    ),
    DocumentKind(
        command="bisect",
        keys=("steps", "revisions"),
        read=_reader(
            bisection_file.Bisection, "a bisection", bisection_file.FORMAT, bisection.is_sound
        ),
        headline=bisection.headline,
        print=_printer(bisection.render_bisection_text),
        page=lambda _name, found: bisection.render_bisection_page(found),
    ),
    DocumentKind(
        command="reduce",
        keys=("faults", "builds"),
        read=_reader(reduction_file.Reduction, "a reduction", reduction_file.FORMAT),
        headline=reduction.headline,
        print=_printer(reduction.render_reduction),
        page=lambda _name, found: reduction.render_reduction_page(found),
    ),
    TRACKING,
    DocumentKind(
        command="profile",
        keys=("layers", "operators"),
        read=_reader(profile_file.Profile, "a profile", profile_file.FORMAT, _has_figures),
        headline=profile.headline,
        print=print_profile,
        page=lambda _name, found: render_profile_page(found),
    ),
    RESULTS,
)


def kind_of(path: Path) -> DocumentKind[Any]:
    if is_history(path):
        return TRACKING
    keys = stored.read_json(path, "a results file").keys()
    return next(kind for kind in KINDS if keys >= set(kind.keys))
