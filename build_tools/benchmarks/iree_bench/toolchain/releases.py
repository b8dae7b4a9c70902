"""IREE's releases: which ones the user's index has, and their tools beside the installed ones."""

import re
import sys
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from iree_bench import processes
from iree_bench.errors import InputError, UnreachableError
from iree_bench.text import some_of
from iree_bench.toolchain import tools
from iree_bench.toolchain.pins import Pin
from iree_bench.urls import redact

_PROGRAMS = {
    tools.COMPILER_WHEEL: (tools.COMPILER_FOLDER, (tools.COMPILER, "iree-opt")),
    tools.RUNTIME_WHEEL: (tools.RUNTIME_FOLDER, (tools.BENCHMARK_TOOL, tools.RUN_TOOL)),
}
_PIP_TIMEOUT_S = 3600
_NIGHTLY = re.compile(r".*rc\d{8}")
NIGHTLY_ADVICE = "for nightly releases, set PIP_FIND_LINKS=https://iree.dev/pip-release-links.html"

# It puts a pin's wheel into an empty folder, and returns the file.
WheelSource = Callable[[Pin, Path], Path]


def parse_release(text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        raise InputError(
            f'"{text}" is not a release of IREE. Write it as 3.14.0, or 3.15.0rc20260101.'
        ) from None


def pins_of_release(release: Version) -> list[Pin]:
    """A release such as 3.7.1 may patch only the compiler."""
    exact = SpecifierSet(f"=={release}")
    series = SpecifierSet(f">={release.major}.{release.minor}.0,<={release}")
    is_patch = release.micro and not release.is_prerelease
    return [
        Pin(tools.COMPILER_WHEEL, exact),
        Pin(tools.RUNTIME_WHEEL, series if is_patch else exact),
    ]


def available_releases() -> list[Version]:
    """Those with a compiler and a runtime for this machine, the oldest first."""
    compilers, runtimes = (
        {*versions_in_index(wheel), *filter(None, [_installed_version(wheel)])}
        for wheel in _PROGRAMS
    )
    return sorted(
        release
        for release in compilers
        if any(pins_of_release(release)[1].versions.filter(runtimes))
    )


def known_release(wanted: Version, available: list[Version], say: Callable[[str], None]) -> Version:
    """A stable release's compiler, and so a results file, names the nightly that it once was."""
    stable = Version(wanted.base_version)
    if wanted in available:
        return wanted
    if stable in available and _NIGHTLY.fullmatch(str(wanted)):
        say(f"warning: pip's index has no {wanted}, so {stable} stands for it.")
        return stable
    older = [each for each in available if each < wanted]
    nearest = [*older[-3:], *available[len(older) :][:3]]
    raise InputError(
        f"IREE {wanted} is not a release in pip's index. The nearest are "
        f"{some_of(map(str, nearest))}. Give one of those; {NIGHTLY_ADVICE}"
    )


def releases_between(first: Version, last: Version, available: list[Version]) -> list[Version]:
    """By the age of their code. It is empty if `first` is the newer."""
    low, high = Version(first.base_version), Version(last.base_version)
    series = [each for each in available if low <= Version(each.base_version) <= high]
    ordered = sorted(series, key=lambda release: (_code_of(release, series), release))
    return ordered[ordered.index(first) : ordered.index(last) + 1] if series else []


def _code_of(release: Version, others: list[Version]) -> Version:
    """A stable release is a renamed nightly, and later nightlies can still carry its number."""
    nightlies = [v for v in others if v.release == release.release and _NIGHTLY.fullmatch(str(v))]
    if release.is_prerelease or not nightlies:
        return release
    stamp = re.search(rf'VERSION = "({_NIGHTLY.pattern})"', _runtime_version_file(release))
    return Version(stamp[1]) if stamp and stamp[1].startswith(f"{release}rc") else release


def _runtime_version_file(release: Version) -> str:
    """The runtime's wheel is a tenth of the compiler's size."""
    _, pin = pins_of_release(release)
    member = f"iree/{tools.RUNTIME_FOLDER}/version.py"
    with suppress(KeyError, OSError, zipfile.BadZipFile):  # Then its number has to do.
        if is_installed(pin):
            return Path(str(metadata.distribution(pin.wheel).locate_file(member))).read_text()
        with (
            tempfile.TemporaryDirectory(prefix="iree-bench-") as folder,
            zipfile.ZipFile(download_wheel(pin, Path(folder))) as wheel,
        ):
            return wheel.read(member).decode()
    return ""


def versions_in_index(wheel: str) -> list[Version]:
    finished = run_pip("index", "versions", "--pre", wheel)
    listed = re.search(r"^Available versions: (.*)", finished.stdout, re.MULTILINE)
    if not listed:
        raise UnreachableError(
            f"pip cannot list the releases of {wheel}: {redact(finished.last_line)}\n"
            f"Check pip's index with: {sys.executable} -m pip index versions {wheel}"
        )
    return list(map(Version, listed[1].split(", ")))


def is_installed(pin: Pin) -> bool:
    version = _installed_version(pin.wheel)
    return version is not None and pin.versions.contains(version, prereleases=True)


def download_wheel(pin: Pin, folder: Path) -> Path:
    finished = run_pip("download", "--quiet", "--no-deps", "--dest", str(folder), str(pin))
    if not finished.ok:
        raise UnreachableError(
            f"pip cannot get {pin}: {redact(finished.last_line)}\n"
            f"Check the version and pip's index; {NIGHTLY_ADVICE}"
        )
    return next(folder.glob("*.whl"))


def provide_tools(pins: list[Pin], folder: Path, source: WheelSource = download_wheel) -> None:
    """Make `folder` fit for IREE_HOST_BIN_DIR: the pinned wheels' tools, and else the installed."""
    folder.mkdir(parents=True, exist_ok=True)
    for pin in pins:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            _unpack_tools(source(pin, Path(scratch)), _PROGRAMS[pin.wheel][0], folder / "wheels")
    for wheel, (relative, names) in _PROGRAMS.items():
        is_pinned = any(pin.wheel == wheel for pin in pins)
        home = folder / "wheels/iree" / relative if is_pinned else tools.wheel_folder(relative)
        for name in names:
            if home and (home / name).is_file():
                (folder / name).symlink_to((home / name).absolute())


def _unpack_tools(wheel: Path, relative: str, folder: Path) -> None:
    try:
        with zipfile.ZipFile(wheel) as archive:
            members = archive.infolist()
            wanted = [m for m in members if m.filename.startswith(f"iree/{relative}/")]
            # The first names the release. The second's digests spare each build the hashing of
            # the compiler, so it is written last.
            for name in ("METADATA", "RECORD"):
                wanted += [m for m in members if m.filename.endswith(f".dist-info/{name}")]
            for member in wanted:
                path = Path(archive.extract(member, folder))
                if member.external_attr >> 16 & 0o100:
                    path.chmod(0o755)
    except zipfile.BadZipFile as error:
        raise UnreachableError(f"{wheel.name} is damaged: {error}. Check pip's index.") from error


def _installed_version(wheel: str) -> Version | None:
    try:
        return Version(metadata.version(wheel))
    except metadata.PackageNotFoundError:
        return None


def run_pip(*arguments: str) -> processes.Finished:
    options = ["--no-input", "--only-binary=:all:", "--disable-pip-version-check"]
    command = [sys.executable, "-P", "-m", "pip", *arguments, *options]
    return processes.run(command, timeout_s=_PIP_TIMEOUT_S)
