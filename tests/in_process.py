"""Calling a command's `main` here, as if in a new process. That saves starting Python."""

import contextlib
import gc
import os
import signal
import sys
import tempfile
from unittest import mock

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def call_main(main, argv, *, env, cwd=None):
    """Return the exit status, and both streams as one text. Only the main thread may call this."""
    _forget_earlier_calls()
    with tempfile.TemporaryFile() as log:
        with (
            mock.patch.dict(os.environ, env, clear=True),
            mock.patch.object(sys, "argv", [str(word) for word in argv]),
            mock.patch.object(tempfile, "tempdir", None),  # It remembers TMPDIR.
            # Click takes the program's name from `__main__` where that is in a package.
            mock.patch.object(sys.modules["__main__"], "__package__", None),
            contextlib.chdir(cwd or "."),
            _process_state_kept(),
            _output_in(log),
        ):
            try:
                status = main()
            except SystemExit as ending:
                status = ending.code
        _forget_earlier_calls()
        log.seek(0)
        return status or 0, log.read().decode()


def _forget_earlier_calls():
    """Empty each `functools.cache` of the package: tests change files between two commands."""
    for name, module in list(sys.modules.items()):
        if name.startswith("iree_bench."):
            for value in vars(module).values():
                if hasattr(type(value), "cache_clear"):
                    value.cache_clear()


@contextlib.contextmanager
def _process_state_kept():
    handlers = {number: signal.getsignal(number) for number in _SIGNALS}
    try:
        yield
    finally:
        gc.enable()
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def _output_in(log):
    """The descriptors too, for native libraries and for /dev/stdout."""
    with contextlib.ExitStack() as stack:
        for descriptor, name in ((1, "stdout"), (2, "stderr")):
            saved = os.dup(descriptor)
            stack.callback(os.close, saved)
            stack.callback(os.dup2, saved, descriptor)
            os.dup2(log.fileno(), descriptor)
            stream = os.fdopen(descriptor, "w", buffering=1, encoding="utf-8", closefd=False)
            stack.enter_context(mock.patch.object(sys, name, stack.enter_context(stream)))
        yield
