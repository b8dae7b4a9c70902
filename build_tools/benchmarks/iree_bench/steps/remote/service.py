"""A server that a build can do without: it is waited for only so long, and given up only once."""

import threading
import time
from collections.abc import Callable
from concurrent import futures
from typing import TypeVar

from iree_bench.processes import raise_if_stopping
from iree_bench.steps.console import Console
from iree_bench.steps.remote.options import TIMEOUT_VARIABLE, patience_s

T = TypeVar("T")

_POLL_S = 0.1
# A transfer that is slower than this counts as stalled.
_MIN_BYTES_PER_S = 200_000


class UnavailableError(Exception):
    """The server is of no more use to this build. The text, cause and remedy, holds no secret."""


class Service:
    def __init__(self, name: str, console: Console) -> None:
        self._name = name
        self.patience_s = patience_s()
        self._console = console
        self._given_up = threading.Event()

    @property
    def is_given_up(self) -> bool:
        return self._given_up.is_set()

    def give_up(self, error: UnavailableError) -> None:
        """End the waits of every thread, and refuse all further calls."""
        self._console.warn(f"This build goes on without {self._name}. {error}", topic=self._name)
        self._given_up.set()

    def time_for(self, size: int) -> float:
        """How long a request that moves `size` bytes may take."""
        return self.patience_s + size / _MIN_BYTES_PER_S

    def call(
        self,
        request: Callable[[], T],
        *,
        size: int = 0,
        is_alive: Callable[[], bool] = lambda: False,
    ) -> T:
        """Wait for a request. Each time that patience runs out, `is_alive` can renew it.

        The request has a thread of its own, which is left behind when the wait ends early: neither
        Ctrl-C nor a time limit can interrupt native code. So it must not write to our folders.
        """
        self._check()
        outcome: futures.Future[T] = futures.Future()

        def run() -> None:
            try:
                outcome.set_result(request())
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        limit_s = self.time_for(size)
        deadline = time.monotonic() + limit_s
        while not futures.wait([outcome], _POLL_S).done:
            self._check()
            if time.monotonic() > deadline:
                if not is_alive():
                    raise UnavailableError(
                        f"It gave no answer in {limit_s:.0f} s. Check the server, or raise "
                        f"{TIMEOUT_VARIABLE}."
                    )
                deadline = time.monotonic() + limit_s
        return outcome.result()

    def pause(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self._check()
            time.sleep(_POLL_S)

    def _check(self) -> None:
        raise_if_stopping()
        if self.is_given_up:
            raise UnavailableError
