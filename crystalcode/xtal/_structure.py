"""A crystal: a cell, its symmetry operations and the sites of the asymmetric unit. Never changed in place."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import gemmi
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
IDENTITY = ("x,y,z",)
# Images of a site nearer than this, in Å, are one atom on a special position whose coordinates were
# rounded. A partly occupied site may really lie that near to one.
_SAME_ATOM, _SAME_PARTIAL_ATOM = 0.4, 0.1


class Site(NamedTuple):
    label: str
    element: str  # A symbol as gemmi spells it; D stays D.
    frac: tuple[float, float, float]
    occupancy: float = 1.0
    charge: float = 0.0


class Atoms(NamedTuple):
    """The P1 cell, site by site, as parallel arrays. A shared site gives one atom for each element."""

    frac: Floats  # Within [0, 1).
    elements: NDArray[np.str_]
    numbers: Integers
    occupancies: Floats
    sites: Integers
    operations: Integers  # The first that takes the atom's site to it.


def wrapped(frac: Floats) -> Floats:
    inside: Floats = frac - np.floor(frac)
    inside[inside > 1 - 1e-9] = 0
    return inside


@dataclass(frozen=True)
class Structure:
    cell: tuple[float, float, float, float, float, float]  # Lengths in Å, then angles in degrees.
    sites: tuple[Site, ...]
    operations: tuple[str, ...] = IDENTITY  # The whole group with its centring, identity first.
    title: str = ""

    @cached_property
    def lattice(self) -> Floats:
        """The cell's vectors as rows, with a along x: `frac @ lattice` is Cartesian."""
        return np.array(gemmi.UnitCell(*self.cell).orth.mat.tolist()).T

    @property
    def volume(self) -> float:
        return float(abs(np.linalg.det(self.lattice)))

    @cached_property
    def symmetry(self) -> tuple[Floats, Floats]:
        """Each operation's rotation and translation: `rotation @ frac + translation`."""
        parsed = [gemmi.Op(triplet) for triplet in self.operations]
        return np.array([op.rot for op in parsed]) / gemmi.Op.DEN, np.array(
            [op.tran for op in parsed]
        ) / gemmi.Op.DEN

    def _orbit(self, site: Site) -> tuple[Floats, Integers]:
        rotations, translations = self.symmetry
        images = rotations @ site.frac + translations
        apart = images[:, None] - images[None]
        distances = np.linalg.norm((apart - np.round(apart)) @ self.lattice, axis=2)
        first = np.argmax(distances < (_SAME_ATOM if site.occupancy > 0.999 else _SAME_PARTIAL_ATOM), axis=1)
        kept = np.flatnonzero(first == np.arange(len(images)))
        return images[kept], kept

    @cached_property
    def atoms(self) -> Atoms:
        count = len(self.sites)
        if len(self.operations) > 1 and count:
            orbits = [self._orbit(site) for site in self.sites]
            frac, operations = (np.concatenate(parts) for parts in zip(*orbits, strict=True))
            sites = np.repeat(np.arange(count), [len(kept) for _, kept in orbits])
        else:
            frac = np.array([site.frac for site in self.sites], float).reshape(count, 3)
            sites, operations = np.arange(count), np.zeros(count, np.intp)
        elements = [site.element for site in self.sites]
        numbers = {symbol: gemmi.Element(symbol).atomic_number for symbol in set(elements)}
        return Atoms(
            wrapped(frac),
            np.array(elements, str)[sites],
            np.array([numbers[symbol] for symbol in elements], np.intp)[sites],
            np.array([site.occupancy for site in self.sites], float)[sites],
            sites,
            operations,
        )
