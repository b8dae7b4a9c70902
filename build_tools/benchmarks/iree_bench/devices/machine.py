"""Facts about a machine, from the files of /proc and /sys, however they were read."""

import re
from collections.abc import Iterable, Mapping

from iree_bench.results.machine import Machine as Machine
from iree_bench.results.machine import differences as differences
from iree_bench.toolchain.cpu import architecture_in, cpuinfo_field

CPU_FOLDER = "/sys/devices/system/cpu"
# The files that `describe_machine` reads, as shell patterns.
FACT_FILES = (
    "/proc/cpuinfo",
    "/proc/meminfo",
    f"{CPU_FOLDER}/cpu[0-9]*/cpu_capacity",
    f"{CPU_FOLDER}/cpu[0-9]*/cpufreq/cpuinfo_max_freq",
    f"{CPU_FOLDER}/cpu[0-9]*/cpufreq/scaling_governor",
    f"{CPU_FOLDER}/cpu[0-9]*/topology/thread_siblings_list",
)
# A desktop CPU's best cores are a few percent faster than the rest, and are no cluster.
_CLUSTER_STEP = 1.08


def describe_machine(
    files: Mapping[str, str],
    cores: Iterable[int],
    *,
    architecture: str,
    system: str,
    model: str = "",
) -> Machine:
    """`files` maps the paths that match FACT_FILES to their text; `cores` are those we may use."""
    cpuinfo = files.get("/proc/cpuinfo", "")
    memory = re.search(r"MemTotal:\s*(\d+)", files.get("/proc/meminfo", ""))
    known = architecture_in(architecture)
    return Machine(
        model=model,
        system=system,
        architecture=known.name if known else architecture,
        cpu=cpuinfo_field(cpuinfo, "model name", "Hardware", "uarch"),
        cpu_features=cpuinfo_field(cpuinfo, "flags", "Features").split(),
        clusters=_clusters(files, sorted(cores)),
        governors=sorted({text.strip() for path, text in files.items() if "governor" in path}),
        memory_bytes=int(memory[1]) * 1024 if memory else 0,
    )


def _clusters(files: Mapping[str, str], cores: list[int]) -> list[list[int]]:
    def number(core: int, name: str) -> int | None:
        match = re.match(r"\d+", files.get(f"{CPU_FOLDER}/cpu{core}/{name}", ""))
        return int(match[0]) if match else None

    speeds = dict.fromkeys(cores, 1)
    for name in ("cpufreq/cpuinfo_max_freq", "cpu_capacity"):  # The later is the better measure.
        values = {core: number(core, name) or 0 for core in cores}
        if all(values.values()) and len(set(values.values())) > 1:
            speeds = values
    clusters: list[list[int]] = []
    for core in sorted(cores, key=lambda core: speeds[core]):
        if not clusters or speeds[core] > speeds[clusters[-1][-1]] * _CLUSTER_STEP:
            clusters.append([])
        clusters[-1].append(core)

    def is_first_thread(core: int) -> bool:
        return number(core, "topology/thread_siblings_list") in (None, core)

    return [sorted(cluster, key=is_first_thread) for cluster in clusters]
