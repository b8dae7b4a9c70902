"""Prints how many f32 operations a second NumPy's BLAS reaches in a large product."""

import time

import numpy as np

# The small one fits between two interruptions of a busy machine. The large one fills many cores.
_SIZES = (256, 1024)
_SECONDS = 0.2


def _rate(size: int) -> float:
    left, right, result = np.ones((3, size, size), np.float32)
    end, times = time.perf_counter() + _SECONDS, list[float]()
    while (started := time.perf_counter()) < end or not times[1:]:
        np.matmul(left, right, out=result)
        times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times)


if __name__ == "__main__":
    print(max(map(_rate, _SIZES)))
