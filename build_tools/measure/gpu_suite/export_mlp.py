"""Four dense layers on 1,024 rows of 256 features, with seeded weights, at a given precision."""

import sys
from pathlib import Path
from typing import Any

import jax
import numpy as np

WEIGHTS = np.random.default_rng(0).normal(0, 1 / 12, (4, 256, 256)).astype("float32")


def mlp(x: Any) -> Any:
    for weights in WEIGHTS:
        x = jax.nn.relu(jax.numpy.matmul(x, weights, precision=sys.argv[2]))
    return x


rows = jax.ShapeDtypeStruct((1024, 256), "float32")
exported = jax.export.export(jax.jit(mlp), platforms=["cuda"])(rows)
Path(sys.argv[1]).write_bytes(exported.serialize())
