"""A wheel from the user's own index, through pip. Nothing in it is installed or run."""

import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.tags import Tag
from packaging.utils import canonicalize_name, parse_wheel_filename

from iree_bench.processes import Finished
from iree_bench.toolchain.releases import run_pip
from iree_bench.tree.failures import StepError
from iree_bench.urls import redact

# Fixed, so that every host gets the same wheel.
_USUAL_TAGS = [
    "--python-version=3.11",
    "--platform=manylinux2014_x86_64",
    "--platform=manylinux_2_28_x86_64",
]


def download_wheel(requirement: str, folder: Path) -> Path:
    """The wheel for Linux x86-64 and Python 3.11, or else the nearest that the release has."""
    log = folder / "pip.log"

    def pip(tags: list[str]) -> Finished:
        options = ["--quiet", "--ignore-requires-python", "--no-deps", *tags]
        return run_pip("download", *options, "--log", str(log), "-d", str(folder), requirement)

    finished = pip(_USUAL_TAGS)
    if not finished.ok and log.exists():
        # pip cannot be asked for any wheel at all, but its log names those that it passed over.
        offered = _tags_in(log.read_text(encoding="utf-8", errors="replace"), requirement)
        if offered:
            finished = pip(_options_for(min(offered, key=_preference)))
    wheels = list(folder.glob("*.whl"))
    if not finished.ok or not wheels:
        raise StepError(
            f"pip cannot download a wheel of {requirement}: {redact(finished.last_line)}\n"
            "Check the name, the version and pip's index, or put the model's file in "
            "IREE_BENCHMARK_MIRROR.",
            "download",
        )
    return wheels[0]


def _tags_in(log: str, requirement: str) -> set[Tag]:
    found: set[Tag] = set()
    for file_name in set(re.findall(r"(?<=/)[\w.+!-]+\.whl", unquote(log))):
        with suppress(ValueError):
            wanted = Requirement(requirement)
            name, version, _, tags = parse_wheel_filename(file_name)
            if name == canonicalize_name(wanted.name) and version in wanted.specifier:
                found |= tags
    return found


def _preference(tag: Tag) -> tuple[bool, bool, str]:
    return "linux" not in tag.platform, "x86_64" not in tag.platform, str(tag)


def _options_for(tag: Tag) -> list[str]:
    implementation, version = tag.interpreter[:2], tag.interpreter[2:]
    return [
        f"--implementation={implementation}",
        f"--python-version={version}",
        f"--abi={tag.abi}",
        f"--platform={tag.platform}",
    ]
