"""What the steps of one build share."""

from dataclasses import dataclass, field
from pathlib import Path

from iree_bench.digests import DigestMemo
from iree_bench.steps.cache.store import StepStore
from iree_bench.steps.console import Console
from iree_bench.toolchain.compiler import Compiler
from iree_bench.tree.failures import StepError
from iree_bench.tree.manifest import FailureCode


@dataclass(frozen=True)
class Context:
    store: StepStore
    memo: DigestMemo
    console: Console
    compiler: Compiler
    scratch: Path  # Emptied after the build.
    logs: Path
    source_dir: Path = Path()  # The project's top folder.
    user_files: set[Path] = field(default_factory=set)  # Those read so far.


class RejectedError(StepError):
    """The importer or the compiler cannot handle a model. This is what XFAIL expects.

    A failed download or a full disk is not: those say nothing about the model.
    """

    def __init__(
        self, cause: str, details: str = "", code: FailureCode = "compile-error", said: str = ""
    ) -> None:
        super().__init__(f"{cause}\n{details}".rstrip(), code, said)
        self.cause = cause
