"""How many hydrogens a carbon, nitrogen or oxygen lacks, judged from its bond lengths and angles.

Counting bonds would put hydrogen on every aromatic carbon. A multiple bond shows in its length instead,
taken here as a ratio to the sum of the covalent radii: about 1 if single, 0.92 if aromatic, 0.87 if double
and 0.79 if triple. In doubt, as at a metal or amid disorder, nothing is lacking.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from math import dist
from typing import NamedTuple

import numpy as np

from crystalcode.xtal import _bonds
from crystalcode.xtal._bonds import Vector, angle, angle_sum
from crystalcode.xtal._elements import SI, B, C, H, N, O, P, S
from crystalcode.xtal._limits import HYDROGEN_DISTANCE
from crystalcode.xtal._neighbours import Pairs
from crystalcode.xtal._structure import Structure

LONGEST_TO_HYDROGEN = HYDROGEN_DISTANCE[1]
SP, SP2, SP3 = 2, 3, 4  # The directions around an atom, lone pairs among them.
# Ratios above which a bond is single beyond doubt, is single, and is no more than double.
_PLAIN, _SINGLE, _DOUBLE = 0.97, 0.94, 0.83
_AMIDE = 0.885  # Between the C=N of an imine, 1.28 Å, and the C-N of an amide, 1.33 Å.
# The shortest bond, in Å, from each element to a hydroxyl rather than to an oxo group.
_HYDROXYL = {B: 1.33, C: 1.29, N: 1.35, O: 1.40, SI: 1.57, P: 1.54, S: 1.53}
_IONS = frozenset((3, 11, 19, 20, 37, 38, 55, 56))  # Large or hard: they touch carbon without binding it.


class Arm(NamedTuple):
    """A bond, seen from one end."""

    atom: int
    number: int
    vector: Vector
    length: float
    ratio: float


class Lack(NamedTuple):
    hydrogens: int
    shape: int
    arms: list[Arm]  # Those that take up one of the shape's directions.


def reach(s: Structure, slack: float = 0) -> float:
    """How far the pairs given to `Surroundings` must go."""
    return max(_bonds.reach(s, slack), LONGEST_TO_HYDROGEN)


class Surroundings:
    """The bonds around each atom, with a shared site as one atom and each hydrogen on its nearest."""

    def __init__(self, s: Structure, near: Pairs, slack: float = 0) -> None:
        self.atoms = atoms = s.atoms
        self.principal = _bonds.principal(s, near)
        light, metal = atoms.numbers == H, _bonds.is_metal(atoms.numbers)
        heavy = _bonds.select(s, near, slack).joining(~light)
        held = near.nearest(light, ~light & ~metal & self.principal, LONGEST_TO_HYDROGEN + 1e-6)
        bonds = Pairs._make(map(np.concatenate, zip(heavy, held, strict=True)))
        bonds = bonds.joining(self.principal).both_ways()
        radius = _bonds.radii(atoms.numbers)
        self._bonds, self._metal = bonds, metal
        self._vectors = (atoms.frac[bonds.j] + bonds.image - atoms.frac[bonds.i]) @ s.lattice
        self._ratios = bonds.distance / (radius[bonds.i] + radius[bonds.j])
        self._first = np.searchsorted(bonds.i, np.arange(len(metal) + 1)).tolist()

    def arms(self, atom: int) -> tuple[list[Arm], list[Arm]]:
        """The atom's bonds to non-metals, and those to metals."""
        rows = slice(self._first[atom], self._first[atom + 1])
        ends = self._bonds.j[rows]
        columns = (ends, self.atoms.numbers[ends], self._vectors[rows], self._bonds.distance[rows])
        both: tuple[list[Arm], list[Arm]] = [], []
        for end, number, vector, length, ratio in zip(
            *(column.tolist() for column in (*columns, self._ratios[rows])), strict=True
        ):
            both[bool(self._metal[end])].append(Arm(end, number, tuple(vector), length, ratio))
        return both

    def beyond(self, arm: Arm) -> list[Arm]:
        """The other bonds to non-metals at the far end of this one."""
        back = (-arm.vector[0], -arm.vector[1], -arm.vector[2])
        return [other for other in self.arms(arm.atom)[0] if dist(other.vector, back) > 0.01]

    def lacking(self, wanted: Sequence[int | None] = ()) -> dict[int, Lack]:
        """The missing hydrogens by atom, for the first atom of each site that lacks any.

        `wanted` has, for some sites, all the hydrogens that they should have.
        """
        atoms = self.atoms
        first = np.diff(atoms.sites, prepend=-1) != 0
        judges = {C: self._carbon, N: self._nitrogen, O: self._oxygen}
        found = {}
        covalent = np.bincount(self._bonds.i[~self._metal[self._bonds.j]], minlength=len(first))
        unfilled = (covalent < 4) & (np.diff(self._first) < 8) & np.isin(atoms.numbers, list(judges))
        for atom in np.flatnonzero(first & self.principal & unfilled).tolist():
            arms, metals = self.arms(atom)
            if wanted and (count := wanted[atoms.sites[atom]]) is not None:
                missing, around = count - len(arms) + len(_heavy(arms)), arms + metals
                if missing > 0 and len(around) + missing <= SP3:  # A hydroxide on two metals is flat.
                    found[atom] = Lack(missing, SP2 if len(metals) == 2 and count == 1 else SP3, around)
            elif not _disordered(arms):
                lack = judges[int(atoms.numbers[atom])](arms, metals)
                if lack and lack.hydrogens > 0:
                    found[atom] = lack
        return found

    def _carbon(self, arms: list[Arm], metals: list[Arm]) -> Lack | None:
        shortest = _shortest(arms)
        if metals and (not _heavy(arms) or shortest < _DOUBLE):
            return None  # A carbide, carbonyl, cyanide or acetylide.
        # A metal over the face of a ring or across a double bond takes no hydrogen's place.
        arms = arms + [
            metal
            for metal in metals
            if metal.number not in _IONS and all(angle(metal, arm) > 85 for arm in arms)
        ]
        if len(arms) == 3:
            # A fullerene's angles add up to 348°, but its bonds are short.
            shape = SP3 if angle_sum(arms) < (350 if shortest > _SINGLE else 335) else SP2
        elif len(arms) == 2:
            bend = angle(*arms)
            shape = SP if bend > 155 else SP2 if shortest < (_PLAIN if bend > 117 else _SINGLE) else SP3
        elif len(arms) == 1 and shortest < _DOUBLE:
            if arms[0].number != C and (arms[0].number != N or self.beyond(arms[0])):
                return None  # Carbon monoxide or an isocyanide.
            shape = SP
        else:
            shape = SP2 if shortest < _SINGLE else SP3
        return Lack(shape - len(arms), shape, arms)

    def _nitrogen(self, arms: list[Arm], metals: list[Arm]) -> Lack | None:
        heavy, shortest = _heavy(arms), _shortest(arms)
        if len(arms) == 3 or shortest < _DOUBLE or (len(arms) == 2 and angle(*arms) > 150):
            return None
        if metals:
            amine = heavy and shortest > _PLAIN and all(arm.number == C for arm in heavy)
            if len(heavy) == 1:  # An aniline or a hydrazine has a shorter or another bond, and is bent.
                amine = amine or (
                    shortest > _SINGLE and heavy[0].number in (C, N) and angle(heavy[0], metals[0]) < 130
                )
            arms = arms + metals
            if not amine or len(metals) > 1 or (len(arms) == 3 and angle_sum(arms) > 350):
                return None
            return Lack(SP3 - len(arms), SP3, arms)
        if shortest < _AMIDE or (len(heavy) == 2 and not self._holds_hydrogen(*heavy)):
            return Lack(2 - len(arms), SP2, arms)
        conjugated = any(arm.number == C and arm.ratio < 0.96 for arm in heavy)
        return Lack(3 - len(arms), SP2 if conjugated else SP3, arms)

    def _holds_hydrogen(self, a: Arm, b: Arm) -> bool:
        """For a nitrogen between two atoms: is it as in pyrrole or an amide, not as in pyridine?"""
        short = [arm for arm in (a, b) if arm.ratio < 0.96]
        if all(self._is_acyl(arm) for arm in short):
            return True
        if ring := self._five_ring(a, b):
            if any(self._gives_lone_pair(member, _claim(a, b)) for member in ring):
                # Unless the ring is saturated next door, as in an imidazoline.
                return _shortest(short) > 0.92 and any(
                    arm.number == C and arm.ratio > _PLAIN for arm in (a, b)
                )
            return angle(a, b) > 106 or len(short) == 1
        if any(arm.number != C and arm.ratio < 0.91 for arm in short):
            return False  # An azo compound or a phosphazene.
        return len(short) == 1 or angle(a, b) > 121.5

    def _gives_lone_pair(self, member: Arm, rival: float) -> bool:
        """An aromatic ring of five needs one such atom, and its other nitrogens are as in pyridine."""
        if member.number != N:
            return member.number != C
        arms, metals = self.arms(member.atom)
        return bool(metals) or len(arms) != 2 or _claim(*arms) > rival + 1e-6

    def _is_acyl(self, arm: Arm) -> bool:
        return any(end.number in (O, S) and end.ratio < 0.9 for end in self.beyond(arm))

    def _five_ring(self, a: Arm, b: Arm) -> list[Arm]:
        """The other four members, if these two bonds lie in a ring of five."""
        for second in self.beyond(a):
            for third in self.beyond(second):
                place = np.sum([a.vector, second.vector, third.vector], axis=0) - b.vector
                if any(dist(place, closing.vector) < 0.01 for closing in self.beyond(b)):
                    return [a, second, third, b]
        return []

    def _oxygen(self, arms: list[Arm], metals: list[Arm]) -> Lack | None:
        if metals or len(arms) > 1:
            return None
        for arm in _heavy(arms):
            others = self.beyond(arm)
            if arm.length < _HYDROXYL.get(arm.number, np.inf) or (arm.number == N and len(others) > 2):
                return None
            # The oxygens of an anion are alike, where an acid has a long bond and a short one.
            twins = [end.length for end in others if end.number == O and not _heavy(self.beyond(end))]
            anion = arm.number in (N, P, S) or (arm.number == C and arm.ratio < _PLAIN)
            if anion and twins and arm.length < min(twins) + 0.05:
                return None
        return Lack(2 - len(arms), SP3, arms)


def _heavy(arms: list[Arm]) -> list[Arm]:
    return [arm for arm in arms if arm.number != H]


def _shortest(arms: list[Arm]) -> float:
    """The lowest ratio among the bonds, leaving out hydrogens, which X-rays place too near."""
    return min((arm.ratio for arm in _heavy(arms)), default=1.0)


def _claim(a: Arm, b: Arm) -> float:
    """Among a ring's nitrogens, the one with the hydrogen has the wider angle and the longer bonds."""
    return angle(a, b) + 200 * min(a.length, b.length)


def _disordered(arms: list[Arm]) -> bool:
    """No molecule has such bonds: they lead to the alternative places of one atom."""
    return _shortest(arms) < 0.72 or any(angle(a, b) < 50 for a, b in combinations(arms, 2))
