"""Which cores a case runs on, from its mode and the machine's own topology."""

from iree_bench.results.machine import Machine
from iree_bench.timing.cases import Case, CaseError


def cores_for(case: Case, machine: Machine) -> list[int]:
    """The cores to pin to, or none to leave it to the system."""
    little, *bigger = machine.clusters or [[]]
    if "little-core" in case.name.modes:
        if not bigger:
            raise CaseError("it is for little cores, and this CPU's are all alike", "skipped")
        allowed = little
    elif "big-core" in case.name.modes:
        allowed = [core for cluster in bigger for core in cluster] or little
    elif case.threads:
        allowed = machine.cores
    else:
        return []
    # The last are the fastest, and the furthest from core 0, which takes most interrupts.
    return sorted(allowed[-case.threads :] if case.threads else allowed)
