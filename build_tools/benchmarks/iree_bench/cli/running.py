"""`iree-bench run` and `iree-bench merge`."""

import re
from pathlib import Path

import click

from iree_bench.cli.common import PATH, console, filter_option, progress
from iree_bench.cli.device_options import SECONDS, device_options, timeout_option, tool_dir_option
from iree_bench.cli.tracing import trace_with_progress, tracing_options
from iree_bench.errors import BenchError, DeviceLostError, InputError, UnreachableError
from iree_bench.files import check_writable
from iree_bench.report.run_table import print_run
from iree_bench.report.units import format_ms
from iree_bench.results.earlier import keeping_earlier
from iree_bench.results.runs import CaseResult, Results, read_results, write_results
from iree_bench.results.shards import merge_results
from iree_bench.run.devices.connect import DeviceChoice, connect
from iree_bench.run.provenance import commit_of, runtime_for
from iree_bench.run.runner import Run, RunOptions
from iree_bench.run.station import Station
from iree_bench.run.traces import Tracer, Tracing
from iree_bench.text import count
from iree_bench.tree.manifest import CaseRecord
from iree_bench.tree.reader import Tree, matching_ids, open_tree
from iree_bench.workflows.progress import to_stderr


@click.command()
@click.argument("tree_path", metavar="TREE", type=PATH)
@click.option("-o", "--output", type=PATH, help="The results file. [default: TREE/results.json]")
@filter_option
@click.option("--shard", metavar="I/N", help="Only every Nth case, from the Ith; see `merge`.")
@click.option("--resume", is_flag=True, help="Keep what the results file has already measured.")
@click.option(
    "--samples",
    type=click.IntRange(1),
    default=RunOptions.samples,
    show_default=True,
    metavar="N",
    help="Timed launches of each case.",
)
@click.option(
    "--min-time",
    type=SECONDS,
    default=RunOptions.min_time_s,
    show_default=True,
    metavar="SECONDS",
    help="How long each launch runs the function.",
)
@timeout_option
@click.option("--dispatch-times", is_flag=True, help="Also time each dispatch (on the CPU).")
@click.option("--commit", help="The commit to record. [default: the one that TREE was built from]")
@tool_dir_option
@device_options
@tracing_options
def run(
    *,
    choice: DeviceChoice,
    tracing: Tracing | None,
    tree_path: Path,
    output: Path | None,
    pattern: str | None,
    shard: str | None,
    resume: bool,
    samples: int,
    min_time: float,
    timeout: float,
    dispatch_times: bool,
    commit: str | None,
    tool_dir: Path | None,
) -> int:
    """Verify and time the cases that the device can run."""
    tree = open_tree(tree_path)
    records = chosen_records(tree, pattern, shard)
    is_default_file = output is None
    output = output or tree_path / "results.json"
    check_writable(output)
    earlier = read_results(output) if resume and output.is_file() else None
    runtime = runtime_for(tree, tool_dir)
    options = RunOptions(samples, min_time, timeout, dispatch_times, shard=shard or "")
    with connect(choice, runtime) as device:
        tracer = tracing and Tracer(tracing, device, timeout)
        session = Run(tree, Station(device, runtime), options, output, commit or commit_of(tree))
        session.select(records, earlier)
        if is_default_file and output.exists() and not session.pending and not shard and not resume:
            # The last run's measurements are worth more than a file that holds none.
            print_run(session.results(), console())
            click.echo(f"{output} is left as it was.")
            return exit_status(session.results(), session)
        with keeping_earlier(output, to_stderr):
            results = measure_with_progress(session, f"{output}. Add --resume to go on")
        all_traced = not tracer or trace_with_progress(tracer, session, resume=resume)
    print_run(results, console())
    click.echo(f"Results: {output}")
    if tracing:
        click.echo(f"Traces: {tracing.tarball}")
    return exit_status(results, session) or int(not all_traced)


def measure_with_progress(session: Run, where_saved: str) -> Results:
    def line(result: CaseResult) -> str:
        return f"{result.id}: {format_ms(result.median_ms) if result.samples_ms else result.status}"

    try:
        with progress(len(session.pending)) as advance:
            return session.measure_all(lambda result: advance(line(result)))
    except (KeyboardInterrupt, DeviceLostError):
        left = count(len(session.pending), "case")
        click.echo(f"\n{left} left. The finished ones are in {where_saved}.", err=True)
        raise


def exit_status(results: Results, session: Run | None = None) -> int:
    if session and session.lacks_a_tool:
        return UnreachableError.exit_status
    statuses = {case.status for case in results.cases}
    if statuses <= {"skipped"} and results.shard:
        click.echo("This shard has no case for this device. `merge` fails if none has.")
    elif statuses <= {"skipped"}:
        hint = "With --launcher, --tool-dir decides the CPU. " * bool(results.machine.launcher)
        raise BenchError(
            f"Nothing was measured: no case suits this device. {hint}See what it can run with: "
            "iree-bench devices"
        )
    return 1 if statuses & {"failed", "timeout"} else 0


def chosen_records(tree: Tree, pattern: str | None, shard: str | None) -> list[CaseRecord]:
    if not tree.cases:
        raise InputError(f"{tree.root} holds no cases. Declare a suite, and build it.")
    records = {case.id: case for case in tree.cases}
    ids = sorted(matching_ids([*records, *sorted(tree.not_built)], pattern))
    if not records.keys() & ids:
        raise InputError(f"{ids[0]} is declared, but not built yet. Build its target first.")
    ids = [case_id for case_id in ids if case_id in records]
    if shard:
        match = re.fullmatch(r"([1-9][0-9]*)/([1-9][0-9]*)", shard)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError(f'--shard "{shard}" is not a shard. The first of four is 1/4.')
        ids = ids[int(match[1]) - 1 :: int(match[2])]
    return [records[case_id] for case_id in ids]


@click.command()
@click.argument("paths", metavar="RESULTS...", type=PATH, nargs=-1, required=True)
@click.option("-o", "--output", type=PATH, required=True, help="The results file to write.")
def merge(paths: tuple[Path, ...], output: Path) -> int:
    """Join the results of the shards of one run."""
    merged = merge_results({path: read_results(path) for path in paths})
    with keeping_earlier(output, to_stderr):
        write_results(output, merged)
    click.echo(f"Wrote {count(len(merged.cases), 'case')} to {output}")
    return exit_status(merged)
