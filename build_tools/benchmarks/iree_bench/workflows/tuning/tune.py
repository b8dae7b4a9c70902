"""Checking what the user asks of a search, and setting it up."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from iree_bench.errors import InputError
from iree_bench.text import parse_amount
from iree_bench.toolchain.backends import BACKENDS
from iree_bench.toolchain.compiler import Compiler
from iree_bench.toolchain.flags import name_and_value, normalize
from iree_bench.toolchain.tools import find_compiler
from iree_bench.workflows.definitions import TOOLS_VARIABLE
from iree_bench.workflows.model_project import folder_for, for_device
from iree_bench.workflows.model_suite import ModelSuite
from iree_bench.workflows.progress import Say
from iree_bench.workflows.running import open_station
from iree_bench.workflows.tuning import candidates
from iree_bench.workflows.tuning.builds import Builder
from iree_bench.workflows.tuning.clock import Clock
from iree_bench.workflows.tuning.entrants import Gate
from iree_bench.workflows.tuning.options import TuneOptions
from iree_bench.workflows.tuning.outcome import Tried, Tuning
from iree_bench.workflows.tuning.session import Offer, TuningSession


def tune(
    suite: ModelSuite,
    options: TuneOptions,
    say: Say,
    on_tried: Callable[[Tried], None] = lambda _tried: None,
    on_cut_short: Callable[[Tuning], None] = lambda _so_far: None,
) -> Tuning:
    """If an interrupt or an error ends it, `on_cut_short` gets the best so far."""
    options.check()
    clock, tolerance = Clock(options.budget_s), _tolerance_of(suite)
    offer = _candidates_for(suite, options)
    suite = for_device(suite.located(), options.device, options.tool_dir)
    # A tolerance also holds where the plain build is the reference, which VERIFY would refuse.
    to_build = suite if tolerance is None else replace(suite, verify="auto")
    with (
        open_station(None, options.device, options.tool_dir) as station,
        folder_for("tuning", to_build) as folder,
    ):
        station.check_architecture()
        builder, gate = Builder(to_build, folder, clock, say), Gate(station, clock, tolerance)
        session = TuningSession(suite, builder, gate, clock, on_tried, say)
        try:
            session.run(offer)
        except BaseException:
            if session.search.tried:
                on_cut_short(session.result())
            raise
        return session.result()


def _tolerance_of(suite: ModelSuite) -> float | None:
    if suite.verify.partition("=")[0] in ("auto", "off", "cosine", "top-k"):
        return None
    if (tolerance := parse_amount(suite.verify)) is None:
        raise InputError(
            f'--verify "{suite.verify}" is not a tolerance. Give 1e-3, cosine=0.99 or off.'
        )
    return tolerance


def _candidates_for(suite: ModelSuite, options: TuneOptions) -> Offer:
    own_tools = os.environ.get(TOOLS_VARIABLE)
    compiler = Compiler(find_compiler(Path(own_tools) if own_tools else None))
    own, built_in, skipped = [], [], {}
    if options.max_threads:
        if suite.backend in BACKENDS and "local-task" not in BACKENDS[suite.backend].drivers:
            raise InputError(f"{suite.backend} has no CPU threads. Leave out --max-threads.")
        own += candidates.thread_counts(options.max_threads, suite.threads)
    for number, text in enumerate(options.candidates, 1):
        own.append(candidates.own_candidate(number, text, compiler))
    fixed = {name_and_value(flag)[0] for flag in normalize(suite.flags, compiler.takes_value)}
    table = candidates.built_in(suite.backend, lower_precision=options.lower_precision)
    for candidate in table if options.built_in else ():
        if unknown := candidates.unknown_flags(candidate.flags, compiler):
            skipped[candidate] = f"This compiler has no --{unknown[0]}."
        elif flags := [f for f in candidate.flags if name_and_value(f)[0] not in fixed]:
            built_in.append(candidate._replace(flags=tuple(flags)))
        else:
            skipped[candidate] = "--compile-flag already sets it."
    return Offer(own, built_in, skipped)
