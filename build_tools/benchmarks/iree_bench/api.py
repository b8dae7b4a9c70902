"""The functions that `iree_bench` offers to scripts and notebooks. docs/api.md describes them."""

import os
from collections.abc import Sequence
from pathlib import Path

from iree_bench.compare import comparison as comparison_file
from iree_bench.compare.comparison import Comparison
from iree_bench.compare.request import Request
from iree_bench.devices.connect import DeviceChoice
from iree_bench.errors import BenchError
from iree_bench.files import check_writable
from iree_bench.report.tuning import progress_line, render_text
from iree_bench.results import runs as results_file
from iree_bench.results.earlier import keeping_earlier
from iree_bench.results.runs import Results
from iree_bench.run.runner import RunOptions
from iree_bench.tree import reader
from iree_bench.tree.reader import Tree
from iree_bench.workflows import building
from iree_bench.workflows.bisecting import session as bisecting
from iree_bench.workflows.bisecting.bisection import Bisection, Metric
from iree_bench.workflows.comparing import CompareOptions, compare_sides
from iree_bench.workflows.model_project import build_model_in
from iree_bench.workflows.model_suite import ModelSuite
from iree_bench.workflows.progress import to_stderr
from iree_bench.workflows.running import chosen_records, open_run
from iree_bench.workflows.tuning.options import TuneOptions
from iree_bench.workflows.tuning.outcome import Tuning
from iree_bench.workflows.tuning.tune import tune

StrPath = str | os.PathLike[str]


def build_project(source: StrPath, build_dir: StrPath, definitions: Sequence[str] = ()) -> Tree:
    """Configure and build the suites of a CMake project. `definitions` are "NAME=VALUE"."""
    building.build_project(Path(source), Path(build_dir), definitions=definitions, say=to_stderr)
    return _without_failures(open_tree(build_dir))


def build_model(
    model: StrPath,
    folder: StrPath,
    *,
    inputs: Sequence[str] = (),
    backend: str = ModelSuite.backend,
    threads: int = ModelSuite.threads,
    flags: Sequence[str] = (),
) -> Tree:
    """Build one model as `iree-bench run MODEL` does. `folder` gets `source/` and `build/`."""
    suite = ModelSuite(os.fspath(model), inputs, backend, threads, flags=flags)
    return _without_failures(build_model_in(Path(folder), suite, to_stderr))


def run_cases(
    tree: Tree | StrPath,
    output: StrPath | None = None,
    *,
    pattern: str | None = None,
    samples: int = RunOptions.samples,
    min_time_s: float = RunOptions.min_time_s,
    on: str = "host",
    tool_dir: StrPath | None = None,
) -> Results:
    """Verify and time the cases. One that fails or is skipped says so in its `status`."""
    tree, file = open_tree(_path_of(tree)), Path(output) if output else None
    options, tools = RunOptions(samples, min_time_s), Path(tool_dir) if tool_dir else None
    if file:
        check_writable(file)  # Now, and not after the measurements.
    with open_run(tree, options, None, DeviceChoice(on), tools) as run:
        run.select(chosen_records(tree, pattern, None))
        results = run.measure_all(lambda _result: None)
    if file:
        with keeping_earlier(file, to_stderr):
            results_file.write_results(file, results)
    return results


def compare_cases(
    base: Tree | StrPath,
    new: Tree | StrPath,
    *,
    pattern: str | None = None,
    threshold_percent: float | None = None,
    budget_s: float | None = None,
    on: str = "host",
    tool_dir: StrPath | None = None,
) -> Comparison:
    """Compare two trees, or two result files, as `iree-bench compare` does."""
    thresholds = [] if threshold_percent is None else [f"{threshold_percent:f}"]
    request = Request(pattern, thresholds=thresholds, budget_s=budget_s)
    options = CompareOptions(request, DeviceChoice(on), Path(tool_dir) if tool_dir else None)
    return compare_sides(_path_of(base), _path_of(new), options)


def tune_model(
    model: StrPath,
    *,
    budget_s: float = TuneOptions.budget_s,
    candidates: Sequence[str] = (),
    built_in: bool = True,
    lower_precision: bool = False,
    max_threads: int | None = None,
    inputs: Sequence[str] = (),
    backend: str = ModelSuite.backend,
    threads: int = ModelSuite.threads,
    flags: Sequence[str] = (),
    tolerance: float | None = None,
    on: str = "host",
    tool_dir: StrPath | None = None,
) -> Tuning:
    """Search compile flags as `iree-bench tune` does. An interrupt prints the best so far."""
    verify = ModelSuite.verify if tolerance is None else repr(float(tolerance))
    suite = ModelSuite(os.fspath(model), inputs, backend, threads, flags=flags, verify=verify)
    tools = Path(tool_dir) if tool_dir else None
    options = TuneOptions(
        budget_s, candidates, built_in, lower_precision, max_threads, DeviceChoice(on), tools
    )
    return tune(
        suite,
        options,
        to_stderr,
        lambda tried: to_stderr(progress_line(tried)),
        lambda so_far: to_stderr(render_text(so_far)),
    )


def bisect_changes(
    model_or_project: StrPath,
    *,
    releases: str = "",
    commits: str = "",
    build_command: str = "",
    repository: StrPath | None = None,
    metric: Metric = "latency",
    pattern: str | None = None,
    threshold_percent: float | None = None,
    budget_s: float | None = None,
    inputs: Sequence[str] = (),
    definitions: Sequence[str] = (),
) -> Bisection:
    """Find the steps in a range "A..B", as `iree-bench bisect` does. `inputs` are a model's."""
    options = bisecting.BisectOptions(
        releases=releases,
        commits=commits,
        build_command=build_command,
        repository=Path(repository) if repository else None,
        metric=metric,
        threshold=None if threshold_percent is None else threshold_percent / 100,
        budget_s=budget_s,
        pattern=pattern,
        definitions=definitions,
    )
    subject = bisecting.subject_at(os.fspath(model_or_project), {"inputs": inputs})
    return bisecting.bisect(subject, options)


def open_tree(path: StrPath) -> Tree:
    """Open a build directory or a benchmark_suites folder."""
    return reader.open_tree(Path(path))


def read_results(path: StrPath) -> Results:
    return results_file.read_results(Path(path))


def read_comparison(path: StrPath) -> Comparison:
    return comparison_file.read_comparison(Path(path))


def _path_of(side: Tree | StrPath) -> Path:
    return side.root if isinstance(side, Tree) else Path(side)


def _without_failures(tree: Tree) -> Tree:
    for case in (case for case in tree.cases if case.state == "failed"):
        raise BenchError(f"{case.id} did not build: {case.reason}")
    return tree
