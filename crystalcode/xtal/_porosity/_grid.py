"""The grid on which volumes are counted: ceil(length / spacing) points along each axis of the cell."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from crystalcode.xtal._limits import GRID_POINTS, GRID_SPACING, Limits
from crystalcode.xtal._neighbours import ranges
from crystalcode.xtal._structure import Floats, Integers, Structure

_BATCH_ROWS, _BATCH_POINTS = 500_000, 100_000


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


class Grid:
    def __init__(self, s: Structure, spacing: float, limits: Limits) -> None:
        divisions = _divisions(s, spacing)
        limits.check(GRID_POINTS, math.prod(divisions), lambda limit: _coarser(s, limit))
        self._shape = tuple(map(int, divisions))
        self._voxel = s.lattice / np.array(divisions)[:, None]
        self.size = math.prod(self._shape)
        # The voxel turned so that its third edge has one coordinate, and its second two.
        self._steps = np.linalg.cholesky((self._voxel @ self._voxel.T)[::-1, ::-1])[::-1, ::-1]

    def _runs(self, centres: Floats, radii: Floats) -> tuple[Integers, Integers, Integers]:
        """Slices each sphere into discs and those into runs along c: their rows, starts and lengths."""
        offsets = (0.5 - centres @ np.linalg.inv(self._voxel)) @ self._steps
        left, rows = radii**2, np.zeros(len(radii), np.intp)
        for axis, (step, points) in enumerate(zip(self._steps, self._shape, strict=True)):
            half = np.sqrt(np.maximum(left, 0))
            first = np.floor((-half - offsets[:, axis]) / step[axis]).astype(np.intp) + 1
            counts = np.maximum(np.ceil((half - offsets[:, axis]) / step[axis]).astype(np.intp) - first, 0)
            if axis < 2:
                index = ranges(first, counts)
                offsets = np.repeat(offsets, counts, axis=0) + index[:, None] * step
                left = np.repeat(left, counts) - offsets[:, axis] ** 2
                rows = np.repeat(rows, counts) * points + index % points
        return rows, first % points, np.minimum(counts, points)

    def outside(self, centres: Floats, radii: Floats) -> Integers:
        """The indices of the points that lie in none of these spheres and their images."""
        length = self._shape[2]
        # Each row is held twice over, so that a run need not wrap. It adds 1 where it starts, until its end.
        changes = np.zeros(2 * self.size, np.intp)
        batch = max(1, int(_BATCH_ROWS / np.prod(1 + 2 * radii.max() / self._steps.diagonal()[:2])))
        for start in range(0, len(radii), batch):
            rows, first, counts = self._runs(centres[start : start + batch], radii[start : start + batch])
            starts = 2 * length * rows + first
            changes += np.bincount(starts, minlength=len(changes))
            changes -= np.bincount(starts + counts, minlength=len(changes))
        depth = changes.cumsum(out=changes).reshape(-1, 2, length)
        return np.flatnonzero(depth[:, 0] + depth[:, 1] == 0)

    def points(self, indices: Integers) -> Iterator[Floats]:
        """Their places, in batches."""
        for start in range(0, len(indices), _BATCH_POINTS):
            steps = np.unravel_index(indices[start : start + _BATCH_POINTS], self._shape)
            yield (np.column_stack(steps) + 0.5) @ self._voxel
