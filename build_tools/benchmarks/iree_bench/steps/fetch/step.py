"""The fetch step: a source's bytes, held still in the work folder."""

import posixpath
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from msgspec.structs import astuple

from iree_bench.errors import BenchError, InputError
from iree_bench.files import bytes_digest, stays_inside
from iree_bench.steps.cache.entries import Entry, HeldFile, Key, held, write_info
from iree_bench.steps.context import Context
from iree_bench.steps.fetch.downloads import Downloads
from iree_bench.steps.fetch.formats import split_if_pt2
from iree_bench.steps.fetch.obtain import Obtained, check_pin, obtain
from iree_bench.steps.user_files import check_unchanged, digest_of_user_file, snapshot
from iree_bench.suite.plan import Source
from iree_bench.urls import redact, scheme_of

_FILE = "file"


class Fetched(NamedTuple):
    file: HeldFile
    source: Source
    entry: Entry


class Fetcher:
    def __init__(
        self,
        context: Context,
        mirror: str,
        sources: Iterable[Source],
        parameters: Iterable[Source] = (),
        unfinished: Path | None = None,
    ) -> None:
        """`sources` are the models' own, and `parameters` their archives."""
        self._context = context
        self._mirror = redact(mirror)
        self._parameters = set(parameters)
        unpinned = {
            s.location
            for s in (*sources, *self._parameters)
            if scheme_of(s.location) and not s.sha256
        }
        self._downloads = Downloads(context.scratch, mirror, context.console, unpinned, unfinished)

    def fetch(self, source: Source, *, can_be_pinned: bool = True) -> Fetched:
        how = (
            "its URL in PARAMETERS: #sha256="
            if source in self._parameters
            else "its record: SHA256 "
        )
        return self._fetch(source, how if can_be_pinned else "")

    def _fetch(self, source: Source, how_to_pin: str) -> Fetched:
        is_local = not scheme_of(source.location)
        facts = {"SHA256": source.sha256, "member": source.member, "stem": source.stem}
        if is_local:
            facts["bytes"] = digest_of_user_file(self._context, Path(source.location))
        else:
            # The whole URL counts, but only its digest is kept: it may hold a secret.
            whole = source.location if not source.sha256 else redact(source.location)
            facts["URL"] = bytes_digest(whole.encode())
            if not source.sha256:
                facts["mirror"] = self._mirror

        def produce(folder: Path) -> None:
            obtained = obtain(source, folder / _FILE, self._downloads, self._context.console)
            write_info(folder, obtained)
            split_if_pt2(folder / _FILE, redact(source.location))
            if is_local:
                check_unchanged(source.location, obtained.pin, facts["bytes"])
            elif how_to_pin and not source.sha256:
                self._context.console.warn(
                    f"{redact(source.location)} is not pinned, so each new build directory "
                    f"downloads it again, unchecked. In a suite, add to {how_to_pin}{obtained.pin}"
                )

        # What a URL gives can change, so only a pinned download is fit for the caches.
        cached = bool(source.sha256) and not is_local
        entry = self._context.store.run(Key("fetch", facts), produce, cached=cached)
        return Fetched(held(entry, _FILE), source, entry)

    def fetch_beside(self, fetched: Fetched, name: str) -> HeldFile:
        """A file that a model names by its path from the model's own folder."""
        if not stays_inside(name):
            raise BenchError(f'The model names "{name}", outside its folder. Export it again.')
        location, scheme = fetched.source.location, scheme_of(fetched.source.location)
        member, pin = astuple(fetched.entry.info(Obtained))
        sha256 = dict(fetched.source.data_sha256).get(name, "")
        how_to_pin = f"its record: DATA_SHA256 {name}="
        if member and scheme != "pypi":
            if fetched.source.sha256 in ("", pin):  # The archive's pin covers all that it holds.
                sha256, how_to_pin = sha256 or fetched.source.sha256, ""
            sibling = Source(location, sha256, posixpath.join(posixpath.dirname(member), name))
        elif scheme in ("http", "https"):
            url = urlsplit(location)
            path = posixpath.join(posixpath.dirname(url.path), quote(name))
            sibling = Source(url._replace(path=path).geturl(), sha256)
        elif scheme:
            sibling = Source(posixpath.join(posixpath.dirname(location), name), sha256)
        else:
            if not (local := Path(location).parent / name).exists():
                raise InputError(
                    f"The model keeps weights in {local}, which does not exist. Put it there."
                )
            file = snapshot(self._context, local)
            check_pin(str(local), sha256, [file.sha256])
            return file
        return self._fetch(sibling, how_to_pin).file
