"""A network with nothing but loopback, for Tracy, which broadcasts whatever its settings."""

import contextlib

from tests.rigs import require_program, require_success


@contextlib.contextmanager
def loopback_only():
    """Yield an argv prefix. Each use makes a new network, so wrap both ends in one command.

    The command keeps its user id, and what it leaves running ends with it.
    """
    prefix = [
        str(require_program("bwrap")),
        *("--unshare-user", "--unshare-net", "--unshare-pid", "--die-with-parent"),
        *("--dev-bind", "/", "/", "--proc", "/proc", "--"),
    ]
    require_success([*prefix, "true"], "user and network namespaces")
    yield prefix
