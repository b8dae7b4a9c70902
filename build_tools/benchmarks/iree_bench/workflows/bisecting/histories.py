"""The three kinds of history: IREE's releases, the suite's commits, and the tools' commits."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from iree_bench import files, git, processes
from iree_bench.errors import BenchError, InputError, UnreachableError, raise_if_disk_is_full
from iree_bench.steps.cache.local import LocalCache
from iree_bench.text import plain
from iree_bench.toolchain import releases
from iree_bench.toolchain.pins import Pin, deciding_pins, pins_in
from iree_bench.toolchain.programs import linked_libraries
from iree_bench.toolchain.tools import BENCHMARK_TOOL, COMPILER, RUN_TOOL, find_in
from iree_bench.workflows.bisecting.bisection import Revision
from iree_bench.workflows.cached_wheels import provide_cached_tools
from iree_bench.workflows.definitions import TOOLS_VARIABLE, setting_in
from iree_bench.workflows.exports import Export
from iree_bench.workflows.progress import Say

_BUILD_TIMEOUT_S = 12 * 3600


class UnusableError(BenchError):
    """One revision cannot be measured. The search passes over it."""


class Workspace(NamedTuple):
    """One bisection's folder in the cache."""

    root: Path
    cache: LocalCache
    say: Say

    @property
    def scratch(self) -> Path:
        """For what is quick to make again."""
        return self.root / "scratch"

    @property
    def progress(self) -> Path:
        """For what outlasts an interrupt."""
        return self.root / "progress"

    def tools_of(self, pins: list[Pin]) -> Path:
        missing = [pin for pin in pins if not releases.is_installed(pin)]
        folder = self.scratch / f"tools-{files.bytes_digest(repr(missing).encode())[:12]}"
        if not folder.exists():
            try:
                provide_cached_tools(missing, folder, self.cache, self.say)
            except BenchError:
                files.remove(folder)
                raise
        return folder


class Checkout(NamedTuple):
    """What a revision replaces. None leaves it as the user has it."""

    source: Path | None = None  # The project's folder, or the model's file.
    tools: Path | None = None
    export: Export | None = None  # That holds `source`.


class RevisionHistory(ABC):
    revisions: list[Revision]
    changes_suite = False

    @abstractmethod
    def check_out(self, revision: Revision, workspace: Workspace) -> Checkout:
        """It may raise UnusableError."""


class Releases(RevisionHistory):
    def __init__(self, span: str, say: Say) -> None:
        ends = list(map(releases.parse_release, _ends_of(span, "--releases", "3.8.0..3.14.0")))
        available = releases.available_releases()
        first, last = (releases.known_release(end, available, say) for end in ends)
        between = releases.releases_between(first, last, available)
        if len(between) < 2:
            raise InputError(
                f"--releases {span} does not go forward. Give an older, then a newer one."
            )
        self.revisions = [Revision(str(each)) for each in between]

    def check_out(self, revision: Revision, workspace: Workspace) -> Checkout:
        return Checkout(tools=workspace.tools_of(releases.pins_of_release(Version(revision.name))))


class SuiteCommits(RevisionHistory):
    changes_suite = True

    def __init__(self, span: str, source: Path, definitions: Sequence[str]) -> None:
        self._repository = git.repository_of(source if source.is_dir() else source.parent)
        self._relative = source.relative_to(self._repository)
        self._is_project = source.is_dir()
        self._follows_pins = not setting_in(definitions, TOOLS_VARIABLE)
        self.revisions = _commits(self._repository, span)

    def check_out(self, revision: Revision, workspace: Workspace) -> Checkout:
        # Under the checkout's own name, which is the default category of suites at its top.
        top = workspace.scratch / revision.label / self._repository.name
        git.export_revision(self._repository, revision.name, top)
        source = top / self._relative
        if not (source / "CMakeLists.txt" if self._is_project else source).is_file():
            what = self._relative / "CMakeLists.txt" if self._is_project else self._relative
            raise UnusableError(f"This commit has no {what}.")
        pins = deciding_pins(pins_in([top, source if self._is_project else source.parent]))
        export = Export(self._repository, top)
        if not self._follows_pins or all(map(releases.is_installed, pins)):
            return Checkout(source, export=export)
        try:
            return Checkout(source, workspace.tools_of(pins), export)
        except UnreachableError as error:
            raise UnusableError(str(error)) from error


class ToolCommits(RevisionHistory):
    """The user's command builds each commit in one copy of the repository, which is kept."""

    def __init__(self, span: str, repository: Path, command: str) -> None:
        self._repository = git.repository_of(repository)
        self._command = command
        self.revisions = _commits(self._repository, span)

    def check_out(self, revision: Revision, workspace: Workspace) -> Checkout:
        tools = workspace.progress / revision.name
        is_built = tools.with_suffix(".built")
        if not is_built.exists():
            purpose = self._repository, self._command
            with workspace.cache.working_folder("checkout", purpose) as folder:
                copy = folder / "source"
                git.update_copy(self._repository, revision.name, copy, folder / "indexes")
                self._build(revision, copy, tools, workspace)
                _check_stands_alone(tools, folder)
            is_built.touch()
        return Checkout(tools=tools)

    def _build(self, revision: Revision, copy: Path, tools: Path, workspace: Workspace) -> None:
        log = workspace.root / f"{revision.label}.log"
        files.remove(tools)
        tools.mkdir(parents=True)
        workspace.say(f"Running the build command for {revision.label}. Its log: {log}")
        finished = processes.run(
            ["sh", "-c", self._command],
            timeout_s=_BUILD_TIMEOUT_S,
            cwd=copy,
            env={"IREE_BISECT_COMMIT": revision.name, "IREE_BISECT_TOOLS": str(tools)},
            log=log,
        )
        if not finished.ok:
            raise_if_disk_is_full(copy)
            raise UnusableError(f"The build command {finished.ending}: {finished.last_line}")
        if not find_in(tools, COMPILER):
            raise UnusableError(f"The build command put no {COMPILER} into $IREE_BISECT_TOOLS.")


def _check_stands_alone(tools: Path, shared: Path) -> None:
    """The next commit's build would change these tools, and both would then be the same."""
    found = (find_in(tools, name) for name in (COMPILER, BENCHMARK_TOOL, RUN_TOOL))
    for tool in filter(None, found):
        for part in (tool, *linked_libraries(tool)):
            if part.resolve().is_relative_to(shared.resolve()):
                raise InputError(
                    f"{tool.name} in $IREE_BISECT_TOOLS still uses {part.resolve()}, which the "
                    "next commit's build replaces. Have the build command install the tools "
                    "there with their libraries, as `cmake --install` does."
                )


def _ends_of(span: str, option: str, example: str) -> list[str]:
    ends = [end.strip() for end in span.split("..")]
    if len(ends) != 2 or not all(ends) or "..." in span:
        raise InputError(f'{option} "{span}" is not a range. Write both ends, as {example}.')
    return ends


def _commits(repository: Path, span: str) -> list[Revision]:
    commits = git.commits_between(repository, *_ends_of(span, "--commits", "HEAD~20..HEAD"))
    return [Revision(commit.hash, plain(commit.subject)) for commit in commits]
