"""The fetch step: a source's bytes, held still in the work folder."""

import posixpath
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from iree_bench.errors import BenchError
from iree_bench.files import bytes_digest, stays_inside
from iree_bench.steps.cache.entries import Entry, HeldFile, Key, held, write_info
from iree_bench.steps.context import Context
from iree_bench.steps.fetch.downloads import Downloads
from iree_bench.steps.fetch.obtain import Obtained, obtain
from iree_bench.steps.user_files import check_unchanged, digest_of_user_file, snapshot
from iree_bench.suite.plan import Source
from iree_bench.urls import redact, scheme_of

_FILE = "file"


class Fetched(NamedTuple):
    file: HeldFile
    source: Source
    entry: Entry


class Fetcher:
    def __init__(self, context: Context, mirror: str, sources: Iterable[Source]) -> None:
        self._context = context
        self._mirror = redact(mirror)
        unpinned = {s.location for s in sources if scheme_of(s.location) and not s.sha256}
        self._downloads = Downloads(context.scratch, mirror, context.console, unpinned)

    def fetch(self, source: Source, *, can_be_pinned: bool = True) -> Fetched:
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
            if is_local:
                check_unchanged(source.location, obtained.pin, facts["bytes"])
            elif can_be_pinned and not source.sha256:
                self._context.console.warn(
                    f"{redact(source.location)} is not pinned, so each new build directory "
                    f"downloads it again, unchecked. Add to its record: SHA256 {obtained.pin}"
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
        member = fetched.entry.info(Obtained).member
        if member and scheme != "pypi":
            sibling = Source(location, member=posixpath.join(posixpath.dirname(member), name))
        elif scheme in ("http", "https"):
            url = urlsplit(location)
            path = posixpath.join(posixpath.dirname(url.path), quote(name))
            sibling = Source(url._replace(path=path).geturl())
        elif scheme:
            sibling = Source(posixpath.join(posixpath.dirname(location), name))
        else:
            return snapshot(self._context, Path(location).parent / name)
        return self.fetch(sibling, can_be_pinned=False).file
