"""Which atoms are in doubt, and which pairs of them cannot both be there."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from crystalcode.xtal import _bonds, _graph, _valence
from crystalcode.xtal._graph import Link
from crystalcode.xtal._neighbours import Pairs
from crystalcode.xtal._structure import FULL_OCCUPANCY, Flags, Floats, Structure

# Of the sum of the covalent radii. No bond is shorter: between non-metals, to a metal, and between metals.
_SHORTEST, _SHORTEST_IN_DOUBT = np.array([0.72, 0.6, 0.6]), np.array([0.72, 0.66, 0.8])
_CONTACT = 2.3  # In Å. No two of O and F come nearer, unless they are on one atom, nor two groups' atoms.
_HYDROGENS_APART = 1.2
_NARROWEST = {"C": 100, "N": 100}  # In degrees; 80 at any other non-metal.


def reach(s: Structure) -> float:
    return max(_valence.reach(s), _CONTACT)


def occupancies(s: Structure) -> Floats:
    """Some files fold a site's multiplicity into its occupancy, as refinement programs do."""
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
        bonds = _bonds.select(s, near)
        bonds = bonds.only(~(light | metal)[bonds.i] & ~(light | metal)[bonds.j])

        # A file may list every alternative as if it were whole.
        overlap = (heavy & (ratio < _SHORTEST[metals])) | (
            both_light & (distance < _HYDROGENS_APART) & self._are_held(near, light)
        )
        overlaps = np.bincount(np.concatenate([i[overlap], j[overlap]]), minlength=count)
        is_whole = self.weights >= FULL_OCCUPANCY
        self.in_doubt: Flags = ~is_whole | (overlaps > 0) | np.array([*map(bool, self.groups)], bool)
        crowded = self._on_crowded_carbon(s, bonds)
        self.weights = np.where(is_whole, 1 / (1 + np.maximum(overlaps, crowded)), self.weights)
        self.in_doubt |= crowded
        self.of: list[set[int]] = [set() for _ in range(count)]
        self.covalent: list[list[Link]] = []
        self.places: list[set[int]] = []  # Those that are plainly other places of one atom.
        if not self.in_doubt.any():
            return
        doubted = self.in_doubt[i] | self.in_doubt[j]
        self._add(near.only(overlap | (doubted & heavy & (ratio < _SHORTEST_IN_DOUBT[metals]))))
        self.places = [set(each) for each in self.of]
        self.covalent = _graph.links(s, bonds)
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

    @staticmethod
    def _are_held(near: Pairs, light: Flags) -> Flags:
        """Whether both ends of each pair are bound to a heavier atom, as those of H2 are not."""
        bound = near.only((near.distance < _valence.LONGEST_TO_HYDROGEN) & (light[near.i] != light[near.j]))
        is_held = np.isin(np.arange(len(light)), [bound.i, bound.j])
        held: Flags = (is_held[near.i] & is_held[near.j]) | (near.distance < _bonds.SHORTEST)
        return held

    def _on_crowded_carbon(self, s: Structure, bonds: Pairs) -> Flags:
        """The atoms at narrow angles on a carbon with over four bonds, as where a ring has two turns."""
        both = bonds.both_ways()
        degrees = np.bincount(both.i[s.atoms.numbers[both.j] != 5], minlength=len(s.atoms.frac))
        centres = (degrees > 4) & (s.atoms.numbers == 6)
        found = np.zeros(len(degrees), bool)
        around = _graph.links(s, bonds) if centres.any() else []
        for centre in np.flatnonzero(centres).tolist():
            for a, b in combinations(around[centre], 2):
                found[[a.atom, b.atom]] |= _graph.angle(a, b) < 80
        return found

    def _join(self, a: int, b: int) -> None:
        self.of[a].add(b)
        self.of[b].add(a)

    def _add(self, pairs: Pairs) -> None:
        for a, b in zip(pairs.i.tolist(), pairs.j.tolist(), strict=True):
            self._join(a, b)

    def are_other_groups(self, a: int, b: int) -> bool:
        groups, assemblies = (self.groups[a], self.groups[b]), (self._assemblies[a], self._assemblies[b])
        return (
            all(groups) and groups[0] != groups[1] and (assemblies[0] == assemblies[1] or not all(assemblies))
        )

    def _add_narrow_angles(self) -> None:
        """At an atom that is surely there. At one in doubt, `fits` judges once it is chosen."""
        for centre in np.flatnonzero(~self.in_doubt).tolist():
            doubted = [link for link in self.covalent[centre] if self.in_doubt[link.atom]]
            for a, b in combinations(doubted, 2):
                if self.are_other_groups(a.atom, b.atom) or not self.fits(centre, a, b):
                    self._join(a.atom, b.atom)

    def fits(self, centre: int, a: Link, b: Link) -> bool:
        """Whether two bonds can meet at an atom. Within one group they may be those of a small ring."""
        is_one_group = self.groups[a.atom] == self.groups[b.atom] and self.groups[a.atom][:1] not in ("", "-")
        least = 50 if is_one_group else _NARROWEST.get(self._elements[centre], 80)
        return _graph.angle(a, b) >= least
