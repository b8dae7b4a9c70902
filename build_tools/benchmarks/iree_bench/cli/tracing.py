"""The options for Tracy captures, and taking them."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from iree_bench.cli.common import PATH, progress
from iree_bench.errors import InputError
from iree_bench.run.runner import Run
from iree_bench.run.traces import Tracer, prepare_tracing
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
    @click.option("--capture-tarball", type=PATH, metavar="FILE", help="The .tar.gz of the traces.")
    @click.option(
        "--trace-capture-tool",
        type=PATH,
        metavar="FILE",
        help="iree-tracy-capture for this machine. [default: the iree-base-runtime wheel's]",
    )
    @functools.wraps(command)
    def with_tracing(
        *,
        traced_tool_dir: Path | None,
        capture_tarball: Path | None,
        trace_capture_tool: Path | None,
        **others: Any,
    ) -> int | None:
        tracing = None
        if traced_tool_dir and capture_tarball:
            tracing = prepare_tracing(traced_tool_dir, trace_capture_tool, capture_tarball)
        elif traced_tool_dir or capture_tarball or trace_capture_tool:
            raise InputError("Traces need both --traced-tool-dir and --capture-tarball. Give both.")
        return command(tracing=tracing, **others)

    return with_tracing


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
