"""The machine that a result comes from."""

import msgspec


class Machine(msgspec.Struct, frozen=True, kw_only=True):
    model: str = ""  # Of the phone or board.
    system: str = ""
    architecture: str = ""
    cpu: str = ""
    # As the kernel names them. Empty where they are not known, as under an emulator.
    cpu_features: list[str] = []
    # The cores by speed, the slowest first. Within a cluster, hyperthreads' twins come first.
    clusters: list[list[int]] = []
    governors: list[str] = []
    memory_bytes: int = 0
    gpus: list[str] = []
    launcher: list[str] = []

    @property
    def cores(self) -> list[int]:
        return [core for cluster in self.clusters for core in cluster]

    def __str__(self) -> str:
        cores = "+".join(str(len(cluster)) for cluster in self.clusters)
        parts = [self.model, self.cpu, self.architecture, cores and f"{cores} cores", *self.gpus]
        emulated = f", through {self.launcher[0].rpartition('/')[2]}" if self.launcher else ""
        return ", ".join(filter(None, parts)) + emulated


def differences(one: Machine, other: Machine) -> list[str]:
    """What makes two machines' timings unlike. A fact that either does not know is left out."""
    pairs = {
        "model": (one.model, other.model),
        "architecture": (one.architecture, other.architecture),
        "CPU": (one.cpu, other.cpu),
        "cores": (len(one.cores), len(other.cores)),
        "GPU": (", ".join(one.gpus), ", ".join(other.gpus)),
        "frequency governor": (", ".join(one.governors), ", ".join(other.governors)),
        "launcher": (" ".join(one.launcher) or "none", " ".join(other.launcher) or "none"),
    }
    return [f"{fact}: {a} and {b}" for fact, (a, b) in pairs.items() if a and b and a != b]
