"""A small file of each kind that `report` takes."""

from iree_bench.compare.comparison import Comparison
from iree_bench.results.history import (
    Alert,
    CaseState,
    KeptBuild,
    OpenSlowdown,
    Origin,
    TrackedCase,
    TrackedRun,
    Watch,
)
from iree_bench.results.machine import Machine
from iree_bench.results.runs import Invocation, Results, Versus
from iree_bench.workflows.bisecting.bisection import Bisection, CaseSearch, Revision, RevisionStep
from iree_bench.workflows.profiling.profile import Layer, Operator, Profile
from iree_bench.workflows.reducing.reduction import Fault, FaultyNode, Reduction
from iree_bench.workflows.tuning.outcome import Baseline, Tried, Tuning
from tests.report.pages import CASES, SIDE, contest

# It has no place to break a line, and would run as a script if it were not escaped.
HOSTILE = "<img/src=x/onerror=alert(1)>" + "x" * 90
CASE = "Models/net/iree"
MODEL = Invocation("my net.onnx", True, ("--input=1x8xf32",))

RUN = Results(
    format=1,
    invocation=Invocation("build"),
    cases=[*contest("Net", o3=1, litert=0.25), *contest(HOSTILE, litert=6)],
)
COMPARISON = Comparison(format=1, created="", base=SIDE, new=SIDE, notes=[HOSTILE], cases=CASES)
TUNING = Tuning(
    model=HOSTILE,
    machine="Zen",
    compiler="3.14.0",
    outcome="faster",
    flags=["--iree-opt-level=O3"],
    threads=2,
    ratio=0.5,
    interval=(0.48, 0.52),
    plain_ms=8.0,
    tuned_ms=4.0,
    baseline=Baseline("LiteRT", 1.0, Versus("litert", 4.0, (3.9, 4.1))),
    tried=[
        Tried(name="plain", flags=[], threads=1, fate="plain", ratio=1.0, ms=8.0),
        Tried(name="O3", flags=[HOSTILE], threads=2, fate="faster", share=0.6, ratio=0.5, ms=4.1),
        Tried(name=HOSTILE, flags=["--b"], threads=1, fate="failed", reason=HOSTILE),
    ],
    notes=[],
    cmake_lists="project(a NONE)\n  # Indented.",
    compile_command=f"iree-compile {HOSTILE}",
    seconds=30.0,
    budget_s=60.0,
    invocation=MODEL,
)
BISECTION = Bisection(
    created="",
    metric="latency",
    threshold=0.03,
    machine=Machine(cpu="Zen"),
    steps=[
        RevisionStep(case=CASE, before="3.8.0", after="3.9.0", ratio=0.25, interval=(0.24, 0.26)),
        RevisionStep(case=CASE, before="3.9.0", after="3.10.0", ratio=1.5, interval=(1.4, 1.6)),
    ],
    skipped=[],
    cases=[
        CaseSearch(
            id=CASE,
            outcome="found",
            values={"3.8.0": 8.0, "3.9.0": 2.0, "3.10.0": 3.0},
            notes=[HOSTILE],
        )
    ],
    revisions=[Revision("3.8.0"), Revision("3.9.0"), Revision("3.10.0")],
    invocation=MODEL,
)
REDUCTION = Reduction(
    created="",
    model="net.onnx",
    nodes=39,
    complete=True,
    faults=[
        Fault(
            symptom="wrong-answer",
            nodes=[FaultyNode(HOSTILE, "Pad")],
            flags=[],
            folder="my faults/1-wrong-answer",
            message=HOSTILE,
            is_smallest=True,
        )
    ],
    notes=[],
    builds=7,
)
PROFILE = Profile(
    created="",
    model=HOSTILE,
    case=CASE,
    machine="Zen",
    baseline="LiteRT",
    ms=8.0,
    baseline_ms=4.0,
    interval=(1.9, 2.1),
    profiled_ms=8.2,
    baseline_profiled_ms=4.1,
    layers=[
        Layer(name=HOSTILE, op="Conv", nodes=[HOSTILE], position=1, ms=7.0, baseline_ms=1.0),
        Layer(name="add", op="Add", nodes=["add"], position=0, ms=1.0, baseline_ms=3.0),
    ],
    operators=[
        Operator(op="Conv", layers=1, ms=7.0, baseline_ms=1.0),
        Operator(op="Add", layers=1, ms=1.0, baseline_ms=3.0),
    ],
    invocation=MODEL,
)


def night(number, standing, ratio, alert=None):
    anchor = KeptBuild("", "1", "")
    watches = {"latency": Watch("2", slowdown=alert and OpenSlowdown(alert, anchor, ""))}
    case = TrackedCase(
        id=CASE,
        standing=standing,
        ratio=ratio,
        interval=ratio and (ratio - 0.01, ratio + 0.01),
        ms=2.0 * (ratio or 1),
        state=CaseState(anchors=1, anchor=anchor, watches=watches),
    )
    about = Results(format=1, created=f"2026-01-0{number}", commit=f"c{number}", cases=[])
    return TrackedRun(
        format=1,
        name=str(number),
        history="history",
        about=about,
        notes=[HOSTILE],
        alerts=[alert] if alert else [],
        open_alerts=[],
        cases=[case],
    )


ALERT = Alert(
    case=CASE,
    kind="slower",
    ratio=1.25,
    interval=(1.24, 1.26),
    metric="latency",
    against="anchor",
    last_good=Origin("2", "c2"),
    first_bad=Origin("3", "c3"),
)
HISTORY = [
    night(1, "anchored", None),
    night(2, "unchanged", 1.0),
    night(3, "slower", 1.25, ALERT),
]
