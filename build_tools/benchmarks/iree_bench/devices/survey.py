"""Reading /proc and /sys on a remote device."""

import re
from collections.abc import Iterable

from iree_bench.devices.machine import CPU_FOLDER, FACT_FILES, Machine, describe_machine
from iree_bench.devices.session import Session

ADRENO_FOLDER = "/sys/class/kgsl/kgsl-3d0"
MALI_FOLDER = "/sys/devices/platform/*.mali"


def read_files(session: Session, patterns: Iterable[str], *, root: bool = False) -> dict[str, str]:
    """The text of each readable file that matches one of the shell patterns."""
    script = f"read_files {' '.join(patterns)}"
    answer = session.check(session.as_root(script) if root else script, "read its own state")
    _, *parts = re.split(r"==> (.*) <==\n", answer.text)
    texts = dict(zip(parts[::2], map(str.strip, parts[1::2]), strict=True))
    return {path: text for path, text in texts.items() if text}


def describe_remote(
    session: Session, *, architecture: str, system: str, model: str, allowed: str = ""
) -> Machine:
    """`allowed` lists the cores that we may use, such as 0-3,6, if that is not all of them."""
    online = f"{CPU_FOLDER}/online"
    files = read_files(session, [*FACT_FILES, online])
    cores = _cores_in(files.get(online, ""))
    if permitted := _cores_in(allowed):
        cores = (cores & permitted) or permitted
    return describe_machine(files, cores, architecture=architecture, system=system, model=model)


def _cores_in(ranges: str) -> set[int]:
    pairs = re.findall(r"(\d+)(?:-(\d+))?", ranges)
    return {core for first, last in pairs for core in range(int(first), int(last or first) + 1)}
