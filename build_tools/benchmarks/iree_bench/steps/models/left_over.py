"""Operators that an importer could not convert. It succeeds, and the compiler then crashes."""

import mmap
import re

from iree_bench.steps.context import RejectedError

# These only carry the operands of other operators that were left over.
_HELPER_OPERATORS = {"tfl.no_value", "tfl.pseudo_const", "tfl.pseudo_qconst"}
# The remedy for each operator that has a known one, by a pattern for its name.
_REMEDIES = {
    r"edgetpu-custom-op": "It was compiled for an Edge TPU. Give the file from before that step.",
    r"ethos-u": "It was compiled for an Ethos-U. Give the file from before that step.",
    r"tfl\.\w*(lstm|rnn)": "Unroll the LSTM or RNN before the export.",
    r"Flex\w+": "Flex operators are TensorFlow's own. Convert the model without SELECT_TF_OPS.",
}


def refuse_left_over_operators(text: bytes | mmap.mmap, pattern: bytes, shown: str) -> None:
    found = {name.decode() for name in re.findall(pattern, text)}
    if names := sorted(found - _HELPER_OPERATORS or found):
        advice = " ".join(dict.fromkeys(map(_remedy_for, names)))
        raise RejectedError(
            f"{shown} uses operators that cannot be imported: {', '.join(names)}.",
            f"{advice} Or list the model under XFAIL.",
            "import-error",
            f"Unsupported operators: {', '.join(names)}",
        )


def _remedy_for(operator: str) -> str:
    known = (remedy for name, remedy in _REMEDIES.items() if re.fullmatch(name, operator))
    return next(known, "Export the model without them.")
