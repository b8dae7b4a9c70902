"""Running processes on a remote device: one script starts them, waits, and sends all back."""

import io
import math
import os
import re
import shlex
import tarfile
from collections.abc import Mapping, Sequence

from iree_bench.devices.base import Launch, Launched
from iree_bench.devices.link import COMMAND_TIMEOUT_S
from iree_bench.devices.session import Session
from iree_bench.devices.watching import launched_with
from iree_bench.errors import UnreachableError
from iree_bench.processes import Finished

# What `supervise` in device.sh leaves beside a launch's own folder.
_RECORDS = ("leader", "status", "stdout", "stderr", "started", "ended", "timed-out", "memory")
_SHORTEST_S = 0.001
_PIECE_CHARACTERS = 16_000


def run_launches(
    session: Session, launches: Sequence[Launch], turns: tuple[str, float] | None = None
) -> list[Launched]:
    """`turns` are the file and the seconds of `Device.take_turns`."""
    folder = f"{session.folder}/launch-{os.urandom(4).hex()}"
    lines, wanted = [f"mkdir {shlex.quote(folder)} || exit"], []
    for number, launch in enumerate(launches):
        lines += [f"{step} || exit" for step in _preparation(f"{folder}/{number}", launch)]
    for number, launch in enumerate(launches):
        lines.append(f"{_start(session, f'{folder}/{number}', launch)} || exit")
        names = [*_RECORDS, *(f"work/{name}" for name in launch.collect)]
        wanted += [f"{number}/{name}" for name in names]
    if turns:
        lines.append(shlex.join(["take_turns", folder, turns[0], f"{turns[1]:.3f}"]))
    lines += ["wait 2>/dev/null", shlex.join(["hand_over", folder, *wanted])]
    timeout_s = max(launch.timeout_s for launch in launches) + COMMAND_TIMEOUT_S
    archive = session.check("\n".join(lines), "run a tool", timeout_s).output

    records: list[dict[str, bytes]] = [{} for _ in launches]
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for member in tar:
            place, _, name = member.name.partition("/")
            if content := tar.extractfile(member):
                records[int(place)][name] = content.read()
    if not all(files.get("status") or "timed-out" in files for files in records):
        raise UnreachableError(
            f"A launch on {session.link.name} left no exit status. Check that {session.root} "
            "there has free space, and that the device is not out of memory."
        )
    return [_launched(files) for files in records]


def _preparation(folder: str, launch: Launch) -> list[str]:
    steps = [["mkdir", folder, f"{folder}/work"]]
    steps += [["ln", "-s", file, f"{folder}/work/{name}"] for name, file in launch.links.items()]
    for name, text in launch.texts.items():
        pieces = (
            text[at : at + _PIECE_CHARACTERS] for at in range(0, len(text), _PIECE_CHARACTERS)
        )
        steps.append(["write", f"{folder}/work/{name}", *pieces])
    return [shlex.join(step) for step in steps]


def _start(session: Session, folder: str, launch: Launch) -> str:
    words = ["start", folder, str(math.ceil(launch.timeout_s))]
    words.append("yes" if launch.watch_memory else "no")
    if launch.env:
        words += ["env", *(f"{name}={value}" for name, value in launch.env.items())]
    if launch.cores:
        # toybox takes no list of cores, and no 0x.
        words += ["taskset", f"{sum(1 << core for core in set(launch.cores)):x}"]
    words += ["sh", "-c", '. "$0"; become "$@"', f"{session.folder}/device.sh"]
    return shlex.join([*words, *launch.command])


def _launched(files: Mapping[str, bytes]) -> Launched:
    def text(name: str) -> str:
        return files.get(name, b"").decode(errors="replace")

    timed_out = not text("status")
    status = int(text("status") or 137)
    finished = Finished(
        # A shell reports a signal as 128 + N.
        status=128 - status if 128 < status < 160 else status,
        stdout=text("stdout"),
        stderr=text("stderr"),
        timed_out=timed_out,
        wall_s=_elapsed(text("started"), text("timed-out" if timed_out else "ended")),
    )
    written = {name[5:]: content for name, content in files.items() if name.startswith("work/")}
    return launched_with(finished, written, text("memory"))


def _elapsed(start: str, end: str) -> float:
    """By the finest clock that worked. A `date` without %N prints no fraction."""
    starts, ends = (re.findall(r"\d+\.\d+", text.replace(",", ".")) for text in (start, end))
    spans = [float(last) - float(first) for first, last in zip(starts, ends, strict=False)]
    return max([_SHORTEST_S, *spans[-1:]])
