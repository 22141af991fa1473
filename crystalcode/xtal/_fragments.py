"""The connected parts of a periodic graph."""

from __future__ import annotations

import numpy as np

from crystalcode.xtal._neighbours import Pairs
from crystalcode.xtal._structure import Flags, Integers


def fragments(count: int, links: Pairs) -> tuple[Integers, Integers, Flags]:
    """For each atom: its fragment, the shift that joins it to the rest, and whether the fragment ends.

    `links` go both ways. A fragment is named by its first atom.
    """
    roots, shifts = np.arange(count), np.zeros((count, 3), np.intp)
    while len(apart := np.flatnonzero(roots[links.i] < roots[links.j])):
        hooked, first = np.unique(roots[links.j[apart]], return_index=True)
        i, j, image, _ = links.only(apart[first])
        shifts[hooked], roots[hooked] = shifts[i] + image - shifts[j], roots[i]
        while (roots[roots] != roots).any():
            shifts, roots = shifts + shifts[roots], roots[roots]
    endless = links.i[(shifts[links.i] + links.image != shifts[links.j]).any(axis=1)]
    return roots, shifts, ~np.isin(roots, roots[endless])
