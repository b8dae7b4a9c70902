"""Small comparisons and runs, and their pages."""

from msgspec.structs import replace

from iree_bench.compare.comparison import CaseComparison, Comparison, DispatchChange, Side
from iree_bench.compare.trend import build_trend
from iree_bench.devices.machine import Machine
from iree_bench.report.comparison_page import render_comparison_page
from iree_bench.report.trend_page import render_trend_page
from iree_bench.results.runs import CaseResult, Fingerprint, StaticFigures, Versus
from iree_bench.toolchain.vmfb import Sizes

SIDE = Side("build", "0123456789abcdef", Machine(cpu="Zen"), {"compiler": "3.14"})


def module(size=1000, dispatches=10):
    return StaticFigures(Sizes(size, 100, 200, 300), dispatches, 4096, 1.5)


def timed(case_id, verdict, ratio, **fields):
    return CaseComparison(
        id=case_id,
        verdict=verdict,
        ratio=ratio,
        interval=(ratio - 0.01, ratio + 0.01),
        threshold=0.05,
        method="alternating",
        base_ms=2.0,
        new_ms=2.0 * ratio,
        base_samples_ms=[1.9, 2.0, 2.1],
        new_samples_ms=[1.9 * ratio, 2.0 * ratio, 2.1 * ratio],
        **{"base_static": module(), "new_static": module(), **fields},
    )


CASES = [
    timed("M/same", "unchanged", 1.0),
    timed("M/fast", "improved", 0.8, new_static=module(dispatches=40)),
    timed("M/slow", "regressed", 1.25, dispatches=[DispatchChange("conv_7", 0.5, 0.9, 0.8)]),
    CaseComparison(
        id="M/gpu",
        verdict="inconclusive",
        code="unfit-device",
        base_static=module(),
        new_static=module(3000),
    ),
    CaseComparison(id="M/broken", verdict="failed", reason="It does not compile."),
]
WORST_FIRST = ["M/broken", "M/slow", "M/gpu", "M/fast", "M/same"]


def comparison_page(cases=CASES, side=SIDE, notes=()):
    return render_comparison_page(
        Comparison(format=1, created="", base=SIDE, new=side, notes=list(notes), cases=cases)
    )


def measured(case_id, time=2.0, **fields):
    return CaseResult(id=case_id, status="ok", samples_ms=[0.9 * time, time, 1.1 * time], **fields)


def contest(model, **times):
    """A plain case of 2 ms, and the variants and baselines with these times."""
    titles = {"litert": "LiteRT", "openvino": "OpenVINO"}

    def id_of(name):
        return f"Cat/{model}/{name if name in titles else ','.join(filter(None, ['iree', name]))}"

    def versus(time, other):
        ratio = time / times.get(other, 2)
        name = titles.get(other, "the plain case")
        return Versus(id_of(other), ratio, (ratio / 1.02, ratio * 1.02), name)

    def case(name, time):
        if name in titles:
            return measured(id_of(name), time, engine=name)
        return measured(
            id_of(name),
            time,
            versus_all=[versus(time, other) for other in times if other in titles],
            versus_plain=versus(time, "") if name else None,
            fingerprint=Fingerprint(f"{model}{name}", "", "", ""),
        )

    return [case(name, time) for name, time in {"": 2, **times}.items()]


def trend_page(runs):
    dated = (replace(run, created=f"2026-01-{day + 1:02}") for day, run in enumerate(runs))
    return render_trend_page(build_trend({f"{run.created}.json": run for run in dated}))


def ids(tab):
    return tab.evaluate(
        "[...document.querySelectorAll('.case button')]"
        ".map(button => button.firstChild.data + button.firstElementChild.textContent)"
    )
