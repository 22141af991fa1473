"""A powder X-ray pattern: neutral atoms, one wavelength, an unpolarised beam."""

from __future__ import annotations

import math
from functools import cache, partial
from typing import Any

import gemmi
import numpy as np

from crystalcode.xtal import _displacements
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import PHASE_FACTORS, REFLECTIONS, STRUCTURE_FACTOR_TERMS, Limits
from crystalcode.xtal._matching import Points, Unsettled, primitive
from crystalcode.xtal._radiations import WAVELENGTHS
from crystalcode.xtal._structure import Floats, Integers, Structure, rounded

_STEP, _SAME_ANGLE = 0.02, 1e-5  # Degrees.
_WEAKEST = 1e-3  # Of 100.
MAX_LISTED_REFLECTIONS = 240
MAX_POINTS = 2000
_BATCH_PHASES = 500_000
_FEW_ATOMS = 1000
_TERMS_PER_KIND = 20  # What the damping of one kind of atom costs, in terms of a structure factor.


def _tensors(s: Structure, limits: Limits) -> Floats:
    """Each atom's Cartesian U. A negative axis, which would make peaks grow without end, becomes zero."""
    tensors = _displacements.of_atoms(s)
    if (negative := np.linalg.eigvalsh(tensors)[:, 0] < -1e-9).any():
        limits.warnings.append(f"A negative displacement was taken as zero, for {s.labels_of(negative)}.")
        sizes, axes = np.linalg.eigh(tensors[negative])
        tensors[negative] = axes * np.maximum(sizes, 0)[:, None] @ axes.transpose(0, 2, 1)
    return tensors


def _scatterers(s: Structure, tensors: Floats) -> tuple[Floats, Floats, Floats]:
    """Lattice and coordinates of a supercell's smallest repeat, and rows of occupancy, number and U."""
    atoms = s.atoms
    rows = np.column_stack([atoms.occupancies, atoms.numbers, tensors.reshape(-1, 9).round(8) + 0.0])
    if len(atoms.frac) > _FEW_ATOMS:
        table, kinds = np.unique(rows, axis=0, return_inverse=True)
        try:
            cell, _ = primitive(Points(s.lattice, atoms.frac, kinds.ravel()), 1e-4)
        except Unsettled:
            pass  # The whole cell gives the same answer, more slowly.
        else:
            return cell.lattice, cell.frac, table[cell.kinds]
    return s.lattice, atoms.frac, rows


def _form_factor(number: int, s_squared: Floats) -> Floats:
    element = gemmi.Element(number)
    if element.it92 is None:
        raise XtalError("invalid_input", f"{element.name} has no X-ray form factor: the tables end at Cf.")
    *terms, constant = element.it92.get_coefs()
    factor: Floats = constant + sum(
        a * np.exp(-b * s_squared) for a, b in zip(terms[:4], terms[4:], strict=True)
    )
    return factor


def _phase_sums(indices: list[Integers], frac: Floats, weights: Floats) -> Any:
    """Σ w exp(2πi(hx + ky + lz)) over a box of indices. It factors by axis into matrix products."""
    sums = np.zeros([len(axis) for axis in indices], complex)
    batch = max(1, _BATCH_PHASES // max(sums.shape))
    for start in range(0, len(frac), batch):
        part = slice(start, start + batch)
        x, y, z = (np.exp(2j * np.pi * np.outer(axis, frac[part, n])) for n, axis in enumerate(indices))
        for layer, phases in zip(sums, x * weights[part], strict=True):
            layer += (y * phases) @ z.T
    return sums


def _reflections(
    s: Structure, tensors: Floats, wavelength: float, low: float, high: float, limits: Limits
) -> tuple[Floats, Floats]:
    """2θ and intensity of each reflection in the range, leaving out one of each Friedel pair."""
    lattice, frac, rows = _scatterers(s, tensors)
    occupancies, numbers = rows[:, 0], rows[:, 1]
    table, kinds = np.unique(rows[:, 1:], axis=0, return_inverse=True)
    moving = int(table[:, 1:].any(axis=1).sum())
    order = np.argsort(np.linalg.norm(lattice, axis=1), kind="stable")
    lattice, frac = lattice[order], frac[:, order]

    def extent(two_theta: float) -> list[int]:
        reach = 2 * math.sin(math.radians(two_theta / 2)) / wavelength
        return [int(length * reach + 1e-9) for length in np.linalg.norm(lattice, axis=1)]

    def size(two_theta: float) -> int:
        h, k, m = extent(two_theta)
        return (h + 1) * (2 * k + 1) * (2 * m + 1)

    def advice(each: int, limit: int) -> str:
        angle = next((n for n in range(int(high), 0, -1) if size(n) * each <= limit), 0)
        return (
            f"A two_theta_max of {angle} would fit." if angle > low else "Use a smaller cell or lower angles."
        )

    # The tighter limit goes first, so that its advice satisfies both.
    checks = [(REFLECTIONS, 1), (STRUCTURE_FACTOR_TERMS, len(frac) + _TERMS_PER_KIND * moving)]
    for what, each in sorted(checks, key=lambda check: check[0].refuse / check[1]):
        limits.check(what, size(high) * each, partial(advice, each))
    h, k, m = extent(high)
    indices = [np.arange(h + 1), np.arange(-k, k + 1), np.arange(-m, m + 1)]
    # In a needle of a cell these outweigh the terms.
    limits.check(PHASE_FACTORS, len(frac) * sum(map(len, indices)), "Use a shorter cell or lower angles.")
    reciprocal = np.linalg.inv(lattice)
    s_squared = (
        sum(sum(a * b for a, b in zip(np.ix_(*indices), row, strict=True)) ** 2 for row in reciprocal) / 4
    )
    angles = 2 * np.degrees(np.arcsin(np.minimum(wavelength * np.sqrt(s_squared), 1)))
    inside = (angles >= low) & (angles <= high) & (angles > 0) & (angles < 180)
    inside.ravel()[: inside[0].size // 2] = False  # The layer h = 0 holds both of each pair.
    s_squared, angles = np.asarray(s_squared)[inside], angles[inside]
    factors = np.zeros(len(angles), complex)
    form_factor = cache(partial(_form_factor, s_squared=s_squared))
    vectors = (np.argwhere(inside) - (0, k, m)) @ reciprocal.T if moving else np.zeros((0, 3))
    products = (vectors[:, :, None] * vectors[:, None]).reshape(-1, 9)
    for kind, row in enumerate(table):
        own = kinds.ravel() == kind
        scattering = form_factor(int(row[0]))
        if row[1:].any():
            scattering = scattering * np.exp(products @ (-2 * np.pi**2 * row[1:]))
        factors += scattering * _phase_sums(indices, frac[own], occupancies[own])[inside]
    present = np.abs(factors) > 1e-7 * (numbers @ occupancies)  # The rest are absences, but for rounding.
    theta = np.radians(angles[present] / 2)
    lorentz_polarisation = (1 + np.cos(2 * theta) ** 2) / (np.sin(theta) ** 2 * np.cos(theta))
    return angles[present], np.abs(factors[present]) ** 2 * lorentz_polarisation


def _peaks(angles: Floats, intensities: Floats) -> tuple[Floats, Floats]:
    """Reflections at one angle as one, in order of angle, with the strongest at 100."""
    if not len(angles):
        return angles, intensities
    order = np.argsort(angles, kind="stable")
    angles = angles[order]
    starts = np.flatnonzero(np.diff(angles, prepend=-1) > _SAME_ANGLE)
    sums = np.add.reduceat(intensities[order], starts)
    sums *= 100 / sums.max()
    return angles[starts], sums


def _profile(
    angles: Floats, intensities: Floats, low: float, high: float, fwhm: float
) -> list[dict[str, float]]:
    count = int((high - low) / _STEP + 1e-9) + 1
    # Peaks are shared between the points of a finer grid, and one convolution gives them their width.
    finer = 20
    size = (count + 1) * finer
    below, rest = np.divmod((angles - low) / _STEP * finer, 1)
    sticks = np.zeros(size)
    sticks += np.bincount(below.astype(int), intensities * (1 - rest), size)
    sticks += np.bincount(below.astype(int) + 1, intensities * rest, size)
    padded = 1 << (2 * size).bit_length()
    offsets = np.fft.fftfreq(padded, 1 / padded) * _STEP / finer
    gaussian = np.exp(-4 * math.log(2) * (offsets / fwhm) ** 2)
    smooth = np.fft.irfft(np.fft.rfft(sticks, padded) * np.fft.rfft(gaussian))[: count * finer : finer]
    curve = np.round(smooth * 100 / (smooth.max() or 1), 3)
    # The whole range is kept, and the top of each peak: of each run of points, the highest.
    run = math.ceil(count / MAX_POINTS)
    kept = (start + int(curve[start : start + run].argmax()) for start in range(0, count, run))
    return [{"two_theta": rounded(low + n * _STEP, 4), "intensity": rounded(curve[n], 3)} for n in kept]


def pattern(
    s: Structure,
    radiation: str,
    two_theta_min: float,
    two_theta_max: float,
    fwhm: float,
    limits: Limits,
    displacements: bool = True,
) -> dict[str, Any]:
    wavelength = WAVELENGTHS[radiation]
    if not s.sites:
        raise XtalError("invalid_input", "The structure has no atoms to diffract.")
    if fwhm < _STEP:
        limits.warnings.append(
            f"fwhm was raised to the step, {_STEP}: narrower peaks fall between the points."
        )
    if not all(s.periodic):
        limits.warnings.append("The cell has open faces, but the pattern is of a crystal that repeats it.")
    tensors = _tensors(s, limits) if displacements else np.zeros((s.n_atoms, 3, 3))
    angles, intensities = _peaks(*_reflections(s, tensors, wavelength, two_theta_min, two_theta_max, limits))
    visible = np.column_stack([angles, intensities])[intensities > _WEAKEST]
    listed = visible[:MAX_LISTED_REFLECTIONS]
    if len(listed) and listed[:, 1].max() < visible[:, 1].max():
        limits.warnings.append(
            f"The strongest reflection, at {angles[intensities.argmax()]:.3f}, is beyond the "
            f"{MAX_LISTED_REFLECTIONS} listed. Raise two_theta_min to list later ones."
        )
    return {
        "radiation": radiation,
        "n_reflections": len(visible),
        "reflections": [[rounded(angle, 4), rounded(intensity, 3)] for angle, intensity in listed],
        "points": _profile(angles, intensities, two_theta_min, two_theta_max, max(fwhm, _STEP)),
    }
