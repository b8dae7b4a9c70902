"""Files that a user may edit at any moment, and that a step therefore reads only as a copy."""

import shutil
from pathlib import Path

from iree_bench.errors import BenchError
from iree_bench.files import file_digest
from iree_bench.steps.cache.entries import HeldFile, Key, held
from iree_bench.steps.context import Context

_FOLDER = "file"


def snapshot(context: Context, path: Path) -> HeldFile:
    """A copy of a user's file under its own name, in a folder that is named by its bytes."""
    digest = digest_of_user_file(context, path)

    def produce(folder: Path) -> None:
        (folder / _FOLDER).mkdir()
        copy = shutil.copyfile(path, folder / _FOLDER / path.name)
        check_unchanged(path, file_digest(copy), digest)

    key = Key("file", {"name": path.name, "bytes": digest})
    return held(context.store.run(key, produce, cached=False), f"{_FOLDER}/{path.name}")


def digest_of_user_file(context: Context, path: Path) -> str:
    context.user_files.add(path)
    try:
        return context.memo.digest(path)
    except FileNotFoundError as error:
        raise BenchError(f"{path} does not exist. Put it back, or correct the suite.") from error


def check_unchanged(path: Path | str, digest_of_copy: str, digest_in_key: str) -> None:
    if digest_of_copy != digest_in_key:
        raise BenchError(f"{path} changed while it was being read. Build again.")
