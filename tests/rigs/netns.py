"""A network with nothing but loopback, for Tracy, which broadcasts whatever its settings."""

import contextlib

from tests.rigs import require_program, require_success


@contextlib.contextmanager
def loopback_only():
    """Yield an argv prefix. Each use makes a new network, so wrap both ends in one command.

    What the command leaves running ends with it. It may start the sshd rig: unlike bwrap, unshare
    leaves a /proc under which further pid namespaces can be made.
    """
    prefix = [
        *("setpriv", "--pdeathsig", "KILL"),
        *(
            str(require_program("unshare")),
            "--map-root-user",
            "--net",
            "--pid",
            "--kill-child",
            "--mount-proc",
        ),
        *("sh", "-c", '"$0" link set lo up || exit; "$@"; exit', str(require_program("ip"))),
    ]
    require_success([*prefix, "true"], "user and network namespaces")
    yield prefix
