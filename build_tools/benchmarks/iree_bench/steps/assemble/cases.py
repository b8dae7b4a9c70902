"""From built modules to the contents of a tree."""

import re
from pathlib import Path
from typing import Any

from iree_bench.steps.assemble.baseline_cases import BaselineCases
from iree_bench.steps.assemble.case_data import CaseData, expectation_of, from_case, types_of
from iree_bench.steps.assemble.case_facts import iree_facts
from iree_bench.steps.assemble.parameters import archive_suffix, check_parameters
from iree_bench.steps.assemble.runnable import Runnable as Runnable
from iree_bench.steps.context import Context
from iree_bench.steps.user_files import snapshot
from iree_bench.suite.plan import Suite
from iree_bench.toolchain.backends import driver_of
from iree_bench.toolchain.stacks import WORKER_STACK, worker_stack_for
from iree_bench.toolchain.tools import BENCHMARK_TOOL, RUN_TOOL
from iree_bench.tree import manifest
from iree_bench.tree.flagfile import file_named_by, flag_values, render_flagfile, split_scope
from iree_bench.tree.manifest import CaseRecord, CaseState, Expectation, ModuleRecord
from iree_bench.tree.writer import CaseFiles, Payload, TreeContents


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
        engines, unlike = list[str](), tuple[str, ...]()
        if suite.baselines:
            engines, unlike = self._baselines.add(suite, runnable)
            for unfit, reason in self._baselines.refuse_unfit(suite, runnable).items():
                self.unfit_baselines[suite.origin, unfit] = reason
        for case_id, facts in iree_facts(suite, types_of(runnable.inputs), engines, unlike):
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
        flags += _worker_stack(suite, runnable)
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
        return files, expectation_of(runnable.model, runnable.reference, data)


def _worker_stack(suite: Suite, runnable: Runnable) -> list[str]:
    """Each variant may have its own stack limit, which the suite's RUNTIME_FLAGS cannot follow."""
    if driver_of(suite.device) != "local-task" or suite.tool not in (BENCHMARK_TOOL, RUN_TOOL):
        return []
    flag = worker_stack_for(runnable.compiled.flags)
    return [flag] if flag and not flag_values(suite.runtime_flags, WORKER_STACK) else []
