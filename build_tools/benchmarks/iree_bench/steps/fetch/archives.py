"""Taking one file out of a .gz, .tar.gz or .zip. Nothing is ever unpacked under its own name."""

import gzip
import posixpath
import tarfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

from iree_bench.errors import BenchError
from iree_bench.files import CHUNK_BYTES, stays_inside
from iree_bench.steps.fetch.formats import MODEL_SUFFIXES, format_of, format_of_head
from iree_bench.text import did_you_mean, format_bytes, some_of

# Weights hardly compress, so a ratio far above theirs marks an archive made to fill the disk.
_MAX_RATIO = 100
_ALWAYS_ALLOWED_BYTES = 500_000_000
_MAX_BYTES = 64_000_000_000
_MAX_MEMBERS = 100_000

_DAMAGE = (EOFError, tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error)


class Archive:
    def __init__(self, path: Path, shown: str) -> None:
        self._path = path
        self._shown = shown
        self._limit = min(_MAX_BYTES, max(_ALWAYS_ALLOWED_BYTES, _MAX_RATIO * path.stat().st_size))

    def extract(self, member: str, stem: str, target: Path) -> str:
        """Write `member` to `target`, or else the only model, or else the one called `stem`.

        Return the member's name, which is empty for a plain .gz.
        """
        try:
            if format_of(self._path) == "zip":
                return self._from_zip(member, stem, target)
            if self._holds_tar():
                return self._from_tar(member, stem, target)
            with gzip.open(self._path) as stream:
                self._copy(stream, target)
        except _DAMAGE as error:
            raise BenchError(
                f"{self._shown} is cut off or damaged ({error}). Get the archive again."
            ) from error
        except (NotImplementedError, RuntimeError) as error:
            raise BenchError(
                f"{self._shown} cannot be unpacked: {error}. Pack it again as a plain .zip."
            ) from error
        return ""

    def _holds_tar(self) -> bool:
        if format_of(self._path) == "tar":
            return True
        with gzip.open(self._path) as stream:
            return format_of_head(stream.read(512)) == "tar"

    def _from_zip(self, member: str, stem: str, target: Path) -> str:
        with zipfile.ZipFile(self._path) as archive:
            listed = archive.infolist()
            self._check_totals(len(listed), sum(info.file_size for info in listed))
            files = {self._safe(info.filename): info for info in listed if not info.is_dir()}
            name = self._choose(list(files), member, stem)
            with archive.open(files[name]) as stream:
                self._copy(stream, target)
        return name

    def _from_tar(self, member: str, stem: str, target: Path) -> str:
        with tarfile.open(self._path) as archive:
            files, total = {}, 0
            for number, info in enumerate(archive, 1):
                total += info.size
                self._check_totals(number, total)  # Before reading past this member.
                name = self._safe(info.name)
                if info.issym() or info.islnk():
                    base = posixpath.dirname(name) if info.issym() else ""
                    self._safe(posixpath.normpath(posixpath.join(base, info.linkname)))
                elif info.isfile():
                    files[name] = info
            name = self._choose(list(files), member, stem)
            stream = archive.extractfile(files[name])
            assert stream is not None  # It is a regular file.
            self._copy(stream, target)
            # A gzip stream has its checksum at the very end.
            while archive.fileobj and archive.fileobj.read(CHUNK_BYTES):
                total += CHUNK_BYTES
                self._check_totals(0, total)
        return name

    def _safe(self, name: str) -> str:
        if not stays_inside(name):
            raise BenchError(
                f'{self._shown} holds "{name}", which would lie outside its folder. Do not trust '
                "this archive; pack the model again."
            )
        return _normal(name)

    def _check_totals(self, members: int, size: int) -> None:
        if size > self._limit or members > _MAX_MEMBERS:
            raise BenchError(
                f"{self._shown} would unpack past the limit of {format_bytes(self._limit)} or "
                f"{_MAX_MEMBERS:,} files. If you trust it, unpack it yourself and name the model."
            )

    def _choose(self, names: list[str], member: str, stem: str) -> str:
        # macOS adds a hidden twin of each file.
        visible = [name for name in names if not PurePosixPath(name).name.startswith("._")]
        models = [name for name in visible if name.lower().endswith(MODEL_SUFFIXES)]
        if member:
            wanted = _normal(member)
            found = [name for name in names if name == wanted]
            found = found or [n for n in visible if f"/{n}".lower().endswith(f"/{wanted.lower()}")]
            problem = f'has no single member "{member}".{did_you_mean(member, visible, 0.8)}'
        else:
            named = [name for name in models if PurePosixPath(name).stem.lower() == stem.lower()]
            found = [n for n in named if n.lower().endswith(".mlir")] or named or models or visible
            problem = "does not hold exactly one model. Name one with MEMBER."
        if len(found) != 1:
            held = some_of(models or visible) or "nothing"
            raise BenchError(f"{self._shown} {problem} It holds: {held}")
        return found[0]

    def _copy(self, stream: IO[bytes] | gzip.GzipFile, target: Path) -> None:
        with target.open("wb") as file:
            while chunk := stream.read(CHUNK_BYTES):
                self._check_totals(0, file.tell() + len(chunk))
                file.write(chunk)


def _normal(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/"))
