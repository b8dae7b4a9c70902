"""Keeping the compiler from changing an element type that a torch function takes or returns.

ONNX is imported as torch. Such a function keeps its signature while the code inside it changes
type, so the module compiles, and then fails or hangs when it is called.
"""

from iree_bench.steps.context import RejectedError
from iree_bench.steps.models.importing import ImportInfo
from iree_bench.toolchain.flags import CONVERSIONS, CONVERTED_BY_DEFAULT, switch


def flags_that_keep_types(info: ImportInfo, flags: list[str]) -> list[str]:
    """What to add to `flags`."""
    values = [v for some in (*info.functions.values(), *info.results.values()) for v in some]
    elements = {value.element for value in values if value.text.startswith("!torch.")}
    added = []
    for element in sorted(elements.intersection(CONVERSIONS)):
        flag, _ = CONVERSIONS[element]
        if is_on := switch(flags, flag):
            raise RejectedError(
                f"--{flag} would give a module that cannot run: the model takes or returns "
                f"{element}, and one from ONNX or torch keeps those types.",
                f"Use --{flag}=false, or export the model with other types.",
            )
        if is_on is None and element == CONVERTED_BY_DEFAULT:
            added.append(f"--{flag}=false")
    return added
