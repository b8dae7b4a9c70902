"""A serialised jax.export as a function from arrays to arrays, in IREE's order."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from iree_bench.errors import BenchError
from iree_bench.text import shorten


def read_export(path: Path, platform: str = "cpu") -> Any:
    jax.config.update("jax_platforms", platform)
    jax.config.update("jax_enable_x64", True)  # Or JAX would narrow a 64-bit argument.
    try:
        return jax.export.deserialize(bytearray(path.read_bytes()))
    except Exception as error:  # Its reader fails in many ways.
        raise BenchError(
            f"JAX {jax.__version__} cannot load it: {shorten(' '.join(str(error).split()))}\n"
            "It is damaged, is from another version of JAX, or takes or returns a class of its "
            "own. Export it again with this version, with tuples, lists and dictionaries only."
        ) from error


def flat_function(exported: Any) -> Any:
    def main(*arrays: Any) -> Any:
        arguments, keywords = jax.tree.unflatten(exported.in_tree, arrays)
        return jax.tree.leaves(exported.call(*arguments, **keywords))

    return jax.jit(main, keep_unused=True)


def placed(exported: Any, arrays: Sequence[NDArray[Any]]) -> list[Any]:
    pairs = zip(arrays, exported.in_avals, strict=True)
    return [jax.device_put(array.astype(like.dtype)) for array, like in pairs]


def lowered(exported: Any, inputs: Sequence[Any], platform: str) -> Any:
    """It may have been exported on another kind of machine."""
    unchecked = (*exported.disabled_safety_checks, jax.export.DisabledSafetyCheck.platform())
    if platform not in exported.platforms:
        exported = dataclasses.replace(exported, disabled_safety_checks=unchecked)
    return flat_function(exported).lower(*inputs)


def use_threads(threads: int) -> None:
    """Before JAX starts. XLA has no option for this: it sizes its pools by this variable."""
    os.environ["NPROC"] = os.environ["PJRT_NPROC"] = str(threads)
    # Otherwise each call is handed to another thread.
    jax.config.update("jax_cpu_enable_async_dispatch", False)


def arrays_from(results: Sequence[Any]) -> list[NDArray[Any]]:
    """A float that NumPy lacks, such as bfloat16, is widened."""
    arrays = map(np.asarray, results)
    return [a.astype(np.float32) if a.dtype.type.__module__ != "numpy" else a for a in arrays]
