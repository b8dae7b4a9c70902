"""Moving the large weights of a .pt2 into one file that both IREE and PyTorch then read.

So a build directory holds them once, even where several programs of the file share them.
"""

import hashlib
import json
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from iree_bench.errors import InputError
from iree_bench.files import CHUNK_BYTES, replaced
from iree_bench.workers.weights_file import LARGE_BYTES, WEIGHTS_FILE, write_weights

# In what is left of the .pt2: the key in the weights file of each member that was moved.
MOVED_MEMBER = "moved-weights.json"
TENSOR_LIST = re.compile(
    r"[^/]+/data/(?:weights|constants)/(.+)_(?:weights|constants)_config\.json"
)


def move_weights_out(model: Path, shown: str) -> None:
    """Write WEIGHTS_FILE beside `model`, and take its contents out of that, if it has any."""
    try:
        with zipfile.ZipFile(model) as archive:
            if keys := _keys_of_large_members(archive):
                _split(archive, keys, model)
    except (zipfile.BadZipFile, zlib.error, EOFError, json.JSONDecodeError) as error:
        raise InputError(f"{shown} is cut off or damaged ({error}). Get it again.") from error


def _keys_of_large_members(archive: zipfile.ZipFile) -> dict[str, str]:
    """Members with the same bytes get the same key: the name of the first tensor in them."""
    keys: dict[str, str] = {}
    by_digest: dict[bytes, str] = {}
    for member, tensor in _large_members(archive).items():
        digest = hashlib.sha256()
        for chunk in _chunks(archive, member):
            digest.update(chunk)
        key = re.sub(r"[^\w.]", "_", tensor, flags=re.ASCII)
        while key in by_digest.values():
            key += "_"
        keys[member] = by_digest.setdefault(digest.digest(), key)
    return keys


def _large_members(archive: zipfile.ZipFile) -> dict[str, str]:
    members: dict[str, str] = {}
    try:
        for name in filter(TENSOR_LIST.fullmatch, archive.namelist()):
            for tensor, stored in json.loads(archive.read(name))["config"].items():
                info = archive.getinfo(posixpath.join(posixpath.dirname(name), stored["path_name"]))
                is_plain = not stored["use_pickle"] and info.compress_type == zipfile.ZIP_STORED
                if is_plain and info.file_size >= LARGE_BYTES:
                    members.setdefault(info.filename, tensor)
    except (KeyError, TypeError, AttributeError):
        return {}  # The layout of another torch. The import says whether it can be read.
    return members


def _chunks(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    with archive.open(member) as stream:
        while chunk := stream.read(CHUNK_BYTES):
            yield chunk


def _split(archive: zipfile.ZipFile, keys: dict[str, str], model: Path) -> None:
    members = {key: member for member, key in keys.items()}
    sizes = {key: archive.getinfo(member).file_size for key, member in members.items()}
    write_weights(model.with_name(WEIGHTS_FILE), sizes, lambda key: _chunks(archive, members[key]))
    with replaced(model) as temporary, zipfile.ZipFile(temporary, "w") as rest:
        # A ZipInfo of our own has a fixed date, so the same file always gives the same bytes.
        for name in archive.namelist():
            if name not in keys:
                rest.writestr(zipfile.ZipInfo(name), archive.read(name))
        rest.writestr(zipfile.ZipInfo(MOVED_MEMBER), json.dumps(keys))
