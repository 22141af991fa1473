"""The bonds of a cell as lists for each atom, and the molecules and frameworks that they make."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from crystalcode.xtal import _bonds
from crystalcode.xtal._bonds import Vector
from crystalcode.xtal._neighbours import Pairs
from crystalcode.xtal._structure import Flags, Structure
from crystalcode.xtal._valence import LONGEST_TO_HYDROGEN

_SHADOW = 0.3  # In Å.


class Link(NamedTuple):
    """A bond, seen from one end."""

    atom: int
    vector: Vector
    length: float
    image: tuple[int, int, int]

    def back_to(self, start: int) -> Link:
        """The same bond, seen from its other end."""
        (x, y, z), (a, b, c) = self.vector, self.image
        return Link(start, (-x, -y, -z), self.length, (-a, -b, -c))


class Piece(NamedTuple):
    atoms: list[int]
    is_infinite: bool


def links(s: Structure, pairs: Pairs) -> list[list[Link]]:
    found: list[list[Link]] = [[] for _ in s.atoms.frac]
    i, j, image, distance = pairs.both_ways()
    vectors = (s.atoms.frac[j] + image - s.atoms.frac[i]) @ s.lattice
    columns = (i, j, vectors, distance, image)
    for start, end, vector, length, shift in zip(*(each.tolist() for each in columns), strict=True):
        found[start].append(Link(end, tuple(vector), length, tuple(shift)))
    return found


def heavy_links(s: Structure, near: Pairs) -> tuple[list[list[Link]], list[list[Link]]]:
    """The bonds between non-metals other than hydrogen, and those of such atoms to metals."""
    metal, light = _bonds.is_metal(s.atoms.numbers), s.atoms.numbers == 1
    bonds = _bonds.select(s, near, _bonds.LOOSE).joining(~light)
    to_metal = metal[bonds.i] | metal[bonds.j]
    covalent, dative = links(s, bonds.only(~to_metal)), bonds.only(to_metal)
    # What is near a metal only because its neighbour is bound there, as a chelating carboxylate's carbon.
    shortest: dict[tuple[int, int], float] = {}
    ends = np.where(metal[dative.i], [dative.i, dative.j], [dative.j, dative.i]).tolist()
    rows = list(zip(*ends, dative.distance.tolist(), strict=True))
    for centre, donor, length in rows:
        shortest[centre, donor] = min(length, shortest.get((centre, donor), length))
    is_direct = [
        all(shortest.get((centre, link.atom), length) > length - _SHADOW for link in covalent[donor])
        for centre, donor, length in rows
    ]
    return covalent, links(s, dative.only(np.array(is_direct, bool)))


def pieces(atoms: Iterable[int], *bonds: list[list[Link]]) -> Iterator[Piece]:
    """What these bonds join. A piece is infinite if it reaches a copy of one of its own atoms."""
    homes: dict[int, tuple[int, ...]] = {}
    for first in atoms:
        if first in homes:
            continue
        homes[first], members, is_infinite = (0, 0, 0), [first], False
        for atom in members:
            x, y, z = homes[atom]
            for end, _, _, (a, b, c) in (link for each in bonds for link in each[atom]):
                if end not in homes:
                    homes[end] = (x + a, y + b, z + c)
                    members.append(end)
                is_infinite |= homes[end] != (x + a, y + b, z + c)
        yield Piece(members, is_infinite)


class Graph:
    """The bonds among the `kept` atoms. Each hydrogen belongs to its nearest non-metal alone."""

    def __init__(self, s: Structure, near: Pairs, kept: Flags) -> None:
        self.s, self.kept = s, kept
        numbers, near = s.atoms.numbers, near.joining(kept)
        metal, light = _bonds.is_metal(numbers), numbers == 1
        self.elements: list[str] = np.where(light, "H", s.atoms.elements).tolist()
        self.is_metal: list[bool] = metal.tolist()
        self.covalent, self.dative = heavy_links(s, near)
        self.protons = links(s, near.nearest(light, ~(light | metal), LONGEST_TO_HYDROGEN))

    def atoms(self) -> list[int]:
        found: list[int] = np.flatnonzero(self.kept).tolist()
        return found

    def degree(self, atom: int) -> int:
        """Its bonds to non-metals, hydrogens among them."""
        return len(self.covalent[atom]) + len(self.protons[atom])

    def ends(self, atom: int, element: str) -> list[Link]:
        """Its bonds to atoms of an element that are bound to no other non-metal, but perhaps to hydrogen."""
        found = (link for link in self.covalent[atom] if self.elements[link.atom] == element)
        return [link for link in found if len(self.covalent[link.atom]) == 1]

    def ring(self, atom: int, size: int) -> list[int]:
        """The members of a ring of that size through an atom; none if there is none."""
        paths = [([atom], (0, 0, 0))]
        for _ in range(size):
            paths = [
                ([*path, link.atom], (x + link.image[0], y + link.image[1], z + link.image[2]))
                for path, (x, y, z) in paths[:200]
                for link in self.covalent[path[-1]]
                if link.atom not in path[len(path) == size :]
            ]
        return next((path[1:] for path, home in paths if path[-1] == atom and home == (0, 0, 0)), [])
