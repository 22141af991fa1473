"""The bonded energy and its gradient with respect to each arm.

Angles, torsions and inversions are all written in the cosines between arms, so one chain rule serves them.
"""

from __future__ import annotations

import numpy as np

from crystalcode.xtal._structure import Floats, Integers
from crystalcode.xtal._uff._terms import Series, Terms

# Two arms in line span no plane. Terms that need one fade out over the last 10 degrees.
_IN_LINE = np.sin(np.radians(10)) ** 2
_TINY = 1e-12

Slopes = list[tuple[Integers, Integers, Floats]]  # Two arms, and the energy's slope in their cosine.


def smoothstep(x: Floats) -> tuple[Floats, Floats]:
    """Rises from 0 to 1 as x does, level at both ends; with its slope."""
    x = np.clip(x, 0, 1)
    return x * x * (3 - 2 * x), 6 * x * (1 - x)


def sum_rows(index: Integers, rows: Floats, count: int) -> Floats:
    return np.column_stack([np.bincount(index, column, count) for column in rows.T]).astype(float)


def _cosine(units: Floats, a: Integers, b: Integers) -> Floats:
    cosine: Floats = np.einsum("ij,ij->i", units[a], units[b])
    return cosine


def _polynomial(coefficients: Floats, x: Floats) -> tuple[Floats, Floats]:
    value, slope = np.zeros_like(x), np.zeros_like(x)
    for coefficient in coefficients[::-1]:
        value, slope = value * x + coefficient, slope * x + value
    return value, slope


def _plane(cosine: Floats) -> tuple[Floats, Floats, Floats]:
    """The squared sine, kept above zero; the weight of a term that needs this plane; the weight's slope."""
    square = np.maximum(1 - cosine**2, _TINY)
    weight, slope = smoothstep(square / _IN_LINE)
    return square, weight, -2 * cosine * slope / _IN_LINE


def _angles(series: Series, units: Floats) -> tuple[Floats, Slopes]:
    a, b = series.arms
    energy, slope = _polynomial(series.coefficients, _cosine(units, a, b))
    return energy, [(a, b, slope)]


def _torsions(series: Series, units: Floats) -> tuple[Floats, Slopes]:
    a, b, c = series.arms
    ab, bc, ac = _cosine(units, a, b), _cosine(units, b, c), _cosine(units, a, c)
    (square_ab, weight_ab, fade_ab), (square_bc, weight_bc, fade_bc) = _plane(ab), _plane(bc)
    sines = np.sqrt(square_ab * square_bc)
    cosine = np.clip((ac - ab * bc) / sines, -1, 1)
    energy, slope = _polynomial(series.coefficients, cosine)
    slope *= weight_ab * weight_bc
    return energy * weight_ab * weight_bc, [
        (a, b, slope * (cosine * ab / square_ab - bc / sines) + energy * fade_ab * weight_bc),
        (b, c, slope * (cosine * bc / square_bc - ab / sines) + energy * fade_bc * weight_ab),
        (a, c, slope / sines),
    ]


def _inversions(series: Series, units: Floats) -> tuple[Floats, Slopes]:
    a, b, c = series.arms
    ab, bc, ac = _cosine(units, a, b), _cosine(units, b, c), _cosine(units, a, c)
    square, weight, fade = _plane(ab)
    # The squared length of c's shadow on the plane of a and b.
    shadow = np.clip((ac**2 + bc**2 - 2 * ab * ac * bc) / square, _TINY, 1)
    cosine = np.sqrt(shadow)
    energy, slope = _polynomial(series.coefficients, cosine)
    slope *= weight / (cosine * square)
    return energy * weight, [
        (a, b, slope * (shadow * ab - ac * bc) + energy * fade),
        (b, c, slope * (bc - ab * ac)),
        (a, c, slope * (ac - ab * bc)),
    ]


def evaluate(terms: Terms, vectors: Floats) -> tuple[dict[str, float], Floats]:
    lengths = np.maximum(np.linalg.norm(vectors, axis=1), _TINY)
    units = vectors / lengths[:, None]
    stretch = lengths - terms.length
    # Each bond is two arms, so each arm has half of its energy.
    energies = {"bond": float((terms.stiffness * stretch**2).sum() / 4)}
    turning = np.zeros_like(vectors)
    for name, (energy, slopes) in (
        ("angle", _angles(terms.angles, units)),
        ("torsion", _torsions(terms.torsions, units)),
        ("inversion", _inversions(terms.inversions, units)),
    ):
        energies[name] = float(energy.sum())
        for a, b, slope in slopes:
            turning += sum_rows(a, slope[:, None] * units[b], len(units))
            turning += sum_rows(b, slope[:, None] * units[a], len(units))
    # Only the part across an arm turns it.
    turning -= units * np.einsum("ij,ij->i", turning, units)[:, None]
    return energies, turning / lengths[:, None] + (terms.stiffness * stretch / 2)[:, None] * units
