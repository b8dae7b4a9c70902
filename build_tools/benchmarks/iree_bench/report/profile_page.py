"""A profile as a page."""

from typing import NamedTuple

from iree_bench.report import profile as view
from iree_bench.report.frame import Opening, Tone, format_moment, render_page
from iree_bench.workflows.profiling.profile import Layer, Profile


class _Bar(NamedTuple):
    """In percent of the picture."""

    x: float
    y: float
    height: float
    rank: int  # Of its row in the table.
    layer: Layer


def render_profile_page(it: Profile) -> str:
    opening = Opening(
        "profile",
        view.headline(it),
        _tone(it),
        " ".join(filter(None, [view.totals(it), view.about_alone(it)])),
        view.next_commands(it),
        [it.model, it.machine, format_moment(it.created)],
        it.notes,
    )
    placed = sorted(
        (layer.position, rank, layer)
        for rank, layer in enumerate(it.layers, 1)
        if layer.position is not None
    )
    losses = [0.0, *(layer.loss_ms for _, _, layer in placed)]
    scale = 100 / (max(losses) - min(losses) or 1)
    zero, width = max(losses) * scale, 100 / (len(placed) or 1)
    bars = [
        _Bar(at * width, zero - max(each.loss_ms, 0) * scale, abs(each.loss_ms) * scale, rank, each)
        for at, (_, rank, each) in enumerate(placed)
    ]
    picture = {"bars": bars, "zero": zero, "width": width, "ends": (max(losses), min(losses))}
    return render_page("profile.html.j2", opening, it=it, view=view, **picture)


def _tone(it: Profile) -> Tone:
    if it.interval is None:
        return "plain"
    return "bad" if it.interval[0] > 1 else "good" if it.interval[1] < 1 else "plain"
