"""Adds the hydrogens that `_valence` finds lacking.

Each site's hydrogens have one arrangement or, on a group that can turn, several. The best is taken that
has room and shares the site's symmetry, and the group makes the rest. If only symmetry stands in the way,
as for a methyl group on a twofold axis, the whole structure goes to P1.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from crystalcode.base.wording import some
from crystalcode.xtal import _bonds, _neighbours, _valence
from crystalcode.xtal._elements import C, H, N, O
from crystalcode.xtal._limits import ATOMS, Limits
from crystalcode.xtal._structure import (
    IDENTITY,
    Flags,
    Floats,
    Site,
    Structure,
    norms,
    separations,
    unit,
    wrapped,
)
from crystalcode.xtal._valence import SP, SP2, Lack

# In Å: the least room to a hydrogen and to another atom, and how far symmetry may miss.
_ROOM_TO_HYDROGEN, _ROOM, _TOLERANCE = 1.1, 1.35, 0.08
_LENGTHS = {C: 1.09, N: 1.01, O: 0.97}  # Of a bond to hydrogen, in Å.
_CONTACT = 2.2  # Nearer atoms crowd a hydrogen, or accept its hydrogen bond.
_TETRAHEDRAL = np.arccos(-1 / 3)
_ANY = np.array([0.81, 0.31, 0.49])  # Along no axis and in no mirror.
_AXES = np.array([(0, 0, 1), (1, 0, 0), (0, 1, 0), (1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)], float)


def add(
    s: Structure, distance: float | None, limits: Limits, wanted: Sequence[int | None] = ()
) -> tuple[Structure, dict[str, Counter[str]]]:
    """The structure with its missing hydrogens, and how many the cell got, by their atom's element and label.

    `wanted` has, for some sites, all the hydrogens that they should have, whatever their geometry says.
    """
    had_symmetry, added = len(s.operations) > 1, defaultdict[str, Counter[str]](Counter)
    counts, labels = list(wanted or [None] * len(s.sites)), [site.label for site in s.sites]
    # New atoms can change a judgement, so go on until a further run would add none.
    while True:
        own = limits.quiet()
        placer = _Placer(s, distance, own, counts)
        limits.warnings += [warning for warning in own.warnings if warning not in limits.warnings]
        grown = placer.grown()
        if grown is s:
            break
        if grown is None:
            counts, labels = [counts[n] for n in s.atoms.sites], [labels[n] for n in s.atoms.sites]
            s = _in_p1(s)
            continue
        for index, placed in placer.placed.items():
            counts[index] = counts[index] and 0  # They are given once.
            added[s.sites[index].element][labels[index]] += len(placed) * int(s.multiplicities[index])
        new = grown.sites[len(s.sites) :]
        s, counts, labels = grown, [*counts, *[None] * len(new)], [*labels, *(site.label for site in new)]
    if had_symmetry and len(s.operations) == 1:
        limits.warnings.append(
            "The hydrogens cannot have the symmetry of their sites, so the result is in P1."
        )
    if placer.crowded:
        limits.warnings.append(
            f"There is no room for hydrogens on {some(placer.crowded, 8)}; check for disorder or overlaps."
        )
    return s, added


def _in_p1(s: Structure) -> Structure:
    sites, numbers = [], [count(1) for _ in s.sites]
    for index, site in zip(s.atoms.sites.tolist(), s.p1_sites(), strict=True):
        sites.append(site._replace(label=f"{site.label}_{next(numbers[index])}"))
    return replace(s, sites=tuple(sites), operations=IDENTITY)


class _Placer:
    """One pass over the sites. Vectors are Cartesian, and start at the atom that gets the hydrogens."""

    def __init__(
        self, s: Structure, distance: float | None, limits: Limits, wanted: Sequence[int | None]
    ) -> None:
        self.s, self.distance = s, distance
        # Whoever says what the metals' oxygens should have has counted their long bonds too.
        slack = _bonds.LOOSE * any(each is not None for each in wanted)
        self.around = _valence.Surroundings(
            s, _neighbours.pairs(s, _valence.reach(s, slack), limits.quiet()), slack
        )
        self.lacking = self.around.lacking(wanted)
        self.placed: dict[int, Floats] = {}  # By site.
        self.crowded: list[str] = []
        if not self.lacking:
            return
        new = sum(lack.hydrogens * s.multiplicities[s.atoms.sites[a]] for a, lack in self.lacking.items())
        limits.check(ATOMS, len(s.atoms.frac) + new, lambda most: f"Use a cell that ends under {most:,}.")
        # Far enough for contacts, and for the hydrogens of two atoms to meet.
        longest = distance or _LENGTHS[C]
        cutoff = max(longest + _CONTACT, 2 * longest + _ROOM_TO_HYDROGEN)
        self.near = _neighbours.pairs(s, cutoff, limits).both_ways()
        self.first = np.searchsorted(self.near.i, np.arange(len(s.atoms.frac) + 1))
        self.inverse = np.linalg.inv(s.lattice)
        self.rotations = self.inverse @ s.symmetry[0].transpose(0, 2, 1) @ s.lattice  # For row vectors.

    def grown(self) -> Structure | None:
        """The structure with its new hydrogens: itself if none can be added, None if symmetry forbids."""
        s, atoms = self.s, self.s.atoms
        taken = {site.label for site in s.sites}
        labels = (label for n in count(1) if (label := f"H{n}") not in taken)
        sites, expected = list(s.sites), len(atoms.frac)
        # Groups that can turn come last, and make way for those that cannot.
        for atom, lack in sorted(self.lacking.items(), key=lambda item: -min(len(item[1].arms), 2)):
            index = int(atoms.sites[atom])
            own = self._site_symmetry(atom)
            options = self._options(lack, own) * (self.distance or _LENGTHS[atoms.numbers[atom]])
            scores, room, room_among_copies = self._judge(atom, options)
            fits = room & room_among_copies & _invariant(options, own)
            if not fits.any():
                if room.any() and len(s.operations) > 1:
                    return None
                self.crowded.append(s.sites[index].label)
                continue
            self.placed[index] = chosen = options[np.argmax(np.where(fits, scores.round(6), -np.inf))]
            expected += len(chosen) * s.multiplicities[index]
            places = wrapped((atoms.frac[atom] + _unrelated(chosen, own) @ self.inverse).round(8), s.periodic)
            occupancy = s.sites[index].occupancy
            sites += [Site(next(labels), "H", (x, y, z), occupancy) for x, y, z in places.tolist()]
        if not self.placed:
            return s
        grown = replace(s, sites=tuple(sites))
        return grown if len(grown.atoms.frac) == expected else None

    def _site_symmetry(self, atom: int) -> Floats:
        """The rotations of the operations that leave this atom in its place."""
        rotations, translations = self.s.symmetry
        place = self.s.atoms.frac[atom]
        moves = separations(rotations @ place + translations - place, self.s.lattice)
        order = np.argsort(moves, kind="stable")
        own: Floats = self.rotations[order[: len(order) // self.s.multiplicities[self.s.atoms.sites[atom]]]]
        return own

    def _hydrogens_of(self, atom: int) -> Floats:
        """The hydrogens that this pass has placed on the atom."""
        placed = self.placed.get(int(self.s.atoms.sites[atom]))
        return np.zeros((0, 3)) if placed is None else placed @ self.rotations[self.s.atoms.operations[atom]]

    def _options(self, lack: Lack, own: Floats) -> Floats:
        """Unit vectors, by arrangement and hydrogen, with the likeliest arrangement first."""
        if not lack.arms:
            return _free(lack.hydrogens, own)
        arms = unit(np.array([arm.vector for arm in lack.arms]))
        if len(arms) == 3:
            normal = unit(np.cross(arms[1] - arms[0], arms[2] - arms[0]))
            return np.array([[normal if normal @ arms[0] < 0 else -normal]])
        if len(arms) == 2 and arms[0] @ arms[1] < -0.995:  # A bent bridge that symmetry has made straight.
            return _cone(arms[0], _sides(arms[0], np.zeros((0, 3)), own), np.pi / 2, 2, lack.hydrogens)
        away = unit(-arms.sum(axis=0))
        if lack.shape == SP or (lack.shape == SP2 and len(arms) == 2):
            return away[None, None]
        if len(arms) == 2:
            both = _cone(away, unit(np.cross(*arms))[None], _TETRAHEDRAL / 2, 2, 2)
            return both.reshape(-1, lack.hydrogens, 3)
        # The first hydrogen goes opposite a bond of the next atom: that staggers a methyl group, and
        # keeps an amide, a phenol or an acid flat.
        beyond = sorted(self.around.beyond(lack.arms[0]), key=lambda arm: (arm.number == H, arm.number != C))
        guides = [*(arm.vector for arm in beyond), *self._hydrogens_of(lack.arms[0].atom)]
        opposite = _across(away, -np.array(guides).reshape(-1, 3))[:1]
        if lack.hydrogens == 1 and beyond and beyond[0].number == O:
            opposite = -opposite  # An acid's hydrogen lies beside its other oxygen.
        if len(opposite) and lack.shape == SP2:
            sides = np.concatenate([opposite, -opposite])
        else:
            sides = _sides(away, opposite, own)
        tilt = np.pi / 3 if lack.shape == SP2 else np.pi - _TETRAHEDRAL
        return _cone(away, sides, tilt, lack.shape - 1, lack.hydrogens)

    def _judge(self, atom: int, options: Floats) -> tuple[Floats, Flags, Flags]:
        """Each arrangement's score, whether it has room, and whether it has among its own copies."""
        atoms, rows = self.s.atoms, slice(self.first[atom], self.first[atom + 1])
        apart = self.near.distance[rows] >= _bonds.SHORTEST
        others = self.near.j[rows][apart]
        vectors = (atoms.frac[others] + self.near.image[rows][apart] - atoms.frac[atom]) @ self.s.lattice
        new = [
            vector + self._hydrogens_of(other)
            for other, vector in zip(others, vectors, strict=True)
            if atoms.sites[other] in self.placed
        ]
        places = np.concatenate([vectors, *new])
        numbers = np.concatenate([atoms.numbers[others], np.full(len(places) - len(others), H)])
        gaps = norms(options[:, :, None] - places)
        room = (gaps > np.where(numbers == H, _ROOM_TO_HYDROGEN, _ROOM)).all(axis=(1, 2))

        polar = atoms.numbers[atom] != C
        accepts = polar & np.isin(numbers, (N, O))
        contact = np.maximum(_CONTACT - gaps, 0) * (norms(places) > 1.7)
        scores = np.where(accepts, np.minimum(contact, 0.4), -2 * contact**2).sum(axis=(1, 2))
        scores[1:] -= 0.1  # Leave the likeliest arrangement only for a clear gain.

        copies = atoms.sites[others] == atoms.sites[atom]
        theirs = options[:, None] @ self.rotations[atoms.operations[others[copies]]] + vectors[copies, None]
        gaps = norms(options[:, :, None, None] - theirs[:, None])
        scores -= (np.maximum(_CONTACT - gaps, 0) ** 2).sum(axis=(1, 2, 3))
        return scores, np.asarray(room), np.asarray((gaps > _ROOM_TO_HYDROGEN).all(axis=(1, 2, 3)))


def _across(axis: Floats, vectors: Floats) -> Floats:
    """The direction of each at right angles to the axis, for those that have one."""
    flat = vectors - np.outer(vectors @ axis, axis)
    return unit(flat[norms(flat) > 0.2])


def _sides(axis: Floats, preferred: Floats, own: Floats) -> Floats:
    """Directions around the axis: a turn in steps of 30°, then those in and across the site's mirrors."""
    start = np.concatenate([preferred, _across(axis, np.eye(3))])[:1]
    turn: Floats = _cone(axis, start, np.pi / 2, 12, 12)[0]
    if len(own) == 1:
        return turn
    seed = _across(axis, np.array([_ANY, _ANY[::-1] * (1, -1, 1)]))[0]
    special = _across(axis, np.concatenate([seed + seed @ own[1:], seed - seed @ own[1:]]))
    return np.concatenate([turn, special, -special])


def _cone(axis: Floats, sides: Floats, tilt: float, fold: int, hydrogens: int) -> Floats:
    """For each side, the first few of `fold` directions spaced evenly around the axis from it."""
    turns = (2 * np.pi / fold * np.arange(hydrogens))[:, None]
    around = np.cos(turns) * sides[:, None] + np.sin(turns) * np.cross(axis, sides)[:, None]
    directions: Floats = np.cos(tilt) * axis + np.sin(tilt) * around
    return directions


def _free(hydrogens: int, own: Floats) -> Floats:
    """Water, ammonia or methane, along the site's own axis if it has one."""
    kept = (_AXES @ own).mean(axis=0)
    axes = unit(kept[norms(kept) > 0.2]) if (norms(kept) > 0.2).any() else unit(_AXES)
    options = []
    for axis in np.concatenate([axes, -axes]):
        sides = _sides(axis, np.zeros((0, 3)), own)
        if hydrogens == 2:
            options.append(_cone(axis, sides, np.radians(104.5 / 2), 2, 2))
        else:
            tripod = _cone(axis, sides, _TETRAHEDRAL, 3, 3)
            options.append(np.concatenate([tripod, np.tile(axis, (len(sides), hydrogens - 3, 1))], axis=1))
    return np.concatenate(options)


def _invariant(options: Floats, own: Floats) -> Flags:
    kept = np.ones(len(options), bool)
    for rotation in own[1:]:
        gaps = norms((options @ rotation)[:, :, None] - options[:, None])
        kept &= (gaps.min(axis=2) < _TOLERANCE).all(axis=1)
    return kept


def _unrelated(hydrogens: Floats, own: Floats) -> Floats:
    """One of each set that the site's symmetry relates, put exactly on any mirror or axis that it is near."""
    kept = []
    for n, vector in enumerate(hydrogens):
        images = vector @ own
        if not (norms(images[:, None] - hydrogens[:n]) < _TOLERANCE).any():
            kept.append(images[norms(images - vector) < _TOLERANCE].mean(axis=0))
    return np.array(kept)
