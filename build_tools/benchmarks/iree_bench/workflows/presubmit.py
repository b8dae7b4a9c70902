"""The pre-submit step: building a change and the commit that it branched from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from iree_bench import files
from iree_bench.compare.comparison import Comparison
from iree_bench.errors import BenchError, InputError
from iree_bench.git import export_revision, head_of, is_dirty, merge_base, repository_of
from iree_bench.suite.plan import ALL_TARGET, IMPORT_TARGET
from iree_bench.workflows.arguments import refuse_semicolon
from iree_bench.workflows.building import build_project
from iree_bench.workflows.exports import Export, files_read_by
from iree_bench.workflows.progress import Say, to_stderr

REPORTS_FOLDER = "reports"


class BuiltSides(NamedTuple):
    base: Path
    new: Path
    base_commit: str
    is_one_commit: bool  # Neither the files nor the tools differ.
    has_edits: bool = False

    def described(self, comparison: Comparison) -> Comparison:
        """A comparison of these two, with what only git knows of them."""
        notes = []
        if self.is_one_commit:
            notes.append(
                f"This compared the commit {self.base_commit[:12]} with itself: the working tree "
                "has no change from --base. Check out the change, or give an earlier --base, as "
                "HEAD~1."
            )
        if self.has_edits:
            notes.append("The new side is the working tree, with its uncommitted changes.")
        base = replace(comparison.base, commit=self.base_commit)
        return replace(comparison, base=base, notes=[*notes, *comparison.notes])


@contextmanager
def work_folder(source: Path, chosen: Path | None) -> Iterator[Path]:
    """Hold it against other runs, and clear what the last one left, but only if it is ours."""
    if not (source / "CMakeLists.txt").is_file():
        raise InputError(f"{source} has no CMakeLists.txt. Name the project with --source.")
    work = (chosen or source / "build/presubmit").resolve()
    refuse_semicolon(source, "Rename that folder.")
    refuse_semicolon(work, "Give --work-dir another folder.")
    has_files = any(not p.name.startswith(files.TEMPORARY_PREFIX) for p in work.glob("*"))
    marker, ours = work / ".gitignore", b"# iree-bench presubmit\n*\n"
    if has_files and not (marker.is_file() and marker.read_bytes() == ours):
        raise InputError(f"{work} holds other files. Give --work-dir a folder of its own.")
    files.write_atomically(marker, ours)
    # To wait would not do: this run would clear the other's reports before anyone read them.
    with files.locked(work / "lock", 0) as is_held:
        if not is_held:
            raise InputError(
                f"Another presubmit is running in {work}. Wait for it, or give this one a "
                "--work-dir of its own."
            )
        # New build directories take their modules from the cache, and no old setting from anywhere.
        for name in (REPORTS_FOLDER, "source", "tools", "base", "new"):
            files.remove(work / name)
        yield work


def find_base(source: Path, base: str, target: str = ALL_TARGET) -> str:
    """The commit to compare with."""
    if target == IMPORT_TARGET:
        raise InputError(f"{target} makes no cases to compare. Give another --target.")
    return merge_base(repository_of(source), base)


def build_sides(
    source: Path,
    commit: str,
    work: Path,
    *,
    target: str = ALL_TARGET,
    definitions: Sequence[str] = (),
    base_host_bin_dir: Path | None = None,
    base_release: str = "",
    new_release: str = "",
    say: Say = to_stderr,
) -> BuiltSides:
    """The working tree, the index and the branches are left as they are."""
    # It needs a library that a machine which only runs cases does not have.
    from iree_bench.toolchain.releases import parse_release
    from iree_bench.workflows.definitions import TOOLS_VARIABLE
    from iree_bench.workflows.pinned_tools import tools_for_both

    repository = repository_of(source)
    # Under the checkout's own name, which is the default category of suites at its top.
    exported = work / "source" / repository.name
    export_revision(repository, commit, exported)
    base_source = exported / source.relative_to(repository)
    base_tools, new_tools = tools_for_both(
        [exported, base_source],
        [repository, source],
        definitions,
        base_host_bin_dir,
        work / "tools",
        say,
        (
            parse_release(base_release) if base_release else None,
            parse_release(new_release) if new_release else None,
        ),
    )
    for what, folder, name, tools in (
        ("the change", source, "new", new_tools),
        (f"the base, {commit[:12]}", base_source, "base", base_tools),
    ):
        say(f"Building {what}")
        own_tools = [f"{TOOLS_VARIABLE}={tools.resolve()}"] if tools else []
        try:
            build_project(
                folder,
                work / name,
                target=target,
                definitions=[*definitions, *own_tools],
                say=lambda line: say(f"  {line}"),
            )
            if name == "base":
                Export(repository, exported).check_reads(files_read_by(work / name))
        except BenchError as error:
            raise type(error)(f"Building {what} failed: {error}") from error
    has_edits = is_dirty(repository)
    has_same_files = commit == head_of(repository) and not has_edits
    is_one_commit = has_same_files and not base_tools and not new_tools
    return BuiltSides(work / "base", work / "new", commit, is_one_commit, has_edits)
