"""What every view of a profile says: its answer, its columns, and how far to trust it."""

from collections.abc import Callable, Iterator
from typing import Any

from iree_bench.report.commands import Command, command_line, how_it_runs, path_argument
from iree_bench.report.next_steps import tune_command
from iree_bench.report.ratios import describe_ratio
from iree_bench.report.units import format_ms
from iree_bench.text import count, shorten
from iree_bench.workflows.profiling.profile import Alone, Layer, Profile, Times

Columns = dict[str, Callable[[Any], str]]

# A layer's loss alone counts as the same as in the model within this factor.
_SAME_GAP = 1.5


def is_compared(it: Profile) -> bool:
    return it.profiled_ms is not None and it.baseline_ms is not None


def headline(it: Profile) -> str:
    top = it.operators[0]
    who = f"{top.op} ({count(top.layers, 'layer')})" if top.layers else top.op.strip("()")
    if it.baseline_ms is None or it.interval is None:
        return f"IREE takes {format_ms(it.ms)}, and {top.share:.0%} of that is in {who}"
    ratio = describe_ratio(it.ms / it.baseline_ms, it.interval, it.baseline)
    start = f"IREE {'shows' if ratio.startswith('no ') else 'is'} {ratio}"
    if not is_compared(it):
        return f"{start}, and {top.share:.0%} of {it.baseline}'s time is in {who}"
    if it.interval[0] > 1:
        return f"{start}, and it loses most, {format_ms(top.loss_ms)}, in {who}"
    worst = next((layer for layer in it.layers if layer.nodes and layer.loss_ms > 0), None)
    if worst is None:
        return f"{start}, and no layer loses time"
    return (
        f"{start}, and its worst layer, {shorten(worst.name, 60)}, loses {format_ms(worst.loss_ms)}"
    )


def totals(it: Profile) -> str:
    theirs = f", {it.baseline} {format_ms(it.baseline_ms)}" if it.baseline_ms else ""
    return f"A call: IREE {format_ms(it.ms)}{theirs}."


def time_columns(it: Profile) -> Columns:
    """For layers and operators alike."""
    columns: Columns = {}
    if it.profiled_ms is not None:
        columns["IREE"] = lambda row: _time(row.ms)
    if it.baseline_ms is not None:
        columns[it.baseline] = lambda row: _time(row.baseline_ms)
    if is_compared(it):
        columns["Gap"] = lambda row: gap(row.loss_ms)
    return columns | {"Share": lambda row: f"{row.share:.0%}" if row.share else ""}


def layer_columns(it: Profile) -> Columns:
    columns, peak = time_columns(it), it.peak_operations_per_s
    if any(map(_rate, it.layers)):
        columns["Gop/s"] = lambda row: _figure(_rate(row) / 1e9) if _rate(row) else ""
        if peak:
            columns["Of peak"] = lambda row: f"{_rate(row) / peak:.0%}" if _rate(row) else ""
    return columns


def companions(layer: Layer) -> list[str]:
    """The other operators in its row."""
    others = list(layer.ops)
    others.remove(layer.op)
    return list(dict.fromkeys(others))


def gap(loss_ms: float) -> str:
    return f"{'-' if loss_ms < 0 else '+'}{format_ms(abs(loss_ms))}" if loss_ms else "0"


def method(it: Profile) -> Iterator[str]:
    sides = (("IREE", "ms", it.profiled_ms), (it.baseline, "baseline_ms", it.baseline_profiled_ms))
    for name, column, profiled_ms in sides:
        if profiled_ms is not None:
            call_ms = getattr(it, column)
            named_ms = sum(getattr(layer, column) for layer in it.layers if layer.nodes)
            yield (
                f"{name}: {named_ms / call_ms:.0%} of a call is in layers. Its profiler's times "
                f"summed to {profiled_ms / call_ms:.0%} of an unprofiled call before fitting."
            )
    if is_compared(it):
        yield "Share: a row's part of all the time that IREE loses."
    if it.peak_operations_per_s:
        peak = _figure(it.peak_operations_per_s / 1e9)
        yield f"The peak is {peak} Gop/s, in a large f32 product on the same cores."


def alone_in_words(layer: Times, alone: Alone, baseline: str) -> str:
    if alone.baseline_ms is None or layer.baseline_ms is None or layer.ms is None:
        inside = f", and in the model {format_ms(layer.ms)}" if layer.ms else ""
        return f"Alone it takes {format_ms(alone.ms)}{inside}."
    loss_ms = alone.ms - alone.baseline_ms
    is_same = layer.loss_ms / _SAME_GAP <= loss_ms <= layer.loss_ms * _SAME_GAP
    return (
        f"Alone it takes {format_ms(alone.ms)}, and {format_ms(alone.baseline_ms)} in {baseline}: "
        f"a gap of {gap(loss_ms)}, {'like' if is_same else 'unlike'} the {gap(layer.loss_ms)} in "
        "the model."
    )


def about_alone(it: Profile) -> str:
    if not it.alone:
        return ""
    layer = next(each for each in it.layers if each.nodes)
    outcome = alone_in_words(layer, it.alone, it.baseline)
    return f"The layer {layer.name} is in the folder {it.alone.folder}. {outcome}"


def next_commands(it: Profile) -> list[Command]:
    asked, commands = it.invocation, tune_command(it.invocation)
    if asked.is_model and not it.alone:
        words = [path_argument(asked.subject), *how_it_runs(asked, "--baseline")]
        line = command_line("profile", *words, "-o", "slow-layer")
        commands.append(Command("Cut out the worst layer", line))
    elif not asked.is_model:
        line = command_line("tune", "MODEL")
        commands.append(Command(f"Find faster flags (MODEL is your {it.model})", line))
    return commands


def _rate(layer: Layer) -> float:
    return layer.operations / layer.ms * 1000 if layer.operations and layer.ms else 0.0


def _figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 9.95 else f"{number:.2g}"


def _time(ms: float | None) -> str:
    return format_ms(ms) if ms else "0"
