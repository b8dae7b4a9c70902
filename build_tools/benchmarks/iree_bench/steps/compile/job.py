"""One run of the compiler, described so that it can happen here or on another machine."""

from pathlib import Path
from typing import NamedTuple, Protocol

from iree_bench import processes
from iree_bench.processes import Finished
from iree_bench.steps.cache.entries import HeldFile
from iree_bench.toolchain.compiler import environment_for

MODULE_FILE = "module.vmfb"
STATISTICS_FILE = "statistics.json"


class CompileJob(NamedTuple):
    """The compiler runs in the folder of `source`, which lies directly below the work folder.

    A module holds the path of its source, so that path has to be the same everywhere.
    """

    source: HeldFile
    flags: list[str]
    other_inputs: list[HeldFile]  # Below the work folder too; the flags name them as ../PATH.
    # Each file to be written beside the module, by the start of the flag that takes its path.
    outputs: dict[str, str]
    timeout_s: float
    environment: dict[str, str] = {}  # noqa: RUF012 - A job that has any stays on this machine.

    def arguments(self, output_folder: str) -> list[str]:
        outputs = [f"{flag}{output_folder}/{name}" for flag, name in self.outputs.items()]
        module = f"{output_folder}/{MODULE_FILE}"
        return [self.source.path.name, *self.flags, *outputs, "-o", module]


class Executor(Protocol):
    """Runs compiles on other machines."""

    jobs: int  # How many compiles it should be given at a time.

    def run(self, job: CompileJob, output: Path) -> Finished | None:
        """Write the job's outputs into `output`. None means: compile it here instead."""


def run_here(job: CompileJob, compiler: Path, output: Path, log: Path) -> Finished:
    command = [str(compiler), *job.arguments(str(output))]
    folder, env = job.source.path.parent, environment_for(compiler) | job.environment
    return processes.run(command, timeout_s=job.timeout_s, cwd=folder, env=env, log=log)
