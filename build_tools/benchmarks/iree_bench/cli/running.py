"""`iree-bench run` and `iree-bench merge`."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from iree_bench.cli.common import OUTPUT, PATH, SECONDS, console, filter_option, progress
from iree_bench.cli.device_options import device_options, timeout_option, tool_dir_option
from iree_bench.cli.given_options import given_options
from iree_bench.cli.model_options import baseline_option, model_options, refuse_model_options
from iree_bench.cli.tracing import trace_with_progress, tracing_options
from iree_bench.devices.connect import DeviceChoice
from iree_bench.errors import BenchError, DeviceLostError, InputError, UnreachableError
from iree_bench.files import check_writable, is_stream
from iree_bench.report.next_steps import after_failed_run, after_lost_run
from iree_bench.report.run_table import print_run
from iree_bench.report.units import format_ms
from iree_bench.results.earlier import keeping_earlier
from iree_bench.results.runs import CaseResult, Invocation, Results, read_results, write_results
from iree_bench.results.shards import merge_results
from iree_bench.run.runner import Run, RunOptions
from iree_bench.run.traces import Tracer, Tracing
from iree_bench.text import count
from iree_bench.tree.reader import Tree, open_tree
from iree_bench.urls import redact
from iree_bench.workflows.arguments import RESULTS_FILE, check_exists, results_file_at
from iree_bench.workflows.progress import to_stderr
from iree_bench.workflows.running import chosen_records as chosen_records
from iree_bench.workflows.running import open_run

if TYPE_CHECKING:
    from iree_bench.workflows.model_suite import ModelSuite

# For one model, someone is waiting; and the ratio to its baseline has samples of its own.
_QUICK = RunOptions(samples=3, min_time_s=0.2)


@click.command()
@click.argument("tree_path", metavar="TREE|MODEL")
@click.option("-o", "--output", type=OUTPUT, help="The results file. [default: TREE/results.json]")
@filter_option
@click.option("--shard", metavar="I/N", help="Only every Nth case, from the Ith; see `merge`.")
@click.option("--resume", is_flag=True, help="Keep what the results file has already measured.")
@click.option(
    "--samples",
    type=click.IntRange(1),
    metavar="N",
    help=f"Timed launches. [default: {RunOptions.samples}, or {_QUICK.samples} for a MODEL]",
)
@click.option(
    "--min-time",
    "min_time_s",
    type=SECONDS,
    metavar="SECONDS",
    help=f"Of each launch. [default: {RunOptions.min_time_s}, or {_QUICK.min_time_s} for a MODEL]",
)
@timeout_option
@click.option("--dispatch-times", is_flag=True, help="Also time each dispatch (CPU, Vulkan, CUDA).")
@click.option("--time-wrong-answers", is_flag=True, help="Time them too. They still fail.")
@click.option("--commit", help="The commit to record. [default: the one that TREE was built from]")
@baseline_option
@model_options
@tool_dir_option
@device_options
@tracing_options
def run(
    *,
    choice: DeviceChoice,
    tracing: Tracing | None,
    tree_path: str,
    output: Path | None,
    pattern: str | None,
    resume: bool,
    commit: str | None,
    tool_dir: Path | None,
    model: dict[str, Any],
    **timing: Any,
) -> int:
    """Verify and time a TREE's cases, or one MODEL beside other runtimes.

    A MODEL is built first. It is a file or a URL, such as
    model.tflite or hf://OWNER/REPO/model.onnx.
    """
    defaults = RunOptions() if Path(tree_path).is_dir() else _QUICK
    invocation = Invocation(redact(tree_path), not Path(tree_path).is_dir(), given_options())
    options, shard = run_options(timing, replace(defaults, invocation=invocation)), timing["shard"]
    is_default_file = output is None and Path(tree_path).is_dir()
    output = Path(tree_path, RESULTS_FILE) if is_default_file else output
    with ExitStack() as stack:
        tree, suite = stack.enter_context(tree_of(tree_path, model, output, choice, tool_dir))
        records = chosen_records(tree, pattern, shard)
        earlier = results_to_resume(output) if resume else None
        session = stack.enter_context(open_run(tree, options, output, choice, tool_dir, commit))
        tracer = tracing and Tracer(tracing, session.device, options.timeout_s)
        session.select(records, earlier)
        is_idle = not (session.pending or shard or resume)
        if is_default_file and output and output.exists() and is_idle:
            # The last run's measurements are worth more than a file that holds none.
            print_run(session.results(), console())
            click.echo(f"{output} is left as it was.")
            return exit_status(session.results(), session)
        with keeping_earlier(output, to_stderr) if output else nullcontext():
            where = f"{output}. Add --resume to go on" if output and not is_stream(output) else ""
            results = measure_with_progress(session, where)
        all_traced = not tracer or trace_with_progress(tracer, session, resume=resume)
    print_run(results, console())
    if any(c.fails_its_run and c.verification and not c.samples_ms for c in results.cases):
        check = " --verify sets the check, as 1e-2 or cosine=0.99." if suite else ""
        click.echo(f"To time a wrong answer all the same, add --time-wrong-answers.{check}")
    click.echo(after_failed_run(results, invocation), nl=False)
    for purpose, line in after_lost_run(results, invocation):
        click.echo(f"{purpose}: {line}")
    if output:
        click.echo(f"Results: {output}")
    if tracing:
        click.echo(f"Traces: {tracing.tarball}")
    if suite:
        click.echo(f"\nTo keep this as a suite, save as CMakeLists.txt:\n\n{suite.cmake_lines()}")
    return exit_status(results, session) or int(not all_traced)


def run_options(values: dict[str, Any], defaults: RunOptions) -> RunOptions:
    """A field is set by the option of its name."""
    names = (field.name for field in fields(RunOptions))
    return replace(defaults, **{name: values[name] for name in names if values.get(name)})


@contextmanager
def tree_of(
    argument: str,
    model: dict[str, Any],
    output: Path | None,
    choice: DeviceChoice,
    tool_dir: Path | None,
) -> Iterator[tuple[Tree, "ModelSuite | None"]]:
    check_exists(argument, "Give a build directory, a benchmark_suites folder, or a model.")
    path = Path(argument)
    if path.is_dir():
        refuse_model_options(model, "a tree")
        tree = open_tree(path)
    if output and output.resolve() == path.resolve():
        raise InputError(f"{output} is the input. Give -o another file.")
    if output:
        check_writable(output)
    if path.is_dir():
        yield tree, None
        return
    # A machine that only runs trees need not have what a build imports.
    from iree_bench.workflows.model_project import build_model_in, folder_for, for_device
    from iree_bench.workflows.model_suite import ModelSuite

    suite = for_device(ModelSuite(argument, **model), choice, tool_dir)
    with folder_for("project", suite) as folder:
        tree = build_model_in(folder, suite, to_stderr)
        if not any(case.state == "built" for case in tree.cases):
            kind = InputError if any(case.input_error for case in tree.cases) else BenchError
            raise kind(f"{redact(argument)} did not build, so there is nothing to time.")
        yield tree, suite


def results_to_resume(output: Path | None) -> Results | None:
    if not output or is_stream(output):
        raise InputError("--resume goes on from a results file. Name that with -o.")
    return read_results(output) if output.is_file() else None


def measure_with_progress(session: Run, where_saved: str) -> Results:
    def line(result: CaseResult) -> str:
        figure = format_ms(result.median_ms) if result.status == "ok" else result.status
        return f"{result.id}: {figure}"

    if any(case.engine == "torch-compile" for _, case in session.pending):
        to_stderr("torch.compile can take minutes for a model that it has not compiled before.")
    try:
        with progress(len(session.pending), line) as advance:
            return session.measure_all(advance)
    except (KeyboardInterrupt, DeviceLostError):
        if not where_saved and session.results().cases:
            print_run(session.results(), console())
        left = count(len(session.pending), "case")
        saved = f" The finished ones are in {where_saved}." if where_saved else ""
        click.echo(f"\n{left} left.{saved}", err=True)
        raise


def exit_status(results: Results, session: Run | None = None) -> int:
    if session and session.lacks_a_tool:
        return UnreachableError.exit_status
    statuses = {case.status for case in results.cases}
    if statuses <= {"skipped"} and results.shard:
        click.echo("This shard has no case for this device. `merge` fails if none has.")
    elif statuses <= {"skipped"}:
        hint = "With --launcher, --tool-dir decides the CPU. " if results.machine.launcher else ""
        raise BenchError(
            f"Nothing was measured: no case suits this device. {hint}See what it can run with: "
            "iree-bench devices"
        )
    has_failed_whole = "ok" not in statuses and bool(statuses - {"skipped"})
    return int(has_failed_whole or any(case.fails_its_run for case in results.cases))


@click.command()
@click.argument("paths", metavar="RESULTS...", type=PATH, nargs=-1, required=True)
@click.option("-o", "--output", type=OUTPUT, required=True, help="The results file to write.")
def merge(paths: tuple[Path, ...], output: Path) -> int:
    """Join the results of the shards of one run."""
    merged = merge_files(paths, output)
    click.echo(f"Wrote {count(len(merged.cases), 'case')} to {output}")
    return exit_status(merged)


def merge_files(paths: Iterable[Path], output: Path) -> Results:
    merged = merge_results({file: read_results(file) for file in map(results_file_at, paths)})
    with keeping_earlier(output, to_stderr):
        write_results(output, merged)
    return merged
