"""Checking that the build of a commit's copy took nothing newer from the working tree."""

import filecmp
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from iree_bench.errors import InputError
from iree_bench.text import some_of
from iree_bench.tree.manifest import USER_FILES_FILE


class Export(NamedTuple):
    repository: Path
    folder: Path  # Holds the files of one of its commits.

    def version_of(self, file: Path) -> Path:
        """The commit's version of a file of the working tree. Without one, the file itself."""
        for form in (file.parent.resolve() / file.name, file.resolve()):
            if form.is_relative_to(self.repository):
                own = self.folder / form.relative_to(self.repository)
                if own.is_file():
                    return own
        return file

    def check_reads(self, paths: Iterable[Path]) -> None:
        """An absolute path or link leads out of the copy, and hides a change to that file."""
        reached = {form for path in paths for form in (path, path.resolve())}
        inside = (path for path in reached if path.is_relative_to(self.repository))
        names = (path.relative_to(self.repository) for path in inside)
        if changed := sorted(str(name) for name in names if self._differs(name)):
            raise InputError(
                f"It read the working tree's {some_of(changed)} in place of its own, through an "
                "absolute path or link. Make that relative, in a change that leaves the file alone."
            )

    def _differs(self, name: Path) -> bool:
        """A file that git does not hold is rightly the same for every commit."""
        own = self.folder / name
        return own.is_file() and not filecmp.cmp(own, self.repository / name, shallow=False)


def files_read_by(build_dir: Path) -> list[Path]:
    """The user's files. A target that builds no suite reads none."""
    record = build_dir / USER_FILES_FILE
    names = record.read_bytes().split(b"\0") if record.exists() else []
    return [Path(os.fsdecode(name)) for name in names if name]
