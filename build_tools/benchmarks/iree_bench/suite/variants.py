"""VARIANTS: further sets of compile flags, each under a name."""

import re

from iree_bench.errors import InputError

_EXAMPLE = 'Write VARIANTS o3 "--iree-opt-level=O3" other "--flag --flag".'
# The runner reads these in a case's name.
_CHOOSES_CORES = re.compile(r"\d+-thread|(big|little)-core")


def parse_variants(words: list[str]) -> dict[str, list[str]]:
    """The flags of each variant. They may be one string, or a list that CMake has split."""
    variants: dict[str, list[str]] = {}
    name = ""
    for word in filter(None, words):
        if not word.startswith(("-", "@")):
            name = _checked_name(word, variants)
            variants[name] = []
        elif name:
            variants[name].append(word)
        else:
            raise InputError(f"VARIANTS starts with the flag {word}, and no name. {_EXAMPLE}")
    for name, flags in variants.items():
        if not flags:
            raise InputError(f'The variant "{name}" has no flags. {_EXAMPLE}')
    return variants


def _checked_name(name: str, earlier: dict[str, list[str]]) -> str:
    if not re.fullmatch(r"\w[\w.+-]*", name):
        raise InputError(
            f'"{name}" cannot name a variant: use letters, digits and . + - _ only. {_EXAMPLE}'
        )
    if _CHOOSES_CORES.fullmatch(name):
        raise InputError(f'"{name}" is a mode, which chooses cores. Give the variant another name.')
    if name.casefold() in map(str.casefold, earlier):
        raise InputError(f'VARIANTS has "{name}" twice. Rename one.')
    return name
