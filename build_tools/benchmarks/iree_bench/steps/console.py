"""What a build prints while it runs, from any thread."""

import sys
import threading

from iree_bench.text import plain


class Console:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._said: set[str] = set()

    def say(self, text: str) -> None:
        with self._lock:
            print(plain(text), flush=True)

    def warn(self, text: str, topic: str = "") -> None:
        """Print a warning, once a build for each topic."""
        with self._lock:
            if (topic or text) not in self._said:
                self._said.add(topic or text)
                print(f"warning: {plain(text)}", file=sys.stderr, flush=True)
