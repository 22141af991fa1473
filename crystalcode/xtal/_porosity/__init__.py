"""The room between van der Waals spheres.

`_network` says, without a grid, which of that room is joined up and how wide its cavities and windows are.
Volumes are counted on `_grid`, and areas on points of each of the `_spheres`.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._porosity._grid import Grid
from crystalcode.xtal._porosity._network import Network, Pores, Tessellation
from crystalcode.xtal._porosity._spheres import Balls, Spheres
from crystalcode.xtal._structure import Structure, rounded
from crystalcode.xtal._summary import summary

_SPHERE_POINTS = 500
_BATCH_SPHERES = 200


def _areas(spheres: Spheres, probe: float, pores: Pores) -> tuple[float, float]:
    """Of the surface that the probe's centre can touch, and of the part in channels.

    Counting voxel faces would run half as high again.
    """
    n = np.arange(_SPHERE_POINTS)
    z, turn = 1 - (2 * n + 1) / _SPHERE_POINTS, n * math.pi * (3 - math.sqrt(5))
    directions = np.column_stack([np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z])
    swollen = Balls(spheres, spheres.centres, spheres.radii + probe - 1e-9)  # None buries its own points.
    area = reachable = 0.0
    for start in range(0, len(spheres.radii), _BATCH_SPHERES):
        points, radii = spheres.unburied(slice(start, start + _BATCH_SPHERES), directions, probe)
        exposed = swollen.miss(points)
        patches = radii[exposed] ** 2 * 4 * math.pi / _SPHERE_POINTS
        area += float(patches.sum())
        reachable += float(patches[pores.reachable(points[exposed])].sum())
    return area, reachable


def measure(s: Structure, spacing: float, probe_radius: float, limits: Limits) -> dict[str, Any]:
    grid = Grid(s, spacing, limits)
    if not s.sites:
        raise XtalError("invalid_input", "The structure has no atoms, so it has no pores to measure.")
    spheres = Spheres(s, limits)
    tessellation = Tessellation(spheres)
    network = tessellation.network(min(probe_radius, tessellation.most))
    pores = Pores(spheres, network)
    largest = tessellation.widest(network, Network.cavity)
    limiting = min(largest, tessellation.widest(network, Network.bottleneck))
    fraction = reachable_fraction = area = reachable_area = 0.0
    if pores.channels or pores.pockets:
        free = grid.outside(spheres.centres, spheres.radii + probe_radius)
        fraction = reachable_fraction = len(free) / grid.size
        if pores.pockets:
            reachable_fraction = sum(int(pores.reachable(at).sum()) for at in grid.points(free)) / grid.size
        area, reachable_area = _areas(spheres, probe_radius, pores)
    density = summary(s, "")["density"]

    def per_gram(per_cm3: float, digits: int) -> float | None:
        return rounded(per_cm3 / density, digits) if density else None

    return {
        "spacing": spacing,
        "probe_radius": probe_radius,
        "cell_volume": round(s.volume, 3),
        "density": density,
        "largest_included_diameter": round(2 * largest, 3),
        "pore_limiting_diameter": round(2 * limiting, 3),
        "channel_dimensionality": pores.dimensionality,
        "n_channels": pores.channels,
        "n_pockets": pores.pockets,
        "accessible_volume": round(fraction * s.volume, 3),
        "accessible_fraction": round(fraction, 5),
        "accessible_volume_cm3_per_g": per_gram(fraction, 5),
        "surface_area": round(area, 2),
        "surface_area_m2_per_g": per_gram(1e4 * area / s.volume, 1),
        "reachable_volume": round(reachable_fraction * s.volume, 3),
        "reachable_fraction": round(reachable_fraction, 5),
        "reachable_volume_cm3_per_g": per_gram(reachable_fraction, 5),
        "reachable_surface_area": round(reachable_area, 2),
        "reachable_surface_area_m2_per_g": per_gram(1e4 * reachable_area / s.volume, 1),
    }
