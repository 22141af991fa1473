"""Displacement parameters, between a CIF's convention and Cartesian tensors. All are U, in Å²."""

from __future__ import annotations

import math

import numpy as np

from crystalcode.xtal._structure import Floats, Structure, as_six, as_tensor, reciprocal_lengths

B_PER_U = 8 * math.pi**2
ORDER = ((1, 1), (2, 2), (3, 3), (1, 2), (1, 3), (2, 3))


def _axes(lattice: Floats) -> Floats:
    """The cell's vectors, each times the length of its reciprocal. A CIF's tensor refers to these."""
    return lattice * reciprocal_lengths(lattice)[:, None]


def from_cartesian(six: list[float], lattice: Floats) -> tuple[float, ...]:
    inverse = np.linalg.inv(_axes(lattice))
    return as_six(inverse.T @ as_tensor(six) @ inverse)


def of_atoms(s: Structure) -> Floats:
    """The Cartesian tensor of each atom of the P1 cell. One without parameters is at rest."""
    own = np.array([site.u_iso or 0.0 for site in s.sites])[:, None, None] * np.eye(3)
    if anisotropic := [n for n, site in enumerate(s.sites) if site.u_aniso]:
        axes = _axes(s.lattice)
        own[anisotropic] = axes.T @ as_tensor([s.sites[n].u_aniso for n in anisotropic]) @ axes
    turns = (s.lattice.T @ s.symmetry[0] @ np.linalg.inv(s.lattice.T))[s.atoms.operations]
    tensors: Floats = turns @ own[s.atoms.sites] @ turns.transpose(0, 2, 1)
    return tensors
