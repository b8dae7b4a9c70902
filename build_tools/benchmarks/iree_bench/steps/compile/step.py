"""The compile step."""

import json
import re
import shlex
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from iree_bench.errors import BenchError, raise_if_disk_is_full
from iree_bench.files import file_digest
from iree_bench.processes import Finished
from iree_bench.steps.cache.entries import Entry, HeldFile, Key, held, write_info
from iree_bench.steps.compile.errors import explain_failure, failure_code, is_about_the_model
from iree_bench.steps.compile.flags import EXPORT_FLAG, ResolvedFlags, resolve_flags
from iree_bench.steps.compile.history import CompileHistory, PastCompile, why_compiled
from iree_bench.steps.compile.job import (
    MODULE_FILE,
    STATISTICS_FILE,
    CompileJob,
    Executor,
    run_here,
)
from iree_bench.steps.compile.savings import made_cheaper
from iree_bench.steps.compile.torch_types import flags_that_keep_types
from iree_bench.steps.context import Context, RejectedError
from iree_bench.steps.long_work import working
from iree_bench.steps.models.importing import Imported
from iree_bench.steps.once import Once
from iree_bench.steps.scheduler import Slots
from iree_bench.suite.plan import Module, Suite
from iree_bench.toolchain.compiler import compile_command
from iree_bench.toolchain.vmfb import ModuleContents, inspect_module
from iree_bench.tree.failures import StepError
from iree_bench.tree.manifest import FailureCode
from iree_bench.workers.protocol import PARAMETERS_FILE

_STATISTICS_FLAG = "iree-scheduling-dump-statistics"
_OTHER_OUTPUT_FLAG = re.compile(
    r"--?(compile-to=(?!end)|compile-mode=(?!std)|output-format=(?!vm-bytecode)"
    r"|iree-vm-bytecode-module-output-format=(?!flatbuffer-binary))"
)
# Until a module has been compiled once, its cost is guessed from its size.
_SECONDS_PER_OPERATION = 0.02
_BASE_MEMORY = 500_000_000
_MEMORY_PER_SOURCE_BYTE = 6


class CompileInfo(msgspec.Struct, frozen=True):
    sha1: str
    contents: ModuleContents
    dispatch_count: int | None
    transient_bytes: int | None
    cpu_s: float
    peak_bytes: int


class Compiled(NamedTuple):
    step: str
    file: HeldFile
    info: CompileInfo
    flags: list[str]
    parameters: list[tuple[str, HeldFile]]
    environment: dict[str, str] = {}  # noqa: RUF012 - The variables that the compiler honoured.


class _Request(NamedTuple):
    module: Module
    suite: Suite  # The first that uses the module. It lends its names to messages.
    imported: Imported
    resolved: ResolvedFlags
    key: Key


class CompileStep:
    def __init__(
        self, context: Context, history: CompileHistory, slots: Slots, executor: Executor | None
    ) -> None:
        self.reasons: dict[str, list[str]] = {}  # Why each module was compiled, by case id.
        self.compiled_remotely: set[str] = set()
        self._context = context
        self._history = history
        self.slots = slots
        self._executor = executor
        self._resolved: Once[ResolvedFlags] = Once()
        self._stamp = context.compiler.stamp()
        self._compiler_facts = {
            "compiler version": context.compiler.version,
            "compiler binary": context.compiler.identity(context.memo),
        }

    def expected_seconds(self, suite: Suite, imported: Imported) -> float:
        last = self._history.last(suite.first_case_id)
        return last.cpu_s if last else imported.info.operations * _SECONDS_PER_OPERATION

    def compile(self, module: Module, suite: Suite, imported: Imported) -> Compiled:
        resolved = self._resolve(module)
        if added := flags_that_keep_types(imported.info, resolved.flags):
            module = replace(module, flags=(*module.flags, *added))
            resolved = self._resolve(module)
        key = Key(
            "compile", {"model": imported.mlir.sha256, **self._compiler_facts, **resolved.facts}
        )
        request = _Request(module, suite, imported, resolved, key)
        entry = (
            self._run_expecting_failure(request) if module.expected_failure else self._run(request)
        )
        info = entry.info(CompileInfo)
        self._history.record(
            suite.first_case_id, PastCompile(key.facts, info.cpu_s, info.peak_bytes)
        )
        exports = filter(None, map(EXPORT_FLAG.fullmatch, resolved.flags))
        scopes = [flag[2] or "" for flag in exports if PARAMETERS_FILE in entry.index.files]
        parameters = [(scope, held(entry, PARAMETERS_FILE)) for scope in scopes[-1:]]
        file = held(entry, MODULE_FILE)
        return Compiled(key.name, file, info, resolved.flags, parameters, resolved.environment)

    def _resolve(self, module: Module, *, afresh: bool = False) -> ResolvedFlags:
        """Many modules have the same flags, and a folder that these name is read once."""
        arguments = (module.flags, Path(module.folder), module.dependencies)
        resolve = partial(resolve_flags, self._context, *arguments)
        return resolve() if afresh else self._resolved.get(arguments, resolve)

    def _run(self, request: _Request) -> Entry:
        produce = partial(self._produce, request)
        return self._context.store.run(request.key, produce, wait_s=request.module.timeout_s)

    def _run_expecting_failure(self, request: _Request) -> Entry:
        """A failure is a result too: without it, every build would wait for it again."""
        store, module = self._context.store, request.module
        terms = {"timeout": str(module.timeout_s), "XFAIL": module.expected_failure}
        error_key = Key("failure", request.key.facts)
        timeout_key = Key("failure", request.key.facts | terms)
        if entry := store.find(request.key):
            return entry
        if known := store.find(error_key) or store.find(timeout_key):
            cause, code = known.info(tuple[str, FailureCode])
            raise RejectedError(cause, code=code)
        try:
            return self._run(request)
        except RejectedError as error:
            write = partial(write_info, info=(error.cause, error.code))
            # A faster or less busy machine might finish in time, so a timeout is not shared.
            is_timeout = error.code == "compile-timeout"
            store.run(timeout_key if is_timeout else error_key, write, cached=not is_timeout)
            raise

    def _produce(self, request: _Request, folder: Path) -> None:
        suite, context = request.suite, self._context
        last = self._history.last(suite.first_case_id)
        self.reasons[suite.first_case_id] = why_compiled(last, request.key.facts)
        log = context.logs / f"{request.key.name}.log"
        log.parent.mkdir(parents=True, exist_ok=True)

        job = self._job(request)
        finished = None
        what = f"{suite.title} for {suite.target_label}"
        limit = f"It is stopped after {job.timeout_s:g} s; TIMEOUT sets that limit."
        if self._executor and not request.resolved.needs_this_machine:
            with working(f"compiling {what} remotely", limit):
                finished = self._executor.run(job, folder)
        where = " remotely" if finished else ""
        if finished:
            self.compiled_remotely.add(request.key.name)
            log.write_text(finished.stderr, encoding="utf-8")
        else:
            size = job.source.path.stat().st_size
            guess = _BASE_MEMORY + _MEMORY_PER_SOURCE_BYTE * size
            with ExitStack() as turn:
                with working(f"waiting for memory or a core to compile {what}"):
                    turn.enter_context(self.slots.taken(max(guess, last.peak_bytes if last else 0)))
                # The first to start is the longest, and keeps its threads for when it runs alone.
                job = made_cheaper(job, context.compiler, cores_are_busy=self.slots.fill_the_cores)
                with working(f"compiling {what}", limit):
                    finished = run_here(job, context.compiler.path, folder, log)

        if context.compiler.stamp() != self._stamp:
            raise BenchError(f"{context.compiler.path} changed during the build. Build again.")
        self._check_inputs_held_still(request)
        if not finished.ok:
            raise self._failure(request, finished, log)
        write_info(folder, _describe(folder, finished, log, job.flags))
        log.unlink()
        context.console.say(f"Compiled {what}{where} in {finished.wall_s:.1f} s")

    def _check_inputs_held_still(self, request: _Request) -> None:
        """What is read in place can be edited meanwhile, and the result would get the old key."""
        if request.resolved.needs_this_machine:
            now = self._resolve(request.module, afresh=True).facts
            for label, fact in request.resolved.facts.items():
                if now.get(label) != fact:
                    raise BenchError(f"An input changed during the build: {label}. Build again.")

    def _job(self, request: _Request) -> CompileJob:
        flags, outputs = [], {}
        for flag in request.resolved.flags:
            if export := EXPORT_FLAG.fullmatch(flag):
                outputs[export[1]] = PARAMETERS_FILE
            else:
                flags.append(flag)
        # These leave the module's bytes as they are.
        is_free = not any(_STATISTICS_FLAG in flag for flag in flags)
        if is_free and f"{_STATISTICS_FLAG}-file" in self._context.compiler.flags:
            flags.append(f"--{_STATISTICS_FLAG}-format=json")
            outputs[f"--{_STATISTICS_FLAG}-file="] = STATISTICS_FILE
        resolved, timeout_s = request.resolved, request.module.timeout_s
        return CompileJob(
            request.imported.mlir,
            flags,
            resolved.held_files,
            outputs,
            timeout_s,
            resolved.environment,
        )

    def _failure(self, request: _Request, finished: Finished, log: Path) -> BenchError:
        explanation = explain_failure(finished, self._context.compiler, request.resolved.flags)
        cause, _, advice = explanation.partition("\n")
        if (code := failure_code(finished)) == "bad-flag":
            variant = request.suite.variant
            where = f'the variant "{variant}"' if variant else "the suite's compile flags"
            listing = f"{shlex.quote(str(self._context.compiler.path))} --help"
            advice = f"{advice}\nCorrect it in {where}. To see all flags: {listing}"
        source = request.imported.mlir.path
        command = compile_command(
            self._context.compiler.path,
            source.parent,
            source.name,
            request.resolved.flags,
            "/dev/null",
            request.resolved.environment,
        )
        details = f"{advice}\nFull log:  {log}\nReproduce: {command}".lstrip()
        if not is_about_the_model(finished):
            return StepError(f"{cause}\n{details}", code)
        return RejectedError(cause, details, code)


def _describe(folder: Path, finished: Finished, log: Path, flags: list[str]) -> CompileInfo:
    module = folder / MODULE_FILE
    try:
        contents = inspect_module(module)
    except (BenchError, FileNotFoundError) as error:
        raise_if_disk_is_full(folder)
        flag = next(filter(_OTHER_OUTPUT_FLAG.match, flags), None)
        hint = f" Remove {flag}, which asks for another output." if flag else ""
        raise BenchError(
            f"The compiler reported success, but wrote no whole module.{hint}\nFull log: {log}"
        ) from error
    execution = {}
    with suppress(OSError, ValueError, KeyError):
        statistics = json.loads((folder / STATISTICS_FILE).read_bytes())
        execution = statistics["stream-aggregate"]["execution"]
    (folder / STATISTICS_FILE).unlink(missing_ok=True)
    return CompileInfo(
        sha1=file_digest(module, "sha1"),
        contents=contents,
        dispatch_count=execution.get("dispatch-count"),
        transient_bytes=execution.get("transient-memory-size"),
        cpu_s=round(finished.cpu_s, 3),
        peak_bytes=finished.peak_bytes,
    )
