"""Holding a remote device's CPU and GPU at their highest frequencies."""

import re
import shlex
from collections.abc import Mapping
from fnmatch import fnmatch

from iree_bench.devices.machine import CPU_FOLDER
from iree_bench.devices.session import Session
from iree_bench.devices.survey import ADRENO_FOLDER, MALI_FOLDER, read_files
from iree_bench.errors import UnreachableError

_BOOT_ID = "/proc/sys/kernel/random/boot_id"
_ADRENO_FREQUENCIES = f"{ADRENO_FOLDER}/devfreq/available_frequencies"
_MALI_CEILING = f"{MALI_FOLDER}/scaling_max_freq"

# The value for each file that exists. Where that is a pattern, it is the highest number in that
# file. A ceiling goes up before its floor, and they come down in the opposite order.
_CPU_SETTINGS = {f"{CPU_FOLDER}/cpu[0-9]*/cpufreq/scaling_governor": "performance"}
_GPU_SETTINGS = {
    f"{ADRENO_FOLDER}/force_clk_on": "1",
    f"{ADRENO_FOLDER}/idle_timer": "1000000",
    f"{ADRENO_FOLDER}/devfreq/governor": "performance",
    f"{ADRENO_FOLDER}/devfreq/max_freq": _ADRENO_FREQUENCIES,
    f"{ADRENO_FOLDER}/devfreq/min_freq": _ADRENO_FREQUENCIES,
    f"{ADRENO_FOLDER}/max_pwrlevel": "0",
    f"{ADRENO_FOLDER}/min_pwrlevel": "0",
    f"{MALI_FOLDER}/power_policy": "always_on",
    f"{MALI_FOLDER}/devfreq/*/governor": "performance",
    f"{MALI_FOLDER}/scaling_min_freq": _MALI_CEILING,
}


def pin_frequencies(session: Session, *, cpu: bool, gpu: bool) -> None:
    """The end of the session puts the values back, from a journal that is written first."""
    name = session.link.name
    if session.is_pinned_by_another:
        raise UnreachableError(
            f"Another run has pinned the frequencies of {name}. Wait for it to end, or restart "
            "the device."
        )
    patterns = [*_CPU_SETTINGS, *_GPU_SETTINGS, _ADRENO_FREQUENCIES, _MALI_CEILING, _BOOT_ID]
    current = read_files(session, patterns, root=True)
    pinned: dict[str, str] = {}
    for is_wanted, settings, option, what in (
        (cpu, _CPU_SETTINGS, "--pin-cpu-freq", "no CPU frequency governor"),
        (gpu, _GPU_SETTINGS, "--pin-gpu-freq", "no settings of an Adreno or Mali GPU"),
    ):
        values = _values_for(settings, current) if is_wanted else {}
        if is_wanted and not values:
            raise UnreachableError(f"There is {what} in /sys on {name}. Leave out {option}.")
        pinned |= values

    previous = {path: _chosen(current[path]) for path in reversed(pinned)}
    journal = (
        # A restart has put everything back already.
        f'[ "$(cat {_BOOT_ID} 2>/dev/null)" = {shlex.quote(current.get(_BOOT_ID, ""))} ] '
        f"|| exit 0\n{session.as_root(_writes(previous))}\n"
    )
    session.check(
        f'cd "$session" && printf %s {shlex.quote(journal)} >unpin.new && mv unpin.new unpin',
        "note its frequencies",
    )
    # If the session has ended meanwhile, its journal may have been replayed before these writes.
    script = f'({_writes(pinned)}) || exit\n[ -f "$session/open" ] || ({_writes(previous)})'
    reply = session.run(session.as_root(script))
    if reply.status:
        raise UnreachableError(
            f"Could not pin the frequencies of {name}: {reply.complaint}\n"
            "Leave out --pin-cpu-freq or --pin-gpu-freq."
        )


def _values_for(settings: Mapping[str, str], current: Mapping[str, str]) -> dict[str, str]:
    def highest(pattern: str) -> str:
        text = " ".join(text for path, text in current.items() if fnmatch(path, pattern))
        return max(re.findall(r"\d+", text), key=int, default="")

    return {
        path: value
        for pattern, setting in settings.items()
        for path in current
        if fnmatch(path, pattern) and (value := highest(setting) if "/" in setting else setting)
    }


def _chosen(text: str) -> str:
    """Mali lists every policy, with the current one in brackets."""
    match = re.search(r"\[(.*)\]", text)
    return match[1] if match else text


def _writes(values: Mapping[str, str]) -> str:
    """A script that tries every file, and fails if one that is still wrong has refused."""
    lines = [
        f"set_value {shlex.quote(path)} {shlex.quote(value)} || status=1"
        for path, value in values.items()
    ]
    return "\n".join(["status=0", *lines, "exit $status"])
