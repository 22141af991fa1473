"""Displacement parameters, between a CIF's convention and Cartesian tensors. All are U, in Å²."""

from __future__ import annotations

import math

import numpy as np

from crystalcode.xtal._structure import Floats, Site, Structure, as_six, as_tensor

B_PER_U = 8 * math.pi**2
ORDER = ((1, 1), (2, 2), (3, 3), (1, 2), (1, 3), (2, 3))


def _axes(lattice: Floats) -> Floats:
    """The cell's vectors, each times the length of its reciprocal. A CIF's tensor refers to these."""
    scaled: Floats = lattice * np.linalg.norm(np.linalg.inv(lattice), axis=0)[:, None]
    return scaled


def from_cartesian(six: list[float], lattice: Floats) -> tuple[float, ...]:
    inverse = np.linalg.inv(_axes(lattice))
    return as_six(inverse.T @ as_tensor(six) @ inverse)


def cartesian(sites: list[Site], lattice: Floats) -> Floats:
    """Each site's tensor. A site without parameters is at rest."""
    tensors: Floats = np.array([site.u_iso or 0.0 for site in sites])[:, None, None] * np.eye(3)
    if anisotropic := [n for n, site in enumerate(sites) if site.u_aniso]:
        axes = _axes(lattice)
        tensors[anisotropic] = axes.T @ as_tensor([sites[n].u_aniso for n in anisotropic]) @ axes
    return tensors


def of_atoms(s: Structure) -> Floats:
    """The Cartesian tensor of each atom of the P1 cell."""
    turns = (s.lattice.T @ s.symmetry[0] @ np.linalg.inv(s.lattice.T))[s.atoms.operations]
    tensors: Floats = turns @ cartesian(list(s.sites), s.lattice)[s.atoms.sites] @ turns.transpose(0, 2, 1)
    return tensors
