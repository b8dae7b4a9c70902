"""A suite for one model as CMake text, for the commands that take a model and not a project."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from iree_bench.errors import InputError
from iree_bench.files import bytes_digest, write_if_changed
from iree_bench.suite.arguments import MODEL_KEYWORDS
from iree_bench.suite.sources import resolve_location
from iree_bench.toolchain.backends import BACKENDS, CPU_DRIVERS
from iree_bench.tree.values import parse_tensor
from iree_bench.urls import redact

_HEADER = """cmake_minimum_required(VERSION 3.21)
project(benchmarks NONE)
find_package(IreeBenchmarkSuite CONFIG REQUIRED)
"""
_SEAL = "# iree-bench replaces this file, unless you edit it. "
# What the release before the seal wrote: a keyword on each line, and nothing else.
_UNSEALED = re.compile(
    re.escape(_HEADER) + r"\nset\(MODEL(\n  [A-Z_]+ .*)+\)\niree_mlir_benchmark_suite\(\n"
    r'  CATEGORY Models\n  MODULES "\$\{MODEL\}"(\n  [A-Z_]+ .*)+\)\n'
)
_CHECKS = {"cosine": "VERIFY_COSINE", "top-k": "VERIFY_TOP_K"}
_PLAIN_WORD = re.compile(r"[\w./=+,:-]+", re.ASCII)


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
    baselines: Sequence[str] | bool = True  # True is auto.
    keywords: Mapping[str, Sequence[str]] = field(default_factory=dict)  # Any others, as XFAIL.
    compile_timeout_s: float | None = None
    script_args: Sequence[str] = ()

    def cmake_lines(self) -> str:
        """A whole CMakeLists.txt. It holds no credentials."""
        return replace(self, source=redact(self.source))._cmake_lists()

    def located(self) -> "ModelSuite":
        """With absolute paths, since the project is not in the user's folder."""
        source = resolve_location("The model", self.source, Path.cwd())
        flags = [_located(flag) if flag.startswith("@") else flag for flag in self.flags]
        return replace(self, source=source, inputs=list(map(_located, self.inputs)), flags=flags)

    def with_files(self, moved: Callable[[Path], Path]) -> "ModelSuite":
        """With another file for each that the inputs, flags and script arguments name."""

        def each(words: Sequence[str]) -> list[str]:
            return [_with_file(word, moved) for word in words]

        inputs, flags, script_args = map(each, (self.inputs, self.flags, self.script_args))
        return replace(self, inputs=inputs, flags=flags, script_args=script_args)

    def write_project(self, folder: Path) -> None:
        text = _sealed(self.located()._cmake_lists())
        write_if_changed(folder / "CMakeLists.txt", text.encode())

    def _cmake_lists(self) -> str:
        check, _, limit = self.verify.partition("=")
        if check in _CHECKS and not limit:  # A keyword without a value is left out, unchecked.
            raise InputError(f"--verify {check} needs a limit. Write cosine=0.99 or top-k=1.")
        for word in self.script_args:
            if not word or word in MODEL_KEYWORDS:
                raise InputError(
                    f'The rule would not pass "{word}" on to the script. Join it to its option, '
                    f"as --script-arg=--name={word}."
                )
        record = {
            "SOURCE": [self.source],
            "SCRIPT_ARGS": self.script_args,
            "ENTRY_FUNCTION": [self.function],
            "FUNCTION_INPUTS": [",".join(self.inputs)],
        }
        if check in _CHECKS:
            record[_CHECKS[check]] = [limit]
        elif self.verify != "off":
            record["VERIFY"] = [self.verify]
        variants = [w for name, flags in self.variants.items() for w in (name, *flags)]
        keywords = {
            "TARGET_BACKEND": [self.backend],
            "TARGET_ARCHITECTURE": [self.architecture],
            "TRANSLATION_FLAGS": self.flags,
            **self._threading(),
            "VARIANTS": variants,
            "BASELINES": ["auto"] if self.baselines is True else self.baselines or [],
            "TIMEOUT": [f"{self.compile_timeout_s:g}"] if self.compile_timeout_s else [],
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


def is_sealed(cmake_lists: str) -> bool:
    """Whether `write_project` wrote this, and nobody has edited it."""
    return cmake_lists == _sealed(cmake_lists.partition("\n")[2])


def is_of_earlier_release(cmake_lists: str) -> bool:
    """Whether it has that form. An edit within a line cannot be seen."""
    return bool(_UNSEALED.fullmatch(cmake_lists))


def _sealed(text: str) -> str:
    return f"{_SEAL}{bytes_digest(text.encode())[:16]}\n{text}"


def _with_file(word: str, moved: Callable[[Path], Path]) -> str:
    """An absolute path is the whole word, or its end after = or @."""
    match = re.fullmatch(r"(|.*?[=@])(/.*)", word)
    if match and os.path.isfile(match[2]):  # noqa: PTH113 - Path's own raises for a long word.
        return f"{match[1]}{moved(Path(match[2]))}"
    return word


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
            f'"{redact(text)}" has a semicolon, at which CMake splits a value. Remove it, or '
            "rename the file or folder."
        )
    return text if _PLAIN_WORD.fullmatch(text) else '"' + re.sub(r'[\\"$]', r"\\\g<0>", text) + '"'
