"""Work that takes long says what it is, how long it has run, and what ends it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from iree_bench.steps.console import Console
from iree_bench.workers.calling import WORKER_TIMEOUT_S

QUIET_S = 15.0
_LONGEST_PAUSE_S = 300.0  # Some CI services end a job that is silent for ten minutes.
WORKER_LIMIT = f"It is stopped after {WORKER_TIMEOUT_S} s; Ctrl-C keeps the finished work."

_console = Console()
# The work that this thread has begun and not ended, the innermost last.
_begun: ContextVar[list[threading.Event]] = ContextVar("begun")


@contextmanager
def working(what: str, limit: str = "") -> Iterator[None]:
    """Print "Still `what`" at doubling intervals. Of nested work, only the innermost speaks."""
    done, started, begun = threading.Event(), time.monotonic(), _begun.get([])

    def remind() -> None:
        pause_s = QUIET_S
        while not done.wait(pause_s):
            elapsed_s = time.monotonic() - started
            pause_s = min(elapsed_s, _LONGEST_PAUSE_S)
            if begun[-1] is done:
                _console.say(f"Still {what}, {elapsed_s:.0f} s so far. {limit}".rstrip())

    _begun.set(begun)
    reminder = threading.Thread(target=remind, daemon=True)
    begun.append(done)
    try:
        reminder.start()
        yield
    finally:
        done.set()
        if reminder.is_alive():
            reminder.join()
        begun.pop()
