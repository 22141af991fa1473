"""The directions in which atoms are held. POSCAR names cell vectors, and extended XYZ Cartesian axes."""

from __future__ import annotations

import numpy as np

from crystalcode.xtal._structure import Flags, Floats, Site, Structure


def flags(sites: list[Site] | tuple[Site, ...]) -> Flags:
    """A row of three for each site."""
    return np.array([site.frozen or (False,) * 3 for site in sites], bool).reshape(-1, 3)


def components(s: Structure) -> Floats:
    """The matrix that takes a fractional move to its components along the axes that `s` freezes."""
    return s.lattice.T if s.frozen_cartesian else np.eye(3)


def along(s: Structure, held: Flags, cartesian: bool) -> Flags:
    """The flags for the Cartesian axes or the cell's. An axis is free only if the atom may move along it."""
    axes = np.linalg.inv(s.lattice.T) if cartesian else np.eye(3)
    change = np.abs(components(s) @ axes)
    converted: Flags = held @ (change > 1e-6 * change.max(axis=0))
    return converted
