"""A crystal's atoms as van der Waals spheres, and the parts of their surface that a probe can touch."""

from __future__ import annotations

import itertools
import math

import numpy as np

from crystalcode.xtal._limits import PERIODIC_IMAGES, Limits
from crystalcode.xtal._neighbours import check_heaps
from crystalcode.xtal._structure import Flags, Floats, Integers, Structure, wrapped

TOO_MANY = "Use a cell with fewer atoms or less empty space."
_NEAR = 8.0  # Å. Images this near to the cell serve for first estimates.
_HALVINGS = 3
_OCTANTS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_UNLISTED_RADIUS = 2.0  # The CCDC's convention, which Zeo++ follows too.


def radii(numbers: Integers) -> Floats:
    """Van der Waals radii, in Å."""
    from ase.data import vdw_radii

    table = np.full(128, _UNLISTED_RADIUS)
    table[: len(vdw_radii)] = np.nan_to_num(vdw_radii, nan=_UNLISTED_RADIUS)
    return table[numbers]


class Spheres:
    """The infinite crystal, as one reduced cell with as many images around it as the questions need."""

    def __init__(self, s: Structure, limits: Limits) -> None:
        from ase.geometry import minkowski_reduce
        from scipy.spatial import cKDTree

        sizes = radii(s.atoms.numbers)
        # Equal spheres on a shared site have one surface. The offset keeps round coordinates off the
        # edges of the bins.
        bins = np.floor(s.atoms.frac * 1e6 + 1 / math.pi) % 1e6
        distinct = np.unique(np.column_stack([bins, sizes]), axis=0, return_index=True)[1]
        self.limits = limits
        self.lattice = np.array(minkowski_reduce(s.lattice)[0])
        self.inverse = np.linalg.inv(self.lattice)
        self.centres = self.inside(s.atoms.frac[distinct] @ s.lattice)
        self.radii: Floats = sizes[distinct]
        check_heaps(self.centres, s.volume, limits)
        atom, shifts = self.images(self.centres, _NEAR)
        self._all = cKDTree(self.centres[atom] + shifts @ self.lattice)
        self._image_radii = self.radii[atom]

    def inside(self, points: Floats) -> Floats:
        inside: Floats = wrapped(points @ self.inverse) @ self.lattice
        return inside

    def images(self, points: Floats, reach: float) -> tuple[Integers, Integers]:
        """Which of the cell's `points`, and at what lattice shift, may lie within `reach` of the cell."""
        # In a reduced basis a point's nearest image is never more than 1.5 cells away.
        pad = np.minimum(reach * np.linalg.norm(self.inverse, axis=0), 1.5)
        shifts = np.arange(-2, 3)
        near = np.abs((points @ self.inverse)[:, :, None] + shifts - 0.5) <= 0.5 + pad[:, None]
        count = int(near.sum(axis=2).prod(axis=1).sum())
        self.limits.check(PERIODIC_IMAGES, count, TOO_MANY)
        point, *steps = np.nonzero(
            near[:, 0, :, None, None] & near[:, 1, None, :, None] & near[:, 2, None, None, :]
        )
        return point, shifts[np.column_stack(steps)]

    def most_room(self) -> float:
        """No point is farther than this from a surface. A tight bound spares the tessellation images."""
        lengths = np.linalg.norm(self.lattice, axis=1)
        step = (lengths.prod() / (4 * len(self.radii) + 500)) ** (1 / 3)
        shape = np.ceil(lengths / step).astype(np.intp)
        voxel = self.lattice / shape[:, None]
        points = (np.indices(tuple(shape)).reshape(3, -1).T + 0.5) @ voxel
        settled = 0.0
        for _ in range(_HALVINGS):
            distance, nearest = self._all.query(points)  # Missing images could only make this larger.
            room = distance - self._image_radii[nearest] + np.linalg.norm(_OCTANTS @ voxel, axis=1).max()
            # The roomiest eighth is looked at again. The rest keep the bound that they have.
            order = np.argsort(-room)
            best, rest = np.split(order, [max(1, len(order) // 8)])
            settled, voxel = max(settled, room[rest].max()), voxel / 2
            points = (points[best, None] + _OCTANTS @ voxel).reshape(-1, 3)
        return float(max(settled, room.max()))

    def beyond(self, points: Floats) -> Floats:
        """The points are at least this far outside the cell."""
        frac = points @ self.inverse - 0.5
        away = (frac - frac.clip(-0.5, 0.5)) @ self.lattice
        along = away @ self.lattice.T / np.maximum(np.linalg.norm(away, axis=1), 1e-9)[:, None]
        gaps: Floats = (frac * along - np.abs(along) / 2).sum(axis=1)
        return gaps

    def unburied(self, atoms: slice, directions: Floats, probe: float) -> tuple[Floats, Floats]:
        """The points of swollen spheres that their closest neighbours leave, with the spheres' radii."""
        centres, own = self.centres[atoms], self.radii[atoms, None] + probe
        distance, other = self._all.query(centres, k=range(1, min(13, self._all.n) + 1))
        rim = (own**2 + distance**2 - (self._image_radii[other] + probe) ** 2) / (2 * own)
        heights = (self._all.data[other] - centres[:, None]) @ directions.T
        atom, direction = np.nonzero((heights <= rim[:, :, None] + 1e-6).all(axis=1))
        return centres[atom] + own[atom] * directions[direction], own[atom, 0]


class Balls:
    """Balls of any radii about points of the cell, with their images."""

    def __init__(self, spheres: Spheres, centres: Floats, radii: Floats) -> None:
        from scipy.spatial import cKDTree

        self._inside, self._radius = spheres.inside, float(radii.max())
        centres = spheres.inside(centres)
        ball, shifts = spheres.images(centres, self._radius)
        # Each is the slice of an equally large ball in four dimensions, so the nearest centre there decides.
        lifts = np.sqrt((self._radius - radii) * (self._radius + radii))
        self._tree = cKDTree(np.column_stack([centres[ball] + shifts @ spheres.lattice, lifts[ball]]))

    def miss(self, points: Floats) -> Flags:
        lifted = np.pad(self._inside(points), ((0, 0), (0, 1)))
        missed: Flags = np.isinf(self._tree.query(lifted, distance_upper_bound=self._radius)[0])
        return missed
