"""Lining up two accounts of the same work, each of which may have items that the other lacks."""

from collections.abc import Collection, Sequence

import numpy as np


def align(ours: Sequence[str], theirs: Sequence[Collection[str]]) -> list[tuple[int, int]]:
    """The most pairs of positions, in order, such that our item is among their candidates.

    difflib takes the longest run first, which in a model of equal blocks can slip by a whole block.
    """
    kinds = set(map(tuple, theirs))
    fits = {kind: np.array([name in kind for name in ours], bool) for kind in kinds}
    # most[j, i] is the number of pairs in theirs[j:] and ours[i:].
    most = np.zeros((len(theirs) + 1, len(ours) + 1), np.min_scalar_type(len(ours)))
    for j in reversed(range(len(theirs))):
        row = np.maximum(most[j + 1, :-1], most[j + 1, 1:] + fits[tuple(theirs[j])])
        most[j, :-1] = np.maximum.accumulate(row[::-1])[::-1]
    pairs, i, j = [], 0, 0
    while i < len(ours) and j < len(theirs):
        if ours[i] in theirs[j]:
            pairs.append((i, j))
            i, j = i + 1, j + 1
        elif most[j, i + 1] >= most[j + 1, i]:
            i += 1
        else:
            j += 1
    return pairs
