"""A depth buffer, several samples to a pixel, filled one band of rows at a time.

A sample is one integer: depth, then element, then tone. So the nearest surface is a plain maximum, and
drawing is stamping. Balls sit on whole samples, which lets the many equal balls and sticks of a crystal
share a few stamps.
"""

from __future__ import annotations

import io
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crystalcode.xtal._limits import PAINTED_SAMPLES, Limits
from crystalcode.xtal._picture import _look
from crystalcode.xtal._picture._scene import Scene
from crystalcode.xtal._structure import Floats

Samples = NDArray[np.int64]
_BAND_SAMPLES, _STAMP_SAMPLES, _KEPT_SAMPLES = 1 << 20, 1 << 17, 1 << 23
_DEPTH_STEPS = 16  # To a sample.
_NOTHING = -(1 << 60)
_EDGE, _HAZES = 127, 32  # The element that cell edges go by; the steps from near to far.
_PARTS = 1024  # Of a turn, of a bond and of a sample, in a shape.
_BALL, _STICK = 0, 1
_MANY_DIRECTIONS = 10_000
_BATCH_PIECES = 10_000


class _Pieces(NamedTuple):
    """A shape is (_BALL, radius, sector's start, sector's end, 0) or (_STICK, bond's x, y and z, part)."""

    shapes: Samples
    origins: Samples
    keys: Samples  # What to add to the stamp: the depth and the element.
    boxes: Samples  # Left, top, right and bottom, about the origin.


def _key(depth: Floats, number: Samples | int = 0) -> Samples:
    return (np.rint(depth * _DEPTH_STEPS).astype(np.int64) << 16) + (number << 8)


def _pieces(scene: Scene, samples: int) -> _Pieces:
    centres = np.rint(scene.centres * samples - (0.5, 0.5, 0)).astype(np.int64)
    plain = np.setdiff1d(np.arange(len(centres)), list(scene.sectors))
    sectors = [(ball, *sector) for ball, parts in scene.sectors.items() for sector in parts]
    whole = np.column_stack([plain, scene.numbers[plain], np.zeros(len(plain)), np.ones(len(plain))])
    rows = np.concatenate([whole, np.reshape(sectors, (-1, 4))])
    ball, numbers = rows[:, :2].astype(np.int64).T
    radii = np.rint(np.maximum(scene.radii[ball] * samples, 0.5) * _PARTS) / _PARTS
    own, other, part = scene.half_sticks()
    bonds = centres[other] - centres[own]
    if len(np.unique(bonds @ (1, 1 << 20, 1 << 40))) > _MANY_DIRECTIONS:
        # A large disordered structure. A kink of a fraction of a stick's width lets it share stamps too.
        step = np.maximum(1, np.rint(scene.stick_radius * samples * np.array([0.6, 0.6, 2])))
        bonds, part = (np.rint(bonds / step) * step).astype(np.int64), np.ceil(part * 8 + 0.01) / 8

    shapes = np.zeros((len(ball) + len(own), 5), np.int64)
    shapes[: len(ball), 1:4] = np.rint(np.column_stack([radii, rows[:, 2:]]) * _PARTS)
    # Rounded up, the two halves overlap a little instead of leaving a gap.
    shapes[len(ball) :] = np.column_stack(
        [np.full(len(own), _STICK), bonds, np.ceil(part * 64) * (_PARTS // 64)]
    )
    tips = np.concatenate([np.zeros((len(ball), 2)), bonds[:, :2] * shapes[len(ball) :, 4:] / _PARTS])
    reach = np.concatenate([radii, np.full(len(own), scene.stick_radius * samples)])[:, None]
    boxes = np.floor(np.hstack([np.minimum(tips, 0) - reach, np.maximum(tips, 0) + reach + 1]))
    origins = centres[np.concatenate([ball, own])]
    keys = _key(origins[:, 2].astype(float), np.concatenate([numbers, scene.numbers[own]]))
    return _Pieces(shapes, origins[:, :2], keys, boxes.astype(np.int64))


def _ball(shape: tuple[int, ...], x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """The depth, the cosine to the light, and the distance inside the silhouette."""
    radius, start, end = (value / _PARTS for value in shape[1:4])
    squared = x * x + y * y
    z = np.sqrt(np.maximum(radius * radius - squared, 0))
    inside = radius - np.sqrt(squared)
    if end - start < 1:
        turn = np.arctan2(x, -y) / math.tau % 1
        inside[(turn < start) | (turn >= end)] = -1
    return z, (x * _look.LIGHT[0] + y * _look.LIGHT[1] + z * _look.LIGHT[2]) / radius, inside


def _stick(shape: tuple[int, ...], x: Floats, y: Floats, radius: float) -> tuple[Floats, Floats, Floats]:
    _, dx, dy, dz, part = shape
    flat, length = math.hypot(dx, dy) or 1e-9, math.hypot(dx, dy, dz) or 1e-9
    ex, ey = (dx / flat, dy / flat) if dx or dy else (1, 0)
    cos, sin = flat / length, dz / length
    across = y * ex - x * ey
    bulge = np.sqrt(np.maximum(radius * radius - across * across, 0))
    along = (x * ex + y * ey + bulge * sin) / cos
    inside = np.where((along >= 0) & (along <= length * part / _PARTS), radius - np.abs(across), -1)
    side = _look.LIGHT[1] * ex - _look.LIGHT[0] * ey
    # Lit as if it lay square to the light; otherwise a stick that points at the light goes dark.
    facing = (across * side + bulge * math.sqrt(1 - side * side)) * (0.96 / radius)
    return np.clip(along, 0, length) * sin + bulge * cos, facing, inside


def _stamp(shape: tuple[int, ...], box: tuple[int, ...], stick_radius: float, outline: float) -> Samples:
    x, y = np.arange(box[0], box[2], dtype=float), np.arange(box[1], box[3], dtype=float)[:, None]
    depth, facing, inside = _ball(shape, x, y) if shape[0] == _BALL else _stick(shape, x, y, stick_radius)
    seen = inside >= 0
    tones = _look.tones(facing[seen]) * np.clip(
        inside[seen] - outline + 0.5 + max(0, 0.5 - outline) * 2, 0, 1
    )
    stamp = np.full(seen.shape, _NOTHING)
    stamp[seen] = _key(depth[seen]) + np.rint(255 * np.minimum(tones, 1)).astype(np.int64)
    return stamp


class _Stamper:
    def __init__(self, scene: Scene, samples: int, limits: Limits) -> None:
        self._pieces = _pieces(scene, samples)
        left, top, right, bottom = self._pieces.boxes.T
        area = int((right - left) @ (bottom - top))
        limits.check(PAINTED_SAMPLES, area, "Very many atoms hide each other. Use a smaller picture, or SVG.")
        self._tops, self._bottoms = (self._pieces.boxes[:, 1::2] + self._pieces.origins[:, 1:]).T
        self._weights = scene.stick_radius * samples, _look.outline_width(scene) * samples
        self._stamps: dict[tuple[int, ...], Samples] = {}
        self._kept = 0

    def _shared(self, shape: tuple[int, ...], box: tuple[int, ...]) -> Samples:
        stamp = self._stamps.get(shape)
        if stamp is None:
            if self._kept > _KEPT_SAMPLES:
                self._stamps, self._kept = {}, 0
            stamp = self._stamps[shape] = _stamp(shape, box, *self._weights)
            self._kept += stamp.size + 50  # An array's own overhead.
        return stamp

    def fill(self, band: Samples, first_row: int) -> None:
        rows = len(band)
        touching = np.flatnonzero((self._bottoms > first_row) & (self._tops < first_row + rows))
        for start in range(0, len(touching), _BATCH_PIECES):
            batch = (column[touching[start : start + _BATCH_PIECES]].tolist() for column in self._pieces)
            for shape, (x, y), key, (left, top, right, bottom) in zip(*batch, strict=True):
                y -= first_row
                upper, lower = max(top, -y), min(bottom, rows - y)
                if (right - left) * (bottom - top) <= _STAMP_SAMPLES:
                    stamp = self._shared(tuple(shape), (left, top, right, bottom))[upper - top : lower - top]
                else:
                    stamp = _stamp(shape, (left, upper, right, lower), *self._weights)
                window = band[y + upper : y + lower, x + left : x + right]
                np.maximum(window, stamp + key, out=window)


def _edge_samples(edges: Floats, width: float) -> tuple[Samples, Samples, Samples]:
    """The row, column and value of each sample that a cell edge covers."""
    parts = [np.empty((0, 3))]
    for start, end in edges - (0.5, 0.5, 0):
        step = end - start
        long = int(abs(step[1]) > abs(step[0]))
        if abs(step[long]) < 1:
            continue
        low, high = sorted((start[long], end[long]))
        line = start + np.outer((np.arange(round(low), round(high) + 1) - start[long]) / step[long], step)
        thickness = max(1, round(width * math.hypot(*step[:2]) / abs(step[long])))
        parts += [line + np.eye(3)[1 - long] * (n - (thickness - 1) / 2) for n in range(thickness)]
    points = np.concatenate(parts)
    columns, rows = np.floor(points[:, :2] + 0.5).astype(np.int64).T
    return rows, columns, _key(points[:, 2], _EDGE)


def _palette(scene: Scene, depths: Floats) -> NDArray[np.uint32]:
    """A pixel for each step of haze, element and tone."""
    palette = np.full((_HAZES, 256, 256, 4), 255, np.uint8)
    shown = {*scene.numbers.tolist(), *(part.number for parts in scene.sectors.values() for part in parts)}
    for step, haze in enumerate(_look.haze(scene, depths)):
        for number in shown:
            palette[step, number, :, :3] = _look.colour(number, np.linspace(0, 1, 256), haze)
        palette[step, _EDGE, :, :3] = np.add(_look.EDGE_COLOUR, np.subtract(255, _look.EDGE_COLOUR) * haze)
    return palette.view(np.uint32).ravel()


def paint(scene: Scene, width: int, height: int, limits: Limits) -> bytes:
    from PIL import Image

    samples = 4 if width * height <= 250_000 else 3 if width * height <= 2_000_000 else 2
    stamper = _Stamper(scene, samples, limits)
    rows, columns, values = _edge_samples(scene.edges * samples, _look.edge_width(width, height) * samples)
    depths = np.linspace(scene.centres[:, 2].min() - 1, scene.centres[:, 2].max() + 1, _HAZES)
    palette = _palette(scene, depths)
    farthest, step = _key(np.array([depths[0], depths[1] - depths[0]]) * samples) + np.array([0, 1])
    image = Image.new("RGB", (width, height))
    band_height = _BAND_SAMPLES // (width * samples * samples)
    for top in range(0, height, band_height):
        first_row = top * samples
        band = np.full((min(band_height, height - top) * samples, width * samples), _NOTHING)
        here = (rows >= first_row) & (rows < first_row + len(band))
        np.maximum.at(band, (rows[here] - first_row, columns[here]), values[here])
        stamper.fill(band, first_row)
        drawn = band > _NOTHING // 2
        nearest = band[drawn]
        pixels = np.full(band.shape, 0xFFFFFFFF, np.uint32)
        pixels[drawn] = palette[np.clip((nearest - farthest) // step, 0, _HAZES - 1) << 16 | nearest & 0xFFFF]
        fine = Image.frombytes("RGB", band.shape[::-1], pixels.tobytes(), "raw", "RGBX")
        image.paste(fine.reduce(samples), (0, top))
    out = io.BytesIO()
    image.save(out, "PNG")
    return out.getvalue()
