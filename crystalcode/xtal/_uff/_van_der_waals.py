"""The Lennard-Jones energy between all atoms that no bond or angle joins."""

from __future__ import annotations

import numpy as np

from crystalcode.xtal._limits import UFF_PAIRS, Limits
from crystalcode.xtal._neighbours import among
from crystalcode.xtal._structure import Floats, Integers, Periodic
from crystalcode.xtal._uff._bonded import smoothstep, sum_rows
from crystalcode.xtal._uff._net import Net
from crystalcode.xtal._uff._parameters import DEPTH, DISTANCE
from crystalcode.xtal._uff._types import SHAPELESS, Typing

CUTOFF = 12.0
# In Å. A sharp cut would make the energy jump when a whole shell of atoms crosses it.
_FADE = 0.5
# Pairs are listed this much further out, so that one list serves many steps.
_SKIN = 0.8
LISTED_REACH = CUTOFF + _SKIN
_BATCH = 65_536


def _excluded(net: Net, typing: Typing) -> Integers:
    """Rows of i, j and image, in both directions. Other images of the same two atoms still count."""
    a, b = net.angles()
    kept = typing.shape[net.tail[a]] != SHAPELESS
    a, b = np.concatenate([a[kept], b[kept]]), np.concatenate([b[kept], a[kept]])
    bonded = np.column_stack([net.tail, net.head, net.image])
    return np.vstack([bonded, np.column_stack([net.head[a], net.head[b], net.image[b] - net.image[a]])])


class VanDerWaals:
    def __init__(
        self, net: Net, typing: Typing, positions: Floats, lattice: Floats, periodic: Periodic, limits: Limits
    ) -> None:
        self._periodic = periodic
        self._excluded = _excluded(net, typing)
        self._types = typing.types
        self._limits = limits
        self._list(positions, lattice, limits)

    def _list(self, positions: Floats, lattice: Floats, limits: Limits) -> None:
        frac = positions @ np.linalg.inv(lattice)
        i, j, image, distance = among(frac, lattice, LISTED_REACH, limits, UFF_PAIRS, self._periodic)
        kept = np.ones(len(i), bool)
        if len(excluded := self._excluded):
            apart = positions[excluded[:, 1]] - positions[excluded[:, 0]] + excluded[:, 2:] @ lattice
            near = distance < np.linalg.norm(apart, axis=1).max() + 1e-6
            rows = np.vstack([excluded, np.column_stack([i[near], j[near], image[near]])])
            rows -= rows.min(axis=0)
            keys = np.ravel_multi_index(tuple(rows.T), tuple(rows.max(axis=0) + 1))
            kept[near] = ~np.isin(keys[len(excluded) :], keys[: len(excluded)])
        self._pairs = i[kept], j[kept], image[kept]
        self._listed_at = positions.copy(), lattice.copy()

    def _is_stale(self, positions: Floats, lattice: Floats) -> bool:
        then, lattice_then = self._listed_at
        deformation = np.linalg.solve(lattice_then, lattice)
        moved = np.linalg.norm(positions - then @ deformation, axis=1).max()
        strain = np.linalg.norm(deformation - np.eye(3), 2)
        return bool(2 * moved + strain * LISTED_REACH > _SKIN)

    def evaluate(self, positions: Floats, lattice: Floats) -> tuple[float, Floats, Floats]:
        """The energy in kcal/mol, and its gradients with respect to the positions and to strain."""
        if self._is_stale(positions, lattice):
            self._list(positions, lattice, self._limits.quiet())  # Any warning was given the first time.
        sizes, depths = DISTANCE[self._types], np.sqrt(DEPTH[self._types])
        energy, gradient, virial = 0.0, np.zeros_like(positions), np.zeros((3, 3))
        for start in range(0, len(self._pairs[0]), _BATCH):
            i, j, image = (column[start : start + _BATCH] for column in self._pairs)
            vectors = positions.take(j, axis=0) - positions.take(i, axis=0) + image @ lattice
            squares = np.maximum(np.einsum("ij,ij->i", vectors, vectors), 1e-6)
            distance = np.sqrt(squares)
            ratio = sizes[i] * sizes[j] / squares
            sixth = ratio * ratio * ratio
            attraction = depths[i] * depths[j] * sixth
            plain = attraction * (sixth - 2)
            weight, fade = smoothstep((CUTOFF - distance) / _FADE)
            slope = 12 * attraction * (1 - sixth) / distance * weight - plain * fade / _FADE
            pulls = vectors * (slope / distance)[:, None]
            energy += float((plain * weight).sum())
            gradient += sum_rows(j, pulls, len(positions)) - sum_rows(i, pulls, len(positions))
            virial += np.einsum("ij,ik->jk", vectors, pulls)
        return energy, gradient, virial
