"""run_benchmarks_on_android.py: the old command line, over the runner."""

import logging
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from iree_bench.cli.common import OUTPUT, PATH, console, filter_option
from iree_bench.cli.device_options import pin_cpu_option, pin_gpu_option, timeout_option
from iree_bench.cli.running import chosen_records, exit_status, measure_with_progress
from iree_bench.cli.tracing import trace_with_progress, tracing_options
from iree_bench.devices.connect import DeviceChoice, connect
from iree_bench.devices.station import Station
from iree_bench.errors import InputError
from iree_bench.files import check_writable, locked, remove
from iree_bench.git import head_of
from iree_bench.report.run_table import print_run
from iree_bench.results.runs import read_results
from iree_bench.run.old_output import OldReports, is_vmvx
from iree_bench.run.provenance import commit_of
from iree_bench.run.runner import Run, RunOptions
from iree_bench.run.traces import Tracer, Tracing
from iree_bench.suite.legacy import current_driver
from iree_bench.timing.cases import CaseError, load_case
from iree_bench.toolchain.backends import driver_of
from iree_bench.toolchain.runtime import Runtime
from iree_bench.tree.manifest import CaseRecord
from iree_bench.tree.names import parse_case_id
from iree_bench.tree.reader import Tree, open_tree

_RESULTS = "results.json"
_REPORTS = "benchmark-results"


@click.command(
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 100,
        "token_normalize_func": lambda name: name.replace("_", "-"),
    }
)
@click.argument("build_dir", type=PATH)
@click.option(
    "--tool-dir",
    "--normal-benchmark-tool-dir",
    type=PATH,
    required=True,
    metavar="FOLDER",
    help="The runtime's tools, built for the phone.",
)
@tracing_options
@click.option("--driver", help="Only the cases of this driver, such as dylib, vmvx or vulkan.")
@filter_option
@click.option("-o", "--output", type=OUTPUT, help="The output file, in the old format.")
@click.option("--no-clean", is_flag=True, help="Keep the files on the phone and in --tmp-dir.")
@click.option("--verbose", is_flag=True, help="Print each push and each command.")
@pin_cpu_option
@pin_gpu_option
@click.option("--keep-going", is_flag=True, help="Go on after a case has failed.")
@click.option(
    "--tmp-dir",
    type=PATH,
    default=Path(tempfile.gettempdir(), "iree-benchmarks"),
    show_default=True,
    help="Results are saved as they come, in a folder here that is named after the commit.",
)
@click.option("--continue-from-directory", type=PATH, help="Such a folder, to go on from.")
@timeout_option
def run_benchmarks_on_android(
    *,
    build_dir: Path,
    tool_dir: Path,
    tracing: Tracing | None,
    driver: str | None,
    pattern: str | None,
    output: Path | None,
    no_clean: bool,
    verbose: bool,
    pin_cpu_freq: bool,
    pin_gpu_freq: bool,
    keep_going: bool,
    tmp_dir: Path,
    continue_from_directory: Path | None,
    timeout_s: float,
) -> int:
    """Run the suites of BUILD_DIR on the phone that adb sees, or the one in ANDROID_SERIAL.

    In options, _ and - are the same. `iree-bench run --on android` does this and more.
    """
    if verbose:
        logging.basicConfig(format="%(message)s", level=logging.DEBUG)
    if output:
        check_writable(output)
    tree, runtime = open_tree(build_dir), Runtime(tool_dir)
    records = _with_driver(tree, chosen_records(tree, pattern, None), driver)
    commit = commit_of(tree) or head_of(Path.cwd())
    own_name = commit if re.fullmatch(r"\w+", commit) else "unknown"
    folder = _earlier_folder(continue_from_directory, own_name) or tmp_dir / own_name
    choice = DeviceChoice("android", (), pin_cpu_freq, pin_gpu_freq, clean=not no_clean)
    reports = OldReports(folder / _REPORTS)
    options = RunOptions(timeout_s=timeout_s, keep_going=keep_going, sampler=reports.sample)

    with _holding(folder), connect(choice, runtime) as device:
        earlier = read_results(folder / _RESULTS) if continue_from_directory else None
        tracer = tracing and Tracer(tracing, device, timeout_s)
        session = Run(tree, Station(device, runtime), options, folder / _RESULTS, commit)
        session.select(records, earlier)
        try:
            hint = f"{folder}. Add --continue_from_directory={folder} to go on"
            results = measure_with_progress(session, hint)
        finally:
            if output:
                reports.write_output(output, session.results())
        all_traced = not tracer or trace_with_progress(tracer, session, resume=bool(earlier))
    print_run(results, console())
    if session.pending:
        click.echo(f"Stopped at the first failure; see --keep_going. The results are in {hint}.")
    status = exit_status(results, session)
    status = status or int(not all_traced)
    if not (status or no_clean or continue_from_directory):
        _remove_our_files(folder)
    return status


def _with_driver(tree: Tree, records: list[CaseRecord], driver: str | None) -> list[CaseRecord]:
    if not driver:
        return records

    def matches(record: CaseRecord) -> bool:
        if parse_case_id(record.id).config in (driver, f"iree-{driver}"):
            return True
        try:
            case = load_case(tree, record)
        except CaseError:
            return False
        # dylib and vmvx are one driver today, and differ in their modules.
        same_kind = current_driver(driver) == driver or ("vmvx" in driver) == is_vmvx(case)
        return driver_of(case.device) == current_driver(driver) and same_kind

    if chosen := list(filter(matches, records)):
        return chosen
    known = sorted({parse_case_id(record.id).config.removeprefix("iree-") for record in records})
    raise InputError(f'No case has the driver "{driver}". Use one of: {", ".join(known)}')


def _earlier_folder(given: Path | None, own_name: str) -> Path | None:
    if not given:
        return None
    for folder in (given, given / own_name):
        if (folder / _RESULTS).is_file():
            return folder
    raise InputError(
        f"{given} holds no {_RESULTS}. Give the folder that the earlier run named: that of its "
        "commit, in its --tmp_dir."
    )


@contextmanager
def _holding(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / ".lock", patience_s=0) as is_ours:
        if not is_ours:
            raise InputError(f"{folder} is in use, or cannot be written. Give another --tmp_dir.")
        yield


def _remove_our_files(folder: Path) -> None:
    for name in (_RESULTS, _REPORTS, ".lock"):
        remove(folder / name)
    with suppress(OSError):
        folder.rmdir()
