"""A suite for one model, for the commands that take a model and not a project.

They write a small CMake project and build it the usual way, so there is no second build path.
"""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from iree_bench.errors import InputError
from iree_bench.files import bytes_digest, remove, write_if_changed
from iree_bench.run.devices.connect import DeviceChoice, connect
from iree_bench.run.provenance import runtime_for
from iree_bench.steps.cache.local import LocalCache
from iree_bench.suite.plan import ALL_TARGET
from iree_bench.suite.sources import resolve_location
from iree_bench.toolchain import cpu
from iree_bench.toolchain.backends import BACKENDS, CPU_DRIVERS
from iree_bench.tree.reader import Tree, open_tree
from iree_bench.tree.values import parse_tensor
from iree_bench.urls import redact, scheme_of
from iree_bench.workflows.building import BUILD_TIMEOUT_S, ConfigureError, build_project
from iree_bench.workflows.progress import Say

_HEADER = """cmake_minimum_required(VERSION 3.21)
project(benchmarks NONE)
find_package(IreeBenchmarkSuite CONFIG REQUIRED)
"""
_CHECKS = {"cosine": "VERIFY_COSINE", "top-k": "VERIFY_TOP_K"}
_OPTIONS = {
    "ENTRY_FUNCTION": "--function",
    "FUNCTION_INPUTS": "--input",
    "TARGET_BACKEND": "--backend",
    "TRANSLATION_FLAGS": "--compile-flag",
    "VERIFY": "--verify",
    "VERIFY_COSINE": "--verify cosine=LIMIT",
}
_PLAIN_WORD = re.compile(r"[\w./=+,:-]+", re.ASCII)
# Ninja's own lines, and what it repeats of a command that failed.
_NINJA_LINE = re.compile(r"\[\d+/\d+\] |ninja: |FAILED: |cd .*iree-bench-build")


@dataclass(frozen=True)
class ModelSuite:
    """One call of the rule. The fields stand for its keywords; see docs/rule.md."""

    source: str
    inputs: Sequence[str] = ()
    backend: str = "llvm-cpu"
    threads: int = 1
    function: str = ""
    flags: Sequence[str] = ()
    verify: str = "auto"  # A tolerance, "cosine=0.99", "top-k=1" or "off".
    architecture: str = ""
    variants: Mapping[str, Sequence[str]] = field(default_factory=dict)
    baselines: bool = True
    keywords: Mapping[str, Sequence[str]] = field(default_factory=dict)  # Any others, as TIMEOUT.

    def cmake_lines(self) -> str:
        """A whole CMakeLists.txt. It holds no credentials."""
        return replace(self, source=redact(self.source))._cmake_lists()

    def located(self) -> "ModelSuite":
        """With absolute paths, since the project is not in the user's folder."""
        source = resolve_location("The model", self.source, Path.cwd())
        return replace(self, source=source, inputs=[_located(each) for each in self.inputs])

    def write_project(self, folder: Path) -> None:
        write_if_changed(folder / "CMakeLists.txt", self.located()._cmake_lists().encode())

    def _cmake_lists(self) -> str:
        (check, _, limit), is_checked = self.verify.partition("="), self.verify != "off"
        record = {
            "SOURCE": [self.source],
            "ENTRY_FUNCTION": [self.function],
            "FUNCTION_INPUTS": [",".join(self.inputs)],
            _CHECKS.get(check, "VERIFY"): [limit if check in _CHECKS else self.verify] * is_checked,
        }
        variants = [w for name, flags in self.variants.items() for w in (name, *flags)]
        keywords = {
            "TARGET_BACKEND": [self.backend],
            "TARGET_ARCHITECTURE": [self.architecture],
            "TRANSLATION_FLAGS": self.flags,
            **self._threading(),
            "VARIANTS": variants,
            "BASELINES": ["auto"] * self.baselines,
            **self.keywords,
        }
        call = 'CATEGORY Models\n  MODULES "${MODEL}"'
        return (
            f"{_HEADER}\nset(MODEL{_arguments(record)})\n"
            f"iree_mlir_benchmark_suite(\n  {call}{_arguments(keywords)})\n"
        )

    def _threading(self) -> dict[str, list[str]]:
        drivers = BACKENDS[self.backend].drivers if self.backend in BACKENDS else ()
        if self.threads > 1 and drivers and "local-task" not in drivers:
            raise InputError(f"{self.backend} has no CPU threads to set. Leave out --threads.")
        if not set(drivers) & set(CPU_DRIVERS):
            return {}
        mode = {"BENCHMARK_MODES": [f"{self.threads}-thread"]}
        if self.threads == 1:
            return {"DRIVER": ["local-sync"], **mode}
        pool = [f"--task_topology_group_count={self.threads}"]
        return {"DRIVER": ["local-task"], "RUNTIME_FLAGS": pool, **mode}


def for_device(suite: ModelSuite, choice: DeviceChoice, tool_dir: Path | None) -> ModelSuite:
    """A phone, a board or an emulator may have another CPU than this machine."""
    if suite.backend != "llvm-cpu" or (choice.on == "host" and not choice.launcher):
        return suite
    with connect(choice._replace(clean=False), runtime_for(None, tool_dir)) as device:
        architecture = cpu.architecture_in(device.machine.architecture)
    return replace(suite, architecture=architecture.label) if architecture else suite


@contextmanager
def built_model(suite: ModelSuite, say: Say, definitions: Sequence[str] = ()) -> Iterator[Tree]:
    """The model's tree, in a folder of the cache. A case that did not build is listed as failed."""
    name = bytes_digest(repr((suite.located(), definitions)).encode())[:16]
    with LocalCache.from_environment().working_folder(f"project-{name}") as folder:
        if scheme_of(suite.source):  # A build directory keeps what a URL gave, which may change.
            remove(folder / "build")
        yield build_model_in(folder, suite, say, definitions)


def build_model_in(
    folder: Path,
    suite: ModelSuite,
    say: Say,
    definitions: Sequence[str] = (),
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
            definitions=definitions,
            say=plain_lines(lambda line: say(with_options(line))),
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


def without_origin(text: str) -> str:
    """The user wrote no CMakeLists.txt."""
    return re.sub(r"\S*CMakeLists\.txt(, suite [^:]*)?: ", "", text)


def with_options(text: str) -> str:
    """A message names the rule's keywords. Add the options that stand for them."""
    named = dict.fromkeys(word for word in re.findall(r"[A-Z_]+", text) if word in _OPTIONS)
    pairs = ", and ".join(f"{word} is {_OPTIONS[word]}" for word in named)
    return f"{text}\n  On the command line, {pairs}." if named else text


def _located(value: str) -> str:
    tensor = parse_tensor(value)
    path = (tensor.contents if tensor else value).removeprefix("@")
    is_file = path and (not tensor or tensor.contents.startswith("@")) and Path(path).is_file()
    return value.removesuffix(path) + str(Path(path).absolute()) if is_file else value


def _arguments(keywords: Mapping[str, Sequence[str]]) -> str:
    given = {keyword: values for keyword, values in keywords.items() if any(values)}
    return "".join(f"\n  {k} {' '.join(map(_quoted, values))}" for k, values in given.items())


def _quoted(text: str) -> str:
    if ";" in text:
        raise InputError(
            f'"{redact(text)}" holds a semicolon, which the build cannot take. Remove it.'
        )
    return text if _PLAIN_WORD.fullmatch(text) else '"' + re.sub(r'[\\"$]', r"\\\g<0>", text) + '"'
