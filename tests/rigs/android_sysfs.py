"""What a phone's kernel says about its hardware, as {path: text}."""

CPU_FEATURES = "fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp asimdrdm asimddp"

# From little to prime: highest frequency in kHz, scheduler capacity, ARM's part number.
CORE_KINDS = [(1785600, 378, "0xd05"), (2419200, 871, "0xd0b"), (2841600, 1024, "0xd0d")]
LOWEST_CPU_KHZ = 300000

CPUINFO_ENTRY = """processor\t: {number}
BogoMIPS\t: 38.40
Features\t: {features}
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x1
CPU part\t: {part}
CPU revision\t: 0
"""

GPU_NAMES = {"adreno": "Adreno (TM) 640", "mali": "Mali-G78"}
GPU_FILES = {
    "adreno": {
        f"/sys/class/kgsl/kgsl-3d0/{name}": value
        for name, value in {
            "gpu_model": "Adreno640v2",
            "force_clk_on": 0,
            "idle_timer": 80,
            "num_pwrlevels": 4,
            "min_pwrlevel": 3,
            "max_pwrlevel": 0,
            "gpu_available_frequencies": "585000000 427000000 345000000 257000000",
            "devfreq/available_frequencies": "585000000 427000000 345000000 257000000",
            "devfreq/available_governors": "msm-adreno-tz userspace powersave performance",
            "devfreq/governor": "msm-adreno-tz",
            "devfreq/cur_freq": 257000000,
            "devfreq/min_freq": 257000000,
            "devfreq/max_freq": 585000000,
        }.items()
    },
    # The driver lists every policy and brackets the current one.
    "mali": {"/sys/devices/platform/1c500000.mali/power_policy": "[coarse_demand] always_on"},
}


def cpuinfo(clusters, features):
    return "\n".join(
        CPUINFO_ENTRY.format(number=number, features=features, part=CORE_KINDS[cluster][2])
        for cluster, numbers in _cores_by_cluster(clusters)
        for number in numbers
    )


def sysfs_files(clusters, gpu, thermal_zones):
    return _cpu_files(clusters) | (GPU_FILES[gpu] if gpu else {}) | _thermal_files(thermal_zones)


def _cores_by_cluster(clusters):
    for cluster, size in enumerate(clusters):
        first = sum(clusters[:cluster])
        yield cluster, range(first, first + size)


def _cpu_files(clusters):
    files = dict.fromkeys(("online", "present", "possible"), f"0-{sum(clusters) - 1}")
    fastest_capacity = CORE_KINDS[len(clusters) - 1][1]
    for cluster, numbers in _cores_by_cluster(clusters):
        highest_khz, capacity, _ = CORE_KINDS[cluster]
        core_files = {
            "online": 1,
            "cpu_capacity": capacity * 1024 // fastest_capacity,
            "topology/physical_package_id": cluster,
            "topology/cluster_id": cluster,
            "cpufreq/related_cpus": " ".join(map(str, numbers)),
            "cpufreq/cpuinfo_min_freq": LOWEST_CPU_KHZ,
            "cpufreq/cpuinfo_max_freq": highest_khz,
            "cpufreq/scaling_min_freq": LOWEST_CPU_KHZ,
            "cpufreq/scaling_max_freq": highest_khz,
            "cpufreq/scaling_cur_freq": highest_khz,
            "cpufreq/scaling_governor": "schedutil",
            "cpufreq/scaling_available_governors": "userspace powersave performance schedutil",
        }
        for number in numbers:
            files |= {f"cpu{number}/{name}": value for name, value in core_files.items()}
            # Without this, IREE's local-task driver finds no usable core.
            files[f"cpu{number}/topology/core_cpus_list"] = number
    return {f"/sys/devices/system/cpu/{name}": value for name, value in files.items()}


def _thermal_files(thermal_zones):
    files = {}
    for number, (kind, celsius) in enumerate(thermal_zones.items()):
        files[f"/sys/class/thermal/thermal_zone{number}/type"] = kind
        files[f"/sys/class/thermal/thermal_zone{number}/temp"] = round(celsius * 1000)
    return files
