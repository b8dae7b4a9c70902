"""Asking git. Nothing here touches a working tree or its index."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from iree_bench import processes
from iree_bench.errors import BenchError, InputError, raise_if_disk_is_full
from iree_bench.files import bytes_digest

_GIT_TIMEOUT_S = 1800
_SUBMODULE_MODE = "160000"


class Commit(NamedTuple):
    hash: str
    subject: str


def head_of(folder: Path) -> str:
    """The commit that is checked out around `folder`, if there is one."""
    return _answer(folder, ["rev-parse", "HEAD"])


def date_of(folder: Path, commit: str) -> str:
    """When a commit landed, in ISO 8601. It is empty if git does not know it around `folder`."""
    query = ["log", "-1", "--no-show-signature", "--format=%cI", "--end-of-options", commit]
    return _answer(folder, [*query, "--"]) if commit else ""


def is_dirty(folder: Path, *, new_files: bool = True) -> bool:
    """Whether the working tree around `folder` has changes, or new files that git sees."""
    query = ["status", "--porcelain"]
    if not new_files:
        query.append("--untracked-files=no")
    return bool(_answer(folder, query, {"GIT_OPTIONAL_LOCKS": "0"}))


def repository_of(folder: Path) -> Path:
    remedy = "Run this in a git checkout."
    return Path(_git(folder, ["rev-parse", "--show-toplevel"], remedy)).resolve()


def merge_base(repository: Path, revision: str) -> str:
    """What has landed on the base since the change branched off is not the change's doing."""
    remedy = (
        f'Is "{revision}" the right --base? In a shallow clone, first fetch its history: '
        "git fetch --unshallow origin"
    )
    return _git(repository, ["merge-base", "--end-of-options", revision, "HEAD"], remedy)


def commits_between(repository: Path, first: str, last: str) -> list[Commit]:
    """Both ends and what lies between, the oldest first. A merge stands for all that it brings."""
    oldest, newest = (_commit_named(repository, name) for name in (first, last))
    span = f"{oldest}..{newest}"
    descendants = set(_git(repository, ["rev-list", "--ancestry-path", span, "--"], "").split())
    if oldest == newest:
        raise InputError(f"{first} and {last} are the same commit. Give the older and the newer.")
    if not descendants:
        raise InputError(
            f"{first} is not an ancestor of {last}. Give the older commit first. If they are on "
            f"two branches, start from: git merge-base {first} {last}"
        )
    line = _log(repository, "--first-parent", "--reverse", span)
    return _log(repository, "-1", oldest) + [each for each in line if each.hash in descendants]


def _commit_named(repository: Path, name: str) -> str:
    query = ["rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"]
    if commit := _answer(repository, query):
        return commit
    raise InputError(
        f'"{name}" is not a commit of {repository}. Check the name. In a shallow clone, '
        "first fetch the history: git fetch --unshallow origin"
    )


def _log(repository: Path, *arguments: str) -> list[Commit]:
    query = ["log", "--no-show-signature", "--format=%H %s", *arguments, "--"]
    lines = _git(repository, query, "").split("\n")
    return [Commit(*line.partition(" ")[::2]) for line in lines]


def is_ignored(file: Path) -> bool:
    return bool(_answer(file.parent, ["check-ignore", "--", file.name]))


def export_revision(repository: Path, commit: str, folder: Path) -> None:
    """Write a commit's files, through the user's filters (Git LFS), with an index of our own."""
    folder.mkdir(parents=True, exist_ok=True)
    remedy = f"Fetch the commit {commit[:12]} into {repository}."
    with tempfile.TemporaryDirectory() as scratch, _filling(folder):
        env = {"GIT_INDEX_FILE": f"{scratch}/index"}
        _git(repository, ["read-tree", commit], remedy, env)
        _git(repository, ["checkout-index", "--all", "--force", f"--prefix={folder}/"], remedy, env)
        for path, pinned in _submodules(repository, env):
            export_revision(repository / path, pinned, folder / path)


def update_copy(repository: Path, commit: str, folder: Path, indexes: Path) -> None:
    """Like `export_revision`, but only files that differ are written, so a build is incremental.

    `indexes` is a folder that remembers what the copy holds. One process at a time may use it.
    """
    for made in (folder, indexes):
        made.mkdir(parents=True, exist_ok=True)
    index = indexes / bytes_digest(bytes(folder))[:16]
    index.with_suffix(".lock").unlink(missing_ok=True)  # That of a process which was killed.
    env = {"GIT_INDEX_FILE": str(index), "GIT_WORK_TREE": str(folder)}
    update = ["read-tree", "--reset", "-u", "--no-recurse-submodules", "--no-sparse-checkout"]
    remedy = f"Fetch the commit {commit[:12]} into {repository}."
    with _filling(folder):
        _git(repository, [*update, commit], remedy, env)
    for path, pinned in _submodules(repository, env):
        update_copy(repository / path, pinned, folder / path, indexes)


@contextmanager
def _filling(folder: Path) -> Iterator[None]:
    """On a full disk, git says only that it is unable to write a file."""
    try:
        yield
    except InputError:
        raise_if_disk_is_full(folder)
        raise


def _submodules(repository: Path, env: dict[str, str]) -> Iterator[tuple[str, str]]:
    """The path and commit of each in the index, if the user has it."""
    for line in _git(repository, ["ls-files", "--stage", "-z"], "", env).split("\0"):
        details, _, path = line.partition("\t")
        if details.startswith(_SUBMODULE_MODE) and (repository / path / ".git").exists():
            yield path, details.split()[1]


def _answer(folder: Path, query: list[str], env: dict[str, str] | None = None) -> str:
    """Empty if git is missing, or says no."""
    with suppress(BenchError):
        return _git(folder, query, "", env)
    return ""


def _git(folder: Path, arguments: list[str], remedy: str, env: dict[str, str] | None = None) -> str:
    finished = processes.run(["git", "-C", folder, *arguments], timeout_s=_GIT_TIMEOUT_S, env=env)
    if not finished.ok:
        raise InputError(f"`git {arguments[0]}` failed in {folder}: {finished.last_line}\n{remedy}")
    return finished.stdout.strip()
