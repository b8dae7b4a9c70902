"""Keeping the measurements that a new run would write over."""

import itertools
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from iree_bench.errors import InputError
from iree_bench.files import staged
from iree_bench.results.runs import read_results
from iree_bench.text import count


@contextmanager
def keeping_earlier(output: Path, say: Callable[[str], None]) -> Iterator[None]:
    """A copy of the file stays beside it, unless every case in it was measured again."""
    if not (earlier := _measured_in(output)):
        yield
        return
    names = (output.with_name(f"{output.name}.{number}.bak") for number in itertools.count(1))
    copy = next(name for name in names if not name.exists())
    with staged(copy) as temporary:
        shutil.copyfile(output, temporary)
    try:
        yield
    finally:
        if dropped := earlier - _measured_in(output):
            say(f"{output} had {count(len(dropped), 'more measured case')}. It is kept as {copy}.")
        else:
            copy.unlink()


def _measured_in(file: Path) -> set[str]:
    with suppress(InputError):
        return {case.id for case in read_results(file).cases if case.status == "ok"}
    return set()
