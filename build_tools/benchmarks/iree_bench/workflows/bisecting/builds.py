"""Building one case at one revision, the usual way."""

import dataclasses
import itertools
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec

from iree_bench.errors import BenchError, InputError
from iree_bench.files import link_or_copy, write_atomically
from iree_bench.steps.once import Once
from iree_bench.suite.plan import ALL_TARGET, PLAN_FILE, Plan, read_plan
from iree_bench.tree.failures import recorded_error
from iree_bench.tree.manifest import STATE_FOLDER, CaseRecord
from iree_bench.tree.reader import Tree, open_tree
from iree_bench.workflows.bisecting.histories import (
    Checkout,
    RevisionHistory,
    UnusableError,
    Workspace,
)
from iree_bench.workflows.building import ConfigureError, build_configured, configure_project
from iree_bench.workflows.definitions import TOOLS_VARIABLE
from iree_bench.workflows.exports import files_read_by
from iree_bench.workflows.model_project import (
    naming_options,
    reworded,
    when_slow,
    with_options,
    without_origin,
)
from iree_bench.workflows.model_suite import ModelSuite

# CMake's own errors exist only as text. The rest of its output differs with the build's folder.
_CMAKE_ERROR = re.compile(r"CMake Error.*\n.*")


class NotConfiguredError(UnusableError):
    """CMake, or the rule, refused the project."""


class Builds:
    def __init__(
        self,
        subject: ModelSuite | Path,
        history: RevisionHistory,
        definitions: Sequence[str],
        workspace: Workspace,
    ) -> None:
        self._subject = subject
        self._history = history
        self._definitions = definitions
        self._workspace = workspace
        self._folders = (workspace.scratch / f"build-{n}" for n in itertools.count())
        self._checkouts: Once[Checkout] = Once()
        self._fetched: dict[str, Path] = {}  # Entries of earlier builds, by name.
        self._unbuilt: dict[int, tuple[Path, Path]] = {}  # Configured: the source and the build.
        self._has_built = False

    def case_ids(self, position: int) -> list[str]:
        """Those of IREE's cases. Raise UnusableError if the revision cannot be configured."""
        self._unbuilt[position] = self._configure(position)
        plan = _plan_of(self._unbuilt[position][1])
        if not plan.suites:
            raise UnusableError("It declares no benchmark suites.")
        return sorted(case_id for suite in plan.suites for case_id in suite.case_ids)

    def build(self, position: int, case_id: str) -> tuple[Tree, CaseRecord]:
        configured = self._unbuilt.pop(position, None)
        source, build_dir = configured or self._configure(position)
        plan = _plan_of(build_dir)
        # A model's own target would compile it for every backend that the project has.
        suites = [
            msgspec.structs.replace(suite, baselines=())
            for suite in plan.suites
            if case_id in suite.case_ids
        ]
        if not suites:
            raise UnusableError("It does not declare this case.")
        narrowed = msgspec.structs.replace(plan, suites=suites)
        write_atomically(build_dir / PLAN_FILE, msgspec.msgpack.encode(narrowed))
        # No cache keeps an unpinned download, and every revision must get the same one.
        work = build_dir / STATE_FOLDER / "work"
        for name, entry in self._fetched.items():
            shutil.copytree(entry, work / name, copy_function=link_or_copy)
        say = self._workspace.say
        if isinstance(self._subject, ModelSuite):
            say = naming_options(say)
        try:
            build_configured(source, build_dir, ALL_TARGET, when_slow(say))
            self._fetched |= {entry.name: entry for entry in work.glob("fetch-*")}
            tree = open_tree(build_dir)
        except BenchError as error:
            raise UnusableError(f"It did not build: {_cause_of(error, build_dir)}") from error
        self._refuse_bad_input(tree)
        self._check_reads(self._check_out(position), build_dir)
        self._has_built |= any(case.state == "built" for case in tree.cases)
        if (record := tree.by_id.get(case_id)) is None:
            raise UnusableError("Its build did not write this case.")
        if isinstance(self._subject, ModelSuite):
            cause, reason = reworded(record.cause), reworded(record.reason)
            record = msgspec.structs.replace(record, cause=cause, reason=reason)
        return tree, record

    def _refuse_bad_input(self, tree: Tree) -> None:
        """Other tools cure neither a file that is no model, nor inputs that do not fit it."""
        error = next((case.input_error for case in tree.cases if case.input_error), "")
        if not error:
            return
        if isinstance(self._subject, ModelSuite):
            error = with_options(error)
            if not self._history.changes_suite and not self._has_built:
                raise InputError(error)
        raise UnusableError(f"It did not build: {' '.join(error.split())}")

    def _check_reads(self, checkout: Checkout, build_dir: Path) -> None:
        if not checkout.export or not checkout.source:
            return
        try:
            checkout.export.check_reads([checkout.source, *files_read_by(build_dir)])
        except InputError as error:
            raise UnusableError(str(error)) from error

    def _configure(self, position: int) -> tuple[Path, Path]:
        checkout, folder = self._check_out(position), next(self._folders)
        tools = [f"{TOOLS_VARIABLE}={checkout.tools}"] if checkout.tools else []
        if isinstance(suite := self._subject, ModelSuite):
            source = folder / "source"
            location = str(checkout.source or suite.source)
            if checkout.export:
                suite = suite.with_files(checkout.export.version_of)
            dataclasses.replace(suite, source=location).write_project(source)
        else:
            source = checkout.source or suite
        try:
            configure_project(source, folder / "build", [*self._definitions, *tools])
        except ConfigureError as error:
            cause = _cause_of(error, folder / "build")
            cause = with_options(without_origin(cause)) if isinstance(suite, ModelSuite) else cause
            raise NotConfiguredError(f"It cannot be configured: {cause}") from error
        return source, folder / "build"

    def _check_out(self, position: int) -> Checkout:
        rev = self._history.revisions[position]
        return self._checkouts.get(position, lambda: self._history.check_out(rev, self._workspace))


def _plan_of(build_dir: Path) -> Plan:
    if not (build_dir / PLAN_FILE).exists():
        raise UnusableError("It declares no benchmark suites.")
    plan = read_plan(build_dir)
    if plan.settings.builds_compiler:
        raise InputError(
            "This project builds its own compiler. To bisect its commits, say how to build the "
            "tools with --build-command."
        )
    return plan


def _cause_of(error: BenchError, build_dir: Path) -> str:
    shown = _CMAKE_ERROR.search(str(error))
    return " ".join(str(recorded_error(build_dir) or (shown[0] if shown else error)).split())
