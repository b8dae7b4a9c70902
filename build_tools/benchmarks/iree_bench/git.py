"""Asking git. Nothing here touches a working tree or its index."""

import tempfile
from contextlib import suppress
from pathlib import Path

from iree_bench import processes
from iree_bench.errors import BenchError, InputError

_GIT_TIMEOUT_S = 1800
_SUBMODULE_MODE = "160000"


def head_of(folder: Path) -> str:
    """The commit that is checked out around `folder`, if there is one."""
    with suppress(BenchError):
        return _git(folder, ["rev-parse", "HEAD"], "")
    return ""


def date_of(folder: Path, commit: str) -> str:
    """When a commit landed, in ISO 8601. It is empty if git does not know it around `folder`."""
    with suppress(BenchError):
        query = ["log", "-1", "--no-show-signature", "--format=%cI", "--end-of-options", commit]
        return _git(folder, [*query, "--"], "") if commit else ""
    return ""


def is_dirty(folder: Path, *, new_files: bool = True) -> bool:
    """Whether the working tree around `folder` has changes, or new files that git sees."""
    query = ["status", "--porcelain", *["--untracked-files=no"] * (not new_files)]
    with suppress(BenchError):
        return bool(_git(folder, query, "", {"GIT_OPTIONAL_LOCKS": "0"}))
    return False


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


def is_ignored(file: Path) -> bool:
    command = ["git", "-C", str(file.parent), "check-ignore", "--quiet", "--", file.name]
    return processes.run(command, timeout_s=_GIT_TIMEOUT_S).ok


def export_revision(repository: Path, commit: str, folder: Path) -> None:
    """Write a commit's files, through the user's filters (Git LFS), with an index of our own."""
    folder.mkdir(parents=True, exist_ok=True)
    remedy = f"Fetch the commit {commit[:12]} into {repository}."
    with tempfile.TemporaryDirectory() as scratch:
        env = {"GIT_INDEX_FILE": f"{scratch}/index"}
        _git(repository, ["read-tree", commit], remedy, env)
        _git(repository, ["checkout-index", "--all", "--force", f"--prefix={folder}/"], remedy, env)
        listing = _git(repository, ["ls-files", "--stage", "-z"], remedy, env)
    for line in listing.split("\0"):
        details, _, path = line.partition("\t")
        if details.startswith(_SUBMODULE_MODE) and (repository / path / ".git").exists():
            export_revision(repository / path, details.split()[1], folder / path)


def _git(folder: Path, arguments: list[str], remedy: str, env: dict[str, str] | None = None) -> str:
    finished = processes.run(["git", "-C", folder, *arguments], timeout_s=_GIT_TIMEOUT_S, env=env)
    if not finished.ok:
        raise InputError(f"`git {arguments[0]}` failed in {folder}: {finished.last_line}\n{remedy}")
    return finished.stdout.strip()
