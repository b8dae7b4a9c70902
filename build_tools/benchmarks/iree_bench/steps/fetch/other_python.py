"""What a script's own Python has installed."""

import json
import shlex
from typing import NamedTuple

from packaging.utils import canonicalize_name

from iree_bench import processes
from iree_bench.errors import BenchError

_TIMEOUT_S = 120
_QUESTION = """\
import json, sys
from importlib import metadata
if sys.version_info < (3, 9):
    sys.exit("it is older than 3.9")
packages = [[d.metadata["Name"] or "", d.version] for d in metadata.distributions()]
print("\\n" + json.dumps([sys.version.split()[0], packages]))
"""


class OtherPython(NamedTuple):
    path: str
    version: str
    packages: dict[str, str]

    def version_of(self, package: str) -> str:
        name = canonicalize_name(package)
        if version := self.packages.get(name) or self.packages.get(f"{name}-cpu"):
            return version
        command = shlex.join([self.path, "-m", "pip", "install", package])
        raise BenchError(f"The script needs {package}, which its PYTHON lacks. Run: {command}")


def ask_python(path: str) -> OtherPython:
    finished = processes.run([path, "-c", _QUESTION], timeout_s=_TIMEOUT_S)
    try:
        version, packages = json.loads(finished.stdout.rstrip().rpartition("\n")[2])
    except (ValueError, TypeError) as error:
        raise BenchError(
            f"PYTHON {path} does not work as Python 3.9 or later: {finished.last_line}\n"
            "Name the program in an environment, such as env/bin/python."
        ) from error
    # Of two with one name, Python imports the first.
    return OtherPython(path, version, {canonicalize_name(n): v for n, v in reversed(packages)})
