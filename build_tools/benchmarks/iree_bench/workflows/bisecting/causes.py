"""Whether the compiler, the runtime or the suite itself caused a step."""

import shlex
from contextlib import suppress
from typing import NamedTuple

from iree_bench.compare.answers import compare_answers
from iree_bench.digests import current_digest
from iree_bench.timing.admission import Entrant
from iree_bench.timing.cases import DATA_FLAGS, CaseError
from iree_bench.workflows.bisecting.bisection import Part, Ratio
from iree_bench.workflows.bisecting.context import BisectContext, reason_for
from iree_bench.workflows.bisecting.histories import UnusableError
from iree_bench.workflows.bisecting.probe import Probe, RejectedMidwayError, ratio_of
from iree_bench.workflows.privacy import masked_flags

# What a change of rounding does not explain.
_OTHER_ANSWER = 1e-2


class Blame(NamedTuple):
    causes: list[Part]
    shares: dict[Part, Ratio]
    note: str = ""


def blame(probe: Probe, old: Entrant, new: Entrant) -> Blame:
    before, after = old.fingerprint, new.fingerprint
    has_other_runtime = before.runtime != after.runtime
    if probe.setting.metric.is_of_the_build or not has_other_runtime:
        return _by_what_built_it(probe.context, old, new)
    if old.case.fingerprint(new.station.runtime) == after:
        return Blame(["runtime"], {})
    built = _by_what_built_it(probe.context, old, new)
    if not built.causes:
        return Blame([], {}, "The suite, the compiler and the runtime all changed here.")
    (builder,) = built.causes
    mixes: list[tuple[Entrant, Entrant, tuple[Part, Part]]] = [
        (old, new, ("runtime", builder)),
        (new, old, (builder, "runtime")),
    ]
    refusal = ""
    for with_module, with_runtime, (first, second) in mixes:
        try:
            mixed = probe.setting.admissions.of(with_module.case, with_runtime.station)
            changes = {
                first: probe.measure(old, mixed, "confirmation"),
                second: probe.measure(mixed, new, "confirmation"),
            }
        except (UnusableError, RejectedMidwayError) as error:
            refusal = refusal or reason_for(error, probe.context.workspace)
        else:
            causes = [part for part in changes if probe.evidence_in(changes[part]) == "strong"]
            shares = {part: ratio_of(change) for part, change in changes.items()}
            if not causes:
                return Blame([], shares, "Neither share is clear by itself.")
            return Blame(causes, shares, built.note if builder in causes else "")
    note = "Neither side's module runs on the other's runtime, so it may be either."
    return Blame([], {}, f"{note} The older module: {refusal}")


def note_on_answers(old: Entrant, new: Entrant) -> str:
    """Where nothing verifies a case, a step may be a miscompile."""
    if new.case.expectation or _source_of(old) != _source_of(new):
        return ""
    with suppress(CaseError):
        answers = compare_answers(old.staged, new.staged)
        if (answers.largest or 0) > _OTHER_ANSWER:
            return f"One side may be wrong. {answers.text}"
    return ""


def _by_what_built_it(context: BisectContext, old: Entrant, new: Entrant) -> Blame:
    if not context.suite_may_change:
        return Blame(["compiler"], {})
    if len({each.case.tools and each.case.tools.compiler_digest for each in (old, new)}) == 1:
        return Blame(["suite"], {}, _what_the_suite_changed(old, new))
    if _declaration_of(old) == _declaration_of(new):
        return Blame(["compiler"], {})
    return Blame([], {}, "Both the suite and its compiler changed here.")


def _what_the_suite_changed(old: Entrant, new: Entrant) -> str:
    parts = {"model": _source_of, "weights": _weights_of, "inputs": _inputs_of}
    changes = [f"The {part} changed." for part, of in parts.items() if of(old) != of(new)]
    if not changes and old.fingerprint.inputs != new.fingerprint.inputs:
        changes.append("The expected outputs or their limits changed.")
    before, after = _flags_of(old), _flags_of(new)
    for what, these, others in (("removed", before, after), ("added", after, before)):
        if flags := masked_flags(flag for flag in these if flag not in others):
            changes.append(f"Flags {what}: {shlex.join(flags)}.")
    return " ".join(changes)


def _flags_of(entrant: Entrant) -> list[str]:
    """The compiler's and the runtime's, but for those that name the case's data."""
    case = entrant.case
    runtime_flags = (flag for flag in case.flags if flag.partition("=")[0] not in DATA_FLAGS)
    return [*(case.record.flags if case.record else []), *runtime_flags]


def _source_of(entrant: Entrant) -> str:
    return entrant.case.record.source_sha256 if entrant.case.record else ""


def _weights_of(entrant: Entrant) -> object:
    record = entrant.case.record
    return record.data_sha256 if record else {}, _data_of(entrant, "--parameters=")


def _inputs_of(entrant: Entrant) -> object:
    return _data_of(entrant, "--input=")


def _data_of(entrant: Entrant, prefix: str) -> list[str]:
    files, flags = entrant.case.files, entrant.case.flags
    return [current_digest(files[f]) if f in files else f for f in flags if f.startswith(prefix)]


def _declaration_of(entrant: Entrant) -> object:
    compile_flags = entrant.case.record and entrant.case.record.flags
    model = _source_of(entrant), _weights_of(entrant)
    return model, compile_flags, entrant.fingerprint.flags, entrant.fingerprint.inputs
