"""Keeps as much of a group as a choice among its atoms allows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import count

import numpy as np

from crystalcode.xtal._structure import Integers, Site, Structure, separations

GONE = -1
_STARTS = 6  # How many orders of the operations are tried. One alone may end in a small subgroup.


def _distinct(indices: Integers) -> Integers:
    return np.flatnonzero(np.bincount(indices.ravel()))


class Action:
    """Where each operation of a structure takes each of its atoms."""

    def __init__(self, s: Structure) -> None:
        self.s = s
        self.every: Integers = np.arange(len(s.operations))

    @cached_property
    def _products(self) -> Integers:
        """The operation that does the same as the second and then the first."""
        rotations, translations = self.s.symmetry
        turned = np.einsum("aij,bjk->abik", rotations, rotations)
        shifted = np.einsum("aij,bj->abi", rotations, translations) + translations[:, None]

        def keys(rotation: np.ndarray, translation: np.ndarray) -> list[bytes]:
            rows = np.concatenate(
                [rotation.reshape(-1, 9), np.round(translation.reshape(-1, 3) * 24) % 24], 1
            )
            return [row.tobytes() for row in np.round(rows).astype(np.int8)]

        known = {key: index for index, key in enumerate(keys(rotations, translations))}
        return np.array([known[key] for key in keys(turned, shifted)]).reshape(len(rotations), -1)

    @cached_property
    def _made(self) -> Integers:
        """The atom that each operation makes of each site."""
        s, (rotations, translations) = self.s, self.s.symmetry
        firsts, offsets = s.firsts, {}
        for index in set(s.exemplars):
            own = s.atoms.frac[firsts[index] : firsts[index] + s.multiplicities[index]]
            apart = (rotations @ own[0] + translations)[:, None] - own
            offsets[index] = separations(apart, s.lattice).argmin(axis=1)
        made: Integers = firsts[:, None] + np.array([offsets[index] for index in s.exemplars])
        return made

    def images(self, operations: Integers, atoms: Sequence[int] | Integers) -> Integers:
        """By operation and atom."""
        given, every = np.asarray(atoms, np.intp), self.s.atoms
        if len(self.every) == 1:
            return given[None]
        return self._made[every.sites[given], self._products[operations][:, every.operations[given]]]

    def _closed(self, operations: Integers) -> Integers:
        while len(more := _distinct(self._products[operations][:, operations])) > len(operations):
            operations = more
        return operations

    def largest(self, group: Integers, holds: Callable[[Integers], bool]) -> Integers:
        """A large subgroup of which something holds. It must hold of the subgroups of that too."""
        if len(group) == 1 or holds(group):
            return group
        best, judge = group[:1], cache(lambda members: holds(np.array(members)))
        fitting = [each for each in group[1:] if judge(tuple(self._closed(np.array([0, each])).tolist()))]
        for start in range(0, len(fitting), max(1, len(fitting) // _STARTS)):
            found = group[:1]
            for each in fitting[start:] + fitting[:start]:
                if each not in found and judge(
                    tuple((wider := self._closed(np.append(found, each))).tolist())
                ):
                    found = wider
            best = max(best, found, key=len)
        return best

    def spread(
        self,
        group: Integers,
        unit: Sequence[int],
        chosen: Sequence[int],
        most: float,
        allows: Callable[[Integers], bool] = lambda atoms: True,
    ) -> tuple[Integers, Integers, Integers]:
        """Makes a choice within one molecule or node in as many of its copies as symmetry can.

        Gives the subgroup that is left, the atoms of those copies, and the `most` or fewer chosen among them.
        """
        own, picked = np.asarray(unit, np.intp), np.asarray(chosen, np.intp)

        def holds(operations: Integers) -> bool:
            fixing = operations[np.isin(self.images(operations, own[:1])[:, 0], own)]
            is_kept = np.isin(self.images(fixing, picked), picked).all()
            atoms = _distinct(self.images(operations, picked))
            return bool(is_kept) and len(atoms) <= most and allows(atoms)

        group = self.largest(group, holds)
        return group, np.unique(self.images(group, own)), np.unique(self.images(group, picked))

    def keeping(self, kinds: Integers) -> Integers:
        """The operations that take no atom to one of another kind."""
        sites = self.s.atoms.sites
        mixed = np.flatnonzero(np.isin(sites, sites[kinds != kinds[self.s.firsts][sites]]))
        if not len(mixed):
            return self.every
        group: Integers = self.every[(kinds[self.images(self.every, mixed)] == kinds[mixed]).all(axis=1)]
        return group

    def restricted(self, kinds: Integers) -> tuple[Structure, list[int]]:
        """The structure less the atoms that are GONE, in the subgroup that mixes no two kinds.

        Also gives an atom of the old structure for each new site.
        """
        s, atoms, firsts = self.s, self.s.atoms, self.s.firsts.tolist()
        if len(group := self.keeping(kinds)) < len(self.every):
            kept = np.flatnonzero(kinds != GONE)
            firsts = np.unique(self.images(group, kept).min(axis=0)).tolist()
        firsts = [atom for atom in firsts if kinds[atom] != GONE]
        parts = np.bincount(atoms.sites[firsts], minlength=len(s.sites))
        taken, numbers = {site.label for site in s.sites}, [count(1) for _ in s.sites]
        turned = s.p1_sites() if atoms.operations[firsts].any() else []

        def site_of(atom: int) -> Site:
            index = int(atoms.sites[atom])
            site = turned[atom] if atoms.operations[atom] else s.sites[index]
            labels = (label for n in numbers[index] if (label := f"{site.label}_{n}") not in taken)
            return site._replace(label=next(labels)) if parts[index] > 1 else site

        operations = tuple(s.operations[index] for index in group.tolist())
        return replace(s, sites=tuple(map(site_of, firsts)), operations=operations), firsts
