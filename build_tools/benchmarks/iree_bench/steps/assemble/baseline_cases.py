"""The cases that run a model in its own runtime, beside IREE's."""

from itertools import product

from msgspec.structs import replace

from iree_bench.steps.assemble.case_data import CaseData, types_of
from iree_bench.steps.assemble.case_facts import baseline_facts, baseline_id
from iree_bench.steps.models.entry_point import Value
from iree_bench.steps.models.importing import Original
from iree_bench.suite.baselines import AUTO
from iree_bench.suite.plan import Suite
from iree_bench.toolchain.engines import ENGINES, TOOL
from iree_bench.toolchain.model_formats import FORMATS
from iree_bench.tree.flagfile import render_baseline_flagfile
from iree_bench.tree.manifest import CaseRecord, Failure
from iree_bench.tree.writer import CaseFiles, TreeContents
from iree_bench.workers.weights_file import WEIGHTS_FILE


def own_runtime(original: Original) -> str:
    return FORMATS[original.format].engine


def engine_for(suite: Suite, original: Original) -> str:
    """The engine of the suite's baselines, or nothing. Only a model's own runtime can run it."""
    own = own_runtime(original)
    return own if own in suite.baselines or AUTO in suite.baselines else ""


def _why_unfit(engine: str, original: Original, shown: str) -> str:
    own = own_runtime(original)
    remedy = (
        f"Write BASELINES {own}, or BASELINES auto for each model's own runtime."
        if own
        else "It has no runtime but IREE. Remove BASELINES, or write BASELINES auto."
    )
    title = ENGINES[engine].title
    return f"{title} cannot run {shown}, whose format is {original.format}. {remedy}"


def _suffix(name: str) -> str:
    """Weights that IREE's cases load too get the same path, and so are in the tree once."""
    return ".safetensors" if name == WEIGHTS_FILE else ".bin"


class BaselineCases:
    def __init__(self, contents: TreeContents) -> None:
        self._contents = contents
        self._added: set[str] = set()
        self._rendered: dict[tuple[object, ...], CaseFiles] = {}

    def add(self, suite: Suite, original: Original, function: str, inputs: list[Value]) -> None:
        """Add those that no earlier suite or variant has added."""
        engine, types = engine_for(suite, original), types_of(inputs)
        for mode in suite.modes if engine else ():
            if (case_id := baseline_id(suite, mode, engine)) in self._added:
                continue
            self._added.add(case_id)
            if (key := (suite.module, suite.category, mode.threads)) not in self._rendered:
                data = CaseData(self._contents, suite.category)
                flagfile = render_baseline_flagfile(
                    engine,
                    mode.threads,
                    data.named(original.file, f".{original.format}"),
                    function,
                    map(data.as_input, inputs),
                    {
                        name: data.named(f, _suffix(name))
                        for name, f in original.external_data.items()
                    },
                )
                self._rendered[key] = CaseFiles(flagfile.encode(), f"{TOOL}\n".encode())
            facts = baseline_facts(suite, mode, engine, types)
            self._contents.case_files[case_id] = self._rendered[key]
            self._contents.cases.append(
                CaseRecord(case_id, "built", group=suite.group, facts=facts)
            )

    def refuse_unfit(self, suite: Suite, original: Original, shown: str) -> dict[str, str]:
        """Add a failed case for each engine that cannot run the model. Return the reasons."""
        fitting = (own_runtime(original), AUTO)
        reasons = {e: _why_unfit(e, original, shown) for e in suite.baselines if e not in fitting}
        for engine, mode in product(reasons, suite.modes):
            if (case_id := baseline_id(suite, mode, engine)) not in self._added:
                self._added.add(case_id)
                facts, reason = baseline_facts(suite, mode, engine, ()), reasons[engine]
                case = CaseRecord(case_id, "failed", group=suite.group, reason=reason, facts=facts)
                self._contents.cases.append(replace(case, failure=Failure("bad-input", reason)))
        return reasons
