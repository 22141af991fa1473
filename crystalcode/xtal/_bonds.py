"""Bonds, judged by distance alone."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from math import acos, degrees
from typing import Any, Protocol

import numpy as np

from crystalcode.xtal._limits import BONDS, Limits
from crystalcode.xtal._neighbours import Pairs, pairs
from crystalcode.xtal._structure import Flags, Floats, Integers, Structure

Vector = tuple[float, float, float]

SHORTEST = 0.4  # In Å. Nearer atoms overlap or share a site.
STRETCH = 1.15  # Times the sum of the covalent radii.
# In Å beyond that sum. A donor on a metal may lie so far, as on the axis of copper(II), and still be held.
LOOSE, _DONORS = 0.55, (7, 8, 9, 17, 35, 53)
TOO_DENSE = "Use a smaller cell, or check that it is not too dense."
# Atomic numbers, with the metalloids (B, Si, Ge, As, Sb, Te), which form covalent nets.
_NON_METALS = (1, 2, 5, 6, 7, 8, 9, 10, 14, 15, 16, 17, 18, 32, 33, 34, 35, 36, 51, 52, 53, 54, 85, 86)


class Directed(Protocol):
    """A bond, seen from one end."""

    @property
    def vector(self) -> Vector: ...
    @property
    def length(self) -> float: ...


def angle(a: Directed, b: Directed) -> float:
    """The angle between two bonds of one atom, in degrees."""
    dot = sum(x * y for x, y in zip(a.vector, b.vector, strict=True))
    return degrees(acos(max(-1.0, min(1.0, dot / max(a.length * b.length, 1e-12)))))


def angle_sum(bonds: Sequence[Directed]) -> float:
    return sum(angle(a, b) for a, b in combinations(bonds, 2))


def is_metal(numbers: Integers) -> Flags:
    return ~np.isin(numbers, _NON_METALS)


def radii(numbers: Integers) -> Floats:
    """Covalent radii in Å, from Cordero et al., Dalton Trans. 2008, 2832."""
    from ase.data import covalent_radii

    return np.asarray(covalent_radii[numbers], float)


def find(s: Structure, limits: Limits) -> Pairs:
    return select(s, pairs(s, reach(s), limits))


def reach(s: Structure, slack: float = 0) -> float:
    """The longest that a bond or an overlap of this structure can be."""
    radius, metal = radii(s.atoms.numbers), is_metal(s.atoms.numbers)
    if metal.all():
        return SHORTEST
    touching = float(radius.max() + radius[~metal].max())
    return max(STRETCH * touching, touching + slack * bool(metal.any()))


def select(s: Structure, near: Pairs, slack: float = 0) -> Pairs:
    """The bonds among pairs that were found as far as `reach`, and a `slack` further for a metal's donors."""
    radius, metal = radii(s.atoms.numbers), is_metal(s.atoms.numbers)
    distance = near.distance.round(9)  # Equivalent pairs at a threshold must fall on one side of it.
    donor, touching = np.isin(s.atoms.numbers, _DONORS), radius[near.i] + radius[near.j]
    is_dative = (metal[near.i] & donor[near.j]) | (donor[near.i] & metal[near.j])
    longest = np.maximum(STRETCH * touching, touching + slack * is_dative).round(9)
    bonded = (distance >= SHORTEST) & (distance <= longest) & ~(metal[near.i] & metal[near.j])
    return near.only(bonded)


def check_count(count: int, limits: Limits) -> None:
    limits.check(BONDS, count, TOO_DENSE)


def listed(s: Structure, limits: Limits) -> list[dict[str, Any]]:
    """The bonds for an answer. Distance finds a bond but not its order, so each is given as 1."""
    bonds = find(s, limits)
    check_count(len(bonds.i), limits)
    columns = (bonds.i.tolist(), bonds.j.tolist(), bonds.image.tolist(), bonds.distance.round(4).tolist())
    return [
        {"i": i, "j": j, "image": image, "distance": distance, "order": 1, "explicit": False}
        for i, j, image, distance in zip(*columns, strict=True)
    ]


def coincident(near: Pairs) -> Pairs:
    """The pairs that are too close for a bond."""
    return near.only(near.distance.round(9) < SHORTEST)


def principal(s: Structure, near: Pairs) -> Flags:
    """One atom for each place: of those that share a site, the most occupied, else the first."""
    i, j, _, _ = coincident(near)
    chosen = np.ones(len(s.atoms.frac), bool)
    chosen[np.where(s.atoms.occupancies[i] < s.atoms.occupancies[j], i, j)] = False
    return chosen
