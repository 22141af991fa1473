"""The one orthographic camera."""

from __future__ import annotations

import numpy as np

from crystalcode.xtal._picture._scene import Scene
from crystalcode.xtal._structure import Floats

_MARGIN_PIXELS = 24


def _axes() -> Floats:
    """Right, down and toward the camera, as columns."""
    toward = np.array([1, -1.4, 0.9])
    right = np.cross([0, 0, 1], toward)
    axes = np.column_stack([right, -np.cross(toward, right), toward])
    unit: Floats = axes / np.linalg.norm(axes, axis=0)
    return unit


def project(scene: Scene, width: int, height: int) -> Scene:
    """Fits the balls and the cell into the picture, about the middle of the box that holds them."""
    centres, edges = scene.centres @ _axes(), scene.edges @ _axes()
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
