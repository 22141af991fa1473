"""Bonds, judged by distance alone."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crystalcode.xtal import _neighbours
from crystalcode.xtal._limits import BONDS, Limits
from crystalcode.xtal._structure import Floats, Integers, Structure

SHORTEST = 0.4  # In Å. Nearer atoms overlap or share a site.
STRETCH = 1.15  # Times the sum of the covalent radii.
TOO_DENSE = "Use a smaller cell, or check that it is not too dense."
# Atomic numbers, with the metalloids (B, Si, Ge, As, Sb, Te), which form covalent nets.
_NON_METALS = (1, 2, 5, 6, 7, 8, 9, 10, 14, 15, 16, 17, 18, 32, 33, 34, 35, 36, 51, 52, 53, 54, 85, 86)


class Bonds(NamedTuple):
    """Parallel arrays that hold each bond once, as `Pairs` do. `image` is the lattice shift of j."""

    i: Integers
    j: Integers
    image: Integers
    distance: Floats


def is_metal(numbers: Integers) -> NDArray[np.bool_]:
    return ~np.isin(numbers, _NON_METALS)


def radii(numbers: Integers) -> Floats:
    """Covalent radii in Å, from Cordero et al., Dalton Trans. 2008, 2832."""
    from ase.data import covalent_radii

    return np.asarray(covalent_radii[numbers], float)


def find(s: Structure, limits: Limits) -> Bonds:
    return select(s, _neighbours.pairs(s, reach(s), limits))


def reach(s: Structure) -> float:
    """No bond of this structure can be longer, and no overlap."""
    radius, metal = radii(s.atoms.numbers), is_metal(s.atoms.numbers)
    return SHORTEST if metal.all() else float(STRETCH * (radius.max() + radius[~metal].max()))


def select(s: Structure, near: _neighbours.Pairs) -> Bonds:
    """The bonds among pairs that were found as far as `reach`."""
    radius, metal = radii(s.atoms.numbers), is_metal(s.atoms.numbers)
    distance = near.distance.round(9)  # Equivalent pairs at a threshold must fall on one side of it.
    longest = (STRETCH * (radius[near.i] + radius[near.j])).round(9)
    bonded = (distance >= SHORTEST) & (distance <= longest) & ~(metal[near.i] & metal[near.j])
    return Bonds(near.i[bonded], near.j[bonded], near.image[bonded], near.distance[bonded])


def both_ways(bonds: Bonds) -> Bonds:
    """Each bond as seen from each of its ends, sorted by i."""
    i, j = np.concatenate([bonds.i, bonds.j]), np.concatenate([bonds.j, bonds.i])
    order = np.argsort(i, kind="stable")
    image = np.concatenate([bonds.image, -bonds.image])
    return Bonds(i[order], j[order], image[order], np.tile(bonds.distance, 2)[order])


def check_count(count: int, limits: Limits) -> None:
    limits.check(BONDS, count, TOO_DENSE)


def listed(s: Structure, limits: Limits) -> list[dict[str, Any]]:
    """Distance finds a bond but not its order, so each is given as 1."""
    bonds = find(s, limits)
    check_count(len(bonds.i), limits)
    columns = (bonds.i.tolist(), bonds.j.tolist(), bonds.image.tolist(), bonds.distance.round(4).tolist())
    return [
        {"i": i, "j": j, "image": image, "distance": distance, "order": 1, "explicit": False}
        for i, j, image, distance in zip(*columns, strict=True)
    ]


def coincident(near: _neighbours.Pairs) -> _neighbours.Pairs:
    """The pairs that are too close for a bond."""
    close = near.distance.round(9) < SHORTEST
    return _neighbours.Pairs(near.i[close], near.j[close], near.image[close], near.distance[close])


def principal(s: Structure, near: _neighbours.Pairs) -> NDArray[np.bool_]:
    """One atom for each place: of those that share a site, the most occupied, else the first."""
    i, j, _, _ = coincident(near)
    chosen = np.ones(len(s.atoms.frac), bool)
    chosen[np.where(s.atoms.occupancies[i] < s.atoms.occupancies[j], i, j)] = False
    return chosen


def subset(bonds: Bonds, kept: NDArray[np.bool_]) -> Bonds:
    return Bonds(bonds.i[kept], bonds.j[kept], bonds.image[kept], bonds.distance[kept])
