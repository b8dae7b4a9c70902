"""How one process of the tool serves many launches: `TOOL --serve=PIPE`.

Each line of its input is a launch. Once that is done it writes a byte into the pipe. A launch that
fails ends the process, just as it would end a process of its own.
"""

import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

SERVE = "--serve="


def request_line(folder: Path, arguments: Sequence[str]) -> bytes:
    return json.dumps([str(folder), arguments]).encode() + b"\n"


def serve(replies: Path, launch: Callable[[list[str]], object]) -> None:
    with replies.open("wb", buffering=0) as pipe:
        for line in sys.stdin.buffer:
            folder, arguments = json.loads(line)
            os.chdir(folder)
            launch(arguments)
            pipe.write(b".")
