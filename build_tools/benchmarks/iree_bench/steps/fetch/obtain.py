"""From a source to one checked file: download, unpack, and compare with SHA256."""

import shutil
from pathlib import Path

import msgspec

from iree_bench.errors import BenchError
from iree_bench.files import file_digest, link_or_copy
from iree_bench.steps.console import Console
from iree_bench.steps.fetch.downloads import Copy, Downloads
from iree_bench.steps.fetch.formats import ARCHIVE_FORMATS, format_of, refuse_stand_ins
from iree_bench.steps.fetch.graphless import is_from_torch_save
from iree_bench.suite import sources
from iree_bench.suite.plan import Source
from iree_bench.urls import scheme_of


class Obtained(msgspec.Struct, frozen=True):
    member: str  # Its name in the archive, if it came from one.
    pin: str  # The value for SHA256.


def obtain(
    source: Source, target: Path, downloads: Downloads, console: Console, *, unpack: bool = True
) -> Obtained:
    for copy in downloads.copies(source.location, is_pinned=bool(source.sha256)):
        try:
            return _take(source, copy, target, unpack)
        except BenchError as error:
            if not copy.is_mirrored:
                raise
            console.warn(f"The mirror's copy is passed over. {error}")
            target.unlink(missing_ok=True)
    raise AssertionError("The last copy is the origin's, which returns or raises.")


def _take(source: Source, copy: Copy, target: Path, unpack: bool) -> Obtained:
    scheme = scheme_of(source.location)
    in_wheel = scheme == "pypi" and not copy.is_mirrored
    refuse_stand_ins(copy.path, copy.shown)
    member = ""
    is_archive = format_of(copy.path) in ARCHIVE_FORMATS and not is_from_torch_save(copy.path)
    if in_wheel or (unpack and is_archive):
        from iree_bench.steps.fetch.archives import Archive

        wanted = sources.parse_wheel_file(source.location).path if in_wheel else source.member
        member = Archive(copy.path, copy.shown).extract(wanted, source.stem, target)
        refuse_stand_ins(target, f"{member or 'The file'} in {copy.shown}")
        pins = [file_digest(path) for path in ([target] if in_wheel else [copy.path, target])]
    elif source.member:
        raise BenchError(f"{copy.shown} is not an archive, so it has no MEMBER {source.member}.")
    else:
        # A user's own file can be edited in place, so only a download is linked.
        is_ours = scheme and not copy.is_mirrored
        (link_or_copy if is_ours else shutil.copyfile)(copy.path, target)
        pins = [file_digest(target)]
    check_pin(f"{member} in {copy.shown}" if in_wheel else copy.shown, source.sha256, pins)
    return Obtained(member, pins[0])


def check_pin(shown: str, expected: str, digests: list[str]) -> None:
    if expected and expected not in digests:
        raise BenchError(
            f"{shown} has the wrong checksum.\n"
            f"  expected SHA256 {expected}\n"
            f"  actual   SHA256 {digests[0]}\n"
            "If the file was meant to change, update its checksum. If not, do not trust this copy."
        )
