"""Our files on a remote device. Each lies in a folder named by its bytes, and is sent only once."""

import logging
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from iree_bench.devices.link import COMMAND_TIMEOUT_S
from iree_bench.devices.session import Session
from iree_bench.digests import current_digest
from iree_bench.errors import UnreachableError
from iree_bench.files import bytes_digest
from iree_bench.text import format_bytes

_KEY_LENGTH = 24
_SPARE_BYTES = 4_000_000  # For what the launches write.
_SLOWEST_BYTES_PER_S = 100_000
_LIBRARY = re.compile(r"lib.*\.so(\.\d+)*")

_log = logging.getLogger(__name__)


class _Item(NamedTuple):
    file: Path
    digest: str
    target: str
    mode: str


class Store:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._folder = f"{session.root}/files"
        self._verified: set[str] = set()
        self.library_folders: dict[str, str] = {}  # For each tool that came with libraries.

    def place(self, files: Sequence[Path]) -> list[str]:
        digests = [current_digest(file) for file in files]
        items = [
            _Item(file, digest, self._target(digest, file), "644")
            for file, digest in zip(files, digests, strict=True)
        ]
        self._ensure(items)
        return [item.target for item in items]

    def place_tool(self, tool: Path) -> str:
        files = {file: current_digest(file) for file in [tool, *_companions(tool)]}
        key = bytes_digest(" ".join(files.values()).encode())
        self._ensure(
            [_Item(file, digest, self._target(key, file), "755") for file, digest in files.items()]
        )
        target = self._target(key, tool)
        if any(_LIBRARY.fullmatch(file.name) for file in files):
            self.library_folders[target] = target.rpartition("/")[0]
        return target

    def removal_script(self) -> str:
        """It removes what any run has placed. Other files stay, and so do the folders they need."""
        folder, root = shlex.quote(self._folder), shlex.quote(self._session.root)
        return (
            f"[ ! -d {root}/sessions ] || exit 0\n"  # Another run is using the files.
            f"rm -rf {folder}/{'[0-9a-f]' * _KEY_LENGTH} || exit\n"
            f"rmdir {folder} {root} 2>/dev/null || true"
        )

    def _target(self, key: str, file: Path) -> str:
        # The name stays, since the runtime tells a file's format by its suffix.
        return f"{self._folder}/{key[:_KEY_LENGTH]}/{file.name}"

    def _ensure(self, items: list[_Item]) -> None:
        unknown = list({i.target: i for i in items if i.target not in self._verified}.values())
        if not unknown:
            return
        checks = [
            f"{shlex.join(['has', item.target, item.digest])} || echo missing {number}"
            for number, item in enumerate(unknown)
        ]
        script = "\n".join([*checks, 'df -Pk "$session" || true'])
        answer = self._session.check(script, "check its files", _patience(unknown)).text
        missing = [unknown[int(n)] for n in re.findall(r"^missing (\d+)$", answer, re.MULTILINE)]
        if free_kb := re.search(r"(\d+) +\d+% ", answer):
            self._check_space(int(free_kb[1]) * 1024, missing)
        if missing:
            self._push(missing)
        self._verified.update(item.target for item in unknown)

    def _check_space(self, free: int, items: list[_Item]) -> None:
        needed = _size(items) + _SPARE_BYTES
        if free < needed:
            raise UnreachableError(
                f"There is not enough space on {self._session.link.name}: {format_bytes(needed)} "
                f"is needed, and {format_bytes(free)} is free. Free some. The files of earlier "
                f"runs are in {self._folder} there, and --clean removes them."
            )

    def _push(self, items: list[_Item]) -> None:
        """A file gets its name only once all of it has arrived."""
        session, steps = self._session, []
        for number, item in enumerate(items):
            _log.info("Pushing %s (%s)", item.file.name, format_bytes(_size([item])))
            incoming = f"{session.folder}/incoming-{number}"
            finished = session.link.push(item.file, incoming, _patience([item]))
            if not finished.ok:
                session.run("true")  # If the device is gone, this says so.
                raise UnreachableError(
                    f"Could not copy {item.file} to {session.link.name}: {finished.last_line}\n"
                    f"Check that {session.root} there has free space."
                )
            steps.append(shlex.join(["accept", incoming, item.target, item.digest, item.mode]))
        session.check(" &&\n".join(steps), "store files", _patience(items))


def _companions(tool: Path) -> list[Path]:
    """The files beside a tool that it names: libraries, and for a script any file at all."""
    others = [path for path in sorted(tool.parent.iterdir()) if path.is_file()]
    found = [tool]
    for file in found:  # It grows, since a library may need another.
        content = file.read_bytes()
        is_script = content.startswith(b"#!")
        found += [
            path
            for path in others
            if path not in found
            and (is_script or _LIBRARY.fullmatch(path.name))
            and path.name.encode(errors="replace") in content
        ]
    return found[1:]


def _size(items: list[_Item]) -> int:
    return sum(item.file.stat().st_size for item in items)


def _patience(items: list[_Item]) -> float:
    return COMMAND_TIMEOUT_S + _size(items) / _SLOWEST_BYTES_PER_S
