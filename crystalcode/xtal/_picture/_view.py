"""The one orthographic camera."""

from __future__ import annotations

import numpy as np

from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._picture._scene import Scene
from crystalcode.xtal._structure import Floats, unit

Direction = tuple[int, int, int]  # The lattice direction [u v w].
_MARGIN_PIXELS = 24
_OBLIQUE = (1, -1.4, 0.9)  # With a along x, and b in the plane of x and y.


def axes(lattice: Floats, direction: Direction | None) -> Floats:
    """Right, down and toward the camera, as columns. They turn with the cell, however that lies.

    `direction` points at the viewer, and c upward. Along c itself, a points to the right.
    """
    a, b, c = lattice
    if direction is None:
        x, up = unit(a), unit(np.cross(a, b))
        toward = unit(np.array(_OBLIQUE) @ [x, np.cross(up, x), up])
    elif any(direction):
        toward = unit(np.array(direction) @ lattice)
        up = c if any(direction[:2]) else np.cross(toward, a)
    else:
        raise XtalError("invalid_argument", "direction cannot be 0 0 0. To look along c, give 0 0 1.")
    right = unit(np.cross(up, toward))
    return np.column_stack([right, -np.cross(toward, right), toward])


def project(scene: Scene, axes: Floats, width: int, height: int) -> Scene:
    """Fits the balls and the cell into the picture, about the middle of the box that holds them."""
    centres, edges = scene.centres @ axes, scene.edges @ axes
    radii = scene.radii[:, None]
    extremes = np.concatenate([centres - radii, centres + radii, edges.reshape(-1, 3)])
    low, high = extremes.min(axis=0), extremes.max(axis=0)
    margin = min(_MARGIN_PIXELS, width / 4, height / 4)  # The full one would leave a thumbnail no room.
    scale = float(((np.array([width, height]) - 2 * margin) / (high - low)[:2]).min())
    offset = np.array([width / 2, height / 2, 0]) - scale * (low + high) / 2
    return scene._replace(
        centres=scale * centres + offset,
        radii=scale * scene.radii,
        stick_radius=scale * scene.stick_radius,
        edges=scale * edges + offset,
    )
