"""One build of one target."""

from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from iree_bench import files
from iree_bench.digests import DigestMemo
from iree_bench.errors import BenchError, InputError
from iree_bench.git import date_of, head_of, is_dirty
from iree_bench.steps import scheduler
from iree_bench.steps.assemble.case_data import types_of
from iree_bench.steps.assemble.cases import TreeAssembler
from iree_bench.steps.assemble.withdrawal import withdraw_tree
from iree_bench.steps.cache.local import LocalCache
from iree_bench.steps.cache.store import NotBuiltError, StepStore
from iree_bench.steps.compile.history import REASONS_FILE, CompileHistory
from iree_bench.steps.compile.step import CompileStep
from iree_bench.steps.console import Console
from iree_bench.steps.context import Context, RejectedError
from iree_bench.steps.fetch.step import Fetcher
from iree_bench.steps.long_work import working
from iree_bench.steps.outcome import Outcome
from iree_bench.steps.pipeline import Pipeline
from iree_bench.steps.remote.opening import open_executor, open_shared_cache
from iree_bench.suite.configure import plan_for_build
from iree_bench.suite.plan import ALL_TARGET, IMPORT_TARGET, Plan, Suite
from iree_bench.suite.settings import ignored_exports, with_environment
from iree_bench.toolchain.compiler import Compiler
from iree_bench.toolchain.tools import find_compiler, find_runtime_folder
from iree_bench.tree import manifest
from iree_bench.tree.failures import failure_of, record_error
from iree_bench.tree.manifest import BuildTools, CaseRecord
from iree_bench.tree.reader import read_manifest
from iree_bench.tree.writer import write_tree

_OTHER_BUILD_PATIENCE_S = 6 * 3600


def build(build_dir: Path, target: str, built_tools: str = "") -> Outcome:
    """`built_tools` is the folder of the project's own iree-compile target, if it has one."""
    state = build_dir / manifest.STATE_FOLDER
    with ExitStack() as turn:
        with working(f"waiting for another build in {build_dir}"):
            is_ours = turn.enter_context(files.locked(state / "lock", _OTHER_BUILD_PATIENCE_S))
        if not is_ours:
            raise BenchError(f"{state} is in use by another build, or cannot be written.")
        try:
            with ExitStack() as resources:
                plan = plan_for_build(build_dir, built_tools)
                return _Build(build_dir, target, plan, resources).run()
        except Exception as error:
            withdraw_tree(build_dir, error)
            raise
        finally:
            files.remove(state / "scratch")


class _Build:
    def __init__(self, build_dir: Path, target: str, plan: Plan, resources: ExitStack) -> None:
        self._build_dir = build_dir
        self._target = target
        self._plan = plan
        self._outcome = Outcome(build_dir / manifest.TREE_FOLDER)
        settings = with_environment(self._plan.settings)
        self._host_bin_dir = Path(settings.host_bin_dir) if settings.host_bin_dir else None

        state, console = build_dir / manifest.STATE_FOLDER, Console()
        for warning in ignored_exports(plan.settings, Path(plan.source_dir), build_dir):
            console.warn(warning)
        self._unfinished_downloads = state / "downloads"
        memo = DigestMemo(build_dir / manifest.DIGESTS_FILE)
        self._cache = LocalCache(settings.cache_dir, settings.cache_size)
        self._history = CompileHistory(state, self._cache.root)
        shared = open_shared_cache(settings, console)
        self._context = Context(
            store=StepStore(state / "work", memo, self._cache, shared, console),
            memo=memo,
            console=console,
            compiler=Compiler(find_compiler(self._host_bin_dir)),
            scratch=state / "scratch",
            logs=state / "logs",
            source_dir=Path(plan.source_dir),
        )
        self._slots = scheduler.Slots(scheduler.job_count(), scheduler.usable_memory())
        executor = resources.enter_context(open_executor(settings, self._context))
        # A thread waits for each remote compile. The slots still bound those that run here.
        self._compile_threads = max(self._slots.jobs, executor.jobs if executor else 0)
        self._step = CompileStep(self._context, self._history, self._slots, executor)
        fetcher = Fetcher(
            self._context,
            settings.mirror,
            (model.source for model in plan.models),
            (archive for model in plan.models for _, archive in model.parameters),
            self._unfinished_downloads,
        )
        self._pipeline = Pipeline(self._context, self._plan, fetcher, self._step)

    def run(self) -> Outcome:
        suites = [suite for suite in self._plan.suites if self._is_wanted(suite)]
        self._pipeline.prepare(suites, self._slots.jobs)
        if self._target == IMPORT_TARGET:
            self._report_imports(suites)
        else:
            self._pipeline.compile(suites, self._compile_threads)
            self._count_modules()
            with working(f"writing {self._outcome.tree}"):
                self._publish()
        self._tidy_up()
        if errors := [*self._outcome.failures, *self._outcome.expected_failures.values()]:
            record_error(self._build_dir, errors[0])
        files.remove(self._build_dir / manifest.PENDING_FILE)
        return self._outcome

    def _is_wanted(self, suite: Suite) -> bool:
        return self._target in (ALL_TARGET, IMPORT_TARGET, *suite.targets)

    def _is_expected(self, suite: Suite, error: BenchError) -> bool:
        has_xfail = bool(self._plan.modules[suite.module].expected_failure)
        return has_xfail and isinstance(error, RejectedError)

    def _report_imports(self, suites: list[Suite]) -> None:
        models = self._pipeline.models
        self._outcome.imported = sum(not isinstance(m, BenchError) for m in models.values())
        for suite in suites:
            result = models[self._pipeline.model_of(suite)]
            if isinstance(result, BenchError) and not self._is_expected(suite, result):
                self._outcome.add_failure(suite, result)

    def _count_modules(self) -> None:
        results = self._pipeline.modules.values()
        steps = {r.compiled.step for r in results if not isinstance(r, BenchError)}
        self._outcome.origins = Counter(self._context.store.origins[step] for step in steps)
        self._outcome.compiled_remotely = len(steps & self._step.compiled_remotely)

    def _publish(self) -> None:
        """The tree gets every case that is up to date, and loses every case that is not."""
        assembler = TreeAssembler(self._context, self._build_dir)
        for suite in filter(self._is_wanted, self._plan.suites):
            self._add_wanted(suite, assembler)
        for (origin, engine), reason in assembler.unfit_baselines.items():
            self._outcome.add_unfit_baseline(origin, engine, reason)
        if self._target != ALL_TARGET:
            self._context.store.frozen = True
            self._keep_others(assembler)
            declared = {case_id for suite in self._plan.suites for case_id in suite.case_ids}
            present = {case.id for case in assembler.contents.cases}
            assembler.contents.not_built = sorted(declared - present)
        contents = assembler.contents
        contents.cases.sort(key=lambda case: case.id)
        self._outcome.cases = len(contents.case_files)
        self._outcome.tree_changed = write_tree(self._outcome.tree, contents, self._context.memo)

        runtime = find_runtime_folder(self._host_bin_dir)
        source, compiler = Path(self._plan.source_dir), self._context.compiler
        commit = head_of(source)
        tools = BuildTools(
            str(compiler.path),
            str(runtime) if runtime else None,
            commit,
            date_of(source, commit),
            bool(commit) and is_dirty(source, new_files=False),
            compiler.identity(self._context.memo),
        )
        files.write_if_changed(
            self._build_dir / manifest.BUILD_TOOLS_FILE, msgspec.json.encode(tools)
        )

    def _add_wanted(self, suite: Suite, assembler: TreeAssembler) -> None:
        result = self._pipeline.modules[suite.module]
        xfail_reason = self._plan.modules[suite.module].expected_failure
        error = result if isinstance(result, BenchError) else None
        if not isinstance(result, BenchError):
            error = scheduler.attempt(lambda: assembler.add(suite, result))
            self._outcome.inputs[suite.folder, types_of(result.inputs)] = None
            if xfail_reason and not suite.inherits_xfail:
                self._outcome.add_unexpected_pass(suite)
        if not error:
            return
        cause, failure = error.first_line, failure_of(error)
        if self._is_expected(suite, error):
            self._outcome.add_expected_failure(suite, xfail_reason, error)
            assembler.add_unbuilt(
                suite, "expected-failure", xfail_reason, cause=cause, failure=failure
            )
        else:
            self._outcome.add_failure(suite, error)
            whole = str(error) if isinstance(error, InputError) else ""
            assembler.add_unbuilt(suite, "failed", cause, input_error=whole, failure=failure)

    def _keep_others(self, assembler: TreeAssembler) -> None:
        """Keep what earlier builds made of the suites that this target does not cover."""
        earlier: dict[str, CaseRecord] = {}
        with suppress(BenchError):
            earlier = {case.id: case for case in read_manifest(self._outcome.tree).cases}
        for suite in self._plan.suites:
            known = [earlier[case_id] for case_id in suite.case_ids if case_id in earlier]
            if self._is_wanted(suite) or not known:
                continue
            # A failure may have been the whole build's, and no fault of this suite.
            is_excused = known[0].state == "expected-failure"
            if runnable := None if is_excused else self._pipeline.if_up_to_date(suite):
                with suppress(NotBuiltError, BenchError):
                    assembler.add(suite, runnable)
                    continue
            if (old := known[0]).state != "built":
                why = {"cause": old.cause, "input_error": old.input_error, "failure": old.failure}
                assembler.add_unbuilt(suite, old.state, old.reason, **why)

    def _tidy_up(self) -> None:
        if self._target == ALL_TARGET:
            self._context.store.remove_unused()
            if not self._outcome.failures:
                files.remove(self._unfinished_downloads)
        if self._step.reasons:
            reasons = msgspec.json.encode(self._step.reasons, order="sorted")
            files.write_if_changed(self._build_dir / REASONS_FILE, reasons)
        user_files = b"\0".join(sorted(map(bytes, self._context.user_files)))
        files.write_if_changed(self._build_dir / manifest.USER_FILES_FILE, user_files)
        self._history.save()
        self._context.memo.save()
        self._cache.keep_within_limit()
