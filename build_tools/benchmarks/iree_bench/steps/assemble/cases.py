"""From built modules to the contents of a tree."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from iree_bench.steps.assemble.baseline_cases import BaselineCases, engine_for
from iree_bench.steps.assemble.case_data import CaseData, from_case, types_of
from iree_bench.steps.assemble.case_facts import iree_facts
from iree_bench.steps.assemble.parameters import archive_suffix, check_parameters
from iree_bench.steps.compile.step import Compiled
from iree_bench.steps.context import Context
from iree_bench.steps.models.data import Reference
from iree_bench.steps.models.entry_point import Value
from iree_bench.steps.models.prepare import Prepared
from iree_bench.steps.user_files import snapshot
from iree_bench.suite.checks import for_each_output
from iree_bench.suite.plan import Model, Module, Suite
from iree_bench.tree import manifest
from iree_bench.tree.flagfile import file_named_by, flag_values, render_flagfile, split_scope
from iree_bench.tree.manifest import CaseRecord, CaseState, Expectation, InputSet, ModuleRecord
from iree_bench.tree.writer import CaseFiles, Payload, TreeContents


class Runnable(NamedTuple):
    """A module with all that its cases need."""

    model: Model
    module: Module
    prepared: Prepared
    compiled: Compiled
    function: str
    inputs: list[Value]
    reference: Reference | None
    results: list[str] | None = None  # Their types, if they are known.
    # The inputs in the model's own types, whatever the flags made of them. Only for baselines.
    own_inputs: list[Value] = []  # noqa: RUF012 - never changed


class TreeAssembler:
    def __init__(self, context: Context, build_dir: Path) -> None:
        self.contents = TreeContents()
        self.unfit_baselines: dict[tuple[str, str], str] = {}  # By the suite and the engine.
        self._context = context
        self._build_dir = build_dir
        self._baselines = BaselineCases(self.contents)
        # Models that come to the same bytes share one file, named after the first of them.
        self._module_paths: dict[tuple[str, str], str] = {}
        self._compiles: dict[str, dict[tuple[str, ...], tuple[str, ModuleRecord]]] = {}
        self._with_parameters: set[tuple[object, ...]] = set()
        self._rendered: dict[tuple[object, ...], tuple[CaseFiles, Expectation | None]] = {}

    def add(self, suite: Suite, runnable: Runnable) -> None:
        if (checked := (suite.module, suite.runtime_flags)) not in self._with_parameters:
            self._check_parameters(suite, runnable)
            self._with_parameters.add(checked)
        module, twin = self._add_module(suite, runnable)
        key = (suite.module, module, suite.device, suite.tool, suite.runtime_flags)
        if key not in self._rendered:
            self._rendered[key] = self._render(suite, runnable, module)
        files, expectation = self._rendered[key]
        original, engine = runnable.prepared.original, ""
        if suite.baselines:
            engine = engine_for(suite, original)
            self._baselines.add(suite, original, runnable.function, runnable.own_inputs)
            shown = runnable.model.shown_source
            for unfit, reason in self._baselines.refuse_unfit(suite, original, shown).items():
                self.unfit_baselines[suite.origin, unfit] = reason
        for case_id, facts in iree_facts(suite, types_of(runnable.inputs), engine):
            self.contents.case_files[case_id] = files
            self.contents.cases.append(
                CaseRecord(
                    case_id,
                    "built",
                    module,
                    suite.group,
                    expectation,
                    twin=twin,
                    facts=facts,
                    unchecked=runnable.reference.problem if runnable.reference else "",
                )
            )

    def add_unbuilt(self, suite: Suite, state: CaseState, reason: str, **why: Any) -> None:
        """`why` are further fields of each record."""
        self.contents.cases += [
            CaseRecord(case_id, state, group=suite.group, reason=reason, facts=facts, **why)
            for case_id, facts in iree_facts(suite)
        ]

    def _check_parameters(self, suite: Suite, runnable: Runnable) -> None:
        named = runnable.prepared.imported.info.parameters
        if not named or flag_values(suite.runtime_flags, "flagfile"):  # That may name archives.
            return
        archives = runnable.prepared.parameters + runnable.compiled.parameters
        for value in flag_values(suite.runtime_flags, "parameters"):
            scope, path = split_scope(value)
            archives.append((scope, snapshot(self._context, Path(path))))
        check_parameters(self._context, runnable.compiled.file, named, archives)

    def _add_module(self, suite: Suite, runnable: Runnable) -> tuple[str, str]:
        """The module's path, and the key of its record if that is a twin."""
        compiled, model = runnable.compiled, runnable.model
        key = (suite.category, compiled.info.sha1)
        if key not in self._module_paths:
            # The runtime cuts a module's path at an @.
            name = suite.name.replace("@", "_").encode()[:200].decode(errors="ignore")
            path = f"{suite.category}/{manifest.MODULE_FOLDER}/{name}-{compiled.info.sha1}.vmfb"
            self._module_paths[key] = path
            self.contents.payloads[path] = Payload(*compiled.file)
        path = self._module_paths[key]
        compiles = self._compiles.setdefault(path, {})
        identity = (compiled.step, model.shown_source, *compiled.flags)
        if identity not in compiles:
            twin = f"{path}#{len(compiles) + 1}" if compiles else ""
            records = self.contents.twins if twin else self.contents.modules
            records[twin or path] = self._record(runnable)
            compiles[identity] = (twin, records[twin or path])
            self.contents.compile_cpu_s[twin or path] = compiled.info.cpu_s
        twin, record = compiles[identity]
        if runnable.results is not None:
            record.results[runnable.function] = runnable.results
        return path, twin

    def _record(self, runnable: Runnable) -> ModuleRecord:
        compiled, mlir = runnable.compiled, runnable.prepared.imported.mlir
        data = runnable.prepared.original.external_data
        return ModuleRecord(
            source=runnable.model.shown_source,
            source_sha256=runnable.prepared.original.file.sha256,
            backend=runnable.module.backend,
            flags=compiled.flags,
            compiler_version=self._context.compiler.version,
            work_folder=str(mlir.path.parent.relative_to(self._build_dir)),
            input=mlir.path.name,
            sizes=compiled.info.contents.sizes,
            dispatch_count=compiled.info.dispatch_count,
            transient_bytes=compiled.info.transient_bytes,
            environment=compiled.environment,
            data_sha256={name: file.sha256 for name, file in data.items()},
        )

    def _render(
        self, suite: Suite, runnable: Runnable, module: str
    ) -> tuple[CaseFiles, Expectation | None]:
        data = CaseData(self.contents, suite.category)
        inputs = map(data.as_input, runnable.inputs)
        flags = []
        for scope, archive in runnable.prepared.parameters + runnable.compiled.parameters:
            path = data.named(archive, archive_suffix(archive.path))
            flags.append(f"--parameters={scope}={path}" if scope else f"--parameters={path}")
        for flag in suite.runtime_flags:
            if name := file_named_by(flag):
                file = snapshot(self._context, Path(name))
                suffix = re.sub(r"[@=\s]", "_", file.path.suffix.lower())
                flag = flag.removesuffix(name) + data.named(file, suffix)
            flags.append(flag)
        flagfile = render_flagfile(
            from_case(module), suite.device, runnable.function, inputs, flags
        )
        files = CaseFiles(flagfile.encode(), f"{suite.tool}\n".encode())
        return files, _expectation(runnable.model, runnable.reference, data)


def _expectation(model: Model, reference: Reference | None, data: CaseData) -> Expectation | None:
    if reference is None or reference.problem:
        return None
    outputs = [data.add(file, ".npy") for file in reference.outputs]
    others = [
        InputSet(
            each.name,
            list(map(data.as_input, each.inputs)),
            {n: data.add(file, ".npy") for n, file in zip(each.noise, each.outputs, strict=True)},
            dict(each.noise),
        )
        for each in reference.others
    ]
    return Expectation(
        outputs,
        model.tolerance,
        reference.origin,
        list(reference.types),
        for_each_output(model.checks, len(outputs)),
        list(reference.noise.values()),
        not model.has_own_tolerance,
        others,
    )
