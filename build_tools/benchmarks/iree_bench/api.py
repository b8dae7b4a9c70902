"""The functions that `iree_bench` offers to scripts and notebooks. docs/api.md describes them.

Each begins by turning its arguments, `locals()`, into the values of its command's options.
"""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Unpack

import click
import msgspec

from iree_bench import api_options as keywords
from iree_bench import stored
from iree_bench.api_options import Limits, checked
from iree_bench.api_options import StrPath as StrPath
from iree_bench.cli import (
    bisecting,
    cache,
    comparing,
    explaining,
    presubmit,
    profiling,
    reducing,
    reporting,
    running,
    tracking,
    tuning,
)
from iree_bench.cli.device_options import take_device
from iree_bench.cli.model_options import take_model
from iree_bench.cli.tracing import take_tracing, trace_with_progress
from iree_bench.compare import comparison as comparison_file
from iree_bench.compare.comparison import Comparison
from iree_bench.errors import BenchError, InputError, Interrupted
from iree_bench.files import check_writable, write_atomically
from iree_bench.report.tuning import render_text
from iree_bench.results import runs as results_file
from iree_bench.results.earlier import keeping_earlier
from iree_bench.results.history import TrackedRun
from iree_bench.results.runs import Results
from iree_bench.run.runner import RunOptions
from iree_bench.run.traces import Tracer
from iree_bench.suite.plan import ALL_TARGET
from iree_bench.tree import reader
from iree_bench.tree.reader import Tree
from iree_bench.workflows import building
from iree_bench.workflows.arguments import check_exists, results_file_at
from iree_bench.workflows.bisecting.bisection import Bisection
from iree_bench.workflows.explaining.explanation import Explanation
from iree_bench.workflows.model_project import (
    build_model_in,
    claim_model_folder,
    for_device,
    with_options,
)
from iree_bench.workflows.model_suite import ModelSuite
from iree_bench.workflows.presubmit import work_folder
from iree_bench.workflows.profiling.profile import Profile
from iree_bench.workflows.progress import to_stderr
from iree_bench.workflows.reducing.reduction import DEFAULT_BUDGET_S, Reduction
from iree_bench.workflows.running import chosen_records, open_run
from iree_bench.workflows.tuning.options import TuneOptions
from iree_bench.workflows.tuning.outcome import Tuning


def build_project(
    source: StrPath,
    build_dir: StrPath,
    definitions: Sequence[str] = (),
    *,
    target: str = ALL_TARGET,
) -> Tree:
    """Configure and build the suites of a CMake project. `definitions` are "NAME=VALUE"."""
    values = checked(build_project, locals(), presubmit.presubmit)
    what = {name: values[name] for name in ("target", "definitions")}
    building.build_project(Path(source), Path(build_dir), **what, say=to_stderr)
    return _without_failures(open_tree(build_dir), str)


def build_model(
    model: StrPath,
    folder: StrPath,
    *,
    inputs: Sequence[str] = (),
    backend: str = ModelSuite.backend,
    threads: int = ModelSuite.threads,
    flags: Sequence[str] = (),
    baselines: Sequence[str] = ("auto",),
    **more: Unpack[keywords.BuildKeywords],
) -> Tree:
    """Build one model as `iree-bench run MODEL` does. `folder` gets `source/` and `build/`."""
    values = checked(build_model, locals(), running.run)
    check_exists(os.fspath(model), "Give a model's file or URL.")
    suite = ModelSuite(os.fspath(model), **take_model(values))
    suite = for_device(suite, take_device(values), values["tool_dir"])
    claim_model_folder(Path(folder), to_stderr)
    return _without_failures(build_model_in(Path(folder), suite, to_stderr), with_options)


def run_cases(
    tree: Tree | StrPath,
    output: StrPath | None = None,
    *,
    pattern: str | None = None,
    samples: int = RunOptions.samples,
    min_time_s: float = RunOptions.min_time_s,
    on: str = "host",
    tool_dir: StrPath | None = None,
    **more: Unpack[keywords.RunKeywords],
) -> Results:
    """Verify and time the cases. One that fails or is skipped says so in its `status`."""
    values = checked(run_cases, locals(), running.run)
    tree, file, resume = open_tree(_path_of(tree)), values["output"], values["resume"]
    if file:
        check_writable(file)  # Now, and not after the measurements.
    options, tracing = running.run_options(values, RunOptions()), take_tracing(values)
    records = chosen_records(tree, values["pattern"], values["shard"])
    earlier = running.results_to_resume(file) if resume else None
    with (
        open_run(
            tree, options, file, take_device(values), values["tool_dir"], values["commit"]
        ) as run,
        keeping_earlier(file, to_stderr) if file else nullcontext(),
        _keeping_work(is_saved=bool(file)) as keep,
    ):
        tracer = tracing and Tracer(tracing, run.device, options.timeout_s)
        run.select(records, earlier)
        try:
            results = running.measure_with_progress(run, str(file or ""))
        finally:
            keep(run.results())
        if tracer and not trace_with_progress(tracer, run, resume=resume):
            raise BenchError("Not every case gave a trace. The reasons are printed above.")
    return results


def merge_results(parts: Sequence[StrPath], output: StrPath) -> Results:
    """Join the results files of a run's shards, as `iree-bench merge` does."""
    values = checked(merge_results, locals(), running.merge)
    return running.merge_files(_paths_of(parts), values["output"])


def compare_cases(
    base: Tree | StrPath,
    new: Tree | StrPath,
    *,
    pattern: str | None = None,
    threshold_percent: Limits = None,
    budget_s: float | None = None,
    on: str = "host",
    tool_dir: StrPath | None = None,
    **more: Unpack[keywords.CompareKeywords],
) -> Comparison:
    """Compare two trees, or two result files, as `iree-bench compare` does."""
    values = checked(compare_cases, locals(), comparing.compare)
    options, reports = comparing.take_comparison(values, take_device(values))
    described = comparing.with_base_commit(values["base_commit"])
    with _keeping_work(is_saved=bool(more.get("json"))) as keep:
        sides = _path_of(base), _path_of(new)
        return comparing.compare_and_report(*sides, options, reports, described, keep)


def presubmit_change(
    source: StrPath = ".",
    *,
    base: str = "origin/main",
    work_dir: StrPath | None = None,
    target: str = ALL_TARGET,
    definitions: Sequence[str] = (),
    base_host_bin_dir: StrPath | None = None,
    base_release: str = "",
    new_release: str = "",
    pattern: str | None = None,
    threshold_percent: Limits = None,
    budget_s: float | None = None,
    on: str = "host",
    tool_dir: StrPath | None = None,
    **more: Unpack[keywords.CompareKeywords],
) -> Comparison:
    """Build a working tree and its base, and compare them, as `iree-bench presubmit` does."""
    values = checked(presubmit_change, locals(), presubmit.presubmit, comparing.compare)
    options, reports = comparing.take_comparison(values, take_device(values))
    project = Path(values.pop("source")).resolve()
    with work_folder(project, values.pop("work_dir")) as work, _keeping_work(is_saved=True) as keep:
        return presubmit.build_and_compare(project, work, options, reports, keep, **values)


def track_cases(
    tree: Tree | StrPath,
    history: StrPath,
    *,
    accept: bool = False,
    pattern: str | None = None,
    threshold_percent: Limits = None,
    budget_s: float | None = None,
    on: str = "host",
    tool_dir: StrPath | None = None,
    **more: Unpack[keywords.TrackKeywords],
) -> TrackedRun:
    """Time a tree against a history's anchor, and record it, as `iree-bench track` does."""
    values = checked(track_cases, locals(), tracking.track)
    values |= {"history": Path(history), "choice": take_device(values)}
    return tracking.track_and_write(build=_path_of(tree), **values)


def explain_slowdown(
    base: Tree | StrPath,
    new: Tree | StrPath,
    output: StrPath,
    *,
    pattern: str | None = None,
    threshold_percent: float | None = None,
    budget_s: float | None = None,
    on: str = "host",
    tool_dir: StrPath | None = None,
    **more: Unpack[keywords.TwoSidesKeywords],
) -> Explanation:
    """Cut a slowdown down to dispatches, in the folder `output`, as `iree-bench explain` does."""
    values = checked(explain_slowdown, locals(), explaining.explain)
    values |= {"base": _path_of(base), "new": _path_of(new), "choice": take_device(values)}
    return explaining.explain_and_report(lambda _text: None, **values)


def reduce_model(
    model: StrPath,
    output: StrPath,
    *,
    budget_s: float = DEFAULT_BUDGET_S,
    inputs: Sequence[str] = (),
    backend: str = ModelSuite.backend,
    flags: Sequence[str] = (),
    **more: Unpack[keywords.ReduceKeywords],
) -> Reduction:
    """Cut a model down to its faults, in the folder `output`, as `iree-bench reduce` does."""
    values = checked(reduce_model, locals(), reducing.reduce)
    values |= {"model": take_model(values), "choice": take_device(values)}
    with _keeping_work(is_saved=True) as keep:
        source = os.fspath(model)
        return reducing.reduce_and_report(lambda found, _: keep(found), source=source, **values)


def profile_model(
    model: Tree | StrPath,
    *,
    baselines: Sequence[str] = (),
    inputs: Sequence[str] = (),
    backend: str | None = None,
    flags: Sequence[str] = (),
    **more: Unpack[keywords.ProfileKeywords],
) -> Profile:
    """Time each layer of a model, or of one case of a tree, as `iree-bench profile` does."""
    values = checked(profile_model, locals(), profiling.profile)
    values |= {"model": take_model(values), "choice": take_device(values)}
    source = os.fspath(model.root if isinstance(model, Tree) else model)
    with _keeping_work(is_saved=bool(values["json"])) as keep:
        return profiling.profile_and_report(keep, (), source=source, **values)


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
    **more: Unpack[keywords.TuneKeywords],
) -> Tuning:
    """Search compile flags as `iree-bench tune` does. An interrupt prints the best so far."""
    values = checked(tune_model, locals(), tuning.tune)
    if tolerance is not None:
        if values["verify"]:
            raise InputError("tolerance and verify both set the check. Leave one out.")
        values["verify"] = str(tolerance)
    values |= {"model": take_model(values), "choice": take_device(values)}
    try:
        with _keeping_work(is_saved=bool(values["json"])) as keep:
            return tuning.tune_and_report(keep, source=os.fspath(model), **values)
    except Interrupted as interrupt:
        assert isinstance(interrupt.so_far, Tuning)
        to_stderr(render_text(interrupt.so_far))
        raise


def bisect_changes(
    model_or_project: StrPath,
    *,
    releases: str = "",
    commits: str = "",
    build_command: str = "",
    repository: StrPath | None = None,
    metric: str = "latency",
    pattern: str | None = None,
    threshold_percent: float | None = None,
    budget_s: float | None = None,
    inputs: Sequence[str] = (),
    definitions: Sequence[str] = (),
    **more: Unpack[keywords.BisectKeywords],
) -> Bisection:
    """Find the steps in a range "A..B", as `iree-bench bisect` does. `inputs` are a model's."""
    values = checked(bisect_changes, locals(), bisecting.bisect)
    values |= {"model": take_model(values), "choice": take_device(values)}
    location = os.fspath(model_or_project)
    return bisecting.bisect_and_report(lambda _found: None, location=location, **values)


def write_report(
    results: Sequence[StrPath],
    *,
    html: StrPath | None = None,
    csv: StrPath | None = None,
    bencher: StrPath | None = None,
    bencher_version: int = 0,
    github_benchmark: StrPath | None = None,
) -> None:
    """Write a page or a table of stored files, or else print them, as `iree-bench report` does."""
    values = checked(write_report, locals(), reporting.report)
    click.Context(reporting.report).invoke(reporting.report, results=_paths_of(results), **values)


def prune_cache(build_dir: StrPath | None = None, *, max_size: str | None = None) -> None:
    """Evict the entries that were used longest ago, as `iree-bench cache prune` does."""
    values = checked(prune_cache, locals(), cache.prune)
    values["build_dir"] = Path(build_dir) if build_dir else None
    click.Context(cache.prune).invoke(cache.prune, **values)


def open_tree(path: StrPath) -> Tree:
    """Open a build directory or a benchmark_suites folder."""
    return reader.open_tree(Path(path))


def read_results(path: StrPath) -> Results:
    return results_file.read_results(results_file_at(Path(path)))


def read_comparison(path: StrPath) -> Comparison:
    return comparison_file.read_comparison(Path(path))


@contextmanager
def _keeping_work(*, is_saved: bool) -> Iterator[Callable[[msgspec.Struct], None]]:
    """Yield a function to call with the finished work, which an interrupt or error then keeps."""
    kept: list[msgspec.Struct] = []
    try:
        yield kept.append
    except BaseException as error:
        if kept and not is_saved:
            file = Path(tempfile.mkdtemp(prefix="iree-bench-"), "so-far.json")
            write_atomically(file, stored.encode(kept[-1]))
            to_stderr(f"The finished work is in {file}")
        if kept and isinstance(error, KeyboardInterrupt):
            raise Interrupted(kept[-1]) from None
        raise


def _path_of(side: Tree | StrPath) -> Path:
    return side.root if isinstance(side, Tree) else Path(side)


def _paths_of(files: Sequence[StrPath]) -> list[Path]:
    if isinstance(files, str | os.PathLike) or not files:
        raise InputError(f'{files!r} is no list of files. Give one, as ["results.json"].')
    return list(map(Path, files))


def _without_failures(tree: Tree, worded: Callable[[str], str]) -> Tree:
    for case in (case for case in tree.cases if case.state == "failed"):
        raise BenchError(f"{case.id} did not build: {worded(case.reason)}")
    return tree
