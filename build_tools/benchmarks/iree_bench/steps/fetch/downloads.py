"""Getting the file behind a URL of any scheme, from the mirror or from its origin."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from iree_bench.errors import BenchError
from iree_bench.files import stays_inside, temporary_name
from iree_bench.steps.console import Console
from iree_bench.steps.long_work import WORKER_LIMIT, working
from iree_bench.steps.once import Once
from iree_bench.suite import sources
from iree_bench.tree.failures import StepError
from iree_bench.urls import redact, scheme_of
from iree_bench.workers.calling import package_version, run_worker

_DOWNLOAD_LIMIT = "It is stopped if the server stalls; Ctrl-C keeps the finished work."


class Copy(NamedTuple):
    """A local copy of a source, and where it came from, without credentials."""

    path: Path
    shown: str
    is_mirrored: bool


class Downloads:
    """Each URL is downloaded at most once, into a folder that lasts for one build.

    The folder `unfinished` outlasts it, with what a later build can continue.
    """

    def __init__(
        self,
        folder: Path,
        mirror: str,
        console: Console,
        unpinned: Collection[str] = (),
        unfinished: Path | None = None,
    ) -> None:
        # Two URLs that end in model.onnx cannot both be the mirror's model.onnx, and without a
        # checksum nothing would tell.
        by_name = Counter(sources.file_name(url) for url in set(unpinned))
        self._ambiguous = {url for url in unpinned if by_name[sources.file_name(url)] > 1}
        self._unpinned = unpinned
        self._folder = folder
        self._unfinished = unfinished
        self._mirror = mirror
        self._console = console
        self._once: Once[Path] = Once()
        self._mirror_is_down = False

    def copies(self, location: str, *, is_pinned: bool = False) -> Iterator[Copy]:
        """The mirror's copies, then the origin's. Each is got only when the last will not do."""
        scheme = scheme_of(location)
        if not scheme:
            yield Copy(Path(location), location, False)
            return
        is_pinned = is_pinned and location not in self._unpinned
        names = _names_in_mirror(location) if self._mirror else []
        for name in names[:1] if location in self._ambiguous else names:
            if copy := self._from_mirror(name, is_pinned):
                self._console.say(f"Taking {redact(location)} from the mirror: {copy.shown}")
                yield copy
        if scheme == "pypi":
            wheel = sources.parse_wheel_file(location)
            requirement = f"{wheel.project}=={wheel.version}"
            path = self._once.get(requirement, lambda: self._wheel(requirement))
            yield Copy(path, f"The wheel of {requirement}", False)
        elif scheme == "hf":
            yield Copy(self._once.get(location, lambda: self._hub_file(location)), location, False)
        else:
            yield Copy(self._http_file(location, is_pinned), redact(location), False)

    def _from_mirror(self, name: str, is_pinned: bool) -> Copy | None:
        if scheme_of(self._mirror) in ("http", "https"):
            return self._from_mirror_server(name, is_pinned)
        is_url = scheme_of(self._mirror)
        folder = Path(sources.path_of_file_url(self._mirror) if is_url else self._mirror)
        if not folder.is_dir():
            self._console.warn(
                f"IREE_BENCHMARK_MIRROR is {redact(self._mirror)}, which is neither a folder nor "
                "an http(s) URL. It is not used."
            )
        return Copy(folder / name, str(folder / name), True) if (folder / name).is_file() else None

    def _from_mirror_server(self, name: str, is_pinned: bool) -> Copy | None:
        from iree_bench.steps.fetch.http import DownloadError

        base = urlsplit(self._mirror)
        url = base._replace(path=f"{base.path.rstrip('/')}/{quote(name)}").geturl()
        try:
            if not self._mirror_is_down:
                return Copy(self._http_file(url, is_pinned), redact(url), True)
        except DownloadError as error:
            if error.status not in (403, 404):  # A bucket answers 403 for what it does not have.
                self._mirror_is_down = True
                self._console.warn(f"The mirror is not used. {error}", topic="mirror")
        return None

    def _http_file(self, url: str, is_pinned: bool) -> Path:
        from iree_bench.steps.fetch.http import download

        def get() -> Path:
            say, target = self._console.say, self._folder / temporary_name()
            say(f"Downloading {redact(url)}")
            with working(f"downloading {redact(url)}", _DOWNLOAD_LIMIT):
                download(url, target, unfinished=self._unfinished, is_pinned=is_pinned, say=say)
            return target

        return self._once.get(url, get)

    def _hub_file(self, location: str) -> Path:
        package_version("huggingface_hub", "huggingface_hub")
        self._console.say(f"Downloading {location}")
        folder = self._new_folder()
        request = sources.parse_hub_file(location)._asdict()
        try:
            with working(f"downloading {location}", WORKER_LIMIT):
                run_worker("download_from_hub", request, folder, folder / "log")
        except BenchError as error:
            cause = str(error).partition("\nFull log")[0]
            raise StepError(f"{location} cannot be downloaded. {cause}", "download") from error
        return folder / "file"

    def _wheel(self, requirement: str) -> Path:
        from iree_bench.steps.fetch.wheels import download_wheel

        self._console.say(f"Downloading the wheel of {requirement}")
        with working(f"downloading the wheel of {requirement}", WORKER_LIMIT):
            return download_wheel(requirement, self._new_folder())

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
