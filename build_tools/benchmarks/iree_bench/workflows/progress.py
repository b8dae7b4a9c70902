"""How a workflow tells its caller what it is doing."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

T = TypeVar("T")

Say = Callable[[str], None]
# It is given the number of items, and yields a function to call with each finished one.
Progress = Callable[[int], AbstractContextManager[Callable[[T], None]]]


def to_stderr(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


@contextmanager
def no_progress(_total: int) -> Iterator[Callable[[object], None]]:
    yield lambda _item: None
