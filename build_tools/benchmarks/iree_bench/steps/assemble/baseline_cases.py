"""The cases that run a model in other runtimes, beside IREE's."""

from functools import cache
from itertools import product

from msgspec.structs import replace

from iree_bench.steps.assemble.arithmetic import changed_types, uses_tf32
from iree_bench.steps.assemble.case_data import CaseData, expectation_of, types_of
from iree_bench.steps.assemble.case_facts import baseline_facts, baseline_id
from iree_bench.steps.assemble.runnable import ForBaselines, Runnable
from iree_bench.steps.models.importing import Original
from iree_bench.suite.baselines import ALL, AUTO
from iree_bench.suite.plan import Mode, Model, Suite
from iree_bench.toolchain.backends import driver_of
from iree_bench.toolchain.engines import ENGINES, GPU_DRIVER, TOOL, engines_for
from iree_bench.toolchain.model_formats import FORMATS
from iree_bench.tree.flagfile import flag_values, render_baseline_flagfile
from iree_bench.tree.manifest import CaseRecord, Expectation, Failure
from iree_bench.tree.writer import CaseFiles, TreeContents
from iree_bench.workers.weights_file import WEIGHTS_FILE

# A tighter limit is meant for IREE. Another runtime's approximations need not meet it.
_LEAST_TOLERANCE = 1e-3
_TF32 = "--tf32"


def own_runtime(original: Original) -> str:
    return FORMATS[original.format].engine


class BaselineCases:
    def __init__(self, contents: TreeContents) -> None:
        self._contents = contents
        self._added: dict[str, list[str]] = {}  # The GPU's flags, by the case's id.
        self._rendered: dict[tuple[object, ...], tuple[CaseFiles, Expectation | None]] = {}
        self._is_installed = cache(lambda name: bool(ENGINES[name].installed_version()))
        self._uses_tf32 = cache(uses_tf32)

    def add(self, suite: Suite, runnable: Runnable) -> tuple[list[str], tuple[str, ...]]:
        """Add those that no earlier suite or variant has added.

        Return their engines, and how the work of the suite's own cases differs from theirs.
        """
        engines, own = self._chosen(suite, runnable.prepared.original), runnable.for_baselines
        if not engines or not own:
            return [], ()
        unlike = changed_types(own.arithmetic, runnable.compiled.flags)
        if set(flag_values(suite.runtime_flags, "batch_size")) - {"1"}:
            unlike.append("IREE's time is divided by its --batch_size, and the baseline's is not.")
        gpu_flags = self._gpu_flags(suite, runnable)
        for engine, mode in product(engines, suite.modes):
            if (case_id := baseline_id(suite, mode, engine)) not in self._added:
                self._added[case_id] = gpu_flags
                self._add_case(suite, mode, engine, runnable, own)
            if (_TF32 in self._added[case_id]) != (_TF32 in gpu_flags):
                unlike.append("Only one of IREE and the baseline multiplies in TF32.")
        return engines, tuple(dict.fromkeys(unlike))

    def refuse_unfit(self, suite: Suite, runnable: Runnable) -> dict[str, str]:
        """Add a failed case for each engine that cannot run the model. Return the reasons."""
        original, shown = runnable.prepared.original, runnable.model.shown_source
        fitting = engines_for(original.format, driver_of(suite.device))
        unfit = (name for name in suite.baselines if name in ENGINES and name not in fitting)
        reasons = {name: _why_unfit(name, fitting, original, shown) for name in unfit}
        for engine, mode in product(reasons, suite.modes):
            if (case_id := baseline_id(suite, mode, engine)) not in self._added:
                self._added[case_id] = []
                facts, reason = baseline_facts(suite, mode, engine, ()), reasons[engine]
                case = CaseRecord(case_id, "failed", group=suite.group, reason=reason, facts=facts)
                self._contents.cases.append(replace(case, failure=Failure("bad-input", reason)))
        return reasons

    def _chosen(self, suite: Suite, original: Original) -> list[str]:
        fitting = engines_for(original.format, driver_of(suite.device))
        meant = {AUTO: [own_runtime(original)]}
        if ALL in suite.baselines:
            meant[ALL] = list(filter(self._is_installed, fitting))
        names = (name for word in suite.baselines for name in meant.get(word, [word]))
        return [name for name in dict.fromkeys(names) if name in fitting]

    def _gpu_flags(self, suite: Suite, runnable: Runnable) -> list[str]:
        if driver_of(suite.device) != GPU_DRIVER:
            return []
        precision = [_TF32] if self._uses_tf32(runnable.compiled.file) else []
        return [f"--device={suite.device}", *precision]

    def _add_case(
        self, suite: Suite, mode: Mode, engine: str, runnable: Runnable, own: ForBaselines
    ) -> None:
        case_id, original = baseline_id(suite, mode, engine), runnable.prepared.original
        key = (suite.module, suite.category, suite.device, mode.threads, engine)
        if key not in self._rendered:
            data = CaseData(self._contents, suite.category)
            flagfile = render_baseline_flagfile(
                engine,
                mode.threads,
                data.named(original.file, f".{original.format}"),
                runnable.function,
                map(data.as_input, own.inputs),
                {name: data.named(f, _suffix(name)) for name, f in original.external_data.items()},
                self._added[case_id],
            )
            files = CaseFiles(flagfile.encode(), f"{TOOL}\n".encode())
            self._rendered[key] = files, _expectation(runnable.model, own, data)
        self._contents.case_files[case_id], expectation = self._rendered[key]
        self._contents.cases.append(
            CaseRecord(
                case_id,
                "built",
                group=suite.group,
                expectation=expectation,
                facts=baseline_facts(suite, mode, engine, types_of(own.inputs)),
                unchecked=own.reference.problem if own.reference else "",
            )
        )


def _expectation(model: Model, own: ForBaselines, data: CaseData) -> Expectation | None:
    """IREE's reference, with room for optimised kernels."""
    expectation = expectation_of(model, own.reference, data)
    return expectation and replace(
        expectation,
        tolerance=max(expectation.tolerance, _LEAST_TOLERANCE),
        types=[],  # The tool writes every output as .npy.
        allowance="quantised" if own.arithmetic.is_quantised else "optimised",
    )


def _why_unfit(engine: str, fitting: list[str], original: Original, shown: str) -> str:
    remedy = (
        f"Write BASELINES {' or '.join(fitting)} (--baseline), or auto for each model's own."
        if fitting
        else "No baseline runs it on this device. Write BASELINES auto (--baseline), or none."
    )
    title = ENGINES[engine].title
    return f"{title} cannot run {shown}, whose format is {original.format}. {remedy}"


def _suffix(name: str) -> str:
    """Weights that IREE's cases load too get the same path, and so are in the tree once."""
    return ".safetensors" if name == WEIGHTS_FILE else ".bin"
