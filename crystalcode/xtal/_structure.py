"""A crystal: a cell, its symmetry operations and the sites of the asymmetric unit. Never changed in place."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import gemmi
import numpy as np
from numpy.typing import ArrayLike, NDArray

from crystalcode.base.wording import some

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Cell = tuple[float, float, float, float, float, float]  # Lengths in Å, then angles in degrees.
Periodic = tuple[bool, bool, bool]
IDENTITY = ("x,y,z",)
PERIODIC = (True, True, True)
LONGEST_EDGE = 1_000_000  # Å
FULL_OCCUPANCY = 0.999  # Less is partial.
# Images of a site nearer than this, in Å, are one atom on a special position whose coordinates were
# rounded. A partly occupied site may really lie that near to one.
_SAME_ATOM, _SAME_PARTIAL_ATOM = 0.4, 0.1


class Species(NamedTuple):
    """One of a POSCAR's groups of atoms. POTCAR and MAGMOM follow them by position."""

    place: int
    name: str  # Such as Fe_pv.


class Site(NamedTuple):
    label: str
    element: str  # A symbol as gemmi spells it; D stays D.
    frac: tuple[float, float, float]
    occupancy: float = 1.0
    charge: float = 0.0
    # Sites with one `group` are present together, and those of another in the same `assembly` are not.
    assembly: str = ""
    group: str = ""
    u_iso: float | None = None  # Å²
    u_aniso: tuple[float, ...] = ()  # U11, U22, U33, U12, U13 and U23, as in a CIF. It outranks `u_iso`.
    frozen: tuple[bool, ...] = ()  # For three axes, or empty if the file has no such flags.
    species: Species | None = None


class Atoms(NamedTuple):
    """The P1 cell, site by site, as parallel arrays. A shared site gives one atom for each element."""

    frac: Floats  # Within [0, 1) along each periodic axis.
    elements: NDArray[np.str_]
    numbers: Integers
    occupancies: Floats
    sites: Integers
    operations: Integers  # The first that takes the atom's site to it.


def wrapped(frac: Floats, periodic: Periodic = PERIODIC) -> Floats:
    inside: Floats = frac - np.floor(frac)
    inside[inside > 1 - 1e-9] = 0
    return inside if all(periodic) else np.where(periodic, inside, frac)


def norms(vectors: Floats) -> Floats:
    lengths: Floats = np.sqrt((vectors * vectors).sum(axis=-1))
    return lengths


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(norms(vectors), 1e-12)[..., None]


def shortest(steps: Floats) -> Floats:
    """Fractional steps, each less the whole cells in it."""
    return steps - np.round(steps)


def separations(steps: Floats, lattice: Floats) -> Floats:
    """The length in Å of the `shortest` form of each fractional step."""
    return norms(shortest(steps) @ lattice)


def reciprocal_lengths(lattice: Floats) -> Floats:
    """For each axis, one over the distance between the two faces that it joins."""
    return norms(np.linalg.inv(lattice).T)


def as_tensor(six: ArrayLike) -> Floats:
    """The symmetric matrix of each row of 11, 22, 33, 12, 13 and 23."""
    return np.asarray(six, float)[..., [[0, 3, 4], [3, 1, 5], [4, 5, 2]]]


def as_six(tensor: Floats) -> tuple[float, ...]:
    return tuple((tensor.flat[[0, 4, 8, 1, 2, 5]].round(10) + 0.0).tolist())


def rounded(value: float, digits: int) -> float:
    """A plain float for an answer, never -0.0."""
    return round(float(value), digits) + 0.0


def _merging_distance(site: Site) -> float:
    return _SAME_ATOM if site.occupancy > FULL_OCCUPANCY else _SAME_PARTIAL_ATOM


@dataclass(frozen=True)
class Structure:
    cell: Cell
    sites: tuple[Site, ...]
    operations: tuple[str, ...] = IDENTITY  # The whole group with its centring, identity first.
    title: str = ""
    # The file's own formula, as counts per formula unit, and its Z or 0. Edits may leave them behind.
    stated: Mapping[str, float] = field(default_factory=dict, compare=False)
    formula_units: float = field(default=0.0, compare=False)
    unread: tuple[str, ...] = field(default=(), compare=False)  # What else the file held, in words.
    periodic: Periodic = PERIODIC  # Nothing reaches across the faces of an axis that is not.
    # Turns the standard axes into the file's own, with a reflection if its cell is left-handed.
    orientation: tuple[tuple[float, ...], ...] = ()
    frozen_cartesian: bool = False  # Whether `Site.frozen` is along x, y and z rather than a, b and c.

    @cached_property
    def lattice(self) -> Floats:
        """The cell's vectors as rows, in the file's axes or with a along x: `frac @ lattice` is Cartesian."""
        vectors: Floats = np.array(gemmi.UnitCell(*self.cell).orth.mat.tolist()).T
        return vectors @ np.array(self.orientation) if self.orientation else vectors

    def in_standard_axes(self) -> Structure:
        """For a format that has only lengths and angles, and so a right-handed cell."""
        if not self.orientation:
            return self
        turned = replace(self, orientation=())
        if np.linalg.det(self.lattice) > 0:
            return turned
        # Reversing the three vectors avoids the mirror image.
        inversion = gemmi.Op("-x,-y,-z")
        operations = tuple(
            (inversion * gemmi.Op(each) * inversion).wrap().triplet() for each in self.operations
        )
        return replace(turned.with_places(0.0 - self.places()), operations=operations)

    @property
    def has_own_species(self) -> bool:
        """Whether the species groups say more than the elements do."""
        groups = {(site.species, site.element) for site in self.sites if site.species}
        renamed = any(species.name != element for species, element in groups)
        return renamed or len(groups) > len({element for _, element in groups})

    @property
    def volume(self) -> float:
        return float(abs(np.linalg.det(self.lattice)))

    @property
    def n_atoms(self) -> int:
        return int(self.multiplicities.sum())

    @property
    def frozen_axes(self) -> Floats:
        """The matrix that takes a fractional move to its components along the axes of `Site.frozen`."""
        return self.lattice.T if self.frozen_cartesian else np.eye(3)

    def frozen(self) -> Flags:
        """The directions in which the sites are held, as a row of three for each."""
        return np.array([site.frozen or (False,) * 3 for site in self.sites], bool).reshape(-1, 3)

    def places(self) -> Floats:
        """A new array of the sites' fractional coordinates."""
        return np.array([site.frac for site in self.sites], float).reshape(-1, 3)

    def with_places(self, frac: Floats) -> Structure:
        """The same sites at other places. `frac` has a row for each."""
        rows = zip(self.sites, frac.tolist(), strict=True)
        return replace(self, sites=tuple(site._replace(frac=(x, y, z)) for site, (x, y, z) in rows))

    def labels_of(self, flagged: Flags) -> str:
        """The sites of these atoms, for a message."""
        return some([self.sites[index].label for index in np.unique(self.atoms.sites[flagged]).tolist()])

    @cached_property
    def symmetry(self) -> tuple[Floats, Floats]:
        """Each operation's rotation and translation: `rotation @ frac + translation`."""
        parsed = [gemmi.Op(triplet) for triplet in self.operations]
        rotations, translations = np.array([op.rot for op in parsed]), np.array([op.tran for op in parsed])
        return rotations / gemmi.Op.DEN, translations / gemmi.Op.DEN

    def _orbit(self, site: Site) -> tuple[Integers, Integers]:
        """The operations that give distinct atoms, and those that leave the site where it is."""
        rotations, translations = self.symmetry
        images = rotations @ np.array(site.frac, float) + translations
        near = separations(images[:, None] - images, self.lattice) < _merging_distance(site)
        first = np.arange(len(images))
        while not np.array_equal(first, lower := np.where(near, first, len(first)).min(axis=1)):
            first = lower
        return np.unique(first), np.flatnonzero(first == 0)

    @cached_property
    def exemplars(self) -> list[int]:
        """For each site, the first that the same operations leave in place. They share one orbit."""
        rotations, translations = self.symmetry
        firsts: dict[bytes, int] = {}
        exemplars = []
        for index, site in enumerate(self.sites):
            frac = np.array(site.frac, float)
            moved = rotations @ frac + translations - frac
            stays = separations(moved, self.lattice) < _merging_distance(site)
            exemplars.append(firsts.setdefault(stays.tobytes(), index))
        return exemplars

    @cached_property
    def _orbits(self) -> list[tuple[Integers, Integers]]:
        known = {index: self._orbit(self.sites[index]) for index in set(self.exemplars)}
        return [known[index] for index in self.exemplars]

    @cached_property
    def multiplicities(self) -> Integers:
        """How many atoms each site gives, without making them."""
        if len(self.operations) == 1:
            return np.ones(len(self.sites), np.intp)
        return np.array([len(kept) for kept, _ in self._orbits], np.intp)

    @property
    def firsts(self) -> Integers:
        """The first atom of each site."""
        return np.cumsum(self.multiplicities) - self.multiplicities

    def _images(self, site: Site, kept: Integers, fixing: Integers) -> Floats:
        rotations, translations = self.symmetry
        frac = np.array(site.frac, float)
        if len(fixing) > 1:  # 0.333 stands for a third: the atoms have the whole symmetry of the group.
            frac += shortest(rotations[fixing] @ frac + translations[fixing] - frac).mean(axis=0)
        images: Floats = rotations[kept] @ frac + translations[kept]
        return images

    @cached_property
    def atoms(self) -> Atoms:
        count = len(self.sites)
        if len(self.operations) > 1 and count:
            orbits = zip(self.sites, self._orbits, strict=True)
            frac = np.concatenate([self._images(site, *orbit) for site, orbit in orbits])
            operations = np.concatenate([kept for kept, _ in self._orbits])
            sites = np.repeat(np.arange(count), self.multiplicities)
        else:
            frac = self.places()
            sites, operations = np.arange(count), np.zeros(count, np.intp)
        elements = [site.element for site in self.sites]
        numbers = {symbol: gemmi.Element(symbol).atomic_number for symbol in set(elements)}
        return Atoms(
            wrapped(frac, self.periodic),
            np.array(elements, str)[sites],
            np.array([numbers[symbol] for symbol in elements], np.intp)[sites],
            np.array([site.occupancy for site in self.sites], float)[sites],
            sites,
            operations,
        )

    def p1_sites(self) -> list[Site]:
        """A site for each of `atoms`, with its parent's label, and its ellipsoid and flags turned with it."""
        atoms, rotations = self.atoms, self.symmetry[0]
        reciprocal = reciprocal_lengths(self.lattice)
        turns = rotations * reciprocal / reciprocal[:, None]
        mixes = np.abs(self.frozen_axes @ np.linalg.inv(self.frozen_axes @ rotations)) > 1e-6
        made = []
        for index, n, (x, y, z) in zip(
            atoms.sites.tolist(), atoms.operations.tolist(), atoms.frac.tolist(), strict=True
        ):
            site = self.sites[index]._replace(frac=(x, y, z))
            if n and site.u_aniso:
                site = site._replace(u_aniso=as_six(turns[n] @ as_tensor(site.u_aniso) @ turns[n].T))
            if n and site.frozen:
                site = site._replace(frozen=tuple((np.array(site.frozen) @ mixes[n]).tolist()))
            made.append(site)
        return made
