"""Building a ModelSuite as a small CMake project, so that there is no second build path."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from iree_bench.devices.connect import DeviceChoice, connect
from iree_bench.errors import BenchError, InputError
from iree_bench.files import remove
from iree_bench.results.earlier import back_up
from iree_bench.run.provenance import runtime_for
from iree_bench.suite.plan import ALL_TARGET
from iree_bench.toolchain import cpu
from iree_bench.tree.failures import recorded_error
from iree_bench.tree.reader import Tree, open_tree
from iree_bench.urls import scheme_of
from iree_bench.workflows.building import BUILD_TIMEOUT_S, ConfigureError, build_project
from iree_bench.workflows.definitions import cache_for
from iree_bench.workflows.model_suite import ModelSuite, is_of_earlier_release, is_sealed
from iree_bench.workflows.progress import Say

_OPTIONS = {
    "ENTRY_FUNCTION": "--function",
    "FUNCTION_INPUTS": "--input",
    "SCRIPT_ARGS": "--script-arg",
    "TARGET_BACKEND": "--backend",
    "TRANSLATION_FLAGS": "--compile-flag",
    "VERIFY": "--verify",
    "VERIFY_COSINE": "--verify cosine=LIMIT",
    "VERIFY_TOP_K": "--verify top-k=K",
}
# Ninja's own lines, and what it repeats of a command that failed.
_NINJA_LINE = re.compile(r"\[\d+/\d+\] |ninja: |FAILED: |cd .*iree-bench-build")
_QUIET_S = 3.0


def for_device(suite: ModelSuite, choice: DeviceChoice, tool_dir: Path | None) -> ModelSuite:
    """A phone, a board or an emulator may have another CPU than this machine."""
    if suite.backend != "llvm-cpu" or (choice.on == "host" and not choice.launcher):
        return suite
    with connect(choice._replace(clean=False), runtime_for(None, tool_dir)) as device:
        architecture = cpu.architecture_in(device.machine.architecture)
    return replace(suite, architecture=architecture.label) if architecture else suite


@contextmanager
def folder_for(kind: str, suite: ModelSuite) -> Iterator[Path]:
    """A folder of the cache to build the model in."""
    with cache_for(()).working_folder(kind, suite.located()) as folder:
        if scheme_of(suite.source):  # A build directory keeps what a URL gave, which may change.
            remove(folder / "build")
        yield folder


def claim_model_folder(folder: Path, say: Say) -> None:
    """Raise if building a model in a folder that the user named would replace the user's files."""
    file, build = folder / "source/CMakeLists.txt", folder / "build"
    remedy = "Nothing was changed. Build the model in another folder."
    if not file.exists():
        if build.is_dir() and any(build.iterdir()):
            raise InputError(f"{build} holds other files. {remedy}")
        return
    text = file.read_bytes().decode(errors="replace")
    if is_of_earlier_release(text):
        say(f"{file} is written anew. In case you edited it, it is kept as {back_up(file)}.")
    elif not is_sealed(text):
        raise InputError(
            f"{file} is your own, or was edited. {remedy} To build that file, call build_project."
        )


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
            say=plain_lines(naming_options(say)),
            timeout_s=timeout_s,
        )
    except ConfigureError as error:
        raise model_error(folder / "build", error) from error
    return open_tree(folder / "build")


def model_error(build_dir: Path, otherwise: BenchError) -> BenchError:
    """What the planner or the build recorded, for a user who wrote no CMakeLists.txt."""
    error = recorded_error(build_dir)
    return type(error)(with_options(without_origin(str(error)))) if error else otherwise


def plain_lines(say: Say) -> Say:
    """Pass on a build's lines, without those of Ninja."""

    def say_without_ninja(line: str) -> None:
        if not _NINJA_LINE.match(line):
            say(without_origin(line))

    return say_without_ninja


def when_slow(say: Say, *, warns: bool = False) -> Say:
    """For one of many builds: pass on what it is doing, once it has taken some seconds."""
    loud_from, has_ended = time.monotonic() + _QUIET_S, False

    def say_progress(line: str) -> None:
        nonlocal has_ended
        # The workflow reports a build's failures and its summary in its own way.
        has_ended |= line.startswith(("error: ", "Inputs of "))
        is_slow = line and not has_ended and time.monotonic() >= loud_from
        if is_slow or (warns and line.startswith("warning:")):
            say(line)

    return plain_lines(say_progress)


def naming_options(say: Say) -> Say:
    """A line and the indented ones after it are one message, which gets one hint at its end."""
    message: list[str] = []

    def say_with_options(line: str) -> None:
        if not line.startswith(" "):
            if hint := _hint_for("\n".join(message)):
                say(hint)
            message.clear()
        message.append(line)
        say(reworded(line))

    return say_with_options


def without_origin(text: str) -> str:
    """The user wrote no CMakeLists.txt."""
    return re.sub(r"\S*CMakeLists\.txt(, suite [^:]*)?: ", "", text)


def with_options(text: str) -> str:
    """A message names the rule's keywords. Add the options that stand for them."""
    return "\n".join(filter(None, [reworded(text), _hint_for(text)]))


def _hint_for(text: str) -> str:
    named = dict.fromkeys(word for word in re.findall(r"[A-Z_]+", text) if word in _OPTIONS)
    pairs = ", and ".join(f"{word} is {_OPTIONS[word]}" for word in named)
    return f"  On the command line, {pairs}." if named else ""


def reworded(text: str) -> str:
    """Name --compile-timeout in place, as a later hint would come late. XFAIL has no option."""
    text = re.sub(r"\b(the suite's )?TIMEOUT\b", "--compile-timeout", text)
    return re.sub(r",? or list [\w ]+ under XFAIL", "", text)
