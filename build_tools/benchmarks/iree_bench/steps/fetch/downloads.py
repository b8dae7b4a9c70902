"""Getting the file behind a URL of any scheme, from the mirror or from its origin."""

import sys
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from iree_bench import processes
from iree_bench.errors import BenchError
from iree_bench.files import stays_inside, temporary_name
from iree_bench.steps.console import Console
from iree_bench.steps.once import Once
from iree_bench.steps.worker import WORKER_TIMEOUT_S, package_version, run_worker
from iree_bench.suite import sources
from iree_bench.urls import redact, scheme_of

# One fixed platform, so that every host gets the same wheel.
_WHEEL_TAGS = (
    "--python-version=3.11",
    "--platform=manylinux2014_x86_64",
    "--platform=manylinux_2_28_x86_64",
)


class Copy(NamedTuple):
    """A local copy of a source, and where it came from, without credentials."""

    path: Path
    shown: str
    is_mirrored: bool


class Downloads:
    """Each URL is downloaded at most once, into a folder that lasts for one build."""

    def __init__(
        self, folder: Path, mirror: str, console: Console, unpinned: Collection[str] = ()
    ) -> None:
        # Two URLs that end in model.onnx cannot both be the mirror's model.onnx, and without a
        # checksum nothing would tell.
        by_name = Counter(sources.file_name(url) for url in set(unpinned))
        self._ambiguous = {url for url in unpinned if by_name[sources.file_name(url)] > 1}
        self._folder = folder
        self._mirror = mirror
        self._console = console
        self._once: Once[Path] = Once()
        self._mirror_is_down = False

    def copies(self, location: str) -> Iterator[Copy]:
        """The mirror's copies, then the origin's. Each is got only when the last will not do."""
        scheme = scheme_of(location)
        if not scheme:
            yield Copy(Path(location), location, False)
            return
        names = _names_in_mirror(location) if self._mirror else []
        for name in names[:1] if location in self._ambiguous else names:
            if copy := self._from_mirror(name):
                self._console.say(f"Taking {redact(location)} from the mirror: {copy.shown}")
                yield copy
        if scheme == "pypi":
            wheel = sources.parse_wheel_file(location)
            requirement = f"{wheel.project}=={wheel.version}"
            path = self._once.get(requirement, lambda: self._wheel(requirement))
            yield Copy(path, f"The wheel of {requirement}", False)
        else:
            get = self._hub_file if scheme == "hf" else self._http_file
            yield Copy(self._once.get(location, lambda: get(location)), redact(location), False)

    def _from_mirror(self, name: str) -> Copy | None:
        if scheme_of(self._mirror) in ("http", "https"):
            return self._from_mirror_server(name)
        is_url = scheme_of(self._mirror)
        folder = Path(sources.path_of_file_url(self._mirror) if is_url else self._mirror)
        if not folder.is_dir():
            self._console.warn(
                f"IREE_BENCHMARK_MIRROR is {redact(self._mirror)}, which is neither a folder nor "
                "an http(s) URL. It is not used."
            )
        return Copy(folder / name, str(folder / name), True) if (folder / name).is_file() else None

    def _from_mirror_server(self, name: str) -> Copy | None:
        from iree_bench.steps.fetch.http import DownloadError

        base = urlsplit(self._mirror)
        url = base._replace(path=f"{base.path.rstrip('/')}/{quote(name)}").geturl()
        try:
            if not self._mirror_is_down:
                return Copy(self._once.get(url, lambda: self._http_file(url)), redact(url), True)
        except DownloadError as error:
            if error.status not in (403, 404):  # A bucket answers 403 for what it does not have.
                self._mirror_is_down = True
                self._console.warn(f"The mirror is not used. {error}", topic="mirror")
        return None

    def _http_file(self, url: str) -> Path:
        from iree_bench.steps.fetch.http import download

        self._console.say(f"Downloading {redact(url)}")
        target = self._folder / temporary_name()
        download(url, target)
        return target

    def _hub_file(self, location: str) -> Path:
        package_version("huggingface_hub", "huggingface_hub")
        self._console.say(f"Downloading {location}")
        folder = self._new_folder()
        request = sources.parse_hub_file(location)._asdict()
        try:
            run_worker("download_from_hub", request, folder, folder / "log")
        except BenchError as error:
            cause = str(error).partition("\nFull log")[0]
            raise BenchError(f"{location} cannot be downloaded. {cause}") from error
        return folder / "file"

    def _wheel(self, requirement: str) -> Path:
        """Let pip fetch it, from the user's own index. Nothing in it is installed or run."""
        self._console.say(f"Downloading the wheel of {requirement}")
        folder = self._new_folder()
        command = [sys.executable, "-P", "-m", "pip", "download", "--quiet", "--no-input"]
        command += ["--no-deps", "--only-binary=:all:", *_WHEEL_TAGS, "-d", str(folder)]
        finished = processes.run([*command, requirement], timeout_s=WORKER_TIMEOUT_S)
        wheels = list(folder.glob("*.whl"))
        if not finished.ok or not wheels:
            raise BenchError(
                f"pip cannot download a Linux x86-64 wheel of {requirement}: "
                f"{redact(finished.last_line)}\nCheck the name, the version and pip's index, or "
                "put the model's file in IREE_BENCHMARK_MIRROR."
            )
        return wheels[0]

    def _new_folder(self) -> Path:
        folder = self._folder / temporary_name()
        folder.mkdir(parents=True)
        return folder


def _names_in_mirror(location: str) -> list[str]:
    """The URL's host and path, which cannot be confused, and then the bare name of its file."""
    if scheme_of(location) in ("http", "https"):
        parts = urlsplit(location)
        path = f"{parts.hostname}{unquote(parts.path)}"
    else:
        path = location.partition("://")[2]
    return [name for name in (path, PurePosixPath(path).name) if stays_inside(name)]
