"""Which compiler or runtime a measurement was made with."""

from typing import Self

import msgspec


class Toolchain(msgspec.Struct, frozen=True):
    """A field is empty where it is not known."""

    version: str = ""
    commit: str = ""
    digest: str = ""  # Of its code. It tells two builds of one commit apart.

    @classmethod
    def of_compiler(cls, version_text: str, digest: str) -> Self:
        """`version_text` is what `iree-compile --version` says, as "3.14.0 @ 5332c68"."""
        version, _, commit = version_text.partition(" @ ")
        return cls("" if "unknown" in version else version, commit.strip(), digest)

    def __str__(self) -> str:
        build = f"a build with the digest {self.digest[:12]}" if self.digest else "unknown"
        return " @ ".join(filter(None, (self.version, self.commit))) or build
