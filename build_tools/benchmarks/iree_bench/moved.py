"""Where the first release's modules are now. Importing one by its old name still works."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

_PACKAGE = "iree_bench."
# A package takes its modules along.
MOVED = {
    "cli.presubmit_tools": "workflows.pinned_tools",
    "compare.intervals": "results.intervals",
    "compare.sequential": "timing.sequential",
    "report.html": "report.comparison_page",
    "run.benchmark_output": "results.benchmark_output",
    "run.cases": "timing.cases",
    "run.devices": "devices",
    "run.diagnosis": "devices.diagnosis",
    "run.old_results": "results.old_results",
    "run.pinning": "timing.pinning",
    "run.results": "results.runs",
    "run.shards": "results.shards",
    "run.staged": "timing.staged",
    "run.station": "devices.station",
    "run.verify": "timing.verify",
    "steps.arrays": "tree.arrays",
    "steps.cases": "steps.assemble.cases",
    "steps.compile_errors": "steps.compile.errors",
    "steps.compile_flags": "steps.compile.flags",
    "steps.compile_job": "steps.compile.job",
    "steps.compiling": "steps.compile.step",
    "steps.data": "steps.models.data",
    "steps.entry_point": "steps.models.entry_point",
    "steps.history": "steps.compile.history",
    "steps.importing": "steps.models.importing",
    "steps.prepare": "steps.models.prepare",
    "steps.signatures": "tree.signatures",
    "steps.worker": "workers.calling",
    "steps.workers": "workers",
}
# The names that a moved module no longer has, each with its new module and name.
RENAMED = {
    "report.html": {
        "render_run_page": "report.run_page:render_run_page",
        "render_trend_page": "report.trend_page:render_trend_page",
        "trend_headline": "report.trend_rows:trend_headline",
    },
    "steps.data": {"make_reference": "steps.models.reference:make_reference"},
    "steps.history": {"History": "steps.compile.history:CompileHistory"},
    "steps.workers.protocol": {"Request": "workers.protocol:WorkerRequest"},
}


class OldNames:
    """A finder and loader for `sys.meta_path`."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if not name.startswith(_PACKAGE):
            return None
        old = name.removeprefix(_PACKAGE)
        package, _dot, module = old.rpartition(".")
        new = MOVED.get(old) or (f"{MOVED[package]}.{module}" if package in MOVED else "")
        return ModuleSpec(name, self, loader_state=(old, new)) if new else None  # type: ignore[arg-type]

    def create_module(self, _spec: ModuleSpec) -> None:
        """Python then makes an empty one, which `exec_module` replaces."""

    def exec_module(self, placeholder: ModuleType) -> None:
        assert placeholder.__spec__
        old, new = placeholder.__spec__.loader_state
        module = sys.modules[placeholder.__name__] = importlib.import_module(_PACKAGE + new)
        for name, place in RENAMED.get(old, {}).items():
            home, _colon, new_name = place.partition(":")
            setattr(module, name, getattr(importlib.import_module(_PACKAGE + home), new_name))
