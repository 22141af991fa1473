"""The symmetry of a large cell in linear time. spglib's own search is quadratic or worse.

An operation must take one chosen atom to an atom of its kind, which leaves few candidates. Trying one on
every atom is dear, so each failure is made to count: the place where it failed is then tried with all the
other candidates at once. One vacancy in a supercell thus rules out every false translation together.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._structure import Floats, Integers, reciprocal_lengths, separations, shortest, wrapped

MAX_LOOKS_PER_ATOM = 400  # Bounds a search. One that succeeds needs a quarter of this at most.
MAX_WITNESSES = 1000
_WITNESSES_PER_FAILURE = 4


class Points(NamedTuple):
    """A cell as spglib takes it."""

    lattice: Floats
    frac: Floats
    kinds: Integers


class Unsettled(XtalError):
    def __init__(self, symprec: float) -> None:
        super().__init__(
            "symmetry",
            f"No consistent symmetry was found within {symprec:g} Å. Atoms may overlap, or lie that far "
            "from symmetric places: run diagnostics, or try a symprec ten times larger or smaller.",
        )


class Matcher:
    """Finds the atom of a given kind at a place."""

    def __init__(self, lattice: Floats, frac: Floats, kinds: Integers) -> None:
        from scipy.spatial import cKDTree

        self.lattice, self.frac = lattice, frac
        self.looks = 0
        # The tree's box is rectangular. With the cell's heights as sides, distances grow √3 times at most.
        self._heights = 1 / reciprocal_lengths(lattice)
        self._gap = 4 * self._heights.max()
        # A tree cannot split a heap of equal points, and would search it point by point.
        points, self._atoms = np.unique(self._boxed(frac, kinds), axis=0, return_index=True)
        self._tree = cKDTree(points, boxsize=[*self._heights, 0], balanced_tree=False)

    def _boxed(self, frac: Floats, kinds: Integers) -> Floats:
        return np.column_stack([wrapped(frac) * self._heights, kinds * self._gap])

    def nearest(self, frac: Floats, kinds: Integers, reach: float, rank: int = 1) -> tuple[Integers, Floats]:
        """Each place's atom, the `rank`th nearest, and its distance, perhaps infinite beyond `reach`."""
        self.looks += len(frac)
        bound = min(1.75 * reach, self._gap / 2)
        answer = self._tree.query(self._boxed(frac, kinds), [rank], distance_upper_bound=bound)
        boxed, found = (column[:, 0] for column in answer)
        atoms = self._atoms[np.minimum(found, len(self._atoms) - 1)]
        return atoms, np.where(np.isfinite(boxed), separations(self.frac[atoms] - frac, self.lattice), np.inf)


class Search:
    def __init__(self, points: Points, symprec: float) -> None:
        self._matcher = Matcher(*points)
        self._points, self._symprec = points, symprec
        kinds, counts = np.unique(points.kinds, return_counts=True)
        self.targets = np.flatnonzero(points.kinds == kinds[counts.argmin()])
        self.anchor = int(self.targets[0])
        # Places that told false operations from true ones, each with a kind and whether that kind is there.
        self._witnesses: list[tuple[Floats, int, bool]] = []

    def _sift(self, rotation: Floats, shifts: Floats, alive: Integers, since: int) -> Integers:
        for place, kind, occupied in self._witnesses[since:]:
            if len(alive):
                kinds = np.full(len(alive), kind)
                _, distances = self._matcher.nearest(rotation @ place + shifts[alive], kinds, self._symprec)
                alive = alive[(distances < self._symprec) == occupied]
        return alive

    def operations(self, rotation: Floats, skip: Integers | None = None) -> Iterator[tuple[Floats, Integers]]:
        """Each translation that completes the rotation, with where it takes each atom.

        The caller may set `skip` to 1, between answers, for atoms that the anchor need not be taken to.
        """
        _, frac, kinds = self._points
        turned = frac @ rotation.T
        shifts = frac - turned[self.anchor]
        alive, sifted = self.targets, 0
        while True:
            alive = self._sift(rotation, shifts, alive if skip is None else alive[skip[alive] == 0], sifted)
            sifted = len(self._witnesses)
            if not len(alive):
                return
            if self._matcher.looks > MAX_LOOKS_PER_ATOM * len(frac) or sifted > MAX_WITNESSES:
                raise Unsettled(self._symprec)
            images, alive = turned + shifts[alive[0]], alive[1:]
            found, distances = self._matcher.nearest(images, kinds, 2 * self._symprec)
            if distances.max() < self._symprec:
                if np.bincount(found).max() > 1:
                    raise Unsettled(self._symprec)
                # The mean over all atoms is free of the anchor's own error, so translations compose exactly.
                yield images[0] - turned[0] + shortest(frac[found] - images).mean(axis=0), found
                continue
            for atom in np.argsort(-distances, kind="stable")[:_WITNESSES_PER_FAILURE]:
                if distances[atom] >= self._symprec:
                    self._witnesses.append((frac[atom], kinds[atom], True))
                if distances[atom] > 2 * self._symprec:
                    self._witnesses.append((images[atom].copy(), kinds[atom], False))


def _basis(rows: list[list[int]]) -> list[list[int]]:
    """Three vectors that span the same whole-number lattice as the rows, by Euclid's algorithm."""
    basis = []
    for axis in range(3):
        while len(active := sorted((row for row in rows if row[axis]), key=lambda row: abs(row[axis]))) > 1:
            for row in active[1:]:
                times = row[axis] // active[0][axis]
                row[:] = [a - times * b for a, b in zip(row, active[0], strict=True)]
        basis.append(active[0])
        rows = [row for row in rows if not row[axis]]
    return basis


def primitive(points: Points, symprec: float) -> tuple[Points, Integers]:
    """The smallest cell that repeats to give these atoms, and which of its atoms each of them is."""
    from ase.geometry import minkowski_reduce
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    count = len(points.frac)
    search = Search(points, symprec)
    orbits = np.arange(count)
    reached = (orbits == search.anchor).astype(np.intp)
    # Translations are whole multiples of 1 / count.
    rows = (count * np.eye(3, dtype=int)).tolist()
    for shift, found in search.operations(np.eye(3), reached):
        rows.append(np.round(shift * count).astype(int).tolist())
        links = coo_matrix((np.ones(count), (orbits, orbits[found])), shape=(count, count))
        orbits = connected_components(links, directed=False)[1][orbits]
        reached[orbits == orbits[search.anchor]] = 1
    _, firsts, orbits, sizes = np.unique(orbits, return_index=True, return_inverse=True, return_counts=True)
    basis = np.array(_basis(rows), float) / count
    if (sizes != round(1 / abs(np.linalg.det(basis)))).any():
        raise Unsettled(symprec)
    lattice = np.array(minkowski_reduce(basis @ points.lattice)[0])
    lattice *= np.sign(np.linalg.det(lattice))
    frac = points.frac @ points.lattice @ np.linalg.inv(lattice)
    apart = shortest(frac - frac[firsts][orbits])
    errors = np.column_stack([np.bincount(orbits, column) for column in apart.T])
    return Points(lattice, wrapped(frac[firsts] + errors / sizes[0]), points.kinds[firsts]), orbits
