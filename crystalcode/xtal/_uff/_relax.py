"""Optimisation in a fixed cell, with each site free to move only as its symmetry and its flags allow."""

from __future__ import annotations

from typing import NamedTuple

import ase
import numpy as np
from ase.constraints import FixConstraint
from ase.optimize import FIRE, LBFGS

from crystalcode.xtal._bonds import SHORTEST
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._structure import Flags, Floats, Structure, shortest
from crystalcode.xtal._uff._bonded import sum_rows
from crystalcode.xtal._uff._calculator import attached

LONGEST_STEP = 0.2  # Å, for any one atom.
CONVERGED = 0.05  # eV/Å, on every atom.


class Relaxed(NamedTuple):
    structure: Structure
    energy: float
    largest_force: float
    steps: int


def _special_positions(s: Structure) -> tuple[Structure, Floats]:
    """`s` with its rounded sites put exactly on their symmetry elements; each site's free directions."""
    frac = s.places()
    free = np.tile(np.eye(3), (len(frac), 1, 1))
    rotations, translations = s.symmetry
    for site in np.flatnonzero(s.multiplicities < len(rotations)):
        for _ in range(3):  # The mean of the near images can bring further ones near.
            apart = shortest(rotations @ frac[site] + translations - frac[site])
            fixing = np.linalg.norm(apart @ s.lattice, axis=1) < SHORTEST
            frac[site] += apart[fixing].mean(axis=0)
        free[site] = rotations[fixing].mean(axis=0)
    return s.with_places(frac), free


def _unfrozen(s: Structure, free: Floats) -> Floats:
    """Of each site's free directions, those that change no frozen coordinate."""
    flags = s.frozen()
    held = np.flatnonzero(flags.any(axis=1))
    forbidden = flags[held, :, None] * (s.frozen_axes / np.abs(s.frozen_axes).max()) @ free[held]
    _, sizes, directions = np.linalg.svd(forbidden)
    harmless = directions * (sizes < 1e-9)[:, :, None]
    narrowed: Floats = free.copy()
    narrowed[held] = free[held] @ harmless.transpose(0, 2, 1) @ harmless
    return narrowed


class _KeepSymmetry(FixConstraint):  # type: ignore[misc]
    """Follows the structure's own operations, where ase's FixSymmetry would search for a group."""

    def __init__(self, s: Structure, free: Floats) -> None:
        self._sites = s.atoms.sites
        # For each atom, its Cartesian move for a fractional move of its site.
        self._spread = s.lattice.T @ s.symmetry[0][s.atoms.operations] @ free[self._sites]
        normal = np.zeros_like(free)
        np.add.at(normal, self._sites, self._spread.transpose(0, 2, 1) @ self._spread)
        # The floor tells a direction that is forbidden from one that rounding left barely open.
        values, axes = np.linalg.eigh(normal)
        inverse = np.where(values > 1e-6, 1 / np.maximum(values, 1e-6), 0)
        self._solve = (axes * inverse[:, None]) @ axes.transpose(0, 2, 1)

    def site_moves(self, moves: Floats) -> Floats:
        """The fractional moves of the sites that come nearest to these moves of the atoms."""
        gathered = sum_rows(self._sites, np.einsum("aij,ai->aj", self._spread, moves), len(self._solve))
        found: Floats = np.einsum("sij,sj->si", self._solve, gathered)
        return found

    def _allowed(self, moves: Floats) -> Floats:
        allowed: Floats = np.einsum("aij,aj->ai", self._spread, self.site_moves(moves)[self._sites])
        return allowed

    def adjust_forces(self, atoms: ase.Atoms, forces: Floats) -> None:
        forces[:] = self._allowed(forces)

    def adjust_positions(self, atoms: ase.Atoms, new: Floats) -> None:
        step = self._allowed(new - atoms.positions)
        new[:] = atoms.positions + step * LONGEST_STEP / max(_longest(step), LONGEST_STEP)


def _longest(vectors: Floats) -> float:
    return float(np.linalg.norm(vectors, axis=1).max())


def relax(s: Structure, max_steps: int, algorithm: str, limits: Limits, held: Flags) -> Relaxed:
    """Minimises the energy. A step may go uphill, so a run that does not converge gives its lowest."""
    start, free = _special_positions(s)
    free[s.atoms.sites[held]] = 0
    atoms = attached(start, limits, held)
    origin = atoms.get_positions()
    atoms.set_constraint(constraint := _KeepSymmetry(start, _unfrozen(start, free)))
    if algorithm == "fire":
        # FIRE limits the length of all moves together, which would slow a large cell for its size alone.
        optimiser = FIRE(atoms, logfile=None, maxstep=LONGEST_STEP * len(atoms) ** 0.5)
    else:
        optimiser = LBFGS(atoms, logfile=None, maxstep=LONGEST_STEP)

    best = np.inf, np.inf, origin
    for _ in optimiser.irun(fmax=CONVERGED, steps=max_steps):
        energy, force = float(atoms.get_potential_energy()), _longest(atoms.get_forces())
        if energy < best[0] or force < CONVERGED:
            best = energy, force, atoms.get_positions()
        if optimiser.nsteps >= max_steps:
            break
    energy, force, positions = best

    moves = constraint.site_moves(positions - origin)
    frac = np.where(np.abs(moves) < 1e-13, start.places().round(12), (start.places() + moves).round(10))
    result = start.with_places(frac + 0.0)
    if len(result.atoms.frac) != len(s.atoms.frac):
        raise XtalError(
            "symmetry",
            "An atom came so near to its own symmetry image that the two would merge. "
            "Check the sites that lie close to a symmetry element.",
        )
    return Relaxed(result, energy, force, optimiser.nsteps)
