"""The bonds of a crystal as arms: each bond twice, once from either end, with its lattice shift.

Terms name arms and not atoms, so they stay right when an atom is bonded to its own image, or to
several images of one neighbour.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from crystalcode.xtal._neighbours import ranges
from crystalcode.xtal._structure import Flags, Floats, Integers


class Net:
    def __init__(self, count: int, i: Integers, j: Integers, image: Integers) -> None:
        tails = np.concatenate([i, j]).astype(np.intp)
        by_tail = np.argsort(tails, kind="stable")
        self.count = count
        self.tail: Integers = tails[by_tail]
        self.head: Integers = np.concatenate([j, i]).astype(np.intp)[by_tail]
        self.image: Integers = np.concatenate([image, -image]).astype(np.intp)[by_tail]
        self.reverse: Integers = np.roll(np.argsort(by_tail), len(i))[by_tail]
        self.forward: Flags = by_tail < len(i)
        self.degree: Integers = np.bincount(tails, minlength=count)
        self.first: Integers = np.cumsum(self.degree) - self.degree

    def vectors(self, positions: Floats, lattice: Floats) -> Floats:
        return positions[self.head] - positions[self.tail] + self.image @ lattice

    def total(self, values: NDArray[Any]) -> Floats:
        """For each atom, the sum over its arms."""
        return np.bincount(self.tail, values, self.count).astype(float)

    def largest(self, values: Floats, where: Flags) -> Floats:
        """For each atom, the maximum over some of its arms."""
        found = np.full(self.count, -np.inf)
        np.maximum.at(found, self.tail[where], values[where])
        return found

    def leaving(self, atoms: Integers) -> tuple[Integers, Integers]:
        """Every arm of each of `atoms`, after that atom's place in the list."""
        counts = self.degree[atoms]
        return np.repeat(np.arange(len(atoms)), counts), ranges(self.first[atoms], counts)

    def angles(self) -> tuple[Integers, Integers]:
        """Each two arms of one atom, once."""
        a, b = self.leaving(self.tail)
        return a[a < b], b[a < b]

    def rings(self, allowed: Flags, largest: int) -> dict[int, Integers]:
        """By size, up to 6: the arms round each ring, from every start and in both directions."""
        paths = np.flatnonzero(allowed)[:, None]
        found = {}
        for size in range(2, largest + 1):
            rows, arms = self.leaving(self.head[paths[:, -1]])
            onward = allowed[arms] & (arms != self.reverse[paths[rows, -1]])
            paths = np.column_stack([paths[rows[onward]], arms[onward]])
            closed = self.head[paths[:, -1]] == self.tail[paths[:, 0]]
            closed[closed] = ~self.image[paths[closed]].sum(axis=1).any(axis=1)
            found[size] = paths[closed & (paths[:, -1] != self.reverse[paths[:, 0]])]
            paths = paths[~closed]
        return found
