"""Colour, light and line weights, so that the two formats look alike."""

from __future__ import annotations

import numpy as np
from ase.data.colors import jmol_colors
from numpy.typing import ArrayLike

from crystalcode.xtal._picture._scene import VACANCY, Scene
from crystalcode.xtal._structure import Floats

# A tone runs from the outline at 0, through the element's own colour, to the highlight at 1.
OUTLINE, SHADOW, PURE = 0.0, 0.22, 0.7
LIGHT = np.array([-0.36, -0.48, 0.8])  # From the upper left, in the picture's axes.
EDGE_COLOUR = (70, 78, 92)
_VACANCY_COLOUR, _UNLISTED_COLOUR = (0.93, 0.91, 0.86), (1, 0.08, 0.58)


def colour(number: int, tones: ArrayLike, haze: float) -> Floats:
    """Red, green and blue from 0 to 255 for each tone."""
    listed = jmol_colors[number] if number < len(jmol_colors) else _UNLISTED_COLOUR
    pure = np.array(_VACANCY_COLOUR if number == VACANCY else listed)
    tone = np.asarray(tones, float)[:, None]
    lit = pure * np.interp(tone, [OUTLINE, PURE], [0.25, 1])
    lit += (1 - lit) * np.interp(tone, [PURE, 1], [0, 0.8])
    hazy: Floats = np.rint(255 * (lit + (1 - lit) * haze))
    return hazy


def tones(facing: Floats) -> Floats:
    """From the cosine between a surface's normal and the light."""
    lit = np.maximum(facing, 0)
    tone: Floats = SHADOW + (PURE - SHADOW) * np.minimum(lit / 0.9, 1) + (1 - PURE) * lit**28
    return tone


def haze(scene: Scene, depths: Floats) -> Floats:
    """Far things pale toward the white background, which is what tells the layers of a deep cell apart."""
    near, far = scene.centres[:, 2].max(), scene.centres[:, 2].min()
    deepest = min(0.64, (near - far) / scene.stick_radius / 450)
    paling: Floats = deepest * np.clip((near - depths) / max(near - far, 1e-9), 0, 1) ** 1.5
    return paling


def outline_width(scene: Scene) -> float:
    """An outline keeps white hydrogens visible, but must not swallow a small ball."""
    return min(0.3 * scene.stick_radius, 0.4 + 0.07 * scene.stick_radius)


def edge_width(width: int, height: int) -> float:
    return max(0.6, min(width, height) / 500)
