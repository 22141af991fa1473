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
from crystalcode.xtal._structure import Flags, Integers, Structure, separations
from crystalcode.xtal._subgroups import Action

_MOST_BONDS = {"C": 4, "N": 4, "O": 2, "F": 1}
_PRESENT, _WHOLE = 0.5, 0.75  # Less is left out. An ion between the two keeps its number in the cell.
_MOSTLY = 0.51
_USUAL = 0.9  # An aromatic bond, over the sum of the covalent radii.
_MOST_RETRIES = 12
_MOST_HYDROGEN_PLACES = 10


class Choice:
    def __init__(self, s: Structure, near: Pairs, action: Action) -> None:
        self.s, self._action, self.rivals = s, action, Rivals(s, near)
        self.kept: Flags = ~self.rivals.in_doubt
        # The molecules and linkers that had a choice, with all their places.
        self.units: list[list[int]] = []
        self.incomplete: list[int] = []  # Of the sites that got fewer atoms than they should.
        self._is_strict = True
        if self.kept.all():
            return
        self._elements: list[str] = s.atoms.elements.tolist()
        self._sites: list[int] = s.atoms.sites.tolist()
        self._kinds = list(self._sites)  # What is counted together: a site, or less than 0 a substituent.
        self._weights: list[float] = self.rivals.weights.tolist()
        self._radii: list[float] = _bonds.radii(s.atoms.numbers).tolist()
        self._light, self._metal = s.atoms.numbers == 1, _bonds.is_metal(s.atoms.numbers)
        parents = self._find_parents(near)
        leads = ~self._light | np.array([not each for each in parents])  # The rest follow their atoms.
        self.kept &= leads
        self._protons: dict[int, list[Link]] = defaultdict(list)
        for hydrogen, possible in enumerate(parents):
            for link in possible[:1]:
                self._protons[link.atom].append(link.back_to(hydrogen))
        self._settle_all(np.flatnonzero(leads).tolist())

    def cuts(self) -> list[int]:
        """The atoms at which a ligand, one piece with all its alternatives, has fallen into several."""
        rivals, found = self.rivals, list[int]()
        left = [[link for link in each if self.kept[link.atom]] for each in rivals.covalent]
        for unit in self.units * (not rivals.for_silicon):
            firm = [a for a in unit if self.kept[a] and rivals.covalent[a]]
            firm = [a for a in firm if self._weights[a] > _WHOLE or rivals.dative[a]]
            if len(pieces := list(_graph.pieces(firm, left))) > 1:
                found += [a for atoms, _ in pieces for a in atoms if len(left[a]) < len(rivals.covalent[a])]
        return found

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

    def _split_nodes(self) -> Iterator[tuple[list[int], list[int]]]:
        """The places of a node's metals or bridges that make two whole arrangements, and the likelier one.

        So it is with a Zn4O that lies both ways up, or the oxides and hydroxides of a Zr6 node. Choosing
        place by place could mix the two.
        """
        rivals, sides = self.rivals, dict[int, bool]()
        bare = [atom for atom in np.flatnonzero(rivals.in_doubt).tolist() if not rivals.covalent[atom]]
        of_nodes = {atom for atom in bare if rivals.dative[atom]}
        for first in (atom for atom in bare if atom in of_nodes and atom not in sides):
            places, sides[first], has_two = [first], True, True
            for atom in places:
                for other in sorted(rivals.of[atom] & of_nodes):
                    if other not in sides:
                        sides[other] = not sides[atom]
                        places.append(other)
                    has_two &= sides[other] != sides[atom]
            both = ([atom for atom in places if sides[atom] == which] for which in (True, False))
            side = max(both, key=lambda atoms: round(rivals.weights[atoms].sum(), 2))
            if has_two and len(places) > 2 and rivals.weights[places].sum() >= _WHOLE * len(side):
                yield places, side

    def _may_be_ion(self, heavy: list[int]) -> bool:
        """Whether the unit may be an ion. A linker is none, nor a metal whose ligands go with it."""
        held = [link.atom for atom in heavy for link in self.rivals.dative[atom]]
        if self._metal[heavy[0]]:
            weight = self._weights[heavy[0]]
            return (
                sum(bool(self.rivals.covalent[a]) and abs(self._weights[a] - weight) < 0.02 for a in held) < 3
            )
        is_linker = len(heavy) > 1 and len(set(held)) > 1
        return not is_linker and _charges.may_be_ion({self._elements[atom] for atom in heavy})

    def _settle_all(self, starts: list[int]) -> None:
        nodes = list(self._split_nodes())
        self._sides = {places[0]: side for places, side in nodes}
        taken = {atom for places, _ in nodes for atom in places}
        rest = _graph.pieces((atom for atom in starts if atom not in taken), self.rivals.covalent)
        for atoms in (*(places for places, _ in nodes), *(piece.atoms for piece in rest)):
            hydrogens = [link.atom for atom in atoms for link in self._protons.get(atom, ())]
            if self.rivals.in_doubt[whole := atoms + hydrogens].any():
                self.units.append(whole)
            else:
                self.kept[hydrogens] = True
        self.units.sort(
            key=lambda unit: (
                not self._metal[unit[0]],
                -round(max(self._weights[a] for a in self._heavy(unit)), 2),
                -len(unit),
            )
        )
        copies: dict[int, list[list[int]]] = defaultdict(list)
        for unit in self.units:
            copies[min(self._sites[atom] for atom in unit)].append(unit)
        group, is_settled = self._action.every, np.zeros(len(self.kept), bool)
        for alike in copies.values():
            group = self._settle_copies(alike, group, is_settled)

    def _heavy(self, unit: list[int]) -> list[int]:
        """The unit without the hydrogens that follow its atoms."""
        return [atom for atom in unit if atom == unit[0] or not self._light[atom]]

    def is_ousted(self, atom: int) -> bool:
        """Whether one of its rivals is kept."""
        return any(self.kept[each] for each in self.rivals.of[atom])

    def _settle_copies(self, units: list[list[int]], group: Integers, is_settled: Flags) -> Integers:
        heavy = self._heavy(units[0])
        presence, wanted, made = max(map(self._pooled, heavy)), float(len(units)), 0
        if len(heavy) == 1 and heavy[0] in self.rivals.for_silicon:
            wanted = round(len(units) * self._weights[heavy[0]])
        elif presence < _WHOLE and self._may_be_ion(heavy):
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
        """The unit farthest from those that are kept, since ions keep away from each other."""
        frac = self.s.atoms.frac
        taken = frac[[unit[0] for unit in units if self.kept[unit].any()][-200:]]
        apart = frac[[unit[0] for unit in left]][:, None] - taken
        return left[int(separations(apart, self.s.lattice).min(axis=1).argmax())]

    # One unit.

    def _choose(self, unit: list[int], presence: float) -> list[int]:
        """The atoms of it to add to those that are surely there."""
        if side := self._sides.get(unit[0]):
            side = [atom for atom in side if not self.is_ousted(atom)]
            return [*side, *self._hydrogens(side)]
        heavy = self._heavy(unit)
        totals, expected = defaultdict[int, float](float), 0.0
        for atom in heavy:
            if self.is_ousted(atom):
                continue
            share = self._weights[atom] / presence
            expected += share * (not self.rivals.is_guessed[atom])
            if self._is_substituent(atom):  # Its places on a ring may be several sites.
                self._kinds[atom] = -int(self.s.atoms.numbers[atom])
            elif self.rivals.is_guessed[atom] or self._weights[atom] > _MOSTLY:
                share = 1  # Even if the file leaves out its alternative.
            else:
                share = self._pooled(atom, with_copies=False) / presence
            totals[self._kinds[atom]] += share
        here, barred, tried = self._grow(heavy, totals, set()), set[int](), set[int]()
        # A step across to another alternative leaves a dead end. Try again without the atoms that led there.
        while len(tried) < _MOST_RETRIES and (
            left := [a for a in self._at_dead_ends(here) if a not in tried]
        ):
            tried.add(left[0])
            if self._merit(other := self._grow(heavy, totals, barred | {left[0]})) > self._merit(here):
                here, barred = other, barred | {left[0]}
        # A threefold rotor on a fourfold axis, such as DABCO, may have no places at its true angles.
        if len(here) < int(expected + 0.1):
            self._is_strict = False
            here = max(here, self._grow(heavy, totals, set()), key=len)
            self._is_strict = True
        if len(here) < int(expected + 0.1):
            self.incomplete += [atom for atom in here if not self.kept[atom]]
        return [*(atom for atom in here if not self.kept[atom]), *self._hydrogens(list(here))]

    def _is_substituent(self, atom: int) -> bool:
        """Whether it hangs on a ring or a chain that is there far more often than anything in its place."""
        weights, covalent = self._weights, self.rivals.covalent
        for centre in (link.atom for link in covalent[atom] if weights[atom] <= _MOSTLY * weights[link.atom]):
            shares = [weights[link.atom] / weights[centre] for link in covalent[centre] if weights[centre]]
            if (
                sum(each > 0.9 for each in shares) > 1
                and sum(each for each in shares if each <= 0.9) < _WHOLE
            ):
                return not self.rivals.is_guessed[atom]
        return False

    def _merit(self, here: dict[int, None]) -> tuple[int, float]:
        return sum(len(self._bonds_to(atom, here)) for atom in here), round(
            sum(self._weights[a] for a in here), 2
        )

    def _at_dead_ends(self, here: dict[int, None]) -> list[int]:
        """The chosen atoms at and around each carbon that has lost its way on, nearest first."""
        found = [
            atom
            for atom in here
            if self._elements[atom] == "C" and len(self._bonds_to(atom, here)) < 2
            if any(
                len(self.rivals.covalent[link.atom]) > 1 and link.atom not in here
                for link in self.rivals.covalent[atom]
            )
        ]
        for _ in range(3):
            found = list(
                dict.fromkeys([*found, *(link.atom for a in found for link in self.rivals.covalent[a])])
            )
        return [atom for atom in found if atom in here and not self.kept[atom]]

    def _grow(self, heavy: list[int], totals: dict[int, float], barred: set[int]) -> dict[int, None]:
        here = {atom: None for atom in heavy if self.kept[atom]}
        waiting = (
            {link.atom for atom in here for link in self.rivals.covalent[atom]} - set(here)
            if here
            else set(heavy)
        )
        counts = Counter(self._kinds[atom] for atom in here)
        while options := [
            (self._misfit(atom, here), atom)
            for atom in waiting - barred
            if self._has_room(atom, here, counts, totals)
        ]:
            atom = min(options)[1]
            waiting = {each for _, each in options if here} | {
                link.atom for link in self.rivals.covalent[atom]
            }
            here[atom] = None
            counts[self._kinds[atom]] += 1
            waiting.difference_update(here)
        return here

    def _bonds_to(self, atom: int, here: dict[int, None]) -> list[Link]:
        return [link for link in self.rivals.covalent[atom] if link.atom in here]

    def _angles(self, atom: int, here: dict[int, None]) -> Iterator[tuple[int, Link, Link]]:
        """Those that adding an atom would make, each with the atom that it is at."""
        own = self._bonds_to(atom, here)
        yield from ((atom, a, b) for a, b in combinations(own, 2))
        for link in own:
            back = link.back_to(atom)
            yield from ((link.atom, back, other) for other in self._bonds_to(link.atom, here))

    def _has_room(
        self, atom: int, here: dict[int, None], counts: Counter[int], totals: dict[int, float]
    ) -> bool:
        kind, own = self._kinds[atom], self._bonds_to(atom, here)
        # What hangs on a chosen atom of the same occupancy belongs to it, however rare both are.
        belongs = any(abs(self._weights[link.atom] - self._weights[atom]) < 0.02 for link in own)
        least = counts[kind] + 1 if belongs and self._kinds[own[0].atom] < 0 else belongs or not here
        if counts[kind] >= max(int(totals[kind] + 0.51), least) or not self._weights[atom]:
            return False
        if any(each in here or self.kept[each] or each == atom for each in self.rivals.of[atom]):
            return False
        degrees = [(atom, len(own)), *((link.atom, len(self._bonds_to(link.atom, here)) + 1) for link in own)]
        is_overfull = any(degree > self._most_bonds(each) for each, degree in degrees)
        return not is_overfull and all(
            self.rivals.fits(*angle, self._is_strict) for angle in self._angles(atom, here)
        )

    def _most_bonds(self, atom: int) -> int:
        is_donor = self._elements[atom] == "N" and bool(self.rivals.dative[atom])
        return _MOST_BONDS.get(self._elements[atom], 12) - is_donor

    def _ideal(self, centre: int) -> Sequence[float]:
        around = (*self.rivals.covalent[centre], *self.rivals.dative[centre], *self._protons.get(centre, ()))
        if self.rivals.is_guessed[[link.atom for link in around]].any() and self._elements[centre] == "C":
            return (109.5, 120, 180)
        degree = round(
            sum(min(1.0, self._weights[link.atom] / max(self._weights[centre], 1e-3)) for link in around)
        )
        return (90, 180) if degree > 5 else (109.5,) if degree == 4 else (120, 180)

    def _misfit(self, atom: int, here: dict[int, None]) -> tuple[float, ...]:
        """How badly an atom would fit. A bond across to another alternative is seldom of the usual length."""
        chosen = [link for link in self._bonds_to(atom, here) if self.rivals.in_doubt[link.atom]]
        operations, group = self.s.atoms.operations, self.rivals.groups[atom]
        # A negative group is a whole molecule, which overlaps its own symmetry images.
        is_image = group[:1] == "-" and any(operations[link.atom] != operations[atom] for link in chosen)
        strains = [
            min(abs(_bonds.angle(a, b) - each) for each in self._ideal(centre))
            for centre, a, b in self._angles(atom, here)
        ]
        stretches = [
            abs(link.length - _USUAL * (self._radii[atom] + self._radii[link.atom])) for link in chosen
        ]
        strain = sum(strains) / max(len(strains), 1) + 100 * min(stretches, default=0)
        rank = float(group.lstrip("-")) if group.lstrip("-").isdigit() else 0
        metals = [self.kept[link.atom] for link in self.rivals.dative[atom]]
        is_stranded = bool(metals) and not any(metals)
        return -round(self._weights[atom], 2), is_stranded, not chosen, is_image, rank, round(strain, 2)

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
            taken = self._best_hydrogens(atom, int(share + owed * is_polar + 0.51), here)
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
            if not self.is_ousted(link.atom)
            and all(
                _bonds.angle(link, bond) > 85 and not rivals.are_other_groups(link.atom, bond.atom)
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
                    angles := [_bonds.angle(a, b) for a, b in combinations((*some, *bonds), 2) if a in some],
                    default=180,
                )
                > 85
            ]
            if ranked:
                return min(ranked)[2]
        return []
