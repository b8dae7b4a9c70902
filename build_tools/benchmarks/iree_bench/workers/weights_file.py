"""A .safetensors file of plain bytes, in which a model's large weights lie outside its module.

It is written as a stream, so that weights larger than memory fit, and without the framework.
"""

import json
from collections.abc import Callable, Iterable
from pathlib import Path

WEIGHTS_FILE = "weights.safetensors"
SCOPE = "model"
# Smaller tensors stay in the module, where the compiler can fold them.
LARGE_BYTES = 16 * 1024
_ALIGNMENT = 64  # What the runtime needs to map a weight instead of copying it.


def write_weights(
    path: Path, sizes: dict[str, int], chunks_of: Callable[[str], Iterable[bytes]]
) -> None:
    header, end = {}, 0
    # The format allows no gaps, so sizes that would shift the rest out of line come last.
    for key in sorted(sizes, key=lambda key: -min(sizes[key] & -sizes[key], _ALIGNMENT)):
        start, end = end, end + sizes[key]
        header[key] = {"dtype": "U8", "shape": [sizes[key]], "data_offsets": [start, end]}
    encoded = json.dumps(header, separators=(",", ":")).encode()
    encoded += b" " * (-(len(encoded) + 8) % _ALIGNMENT)
    with path.open("wb") as file:
        file.write(len(encoded).to_bytes(8, "little") + encoded)
        for key in header:
            file.writelines(chunks_of(key))


def weight_ranges(path: Path) -> dict[str, slice]:
    """Where in the file each weight lies."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        base = file.tell()
    return {key: slice(*(base + n for n in item["data_offsets"])) for key, item in header.items()}
