"""The `reduce` command for a module that did not build."""

import shlex

from iree_bench.suite.plan import Model, Module
from iree_bench.suite.sources import file_name, stem_of
from iree_bench.toolchain.backends import BACKENDS
from iree_bench.tree.manifest import FailureCode
from iree_bench.urls import redact

_DEFAULT_BACKEND, _DEFAULT_FLAG = "llvm-cpu", "--iree-llvmcpu-target-cpu=host"


def faults_folder(location: str) -> str:
    """One for each model, because `reduce` replaces what it wrote there before."""
    return f"faults-{stem_of(file_name(location))}"


def reduce_hint(model: Model, module: Module, code: FailureCode) -> str:
    """Empty for a model that the command line cannot name as its suite does."""
    if model.source.member or model.import_flags or model.python:
        return ""
    implied = (
        *(BACKENDS[module.backend].flags if module.backend in BACKENDS else ()),
        _DEFAULT_FLAG,
    )
    options = {
        "--script-arg": model.script_arguments,
        "--function": [model.entry_function],
        "--input": model.inputs,
        "--backend": [module.backend] if module.backend != _DEFAULT_BACKEND else [],
        "--compile-flag": [flag for flag in module.flags if flag not in implied],
        "--compile-timeout": [f"{module.timeout_s:g}"] if code == "compile-timeout" else [],
    }
    words = [f"{name}={value}" for name, values in options.items() for value in values if value]
    command = [
        "iree-bench",
        "reduce",
        model.source.location,
        *words,
        "-o",
        faults_folder(model.source.location),
    ]
    return f"To find the nodes at fault: {shlex.join(map(redact, command))}"
