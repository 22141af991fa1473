"""The bonded terms: which there are, and their constants in kcal/mol.

Every angular term is a polynomial in one cosine, held as its coefficients in rising order, a row each.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from crystalcode.xtal._elements import C, N, O
from crystalcode.xtal._structure import Floats, Integers
from crystalcode.xtal._uff._net import Net
from crystalcode.xtal._uff._parameters import (
    ANGLE,
    CHARGE,
    SP2_BARRIER,
    SP3_BARRIER,
    STIFFNESS,
    natural_length,
)
from crystalcode.xtal._uff._types import LINEAR, SQUARE, TRIGONAL, Typing

# Row n is cos(nx) as a polynomial in cos(x).
_COS = np.array(
    [np.pad(np.polynomial.chebyshev.cheb2poly([0] * n + [1]), (0, 6 - n)) for n in range(7)], float
)
_CHALCOGENS = (8, 16, 34, 52, 84)
_PYRAMIDAL = (15, 33, 51, 83)


class Series(NamedTuple):
    arms: tuple[Integers, ...]
    coefficients: Floats


class Terms(NamedTuple):
    length: Floats  # For each arm.
    stiffness: Floats
    angles: Series  # Two arms of one atom.
    torsions: Series  # An arm of j, the arm from j to k, and an arm of k.
    inversions: Series  # Two arms that span a plane, and the one that leaves it.


def _angles(net: Net, typing: Typing, length: Floats) -> Series:
    a, b = net.angles()
    kept = typing.steers[a] & typing.steers[b]
    a, b = a[kept], b[kept]
    centre = net.tail[a]
    shape = typing.shape[centre]
    flat = typing.hybrid[centre] == 2
    natural = np.where(flat, ANGLE[typing.types[centre]], shape)

    # A flat atom in a ring of three or four cannot have 120 degrees, and would leave its plane to get it.
    light = ~typing.metal & (net.degree <= 4)
    rings = net.rings(light[net.tail] & light[net.head], 4) if flat.any() else {}
    for size in (4, 3) if rings else ():
        in_ring = np.isin(np.arange(len(net.tail)), rings[size])
        inside = 180 - 360 / size
        for where, angle in (
            (in_ring[a] ^ in_ring[b], 180 - inside / 2),
            (in_ring[a] & in_ring[b], inside),
        ):
            natural[flat & where] = angle
            shape[flat & where] = np.nan

    cosine = np.cos(np.radians(natural))
    product = length[a] * length[b]
    across = length[a] ** 2 + length[b] ** 2 - 2 * product * cosine
    charges = CHARGE[typing.types[net.head[a]]] * CHARGE[typing.types[net.head[b]]]
    stiffness = STIFFNESS * charges / across**2.5 * (3 * product * (1 - cosine**2) - across * cosine)

    coefficients = np.zeros((len(a), 5))
    coefficients[:, :3] = np.column_stack([cosine**2, -2 * cosine, np.ones(len(a))])
    coefficients /= 2 * np.maximum(1 - cosine**2, 1e-9)[:, None]
    # The paper's 1 - cos would put a line's minimum at 0 degrees.
    coefficients[shape == LINEAR] = (_COS[0] + _COS[1])[:5]
    coefficients[shape == TRIGONAL] = (_COS[0] - _COS[3])[:5] / 9
    coefficients[(shape == SQUARE) & (typing.hybrid[centre] == 0)] = (_COS[0] - _COS[4])[:5] / 16
    return Series((a, b), stiffness * coefficients.T)


def _torsions(net: Net, typing: Typing, numbers: Integers) -> Series:
    hybrid, types = typing.hybrid, typing.types
    axis = (hybrid[net.tail] >= 2) & (hybrid[net.head] >= 2) & (typing.order >= 1)
    axes = np.flatnonzero(net.forward & axis)
    rows, a = net.leaving(net.tail[axes])
    b = axes[rows]
    rows, c = net.leaving(net.head[b])
    a, b = a[rows], b[rows]
    triangle = (net.head[a] == net.head[c]) & (net.image[a] == net.image[b] + net.image[c]).all(axis=1)
    kept = (a != b) & (c != net.reverse[b]) & ~triangle & typing.steers[a] & typing.steers[c]
    a, b, c = a[kept], b[kept], c[kept]

    j, k = net.tail[b], net.head[b]
    flat_j, flat_k = hybrid[j] == 2, hybrid[k] == 2
    both_sp3, single = ~flat_j & ~flat_k, typing.order[b] == 1
    chalcogen = np.isin(numbers, _CHALCOGENS)
    lone_pairs = np.where(numbers == O, 2.0, 6.8)
    pi = 5 * np.sqrt(SP2_BARRIER[types[j]] * SP2_BARRIER[types[k]]) * (1 + 4.18 * np.log(typing.order[b]))
    # The first that applies gives the barrier, the period, and the cosine of period times best angle.
    cases = (
        (both_sp3 & single & chalcogen[j] & chalcogen[k], np.sqrt(lone_pairs[j] * lone_pairs[k]), 2, -1),
        (both_sp3, np.sqrt(SP3_BARRIER[types[j]] * SP3_BARRIER[types[k]]), 3, -1),
        (flat_j & flat_k, pi, 2, 1),
        (single & chalcogen[np.where(flat_j, k, j)] & ~chalcogen[np.where(flat_j, j, k)], pi, 2, -1),
        (single & ((hybrid[net.head[a]] == 2) | (hybrid[net.head[c]] == 2)), 2.0, 3, -1),
        (np.ones(len(b), bool), 1.0, 6, 1),
    )
    where, *columns = zip(*cases, strict=True)
    barrier, period, sign = (np.select(where, column) for column in columns)
    # The torsions about one bond share its barrier.
    return Series((a, b, c), barrier / 2 / np.bincount(b)[b] * (_COS[0] - sign[:, None] * _COS[period]).T)


def _inversions(net: Net, typing: Typing, numbers: Integers) -> Series:
    flat = np.isin(numbers, (C, N, O)) & (typing.hybrid == 2)
    pyramidal = np.isin(numbers, _PYRAMIDAL) & (typing.hybrid == 3)
    steering = np.flatnonzero(typing.steers)
    three = (flat | pyramidal) & (net.total(typing.steers) == 3)
    trios = steering[three[net.tail[steering]]].reshape(-1, 3)
    a, b, c = (np.roll(trios, turn, axis=1).ravel() for turn in range(3))
    centre = net.tail[a]

    carbonyl = (numbers == C) & (net.total(((numbers == O) & (typing.hybrid == 2))[net.head]) > 0)
    plane = np.where(carbonyl[centre], 50, 6) * np.array([[1], [-1], [0]])
    # A pyramid is at rest when its angles are natural, and costs 22 kcal/mol to flatten.
    natural = np.radians(np.where(flat[centre], 100, ANGLE[typing.types[centre]]))
    rest = -np.cos(natural) / np.cos(natural / 2)
    pyramid = 22 / (1 - rest) ** 2 * np.array([rest**2, -2 * rest, np.ones(len(a))])
    return Series((a, b, c), np.where(flat[centre], plane, pyramid) / 3)


def build(net: Net, typing: Typing, numbers: Integers) -> Terms:
    tails, heads = typing.types[net.tail], typing.types[net.head]
    length = natural_length(tails, heads, typing.order)
    return Terms(
        length,
        STIFFNESS * CHARGE[tails] * CHARGE[heads] / length**3,
        _angles(net, typing, length),
        _torsions(net, typing, numbers),
        _inversions(net, typing, numbers),
    )
