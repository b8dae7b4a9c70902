"""Keeping the measurements that a new run would write over."""

import itertools
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from iree_bench.errors import InputError
from iree_bench.files import check_writable, is_stream, staged
from iree_bench.results.runs import read_results
from iree_bench.text import count


@contextmanager
def keeping_earlier(output: Path, say: Callable[[str], None]) -> Iterator[None]:
    """A copy of the file stays beside it, unless every case in it was measured again."""
    earlier = _measured_in(output)
    is_other_file = earlier is None and _has_content(output)
    if not earlier and not is_other_file:
        yield
        return
    copy = back_up(output)
    try:
        yield
    finally:
        now = _measured_in(output)
        if is_other_file and now is not None:
            say(f"{output} was no results file. It is kept as {copy}.")
        elif dropped := (earlier or set()) - (now or set()):
            say(f"{output} had {count(len(dropped), 'more measured case')}. It is kept as {copy}.")
        else:
            copy.unlink()


def check_report_files(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Raise unless each has a file of its own. Ask before measuring, and not an hour later."""
    taken = {path.resolve(): "is one of the inputs" for path in inputs}
    for output in filter(None, outputs):
        if output.resolve() in taken and not is_stream(output):
            raise InputError(f"{output} {taken[output.resolve()]}. Choose another file.")
        taken[output.resolve()] = "is given for two reports, and one would replace the other"
        _check_report_file(output)


def _check_report_file(path: Path) -> None:
    """Raise unless a report can be written there. Keep a copy of any measurements in its way."""
    check_writable(path)
    if _measured_in(path):
        print(f"{path} holds measured results. It is kept as {back_up(path)}.", file=sys.stderr)


def back_up(file: Path) -> Path:
    names = (file.with_name(f"{file.name}.{number}.bak") for number in itertools.count(1))
    copy = next(name for name in names if not name.exists())
    with staged(copy) as temporary:
        shutil.copyfile(file, temporary)
    return copy


def _has_content(file: Path) -> bool:
    return not is_stream(file) and file.is_file() and file.stat().st_size > 0


def _measured_in(file: Path) -> set[str] | None:
    """None if it is no results file."""
    if not _has_content(file):  # Reading a pipe would wait for ever.
        return None
    with suppress(InputError):
        return {case.id for case in read_results(file).cases if case.status == "ok"}
    return None
