"""A memory layout of its own for each launch.

The strings that a tool reads first shift its heap and its stack, and that can change a model's
time by a tenth. With fixed strings every launch has the same luck, and more samples only make a
wrong answer surer. With random lengths the luck is noise, which an interval covers.
"""

import random

# The heap's effects repeat within this many bytes, and the caches' within a page.
_MOST_SLASHES = 128
_PAGE_BYTES = 4096


def padded_path(name: str) -> str:
    """A path of random length to a file in the launch's own folder."""
    return f".{'/' * random.randint(1, _MOST_SLASHES)}{name}"


def padding() -> str:
    return "x" * random.randint(1, _PAGE_BYTES)
