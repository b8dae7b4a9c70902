"""Small CMake projects, built with the real CMake and compiler, and the commands around them."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from cmake import CMAKE_BIN_DIR

from iree_bench.cli import cmake_entry
from iree_bench.cli.main import main
from iree_bench.errors import INTERRUPTED_STATUS
from iree_bench.locations import cmake_package_dir
from iree_bench.toolchain.tools import find_compiler, find_runtime_folder
from tests.in_process import call_main
from tests.rigs import require_program

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
CMAKE = Path(CMAKE_BIN_DIR, "cmake")  # The one in BIN is a launcher, which starts Python first.
COMPILER = find_compiler(None)
RUNTIME = find_runtime_folder(None)
TIMEOUT_S = 300
ALL_SUITES = "iree-benchmark-suites"


def scale_mlir(factor=2.0, size=4):
    """A one-op model: main(x) = x * factor."""
    tensor = f"tensor<{size}xf32>"
    return (
        f"func.func @main(%x: {tensor}) -> {tensor} {{\n"
        f"  %factor = arith.constant dense<{float(factor)}> : {tensor}\n"
        f"  %y = arith.mulf %x, %factor : {tensor}\n"
        f"  return %y : {tensor}\n"
        "}\n"
    )


def constant_mlir(number=2, size=4):
    """main(x) = (x, number). With no kernel, it is quick to compile."""
    tensor = f"tensor<{size}xf32>"
    return (
        f"func.func @main(%x: {tensor}) -> ({tensor}, i32) {{\n"
        f"  %number = arith.constant {number} : i32\n"
        f"  return %x, %number : {tensor}, i32\n"
        "}\n"
    )


def failing_mlir():
    """It builds, and its call fails with "planted"."""
    return constant_mlir().replace(
        "  return", '  util.status.check_ok %number, "planted"\n  return'
    )


def rule(arguments):
    return f"iree_mlir_benchmark_suite({arguments})\n"


def environment(extra=None):
    """Ours, without the user's own settings, and with this Python's commands first."""
    clean = {
        k: v for k, v in os.environ.items() if not k.startswith(("IREE_BENCHMARK", "IREE_HOST"))
    }
    result = {**clean, **{name: str(value) for name, value in (extra or {}).items()}}
    return {**result, "PATH": f"{BIN}{os.pathsep}{result['PATH']}"}


def execute(command, *, status=0, env=None, cwd=None):
    """Return both streams as one text. `status` may be "fails", for any but 0."""
    return _checked(*_run(command, env, cwd), status)


def _run(command, env, cwd=None):
    result = subprocess.run(
        [str(part) for part in command],
        check=False,
        cwd=cwd,
        env=environment(env),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=TIMEOUT_S,
    )
    return result.returncode, result.stdout


def execute_here(entry_point, command, *, status=0, env=None, cwd=None):
    """As `execute`, for a command whose `entry_point` is called in this process."""
    actual, output = call_main(entry_point, command, env=environment(env), cwd=cwd)
    if actual == INTERRUPTED_STATUS != status:
        raise KeyboardInterrupt  # It was meant for pytest.
    return _checked(actual, output, status)


def _checked(status, output, expected):
    assert "Traceback" not in output, output
    as_expected = status != 0 if expected == "fails" else status == expected
    assert as_expected, f"Exit status {status}:\n{output}"
    return output


def iree_bench(*arguments, own_process=False, **options):
    """Ask for `own_process` in a thread, or where signals or Python's start-up matter."""
    command = [BIN / "iree-bench", *arguments]
    return execute(command, **options) if own_process else execute_here(main, command, **options)


def files_in(folder):
    """The bytes of each file of a tree. Compile times are the one thing that may differ."""
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in paths
        if path.name != "compile-times.json"
    }


def run_by_hand(case_folder):
    """Run a case as the docs say, with IREE's own tools, and check that it measured something."""
    command = "$(cat tool) --flagfile=flagfile --benchmark_min_time=1x"
    output = execute(["sh", "-c", f'PATH="{RUNTIME}:$PATH"; {command}'], cwd=case_folder)
    assert "real_time" in output
    assert "ERROR" not in output
    return output


class Project:
    """A source folder called Cat, a build directory and a cache, side by side.

    CMake always configures it. A build calls in this process what the target would run, unless
    `generator` is named: then that tool runs the target, with all that it depends on.
    """

    def __init__(self, folder, *, cache=None, generator=None):
        self.folder = folder
        self.source = folder / "Cat"
        self.build_dir = folder / "build"
        self.tree = self.build_dir / "benchmark_suites"
        self.cache = cache or folder / "cache"
        self.env = {"IREE_BENCHMARK_CACHE_DIR": self.cache}
        self._generator = generator
        if generator == "Unix Makefiles":
            require_program("make")
        self._compile_log = folder / "compiles.log"
        self.source.mkdir(parents=True, exist_ok=True)

    def write(self, name, content):
        path = self.source / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def declare(self, body):
        header = (
            "cmake_minimum_required(VERSION 3.21)\nproject(p NONE)\n"
            "find_package(IreeBenchmarkSuite CONFIG REQUIRED)\n"
        )
        self.write("CMakeLists.txt", header + body)
        return self

    def configure(self, *options, status=0):
        command = [CMAKE, "-S", self.source, "-B", self.build_dir, "-G", self._generator or "Ninja"]
        if not self._generator:  # To find the package by itself, CMake would start Python.
            command += [f"-DIreeBenchmarkSuite_DIR={cmake_package_dir()}", "--no-warn-unused-cli"]
            command += [f"-DIREE_BENCH_COMMAND={BIN / 'iree-bench-build'}"]
        return execute([*command, *options], status=status, env=self.env)

    def build_command(self, target=ALL_SUITES):
        return [CMAKE, "--build", self.build_dir, "--target", target]

    def step_command(self, target=ALL_SUITES):
        """What the CMake target runs."""
        return [BIN / "iree-bench-build", "build", self.build_dir, target]

    def build(self, target=ALL_SUITES, *, status=0):
        if self._generator:
            return execute(self.build_command(target), status=status, env=self.env)
        # As in any build, Ninja first has CMake configure again if a suite file has changed.
        configure_status, output = _run(["ninja", "-C", self.build_dir, "build.ninja"], self.env)
        if configure_status:
            return _checked(configure_status, output, status)
        command = self.step_command(target)
        built = execute_here(cmake_entry.main, command, status=status, env=self.env)
        return built if "no work to do" in output else output + built

    def make(self, body, *options, status=0):
        """Declare, configure and build. Return the build's output."""
        self.declare(body).configure(*options)
        return self.build(status=status)

    def use_compiler_wrapper(self, before=""):
        """Count compiles from outside the product. `before` is shell that runs ahead of each."""
        wrapper = self.folder / "tools/iree-compile"
        wrapper.parent.mkdir(exist_ok=True)
        wrapper.write_text(
            '#!/bin/sh\ncase " $* " in *" -o "*)\n'
            f'  echo "$*" >>{shlex.quote(str(self._compile_log))}\n  {before}\n;; esac\n'
            f'exec {shlex.quote(str(COMPILER))} "$@"\n'
        )
        wrapper.chmod(0o755)
        self.env["IREE_HOST_BIN_DIR"] = wrapper.parent

    def take_compiles(self):
        """The arguments of each compile since the last call."""
        lines = self._compile_log.read_text().splitlines() if self._compile_log.exists() else []
        self._compile_log.unlink(missing_ok=True)
        return lines

    def case_ids(self):
        return sorted(str(f.parent.relative_to(self.tree)) for f in self.tree.rglob("flagfile"))

    def case_folder(self, part=""):
        (case_id,) = (case_id for case_id in self.case_ids() if part in case_id)
        return self.tree / case_id

    def flags(self, part=""):
        return (self.case_folder(part) / "flagfile").read_text().splitlines()

    def modules(self):
        return sorted(self.tree.rglob("*.vmfb"))

    def manifest(self):
        return json.loads((self.tree / "manifest.json").read_text())


def chain_mlir(products):
    tensor = "tensor<64x64xf32>"
    steps = "".join(
        f"  %x{n + 1} = stablehlo.dot %x{n}, %x0 : ({tensor}, {tensor}) -> {tensor}\n"
        for n in range(products)
    )
    body = f"{steps}  return %x{products} : {tensor}\n"
    return f"func.func @main(%x0: {tensor}) -> {tensor} {{\n{body}}}"


def by_model(path):
    """The cases of a results file or a comparison file."""
    return {case["id"].split("/")[1]: case for case in json.loads(path.read_text())["cases"]}
