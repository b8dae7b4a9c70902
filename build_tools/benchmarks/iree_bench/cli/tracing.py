"""The options for Tracy captures, and taking them."""

import functools
from collections.abc import Callable
from typing import Any

import click

from iree_bench.cli.common import OUTPUT, PATH, progress
from iree_bench.errors import InputError
from iree_bench.run.runner import Run
from iree_bench.run.traces import Tracer, Tracing, prepare_tracing
from iree_bench.text import indent
from iree_bench.timing.cases import Case, CaseError


def tracing_options(command: Callable[..., int | None]) -> Callable[..., int | None]:
    """Add the options, and hand them to the command as `tracing`."""

    @click.option(
        "--traced-tool-dir",
        "--traced-benchmark-tool-dir",
        type=PATH,
        metavar="FOLDER",
        help="Tools built with Tracy: also capture a trace of each case.",
    )
    @click.option(
        "--capture-tarball", type=OUTPUT, metavar="FILE", help="The .tar.gz of the traces."
    )
    @click.option(
        "--trace-capture-tool",
        type=PATH,
        metavar="FILE",
        help="iree-tracy-capture for this machine. [default: the iree-base-runtime wheel's]",
    )
    @functools.wraps(command)
    def with_tracing(**values: Any) -> int | None:
        tracing = take_tracing(values)
        return command(tracing=tracing, **values)

    return with_tracing


def take_tracing(values: dict[str, Any]) -> Tracing | None:
    """Remove these options from a command's values, and return what they ask for."""
    names = "traced_tool_dir", "trace_capture_tool", "capture_tarball"
    tool_dir, capture_tool, tarball = map(values.pop, names)
    if tool_dir and tarball:
        return prepare_tracing(tool_dir, capture_tool, tarball)
    if tool_dir or tarball or capture_tool:
        raise InputError("Traces need both --traced-tool-dir and --capture-tarball. Give both.")
    return None


def trace_with_progress(tracer: Tracer, session: Run, *, resume: bool) -> bool:
    """Trace the cases that were measured. Return whether every one gave a trace."""
    measured = session.measured()
    failures = []
    with progress(len(measured)) as advance:

        def note(case: Case, error: CaseError | None) -> None:
            advance(f"{case.id}: {'no trace' if error else 'traced'}")
            if error:
                failures.append(f"\nNO TRACE of {case.id}\n{indent(str(error))}")

        tracer.capture_all(measured, note, resume=resume)
    for failure in failures:
        click.echo(failure, err=True)
    return not failures
