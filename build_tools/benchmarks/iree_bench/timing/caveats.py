"""What a reader must know before trusting a case's time."""

from iree_bench.results.runs import Caveat
from iree_bench.text import count
from iree_bench.timing.admission import Entrant
from iree_bench.timing.staged import StagedCase

# A thread that computes all the time and gets less of its core than this is sharing it.
_OWN_CORE = 0.6
# Of the time. Linux counts it in steps of 10 ms, so a shorter contest counts as a second.
_MOST_STOLEN = 0.1


def spare_cores(staged: StagedCase) -> int:
    """How many cores would still be free while the case runs. Ask before and after timing it."""
    machine = staged.station.device.machine
    needed = min(staged.case.threads or 1, len(machine.cores))
    return staged.station.device.spare_cores() - needed


def about_the_host(stolen_s: float, seconds: float) -> dict[Caveat, str]:
    if (share := stolen_s / max(1, seconds)) <= _MOST_STOLEN:
        return {}
    return {
        "busy": f"This virtual machine's host took {share:.0%} of the time of the cores in use, so "
        "the times are too long, and noisy."
    }


def caveats_of(entrant: Entrant, spare: list[int]) -> dict[Caveat, str]:
    staged, trial = entrant.staged, entrant.trial
    caveats: dict[Caveat, str] = {}
    has_lost_its_core = staged.case.threads == 1 and trial.call.utilisation < _OWN_CORE
    if max(spare) < 0 or (min(spare) < 0 and has_lost_its_core):
        caveats["busy"] = "The machine was busy with other programs, so its times are too long."
    if text := _about_threads(staged):
        caveats["threads"] = text
    if trial.told.get("is_from_cache"):
        caveats["compile"] = (
            "The compile came from Inductor's cache. To time a first compile, set "
            "TORCHINDUCTOR_CACHE_DIR to an empty folder."
        )
    if (check := trial.verification) and check.unchecked:
        caveats["unchecked"] = f"The answer is unchecked. {check.unchecked}"
    elif check and check.remark:
        caveats["check"] = check.remark
    return caveats


def unlike_work(ours: Entrant, theirs: Entrant) -> tuple[str, ...]:
    """What could not be made equal between a case and its baseline, to stand beside their ratio."""
    if not theirs.case.is_baseline:
        return ()
    notes = [*ours.case.unlike_baselines, *theirs.trial.told.get("notes", ())]
    if not ours.staged.times_itself:
        notes.append("IREE's time is that of a whole process, and the baseline's that of a call.")
    places = [_threads_and_cores(each.staged) for each in (ours, theirs)]
    if ours.staged.threads and places[0] != places[1]:
        notes.append(f"IREE ran {places[0]}, and the baseline {places[1]}.")
    return tuple(notes)


def _threads_and_cores(staged: StagedCase) -> str:
    threads = count(staged.threads, "thread") if staged.threads else "its default threads"
    return f"{threads} on the cores {staged.cores}" if staged.cores else threads


def _about_threads(staged: StagedCase) -> str:
    threads, cores = staged.case.threads, len(staged.cores)
    counts = (mode.removesuffix("-thread") for mode in staged.case.name.modes)
    named = next((int(number) for number in counts if number.isdecimal()), threads)
    running = staged.threads
    if named and running and running != named and not staged.case.is_baseline:
        return (
            f"It is meant for {count(named, 'thread')}, but ran with {count(running, 'worker')}. "
            f"Give it DRIVER local-task and RUNTIME_FLAGS --task_topology_group_count={named}."
        )
    if running and 0 < cores < running:
        return f"Its {running} threads had only {count(cores, 'core')}, so they took turns."
    return ""
