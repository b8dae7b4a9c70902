"""Building a ModelSuite as a small CMake project, so that there is no second build path."""

import re
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from iree_bench.devices.connect import DeviceChoice, connect
from iree_bench.errors import InputError
from iree_bench.files import bytes_digest, remove
from iree_bench.run.provenance import runtime_for
from iree_bench.steps.cache.local import LocalCache
from iree_bench.suite.plan import ALL_TARGET
from iree_bench.toolchain import cpu
from iree_bench.tree.reader import Tree, open_tree
from iree_bench.urls import scheme_of
from iree_bench.workflows.building import BUILD_TIMEOUT_S, ConfigureError, build_project
from iree_bench.workflows.model_suite import ModelSuite as ModelSuite
from iree_bench.workflows.progress import Say

_OPTIONS = {
    "ENTRY_FUNCTION": "--function",
    "FUNCTION_INPUTS": "--input",
    "TARGET_BACKEND": "--backend",
    "TRANSLATION_FLAGS": "--compile-flag",
    "VERIFY": "--verify",
    "VERIFY_COSINE": "--verify cosine=LIMIT",
    "VERIFY_TOP_K": "--verify top-k=K",
}
# Ninja's own lines, and what it repeats of a command that failed.
_NINJA_LINE = re.compile(r"\[\d+/\d+\] |ninja: |FAILED: |cd .*iree-bench-build")


def for_device(suite: ModelSuite, choice: DeviceChoice, tool_dir: Path | None) -> ModelSuite:
    """A phone, a board or an emulator may have another CPU than this machine."""
    if suite.backend != "llvm-cpu" or (choice.on == "host" and not choice.launcher):
        return suite
    with connect(choice._replace(clean=False), runtime_for(None, tool_dir)) as device:
        architecture = cpu.architecture_in(device.machine.architecture)
    return replace(suite, architecture=architecture.label) if architecture else suite


@contextmanager
def built_model(suite: ModelSuite, say: Say) -> Iterator[Tree]:
    """The model's tree, in a folder of the cache. A case that did not build is listed as failed."""
    name = bytes_digest(repr(suite.located()).encode())[:16]
    with LocalCache.from_environment().working_folder(f"project-{name}") as folder:
        if scheme_of(suite.source):  # A build directory keeps what a URL gave, which may change.
            remove(folder / "build")
        yield build_model_in(folder, suite, say)


def build_model_in(
    folder: Path,
    suite: ModelSuite,
    say: Say,
    *,
    target: str = ALL_TARGET,
    timeout_s: float = BUILD_TIMEOUT_S,
) -> Tree:
    suite.write_project(folder / "source")
    # Settings come from today's environment, and not from that of an earlier call.
    (folder / "build/CMakeCache.txt").unlink(missing_ok=True)
    try:
        build_project(
            folder / "source",
            folder / "build",
            target=target,
            say=plain_lines(_naming_options(say)),
            timeout_s=timeout_s,
        )
    except ConfigureError as error:
        _, found, said = str(error).partition("error: ")
        cause = without_origin(textwrap.dedent(said.partition("Call Stack")[0]).strip())
        cause = with_options(cause)
        raise (InputError(cause) if found else error) from error
    return open_tree(folder / "build")


def plain_lines(say: Say) -> Say:
    """Pass on a build's lines, without those of Ninja."""

    def say_without_ninja(line: str) -> None:
        if not _NINJA_LINE.match(line):
            say(without_origin(line))

    return say_without_ninja


def _naming_options(say: Say) -> Say:
    """An error's indented lines are one message, which gets one hint at its end."""
    message: list[str] = []

    def say_with_options(line: str) -> None:
        if line.startswith(" "):
            message.append(line)
            return
        if message:
            say(with_options("\n".join(message)))
            message.clear()
        say(with_options(line))

    return say_with_options


def without_origin(text: str) -> str:
    """The user wrote no CMakeLists.txt."""
    return re.sub(r"\S*CMakeLists\.txt(, suite [^:]*)?: ", "", text)


def with_options(text: str) -> str:
    """A message names the rule's keywords. Add the options that stand for them."""
    named = dict.fromkeys(word for word in re.findall(r"[A-Z_]+", text) if word in _OPTIONS)
    pairs = ", and ".join(f"{word} is {_OPTIONS[word]}" for word in named)
    return f"{text}\n  On the command line, {pairs}." if named else text
