"""Which cores a case runs on, from its mode and the machine's own topology."""

import itertools
from collections.abc import Callable

from iree_bench.results.machine import Machine
from iree_bench.timing.cases import Case, CaseError
from iree_bench.toolchain.backends import driver_of
from iree_bench.toolchain.tools import BENCHMARK_TOOL, RUN_TOOL
from iree_bench.tree.flagfile import flag_values

_GROUP_COUNT = "task_topology_group_count"


def cores_for(
    case: Case,
    machine: Machine,
    choose: Callable[[tuple[int, ...], int], list[int]] = lambda cores, count: [*cores[-count:]],
) -> list[int]:
    """The cores to pin to, or none to leave it to the system. `choose` picks among equal ones."""
    little, *bigger = machine.clusters or [[]]
    if case.own_cores:
        return sorted(set(case.own_cores))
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
    if not case.threads or case.threads >= len(allowed):
        return sorted(allowed)
    # The last are the fastest, and the furthest from core 0, which takes most interrupts.
    slowest = next(cluster for cluster in machine.clusters if allowed[-case.threads] in cluster)
    return sorted(choose(tuple(allowed[allowed.index(slowest[0]) :]), case.threads))


def with_pinned_workers(case: Case, cores: list[int]) -> list[str]:
    """The case's flags. IREE's workers ignore the process's affinity, so each is given its core."""
    has_workers = driver_of(case.device) == "local-task" and case.tool in (BENCHMARK_TOOL, RUN_TOOL)
    if not has_workers or not cores or case.own_cores:
        return case.flags
    count = ["", *flag_values(case.flags, _GROUP_COUNT)][-1]
    workers = int(count) if count.isdecimal() and int(count) else len(cores)
    ids = ",".join(map(str, itertools.islice(itertools.cycle(cores), workers)))
    others = [flag for flag in case.flags if not flag_values([flag], _GROUP_COUNT)]
    return [*others, f"--task_topology_cpu_ids={ids}"]
