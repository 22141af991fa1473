"""Which atoms and bonds of the infinite crystal a picture shows.

The cell is closed, so atoms on its faces, edges and corners repeat. What its boundary would cut is
finished as a chemist would finish it:

- A molecule is drawn whole, wherever its centre lies in the cell.
- So is a linker or a complex ion, which only metals join to the rest, wherever it has an atom in the cell.
  If all its metals lie outside, they are drawn too.
- An atom gets its missing ligands: neighbours with fewer bonds than it has, and at most three. That
  completes SiO4 and VO6, and leaves salt and diamond as the textbooks draw them.

Every stick joins two balls. A copy of an atom is a row (atom, shift along a, b and c). Links are bonds in
both directions, sorted by `i`.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crystalcode.xtal import _bonds
from crystalcode.xtal._limits import DRAWN_ATOMS, Limits
from crystalcode.xtal._neighbours import Pairs, pairs, ranges
from crystalcode.xtal._structure import FULL_OCCUPANCY, Flags, Floats, Integers, Structure, reciprocal_lengths

VACANCY = 0  # In place of an atomic number.
_ON_FACE, _SAME_SITE = 0.02, 0.1  # Å.
_STICK_RADIUS = 0.13
_SHIFTS = np.array(list(itertools.product((-1, 0, 1), repeat=3)))
_CORNERS = list(itertools.product((0, 1), repeat=3))
_EDGES = np.array(
    [(p, q) for p, q in itertools.combinations(_CORNERS, 2) if np.abs(np.subtract(p, q)).sum() == 1]
)


class Sector(NamedTuple):
    """One occupant's share of a ball, in turns clockwise from the top."""

    number: int
    start: float
    end: float


class Scene(NamedTuple):
    """In Å, or once projected in pixels: x rightward, y downward and z toward the viewer."""

    centres: Floats
    radii: Floats
    numbers: Integers  # Of each ball's main element.
    sectors: dict[int, tuple[Sector, ...]]  # For the balls that are shared or partly vacant.
    bonds: Integers  # Pairs of balls.
    stick_radius: float
    edges: Floats  # Twelve pairs of corners.

    def half_sticks(self) -> tuple[Integers, Integers, Floats]:
        """Each one's own ball, the other ball, and the part of the way at which the colour changes."""
        own, other = np.concatenate([self.bonds, self.bonds[:, ::-1]]).T
        lengths = np.linalg.norm(self.centres[other] - self.centres[own], axis=1)
        radius, other_radius = self.radii[own], self.radii[other]
        seen = lengths > np.sqrt(radius**2 - self.stick_radius**2) + np.sqrt(
            other_radius**2 - self.stick_radius**2
        )
        return own[seen], other[seen], 0.5 + (radius - other_radius)[seen] / (2 * lengths[seen])


def _follow(links: Pairs, copies: Integers) -> tuple[Integers, Integers]:
    """For each link of each copy, that copy's index and the copy at the other end."""
    first = np.searchsorted(links.i, copies[:, 0])
    counts = np.searchsorted(links.i, copies[:, 0], side="right") - first
    source, link = np.repeat(np.arange(len(copies)), counts), ranges(first, counts)
    return source, np.column_stack([links.j[link], copies[source, 1:] + links.image[link]])


def _keys(rows: Integers) -> NDArray[np.void]:
    """Rows as single values, to sort and to search."""
    return np.ascontiguousarray(rows, ">i4").view("V16").ravel()


def _distinct(copies: Integers) -> Integers:
    return copies[np.unique(_keys(copies), return_index=True)[1]]


def _shared_sites(s: Structure, limits: Limits) -> tuple[Flags, dict[int, tuple[Sector, ...]]]:
    """The main atom of each position, and the sectors of those that do not have it to themselves."""
    atoms = s.atoms
    count = len(atoms.numbers)
    position = pairs(s, _SAME_SITE, limits).both_ways().fragments(count)[0]
    order = np.lexsort((-atoms.occupancies, position))
    starts = np.flatnonzero(np.diff(position[order], prepend=-1))
    sizes = np.diff(starts, append=count)
    mixed = (sizes > 1) | (atoms.occupancies[order[starts]] < FULL_OCCUPANCY)
    sectors = {}
    for start, size in zip(starts[mixed].tolist(), sizes[mixed].tolist(), strict=True):
        occupants = order[start : start + size]
        shares: dict[int, float] = {}
        for atom in occupants:
            number = int(atoms.numbers[atom])
            shares[number] = shares.get(number, 0) + max(0, float(atoms.occupancies[atom]))
        shares[VACANCY] = shares.get(VACANCY, 0) + max(0, 1 - sum(shares.values()))
        ends = [round(end / sum(shares.values()), 3) for end in itertools.accumulate(shares.values())]
        parts = map(Sector, shares, [0.0, *ends], ends)
        sectors[int(occupants[0])] = tuple(part for part in parts if part.end > part.start)
    return np.isin(np.arange(count), order[starts]), sectors


def _in_cell(s: Structure, atoms: Integers, frac: Floats) -> Integers:
    """The copies of `atoms` that put `frac` in the closed cell."""
    slack = np.minimum(_ON_FACE * reciprocal_lengths(s.lattice), 0.05)
    cells = np.floor(frac)
    inside = np.abs((frac - cells)[:, :, None] + (-1.5, -0.5, 0.5)) <= 0.5 + slack[:, None]
    cells *= s.periodic  # Along an open axis an atom is drawn once, where it is.
    inside[:, ~np.array(s.periodic)] = False, True, False
    row, shift = np.nonzero(inside[:, np.arange(3), _SHIFTS + 1].all(axis=2))
    return np.column_stack([atoms[row], _SHIFTS[shift] - cells[row].astype(np.intp)])


def _check(count: int, limits: Limits) -> None:
    def advice(limit: int) -> str:
        return (
            f"Draw a cell with at most {limit / count:.0%} as many atoms, such as the one before supercell."
        )

    limits.check(DRAWN_ATOMS, count, advice)


def _copies(s: Structure, main: Flags, links: Pairs, limits: Limits) -> Integers:
    frac, count = s.atoms.frac, len(main)
    # A molecule's atoms all go where its centre does.
    molecule, shifts, ends = links.fragments(count)
    centres = np.zeros((count, 3))
    np.add.at(centres, molecule, frac + shifts)
    centres = centres[molecule] / np.bincount(molecule)[molecule, None]
    free = _in_cell(s, np.flatnonzero(main & ends), centres[main & ends])
    free[:, 1:] += shifts[free[:, 0]]

    metal = _bonds.is_metal(s.atoms.numbers)
    linker, shifts, whole = links.joining(~metal).fragments(count)
    net = _in_cell(s, np.flatnonzero(main & ~ends), frac[main & ~ends])
    cut, net = net[whole[net[:, 0]]], net[~whole[net[:, 0]]]
    anchors = _distinct(np.column_stack([linker[cut[:, 0]], cut[:, 1:] - shifts[cut[:, 0]]]))
    # Only a refusal counts here: the final count gives the warning.
    _check(len(free) + len(net) + int(np.bincount(linker)[anchors[:, 0]].sum()), limits.quiet())
    order = np.argsort(linker, kind="stable")
    anchor, members = _follow(Pairs(linker[order], order, shifts[order], np.zeros(count)), anchors)
    member, metals = _follow(links.only(metal[links.j]), members)
    held = anchor[member[np.isin(_keys(metals), _keys(members[metal[members[:, 0]]]))]]
    adrift = ~np.isin(anchor[member], held) & (np.bincount(anchor)[anchor[member]] > 1)
    net = np.concatenate([net, members, metals[adrift]])

    bonds = np.bincount(links.i, minlength=count)
    ligands = links.only((bonds[links.j] < bonds[links.i]) & (bonds[links.j] <= 3) & ~metal[links.j])
    copies = _distinct(np.concatenate([free, net, _follow(ligands, net)[1]]))
    _check(len(copies), limits)
    return copies


def build(s: Structure, limits: Limits) -> Scene:
    _check(len(s.atoms.numbers), limits.quiet())
    main, sectors = _shared_sites(s, limits)
    found = _bonds.find(s, limits)
    _bonds.check_count(len(found.i), limits.quiet())
    links = found.joining(main).both_ways()
    copies = _copies(s, main, links, limits)
    _bonds.check_count(int(np.bincount(links.i, minlength=len(main))[copies[:, 0]].sum()) // 2, limits)

    source, ends = _follow(links, copies)
    target = np.minimum(np.searchsorted(_keys(copies), _keys(ends)), len(copies) - 1)
    joined = (copies[target] == ends).all(axis=1) & (source < target)
    atoms = copies[:, 0]
    numbers = s.atoms.numbers[atoms]
    centres = (s.atoms.frac[atoms] + copies[:, 1:]) @ s.lattice
    # In a small cell, full-sized balls would hide one another.
    size = float(np.interp(s.volume ** (1 / 3), [3, 12], [0.62, 1]))
    return Scene(
        centres,
        size * (0.16 + 0.3 * _bonds.radii(numbers)),
        numbers,
        {ball: sectors[atom] for ball, atom in enumerate(atoms.tolist()) if atom in sectors},
        np.column_stack([source[joined], target[joined]]),
        size * _STICK_RADIUS,
        _EDGES @ s.lattice,
    )
