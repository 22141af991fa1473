"""Which atoms are in doubt, and which pairs of them cannot both be there."""

from __future__ import annotations

from collections import defaultdict
from itertools import combinations

import numpy as np

from crystalcode.xtal import _bonds, _graph, _valence
from crystalcode.xtal._graph import Link
from crystalcode.xtal._neighbours import Pairs
from crystalcode.xtal._structure import FULL_OCCUPANCY, Flags, Floats, Integers, Structure

# Of the sum of the covalent radii. No bond is shorter: between non-metals, to a metal, and between metals.
_SHORTEST, _SHORTEST_IN_DOUBT = np.array([0.72, 0.6, 0.6]), np.array([0.72, 0.66, 0.8])
_CONTACT = 2.3  # In Å. No two of O and F come nearer, unless they are on one atom, nor two groups' atoms.
_HYDROGENS_APART = 1.2
_NARROWEST = {"C": 97, "N": 97}  # In degrees; 80 at any other non-metal.
_NARROWEST_BRIDGE = 78  # In degrees, between two metals on one atom.
_SQUEEZED = 0.6  # Of the sum of the radii. A poor refinement can make a triple bond so short.


def reach(s: Structure) -> float:
    return max(_valence.reach(s, _bonds.LOOSE), _CONTACT)


def occupancies(s: Structure) -> Floats:
    """Each atom's occupancy, without the multiplicity that some files fold in as refinement programs do."""
    given, shares = np.array([site.occupancy for site in s.sites]), s.multiplicities / len(s.operations)
    is_folded = np.count_nonzero(shares < 1) > 1 and np.allclose(given, shares, atol=2e-3)
    return np.ones(len(s.atoms.frac)) if is_folded else np.minimum(s.atoms.occupancies, 1)


class Rivals:
    def __init__(self, s: Structure, near: Pairs) -> None:
        atoms, count = s.atoms, len(s.atoms.frac)
        self._elements: list[str] = atoms.elements.tolist()
        metal, light, radius = _bonds.is_metal(atoms.numbers), atoms.numbers == 1, _bonds.radii(atoms.numbers)
        self.weights = occupancies(s)
        self.groups: list[str] = np.array([site.group for site in s.sites], str)[atoms.sites].tolist()
        self._assemblies: list[str] = np.array([site.assembly for site in s.sites], str)[atoms.sites].tolist()
        i, j, _, distance = near
        ratio, metals = distance / (radius[i] + radius[j]), metal[i].astype(int) + metal[j]
        heavy, both_light = ~light[i] & ~light[j], light[i] & light[j]
        self.covalent, self.dative = _graph.heavy_links(s, near)
        for n in np.flatnonzero(
            heavy & (metals == 0) & (ratio > _SQUEEZED) & (ratio < _SHORTEST[0])
        ).tolist():
            if self._is_end_to_end(int(i[n]), int(j[n])):
                ratio[n] = 1

        # A file may list every alternative as if it were whole. The CSD then ends the lesser's labels in ?.
        overlap = (heavy & (ratio < _SHORTEST[metals])) | (
            both_light & (distance < _HYDROGENS_APART) & self._are_held(near, light)
        )
        is_lesser = np.array([site.label.endswith("?") for site in s.sites])[atoms.sites]
        self.weights = np.where(is_lesser, np.minimum(self.weights, 0.49), self.weights)
        is_whole = self.weights >= FULL_OCCUPANCY
        among_whole = overlap & is_whole[i] & is_whole[j]
        self.is_guessed: Flags = np.isin(np.arange(count), [i[among_whole], j[among_whole]])
        self._guess_from_angles(is_whole)
        self.weights = np.where(self.is_guessed, 0.5, self.weights)
        self.in_doubt: Flags = ~is_whole | self.is_guessed | np.array([*map(bool, self.groups)], bool)
        self.of: list[set[int]] = [set() for _ in range(count)]
        self.places: list[set[int]] = []  # Those that are plainly other places of one atom.
        self.for_silicon: set[int] = set()  # The aluminiums that share a place with it.
        if not self.in_doubt.any():
            return
        doubted = self.in_doubt[i] | self.in_doubt[j]
        clashing = overlap | (doubted & heavy & (ratio < _SHORTEST_IN_DOUBT[metals]))
        for a, b in zip(i[clashing].tolist(), j[clashing].tolist(), strict=True):
            self._join(a, b)
        self.places = [set(each) for each in self.of]
        aluminium = np.flatnonzero(atoms.numbers == 13).tolist()
        self.for_silicon = {a for a in aluminium if any(self._elements[b] == "Si" for b in self.places[a])}
        self._drop_false_groups(atoms.operations)
        is_oxo = np.isin(atoms.numbers, (8, 9))
        close = doubted & heavy & (distance < _CONTACT) & (metals == 0)
        for a, b, length in zip(i[close].tolist(), j[close].tolist(), distance[close].tolist(), strict=True):
            shared = {link.atom for link in self.covalent[a] if not is_oxo[link.atom]}
            is_geminal = length > 1.7 and any(link.atom in shared for link in self.covalent[b])
            if self.are_other_groups(a, b) or (is_oxo[a] and is_oxo[b] and not is_geminal):
                self._join(a, b)
        self.covalent = [
            [link for link in each if link.atom not in self.of[a]] for a, each in enumerate(self.covalent)
        ]
        self._add_narrow_angles()
        for donor in np.flatnonzero(~metal).tolist():
            for one, other in combinations(
                (each for each in self.dative[donor] if self.in_doubt[each.atom]), 2
            ):
                # In a zeolite, no two aluminiums share an oxygen (Löwenstein's rule).
                if _bonds.angle(one, other) < _NARROWEST_BRIDGE or {one.atom, other.atom} <= self.for_silicon:
                    self._join(one.atom, other.atom)

    def _is_end_to_end(self, a: int, b: int) -> bool:
        """Whether a chain runs through both atoms. Two places of one atom lie side by side."""
        angles = [
            _bonds.angle(bond, link)
            for start, end in ((a, b), (b, a))
            for bond in self.covalent[start]
            for link in self.covalent[start]
            if bond.atom == end != link.atom
        ]
        return min(angles, default=0) > 105

    def _drop_false_groups(self, operations: Integers) -> None:
        """Where symmetry lays a group across itself, its number does not tell what is there together."""
        false = [
            centre
            for centre, around in enumerate(self.covalent)
            for a, b in combinations((link for link in around if self.groups[link.atom].isdigit()), 2)
            if self.groups[a.atom] == self.groups[b.atom] and operations[a.atom] != operations[b.atom]
            if _bonds.angle(a, b) < _NARROWEST.get(self._elements[centre], 80)
        ]
        for piece in _graph.pieces(false, self.covalent):
            for atom in piece.atoms:
                self.groups[atom] = ""

    @staticmethod
    def _are_held(near: Pairs, light: Flags) -> Flags:
        """Whether both ends of each pair are bound to a heavier atom, as those of H2 are not."""
        bound = near.only((near.distance < _valence.LONGEST_TO_HYDROGEN) & (light[near.i] != light[near.j]))
        is_held = np.isin(np.arange(len(light)), [bound.i, bound.j])
        held: Flags = (is_held[near.i] & is_held[near.j]) | (near.distance < _bonds.SHORTEST)
        return held

    def _guess_from_angles(self, is_whole: Flags) -> None:
        """Doubts whole atoms that meet at a narrow angle, unless they may be a true ring of three."""
        narrow, first = defaultdict[int, list[list[int]]](list), np.flatnonzero(self.is_guessed).tolist()
        for centre, around in enumerate(self.covalent):
            if self._elements[centre] not in ("C", "N", "P", "S", "Cl") or not is_whole[centre]:
                continue
            own = [link for link in around if self._elements[link.atom] != "B" and is_whole[link.atom]]
            for a, b in combinations(own, 2):
                if (angle := _bonds.angle(a, b)) < 80:
                    for atom in (centre, a.atom, b.atom):
                        narrow[atom].append([a.atom, b.atom])
                    if len(own) > 4 or angle < 55 or min(a.length, b.length) < 1.36:
                        first += [a.atom, b.atom]
        for atom in first:
            self.is_guessed[atom] = True
            first += [each for pair in narrow.pop(atom, ()) for each in pair]

    def _join(self, a: int, b: int) -> None:
        self.of[a].add(b)
        self.of[b].add(a)

    def are_other_groups(self, a: int, b: int) -> bool:
        groups, assemblies = (self.groups[a], self.groups[b]), (self._assemblies[a], self._assemblies[b])
        return (
            all(groups) and groups[0] != groups[1] and (assemblies[0] == assemblies[1] or not all(assemblies))
        )

    def _add_narrow_angles(self) -> None:
        """Makes rivals of atoms that meet too narrowly at a sure one. At others, `fits` judges later."""
        for centre in np.flatnonzero(~self.in_doubt).tolist():
            doubted = [link for link in self.covalent[centre] if self.in_doubt[link.atom]]
            for a, b in combinations(doubted, 2):
                if self.are_other_groups(a.atom, b.atom) or not self.fits(centre, a, b, is_strict=False):
                    self._join(a.atom, b.atom)

    def fits(self, centre: int, a: Link, b: Link, is_strict: bool) -> bool:
        """Whether two bonds can meet at an atom. Within one group they may be those of a small ring."""
        is_one_group = self.groups[a.atom] == self.groups[b.atom] and self.groups[a.atom][:1] not in ("", "-")
        least = 50 if is_one_group else _NARROWEST.get(self._elements[centre], 80) if is_strict else 80
        return _bonds.angle(a, b) >= least
