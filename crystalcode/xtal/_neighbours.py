"""Which atoms of an infinite crystal lie near each other.

The cell is first changed for a compact one of the same lattice, so that a skewed cell costs no more than
a square one. Its atoms are then matched, through a k-d tree, with their copies in a shell around it.
"""

from __future__ import annotations

from itertools import permutations
from typing import NamedTuple

import numpy as np

from crystalcode.xtal._limits import CLOSE_PAIRS, Limits, Size
from crystalcode.xtal._structure import (
    PERIODIC,
    Flags,
    Floats,
    Integers,
    Periodic,
    Structure,
    reciprocal_lengths,
)

_HEAP_WIDTH = 1.0  # Å


class Pairs(NamedTuple):
    """Pairs of atoms as parallel arrays, sorted. `(frac[j] + image - frac[i]) @ lattice` leads from i to j.

    A search gives each once: i < j, or i == j and the first index of `image` that is not 0 is positive.
    """

    i: Integers
    j: Integers
    image: Integers
    distance: Floats

    def only(self, kept: Flags | Integers) -> Pairs:
        return Pairs(self.i[kept], self.j[kept], self.image[kept], self.distance[kept])

    def joining(self, atoms: Flags) -> Pairs:
        """Those with both ends flagged."""
        return self.only(atoms[self.i] & atoms[self.j])

    def nearest(self, starts: Flags, ends: Flags, within: float) -> Pairs:
        """From each atom flagged in `starts`, the shortest pair that leads to one flagged in `ends`."""
        found = self.only(self.distance <= within).both_ways()
        found = found.only(starts[found.i] & ends[found.j])
        order = np.lexsort((found.distance, found.i))
        return found.only(order[np.diff(found.i[order], prepend=-1) != 0])

    def both_ways(self) -> Pairs:
        """Each pair as seen from each of its ends, sorted by i."""
        i, j = np.concatenate([self.i, self.j]), np.concatenate([self.j, self.i])
        order = np.argsort(i, kind="stable")
        image = np.concatenate([self.image, -self.image])
        return Pairs(i[order], j[order], image[order], np.tile(self.distance, 2)[order])

    def fragments(self, count: int) -> tuple[Integers, Integers, Flags]:
        """For each atom: its fragment, the shift that joins it to the rest, and whether the fragment ends.

        The pairs must go both ways. A fragment is named by its first atom.
        """
        roots, shifts = np.arange(count), np.zeros((count, 3), np.intp)
        while len(apart := np.flatnonzero(roots[self.i] < roots[self.j])):
            hooked, first = np.unique(roots[self.j[apart]], return_index=True)
            i, j, image, _ = self.only(apart[first])
            shifts[hooked], roots[hooked] = shifts[i] + image - shifts[j], roots[i]
            while (roots[roots] != roots).any():
                shifts, roots = shifts + shifts[roots], roots[roots]
        endless = self.i[(shifts[self.i] + self.image != shifts[self.j]).any(axis=1)]
        return roots, shifts, ~np.isin(roots, roots[endless])


def pairs(s: Structure, cutoff: float, limits: Limits) -> Pairs:
    """The pairs of atoms of the P1 cell that are no more than `cutoff` Å apart."""
    return among(s.atoms.frac, s.lattice, cutoff, limits, CLOSE_PAIRS, s.periodic)


def spaced(frac: Floats, lattice: Floats, periodic: Periodic, gap: float) -> tuple[Floats, Floats]:
    """The same points in a cell stretched to leave `gap` Å between copies along each open axis."""
    if all(periodic):
        return frac, lattice
    needed = np.ptp(frac, axis=0) + gap * reciprocal_lengths(lattice)
    stretch = np.where(periodic, 1, np.maximum(needed, 1))
    return frac / stretch, lattice * stretch[:, None]


def _check(size: Size, count: float, atoms: int, volume: float, limits: Limits) -> None:
    def advice(most: int) -> str:
        fit = int(atoms * most / count)
        if fit and atoms < volume:
            return f"About {fit:,} atoms would fit at this density; use a smaller cell."
        return "The atoms are packed far closer than in any crystal; check the cell's lengths and angles."

    limits.check(size, count, advice)


def check_density(atoms: int, volume: float, cutoff: float, limits: Limits, size: Size) -> None:
    """Refuses at once by the pairs that evenly spread atoms would have."""
    others = (atoms - 1) / volume * 4 / 3 * np.pi * cutoff**3
    _check(size, atoms * others / 2, atoms, volume, limits.quiet())


def _heaped_pairs(points: Floats, cutoff: float) -> float:
    """Those within one cube whose diagonal is the cutoff. A tree takes long even to count a heap's."""
    cubes = np.floor(points * np.sqrt(3) / cutoff)
    cubes = cubes[np.lexsort(cubes.T)]
    starts = np.flatnonzero(np.diff(cubes, axis=0, prepend=np.inf).any(axis=1))
    sizes = np.diff(starts, append=len(cubes))
    return float((sizes * (sizes - 1)).sum() / 2)


def check_heaps(points: Floats, volume: float, limits: Limits) -> None:
    """Refuses a heap of points, for other users of a tree, which it would stall as well."""
    _check(CLOSE_PAIRS, _heaped_pairs(points, _HEAP_WIDTH), len(points), volume, limits)


def among(
    frac: Floats, lattice: Floats, cutoff: float, limits: Limits, size: Size, periodic: Periodic = PERIODIC
) -> Pairs:
    """The pairs of any points, inside the cell or not, that are no more than `cutoff` Å apart."""
    from scipy.spatial import cKDTree

    if not len(frac):
        return Pairs(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros((0, 3), np.intp), np.zeros(0))
    frac, lattice = spaced(frac, lattice, periodic, cutoff + 1)
    change = _compact(lattice)
    cell = change @ lattice
    inverse = np.linalg.inv(cell)
    inside = frac @ lattice @ inverse
    homes = np.floor(inside).astype(np.intp)
    inside -= homes
    reach = cutoff + 1e-9  # Rounding must not choose among equal distances at the cutoff.
    margins = reach * reciprocal_lengths(cell)

    volume = float(abs(np.linalg.det(cell)))
    # Estimates come first, since the exact count takes time and its copies take memory.
    check_density(len(frac), volume, cutoff, limits, size)
    copies = len(frac) * float(np.prod(1 + 2 * margins) - 1) / 2
    _check(size, max(copies, _heaped_pairs(inside @ cell, cutoff)), len(frac), volume, limits.quiet())
    copied, shifts = _shell(inside, margins)
    home, shell = cKDTree(inside @ cell), cKDTree((inside[copied] + shifts) @ cell)
    count = (home.count_neighbors(home, reach) - len(frac)) / 2 + home.count_neighbors(shell, reach)
    _check(size, count, len(frac), volume, limits)

    within = home.query_pairs(reach, output_type="ndarray")
    across = home.sparse_distance_matrix(shell, reach, output_type="ndarray")
    i = np.concatenate([within[:, 0], across["i"]])
    j = np.concatenate([within[:, 1], copied[across["j"]]])
    image = np.concatenate([np.zeros((len(within), 3), np.intp), shifts[across["j"]]])
    image = (image + homes[i] - homes[j]) @ change
    backward = np.sign(image) @ (4, 2, 1) < 0  # The first index that is not 0 is negative.
    image[(i > j) | ((i == j) & backward)] *= -1
    i, j = np.minimum(i, j), np.maximum(i, j)
    order = np.lexsort((*image.T[::-1], i * len(frac) + j))
    i, j, image = i[order], j[order], image[order]
    return Pairs(i, j, image, np.linalg.norm((frac[j] + image - frac[i]) @ lattice, axis=1))


def _compact(lattice: Floats) -> Integers:
    """Whole combinations of the rows that span the same lattice with short, nearly square vectors."""
    change = np.eye(3, dtype=np.intp)
    while True:
        before = change.copy()
        for a, b, c in permutations(range(3)):
            # The sum catches three long vectors that lie nearly in a plane, 120° apart.
            for step in (change[b], change[b] + change[c]):
                vector = step @ lattice
                along = change[a] @ lattice @ vector / (vector @ vector)
                if abs(along) > 0.51:
                    change[a] -= round(along) * step
        if (change == before).all():
            return change


def _shell(inside: Floats, margins: Floats) -> tuple[Integers, Integers]:
    """The atom and shift of each copy within the margins of the cell. Of opposite shifts, one is enough."""
    copied, shifts = np.arange(len(inside)), np.zeros((len(inside), 3), np.intp)
    for axis, margin in enumerate(margins):
        along = inside[copied, axis]
        first = np.where(shifts.any(axis=1), np.ceil(-margin - along), 0).astype(np.intp)
        counts = np.floor(1 + margin - along).astype(np.intp) - first + 1
        copied, shifts = np.repeat(copied, counts), np.repeat(shifts, counts, axis=0)
        shifts[:, axis] = ranges(first, counts)
    outside = shifts.any(axis=1)
    return copied[outside], shifts[outside]


def ranges(starts: Integers, counts: Integers) -> Integers:
    """`range(start, start + count)` for each, end to end."""
    joined: Integers = np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)
    return joined
