"""The room between van der Waals spheres: its volume on a grid, its area, and the largest sphere in it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import GRID_POINTS, GRID_SPACING, PERIODIC_IMAGES, Limits
from crystalcode.xtal._neighbours import check_heaps
from crystalcode.xtal._structure import Flags, Floats, Structure, wrapped

_UNLISTED_RADIUS = 2.0  # The CCDC's convention, which Zeo++ follows too.
_SPHERE_POINTS = 500
_BATCH_POINTS = 100_000
_CANDIDATES = 512
_OCTANTS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))


class _Spheres:
    """The infinite crystal, as one reduced cell with as many images around it as the questions need."""

    def __init__(self, s: Structure, limits: Limits) -> None:
        from ase.data import vdw_radii
        from ase.geometry import minkowski_reduce

        table = np.full(128, _UNLISTED_RADIUS)
        table[: len(vdw_radii)] = np.nan_to_num(vdw_radii, nan=_UNLISTED_RADIUS)
        radii = table[s.atoms.numbers]
        # Equal spheres on a shared site have one surface. The offset keeps round coordinates off the
        # edges of the bins.
        bins = np.floor(s.atoms.frac * 1e6 + 1 / math.pi) % 1e6
        distinct = np.unique(np.column_stack([bins, radii]), axis=0, return_index=True)[1]
        self._limits = limits
        self._lattice = np.array(minkowski_reduce(s.lattice)[0])
        self._inverse = np.linalg.inv(self._lattice)
        self.centres = self._inside(s.atoms.frac[distinct] @ s.lattice)
        self.radii: Floats = radii[distinct]
        check_heaps(self.centres, s.volume, limits)
        self._surround(8.0)

    def _inside(self, points: Floats) -> Floats:
        inside: Floats = wrapped(points @ self._inverse) @ self._lattice
        return inside

    def _surround(self, reach: float) -> None:
        from scipy.spatial import cKDTree

        # In a reduced basis an atom's nearest image is never more than 1.5 cells away.
        pad = np.minimum(reach * np.linalg.norm(self._inverse, axis=0), 1.5)
        self._reach = reach if pad.min() < 1.5 else math.inf
        frac = self.centres @ self._inverse
        shifts = np.arange(-2, 3)
        near = np.abs(frac[:, :, None] + shifts - 0.5) <= 0.5 + pad[:, None]
        count = int(near.sum(axis=2).prod(axis=1).sum())
        self._limits.check(PERIODIC_IMAGES, count, "Use a cell with fewer atoms or less empty space.")
        atom, *steps = np.nonzero(
            near[:, 0, :, None, None] & near[:, 1, None, :, None] & near[:, 2, None, None, :]
        )
        images = self.centres[atom] + shifts[np.column_stack(steps)] @ self._lattice
        self._image_radii = self.radii[atom]
        self._all = cKDTree(images)
        self._by_radius = [(r, cKDTree(images[self._image_radii == r])) for r in np.unique(self.radii)]

    def clearance(self, points: Floats, exact_near: float | None = None) -> tuple[Floats, Floats]:
        """Bounds on the distance to the nearest surface. They meet wherever `exact_near` would lie
        between them, and everywhere without it. The nearest centre settles most points."""
        points = self._inside(points)
        while True:
            distance, nearest = self._all.query(points)
            needed = distance.max(initial=0) + np.ptp(self.radii)
            if needed <= self._reach:
                break
            self._surround(min(needed + 2, 2 * self._reach))
        low, high = distance - self.radii.max(), distance - self._image_radii[nearest]
        unsure = low < high
        if exact_near is not None:
            unsure &= (low < exact_near) & (exact_near <= high)
        asked, exact = points[unsure], high[unsure]
        for radius, tree in self._by_radius[1:]:  # The smallest win only by having the nearest centre.
            found = tree.query(asked, distance_upper_bound=exact.max(initial=0) + radius)[0]
            exact = np.minimum(exact, found - radius)
        low[unsure] = high[unsure] = exact
        return low, high

    def unburied(self, atoms: slice, directions: Floats, probe: float) -> Flags:
        """The points of each inflated sphere that its closest neighbours leave: a cheap first sieve."""
        centres, own = self.centres[atoms], self.radii[atoms, None] + probe
        distance, other = self._all.query(centres, k=range(1, min(13, self._all.n) + 1))
        rim = (own**2 + distance**2 - (self._image_radii[other] + probe) ** 2) / (2 * own)
        heights = (self._all.data[other] - centres[:, None]) @ directions.T
        left: Flags = np.asarray((heights <= rim[:, :, None] + 1e-6).all(axis=1))
        return left


def _divisions(s: Structure, spacing: float) -> list[float]:
    """Floats, because a tiny spacing overflows an integer."""
    return [max(1.0, float(np.ceil(length / spacing - 1e-9))) for length in s.cell[:3]]


def _coarser(s: Structure, limit: int) -> str:
    hundredths = max(1, int(100 * (math.prod(s.cell[:3]) / limit) ** (1 / 3)))
    while math.prod(_divisions(s, hundredths / 100)) > limit:
        hundredths += 1 + hundredths // 200
    if hundredths / 100 > GRID_SPACING[1]:
        return "No allowed spacing would fit. Use a smaller cell."
    return f"A spacing of {hundredths / 100:g} would fit."


def _grid(shape: tuple[int, ...], voxel: Floats) -> Iterator[Floats]:
    total = math.prod(shape)
    for start in range(0, total, _BATCH_POINTS):
        indices = np.unravel_index(np.arange(start, min(start + _BATCH_POINTS, total)), shape)
        yield (np.column_stack(indices) + 0.5) @ voxel


def _roomiest(points: Floats, clearance: Floats) -> tuple[Floats, Floats]:
    best = np.argsort(-clearance, kind="stable")[:_CANDIDATES]
    return points[best], clearance[best]


def _largest_radius(spheres: _Spheres, points: Floats, voxel: Floats) -> float:
    """A pore's centre is seldom a grid point, so the best voxels are halved until it is found."""
    largest = 0.0
    while True:
        points, clearance = _roomiest(points, spheres.clearance(points)[0])
        largest = max(largest, float(clearance[0]))
        if np.abs(voxel).max() < 1e-4:
            return largest
        voxel = voxel / 2
        points = (points[:, None] + _OCTANTS @ voxel).reshape(-1, 3)


def _area(spheres: _Spheres, probe: float) -> float:
    """Of the surface that the probe's centre can touch. Counting voxel faces would run half as high again."""
    n = np.arange(_SPHERE_POINTS)
    z, turn = 1 - (2 * n + 1) / _SPHERE_POINTS, n * math.pi * (3 - math.sqrt(5))
    directions = np.column_stack([np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z])
    touching = probe - 1e-9  # A point must not be buried by its own sphere.
    area, batch = 0.0, _BATCH_POINTS // _SPHERE_POINTS
    for start in range(0, len(spheres.radii), batch):
        atom, direction = np.nonzero(spheres.unburied(slice(start, start + batch), directions, probe))
        radii = spheres.radii[start + atom] + probe
        points = spheres.centres[start + atom] + radii[:, None] * directions[direction]
        area += float((radii[spheres.clearance(points, touching)[0] >= touching] ** 2).sum())
    return area * 4 * math.pi / _SPHERE_POINTS


def measure(s: Structure, spacing: float, probe_radius: float, limits: Limits) -> dict[str, Any]:
    divisions = _divisions(s, spacing)
    limits.check(GRID_POINTS, math.prod(divisions), lambda limit: _coarser(s, limit))
    if not s.sites:
        raise XtalError("invalid_input", "The structure has no atoms, so it has no pores to measure.")
    spheres = _Spheres(s, limits)
    voxel = s.lattice / np.array(divisions)[:, None]
    accessible, best, room = 0, np.empty((0, 3)), np.empty(0)
    for points in _grid(tuple(map(int, divisions)), voxel):
        low, high = spheres.clearance(points, probe_radius)
        accessible += int((low >= probe_radius).sum())
        best, room = _roomiest(np.concatenate([best, points]), np.concatenate([room, (low + high) / 2]))
    fraction = accessible / math.prod(divisions)
    largest = _largest_radius(spheres, best, voxel)
    # No point is farther from a surface than this, so a wider probe touches nothing.
    fits = probe_radius <= largest + float(np.linalg.norm(voxel, axis=1).sum())
    return {
        "spacing": spacing,
        "probe_radius": probe_radius,
        "cell_volume": round(s.volume, 3),
        "accessible_volume": round(fraction * s.volume, 3),
        "accessible_fraction": round(fraction, 5),
        "surface_area": round(_area(spheres, probe_radius), 2) if fits else 0.0,
        "largest_included_diameter": round(2 * largest, 3),
    }
