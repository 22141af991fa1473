"""Chooses one consistent alternative among disordered atoms.

A molecule or a linker is settled at a time, the most occupied first. It grows from what is surely there, by
the atom that is most occupied and then fits best, until it has as many of each site as the occupancies add up
to. Its copies take the same choice where symmetry allows, and hydrogens follow their atoms.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from crystalcode.xtal import _bonds, _charges, _graph, _valence
from crystalcode.xtal._graph import Link
from crystalcode.xtal._neighbours import Pairs
from crystalcode.xtal._rivals import Rivals
from crystalcode.xtal._structure import Flags, Integers, Structure
from crystalcode.xtal._subgroups import Action

_MOST_BONDS = {"C": 4, "N": 4, "O": 2, "F": 1}
_PRESENT, _WHOLE = 0.5, 0.75  # Less is left out. An ion between the two keeps its number in the cell.
_MOST_HYDROGEN_PLACES = 10


class Choice:
    def __init__(self, s: Structure, near: Pairs, action: Action) -> None:
        self.s, self._action, self.rivals = s, action, Rivals(s, near)
        self.kept: Flags = ~self.rivals.in_doubt
        # The molecules and linkers that had a choice, with all their places.
        self.units: list[list[int]] = []
        if self.kept.all():
            return
        self._elements: list[str] = s.atoms.elements.tolist()
        self._sites: list[int] = s.atoms.sites.tolist()
        self._weights: list[float] = self.rivals.weights.tolist()
        self._light, self._metal = s.atoms.numbers == 1, _bonds.is_metal(s.atoms.numbers)
        self._parents = self._find_parents(near)
        self.kept &= ~self._light | np.array([not each for each in self._parents])
        self._protons: dict[int, list[Link]] = defaultdict(list)
        for hydrogen, parents in enumerate(self._parents):
            for link in parents[:1]:
                x, y, z = link.vector
                self._protons[link.atom].append(link._replace(atom=hydrogen, vector=(-x, -y, -z)))
        self._settle_all()

    def _find_parents(self, near: Pairs) -> list[list[Link]]:
        """For each hydrogen, the atoms that it may be on, likeliest first."""
        light, other = self._light, ~self._light & ~self._metal
        held = (light[near.i] & other[near.j]) | (other[near.i] & light[near.j])
        found = _graph.links(self.s, near.only(held & (near.distance <= _valence.LONGEST_TO_HYDROGEN)))

        def rank(hydrogen: int, link: Link) -> tuple[bool, ...]:
            is_scarcer = (
                self._weights[link.atom]
                < 0.9 * self.rivals.weights[hydrogen] * self.rivals.in_doubt[hydrogen]
            )
            return self.rivals.are_other_groups(hydrogen, link.atom), link.length < 0.7, bool(is_scarcer)

        return [
            sorted(each, key=lambda link: (rank(atom, link), abs(link.length - 0.96))) * bool(light[atom])
            for atom, each in enumerate(found)
        ]

    def _pooled(self, atom: int, with_copies: bool = True) -> float:
        """Its occupancy with that of its other places."""
        places = (
            each for each in self.rivals.of[atom] if with_copies or self._sites[each] != self._sites[atom]
        )
        return min(
            1.0,
            self._weights[atom] + sum(self._weights[each] for each in places if self.rivals.in_doubt[each]),
        )

    def _settle_all(self) -> None:
        starts = np.flatnonzero(~self._light | np.array([not each for each in self._parents])).tolist()
        for piece in _graph.pieces(starts, self.rivals.covalent):
            hydrogens = [link.atom for atom in piece.atoms for link in self._protons.get(atom, ())]
            if self.rivals.in_doubt[whole := piece.atoms + hydrogens].any():
                self.units.append(whole)
            else:
                self.kept[hydrogens] = True
        self.units.sort(
            key=lambda unit: (
                not self._metal[unit[0]],
                -round(max(self._weights[a] for a in unit if a == unit[0] or not self._light[a]), 2),
                -len(unit),
            )
        )
        copies: dict[int, list[list[int]]] = defaultdict(list)
        for unit in self.units:
            copies[min(self._sites[atom] for atom in unit)].append(unit)
        group, is_settled = self._action.every, np.zeros(len(self.kept), bool)
        for alike in copies.values():
            group = self._settle_copies(alike, group, is_settled)

    def _settle_copies(self, units: list[list[int]], group: Integers, is_settled: Flags) -> Integers:
        heavy = [atom for atom in units[0] if atom == units[0][0] or not self._light[atom]]
        presence, wanted, made = max(map(self._pooled, heavy)), float(len(units)), 0
        if presence < _WHOLE and _charges.may_be_ion({self._elements[atom] for atom in heavy}):
            wanted = round(len(units) * presence)
        elif presence < _PRESENT - 1e-3:
            return group
        while made < wanted and (left := [unit for unit in units if not is_settled[unit[0]]]):
            unit = self._farthest(left, units) if wanted < len(units) and made else left[0]
            if not (chosen := self._choose(unit, presence)):
                is_settled[self._action.images(group, unit).ravel()] = True
                continue
            room = (wanted - made) * len(chosen)
            group, settled, picked = self._action.spread(group, unit, chosen, room, self._can_all_be_there)
            is_settled[settled], self.kept[picked] = True, True
            made += len(settled) // len(unit)
        return group

    def _can_all_be_there(self, atoms: Integers) -> bool:
        together = set(atoms.tolist())
        return not any(self.kept[b] or b in together for a in together for b in self.rivals.of[a])

    def _farthest(self, left: list[list[int]], units: list[list[int]]) -> list[int]:
        """Ions keep away from each other."""
        frac = self.s.atoms.frac
        taken = frac[[unit[0] for unit in units if self.kept[unit].any()][-200:]]
        apart = frac[[unit[0] for unit in left]][:, None] - taken
        return left[
            int(np.linalg.norm((apart - np.round(apart)) @ self.s.lattice, axis=2).min(axis=1).argmax())
        ]

    # One unit.

    def _choose(self, unit: list[int], presence: float) -> list[int]:
        """The atoms of it to add to those that are surely there."""
        heavy = [atom for atom in unit if atom == unit[0] or not self._light[atom]]
        here = {atom: None for atom in heavy if self.kept[atom]}
        sure, totals = set(here), defaultdict[int, float](float)
        for atom in heavy:
            totals[self._sites[atom]] += self._pooled(atom, with_copies=False) / presence
        waiting = (
            {link.atom for atom in here for link in self.rivals.covalent[atom]} - sure if here else set(heavy)
        )
        counts = Counter(self._sites[atom] for atom in here)
        while options := [
            (self._misfit(atom, here), atom) for atom in waiting if self._has_room(atom, here, counts, totals)
        ]:
            atom = min(options)[1]
            waiting = {each for _, each in options if here} | {
                link.atom for link in self.rivals.covalent[atom]
            }
            here[atom] = None
            counts[self._sites[atom]] += 1
            waiting.difference_update(here)
        return [*(atom for atom in here if atom not in sure), *self._hydrogens(list(here))]

    def _bonds_to(self, atom: int, here: dict[int, None]) -> list[Link]:
        return [link for link in self.rivals.covalent[atom] if link.atom in here]

    def _angles(self, atom: int, here: dict[int, None]) -> Iterator[tuple[int, Link, Link]]:
        """Those that adding an atom would make, each with the atom that it is at."""
        own = self._bonds_to(atom, here)
        yield from ((atom, a, b) for a, b in combinations(own, 2))
        for link in own:
            back = Link(atom, (-link.vector[0], -link.vector[1], -link.vector[2]), link.length, link.image)
            yield from ((link.atom, back, other) for other in self._bonds_to(link.atom, here))

    def _has_room(
        self, atom: int, here: dict[int, None], counts: Counter[int], totals: dict[int, float]
    ) -> bool:
        site, own = self._sites[atom], self._bonds_to(atom, here)
        # What hangs on a chosen atom of the same occupancy belongs to it, however rare both are.
        belongs = any(abs(self._weights[link.atom] - self._weights[atom]) < 0.02 for link in own)
        if counts[site] >= max(int(totals[site] + 0.51), belongs or not here) or not self._weights[atom]:
            return False
        if any(each in here or self.kept[each] or each == atom for each in self.rivals.of[atom]):
            return False
        degrees = [(atom, len(own)), *((link.atom, len(self._bonds_to(link.atom, here)) + 1) for link in own)]
        is_overfull = any(degree > _MOST_BONDS.get(self._elements[each], 12) for each, degree in degrees)
        return not is_overfull and all(self.rivals.fits(*angle) for angle in self._angles(atom, here))

    def _ideal(self, centre: int) -> Sequence[float]:
        around = (*self.rivals.covalent[centre], *self._protons.get(centre, ()))
        degree = round(
            sum(min(1.0, self._weights[link.atom] / max(self._weights[centre], 1e-3)) for link in around)
        )
        return (90, 180) if degree > 5 else (109.5,) if degree == 4 else (120, 180)

    def _misfit(self, atom: int, here: dict[int, None]) -> tuple[float, ...]:
        """The least is taken. A bond across to another alternative is longer than the true one."""
        chosen = [link for link in self._bonds_to(atom, here) if self.rivals.in_doubt[link.atom]]
        operations, group = self.s.atoms.operations, self.rivals.groups[atom]
        # A negative group is a whole molecule, which overlaps its own symmetry images.
        is_image = group[:1] == "-" and any(operations[link.atom] != operations[atom] for link in chosen)
        strains = [
            min(abs(_graph.angle(a, b) - each) for each in self._ideal(centre))
            for centre, a, b in self._angles(atom, here)
        ]
        strain = sum(strains) / max(len(strains), 1) + 100 * min((link.length for link in chosen), default=0)
        rank = float(group.lstrip("-")) if group.lstrip("-").isdigit() else 0
        return -round(self._weights[atom], 2), not chosen, is_image, rank, round(strain, 2)

    def _hydrogens(self, heavy: list[int]) -> list[int]:
        """Each atom gets those that its occupancies add up to. Halves on several atoms make whole ones."""
        here = dict.fromkeys(heavy)
        shares = {
            atom: sum(
                min(1.0, self._weights[link.atom] / self._weights[atom]) for link in self._protons[atom]
            )
            for atom in heavy
            if atom in self._protons
        }
        chosen, owed = list[int](), 0.0
        for atom, share in sorted(shares.items(), key=lambda item: -(item[1] % 1)):
            is_polar = self._elements[atom] != "C"
            most = int(share + owed + 0.51) if is_polar else int(share + 0.51)
            taken = self._best_hydrogens(atom, most, here)
            owed += (share - len(taken)) * is_polar
            chosen += taken
        # One proton that two like atoms share stays only if the unit has more than half of one.
        return chosen[:-1] if owed < -0.49 and len(heavy) == 1 else chosen

    def _best_hydrogens(self, atom: int, most: int, here: dict[int, None]) -> list[int]:
        bonds, rivals = self._bonds_to(atom, here), self.rivals
        if not (
            rivals.in_doubt[[atom, *(link.atom for link in (*rivals.covalent[atom], *self._protons[atom]))]]
        ).any():
            return [link.atom for link in self._protons[atom]]
        places = [
            link
            for link in self._protons[atom]
            if not any(self.kept[each] for each in rivals.of[link.atom])
            and all(
                _graph.angle(link, bond) > 85 and not rivals.are_other_groups(link.atom, bond.atom)
                for bond in bonds
            )
        ][:_MOST_HYDROGEN_PLACES]
        for size in range(min(most, len(places), max(4 - len(bonds), 0)), 0, -1):
            ranked = [
                (
                    -round(sum(self._weights[link.atom] for link in some), 2),
                    round(sum(abs(a - 109.5) for a in angles), 1),
                    [link.atom for link in some],
                )
                for some in combinations(places, size)
                if min(
                    angles := [_graph.angle(a, b) for a, b in combinations((*some, *bonds), 2) if a in some],
                    default=180,
                )
                > 85
            ]
            if ranked:
                return min(ranked)[2]
        return []
