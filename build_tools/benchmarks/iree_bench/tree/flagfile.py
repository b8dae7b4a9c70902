"""Flagfiles: one `--flag=value` a line, never quoted."""

from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import quote

from iree_bench.errors import InputError
from iree_bench.text import decode
from iree_bench.toolchain.backends import CPU_DRIVERS, driver_of

FLAGFILE = "flagfile"
TOOL_FILE = "tool"


def check_runtime_flag(flag: str) -> None:
    """Refuse what IREE's tools would refuse or misread in a flagfile."""
    _check_one_line(flag)
    if not flag.startswith("--"):
        raise InputError(f'"{flag}" is not a runtime flag. Write each as --name=value.')
    if flag.startswith("--benchmark_"):
        raise InputError(
            f"{flag} cannot stand in a flagfile: IREE's tools reject it there. Remove it; "
            "`iree-bench run` has --samples and --min-time."
        )


def render_flagfile(
    module: str, device: str, function: str, inputs: Iterable[str], runtime_flags: Iterable[str]
) -> str:
    # The runtime wants a module's dependencies before it, and calls into the last one.
    flags = list(runtime_flags)
    lines = [flag for flag in flags if flag.startswith("--module=")]
    lines += [f"--module={module}", f"--device={device}", f"--function={function}"]
    lines += [f"--input={value}" for value in inputs]
    lines += [flag for flag in flags if not flag.startswith("--module=")]
    for line in lines:
        _check_one_line(line)
    return "\n".join(lines) + "\n"


def render_baseline_flagfile(
    engine: str,
    threads: int | None,
    model: str,
    function: str,
    inputs: Iterable[str],
    side_files: Mapping[str, str],
    gpu_flags: Iterable[str] = (),
) -> str:
    lines = [f"--engine={engine}", *([f"--threads={threads}"] if threads else []), *gpu_flags]
    lines += [f"--module={model}", f"--function={function}"]
    lines += [f"--input={value}" for value in inputs]
    # Quoted, a name can neither hold an = nor start like a path.
    lines += [f"--parameters={quote(name, safe='')}={path}" for name, path in side_files.items()]
    for line in lines:
        _check_one_line(line)
    return "\n".join(lines) + "\n"


def parse_flagfile(content: bytes) -> list[str]:
    """The flags, whatever editor saved the file last."""
    lines = (line.strip() for line in decode(content).replace("\r", "\n").split("\n"))
    return [line for line in lines if line and not line.startswith(("#", "//"))]


def flag_values(flags: Iterable[str], name: str) -> list[str]:
    """The value of each `--name=value` or `-name=value`."""
    pairs = (flag[1:].removeprefix("-").partition("=") for flag in flags if flag.startswith("-"))
    return [value for key, _, value in pairs if key == name]


def threads_of(device: str, modes: Iterable[str], flags: Sequence[str]) -> int | None:
    """How many CPU threads do a case's work, if it says."""
    if driver_of(device) not in CPU_DRIVERS:
        return None
    if driver_of(device) == "local-sync":
        return 1
    if cores := cores_named_by(flags):
        return len(cores)
    counts = [mode.removesuffix("-thread") for mode in modes if mode.endswith("-thread")]
    counts += flag_values(flags, "task_topology_max_group_count")
    counts += flag_values(flags, "task_topology_group_count")
    return next((int(n) for n in reversed(counts) if n.isdecimal() and int(n)), None)


def cores_named_by(flags: Iterable[str]) -> list[int]:
    """Those that the flags give IREE's workers, one for each."""
    ids = ",".join(flag_values(flags, "task_topology_cpu_ids")).split(",")
    return [int(core) for core in ids if core.isdecimal()]


def file_named_by(flag: str) -> str | None:
    """The file that a runtime flag makes the tool read. It always ends the flag."""
    name, _, value = flag.removeprefix("--").partition("=")
    if name in ("module", "flagfile"):
        return value
    if name == "parameters":
        return split_scope(value)[1]
    if name == "executable_plugin":
        return value.removeprefix("embedded:")
    if name in ("input", "expected_output") and "@" in value:
        return value.partition("@")[2]
    return None


def split_scope(archive: str) -> tuple[str, str]:
    """The scope and the file in a value of --parameters. No scope starts like a path."""
    scope, has_scope, file = archive.partition("=")
    return (
        (scope, file) if has_scope and not scope.startswith(("/", "./", "../")) else ("", archive)
    )


def _check_one_line(flag: str) -> None:
    if "\n" in flag or "\r" in flag or "\0" in flag:
        raise InputError(f"{flag!r} has a line break, and would become two flags. Remove it.")
