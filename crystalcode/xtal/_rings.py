"""Primitive rings of the infinite net: those that no shorter path cuts across.

A ring of 2k or 2k + 1 atoms is primitive exactly when opposite atoms are k bonds apart in the net. So
the search first lists, for every atom of the cell, the atoms 1, 2, ... k bonds away. It then puts two
walkers k bonds apart and moves them on in step, each to where the other began, and drops them as soon as
they come nearer. Nearly all drop at once, whereas pairs of shortest paths would grow exponentially.

An atom of the net is one integer, `index * span + shift`, with its lattice shift packed into `shift`.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np

from crystalcode.xtal import _bonds, _neighbours
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import RING_ATOMS, RING_STEPS, Limits
from crystalcode.xtal._structure import Flags, Integers, Structure

MAX_KEY = 2**62  # A pair of atoms of the net must fit one integer.
_STEPS_AT_ONCE = 200_000  # Bounds the memory of the walkers.


def count(s: Structure, max_size: int, limits: Limits) -> dict[str, Any]:
    """The rings per cell. A shared site is one corner, or its atoms would make rings with each other."""
    near = _neighbours.pairs(s, _bonds.reach(s), limits)
    bonds = _bonds.select(s, near).joining(_bonds.principal(s, near))
    net = _Net(s.n_atoms, bonds.both_ways(), limits)
    found = {size: net.rings(size) for size in range(3, max_size + 1)}
    limits.check(RING_STEPS, net.steps, net.advice)
    counts = [{"size": size, "count": number} for size, number in found.items() if number]
    return {"max_size": max_size, "counts": counts, "total": sum(found.values())}


class _Net:
    def __init__(self, atoms: int, bonds: _neighbours.Pairs, limits: Limits) -> None:
        widths = [(RING_ATOMS[1] + 4) * int(most) + 1 for most in np.abs(bonds.image).max(axis=0, initial=0)]
        self.atoms, self.span, self.limits = atoms, prod(widths), limits
        if atoms * atoms * self.span >= MAX_KEY:
            raise XtalError("limit_exceeded", "Bonds cross too many cells. Use a less skewed cell.")
        self.degrees = np.bincount(bonds.i, minlength=atoms)
        self.first = np.cumsum(self.degrees) - self.degrees
        self.moves = (bonds.j - bonds.i) * self.span + bonds.image @ (widths[1] * widths[2], widths[2], 1)
        self.block = max(1, _STEPS_AT_ONCE // int(self.degrees.max(initial=1)))
        homes = np.arange(atoms) * self.span
        self.shells = [self._key(homes, homes)]  # The sorted keys of all pairs 0, 1, ... bonds apart.
        self.steps = self.size = 0

    def advice(self, _: int) -> str:
        if self.size == 3:
            return "Use a smaller cell, or check this one for crowded atoms."
        return f"The search stopped at rings of {self.size}; max_size {self.size - 1} would fit."

    def rings(self, size: int) -> int:
        """Counts rings of one size. Ask in rising order, so that a refusal knows the largest that fits."""
        self.size = size
        while len(self.shells) <= size // 2:
            self._add_shell()
        walks = 0
        for start, opposite in self._pairs(self.shells[size // 2]):
            later = opposite > start
            start, opposite = start[later], opposite[later]
            walks += self._walk(1, start, opposite, start, opposite)
        return walks // 2  # Each ring is walked from its least atom only, but in both directions.

    def _walk(self, step: int, start: Integers, opposite: Integers, a: Integers, b: Integers) -> int:
        """In how many ways `a` can go on to `opposite` while `b` comes round to `start`."""
        half, odd = divmod(self.size, 2)
        if step > half:
            return len(a)
        walks = 0
        for part in self._blocks(len(a)):
            rows, ahead = self._neighbours(b[part])
            rows += part.start
            # In an even ring the last step of `b` is onto the start itself.
            kept = ahead >= start[rows]
            rows, ahead = rows[kept], ahead[kept]
            kept = self._apart(half + odd - step, start[rows], ahead)
            rows, ahead = rows[kept], ahead[kept]
            if odd:
                kept = self._apart(half, a[rows], ahead)
                rows, ahead = rows[kept], ahead[kept]
            for inner in self._blocks(len(rows)):
                which, next_a = self._neighbours(a[rows[inner]])
                source, next_b = rows[inner][which], ahead[inner][which]
                kept = (next_a > start[source]) & self._apart(half - step, opposite[source], next_a)
                kept[kept] = self._apart(half, next_a[kept], next_b[kept])
                source = source[kept]
                walks += self._walk(step + 1, start[source], opposite[source], next_a[kept], next_b[kept])
        return walks

    def _add_shell(self) -> None:
        parts = [np.zeros(0, np.intp)]
        for start, end in self._pairs(self.shells[-1]):
            rows, further = self._neighbours(end)
            keys = _distinct(self._key(start[rows], further))
            for shell in self.shells[-2:]:
                keys = keys[~_holds(shell, keys)]
            parts.append(keys)
        self.shells.append(_distinct(np.concatenate(parts)))

    def _neighbours(self, nodes: Integers) -> tuple[Integers, Integers]:
        """Every atom bonded to one of these, with the row that it came from."""
        index = self._index(nodes)
        degrees = self.degrees[index]
        self.steps += int(degrees.sum())
        self.limits.quiet().check(RING_STEPS, self.steps, self.advice)  # Warned of once, later.
        rows = np.repeat(np.arange(len(nodes)), degrees)
        return rows, nodes[rows] + self.moves[_neighbours.ranges(self.first[index], degrees)]

    def _apart(self, bonds: int, a: Integers, b: Integers) -> Flags:
        return _holds(self.shells[bonds], self._key(a, b))

    def _index(self, nodes: Integers) -> Integers:
        return (nodes + self.span // 2) // self.span

    def _key(self, a: Integers, b: Integers) -> Integers:
        """The same for a pair and all its translations."""
        return self._index(a) * (self.atoms + 1) * self.span + b - a

    def _pairs(self, keys: Integers) -> Iterator[tuple[Integers, Integers]]:
        """Keys back into pairs, with the first atom in the home cell."""
        for part in self._blocks(len(keys)):
            start = self._index(keys[part]) // self.atoms * self.span
            yield start, keys[part] - start * self.atoms

    def _blocks(self, length: int) -> Iterator[slice]:
        return (slice(at, at + self.block) for at in range(0, length, self.block))


def _distinct(keys: Integers) -> Integers:
    """Each key once, sorted. `np.unique` hashes in recent numpy, which is many times slower here."""
    keys = np.sort(keys)
    distinct: Integers = keys[np.diff(keys, prepend=keys[:1] - 1) != 0]
    return distinct


def _holds(shell: Integers, keys: Integers) -> Flags:
    if not len(shell):
        return np.zeros(len(keys), bool)
    found: Flags = shell.take(np.searchsorted(shell, keys), mode="clip") == keys
    return found
