"""Each atom's UFF type, and the shape that its angles keep."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from crystalcode.xtal._bonds import TOO_DENSE, is_metal
from crystalcode.xtal._elements import SI, B, C, N, O, P, S
from crystalcode.xtal._limits import UFF_METAL_PATHS, Limits
from crystalcode.xtal._structure import Atoms, Flags, Floats, Integers
from crystalcode.xtal._uff._net import Net
from crystalcode.xtal._uff._orders import Geometry, perceive
from crystalcode.xtal._uff._parameters import ANGLE, SP3_BARRIER, TYPES, USUAL, natural_length

# Shapes are named by their angle. A centre with none has its ligands kept apart by their repulsion.
LINEAR, TRIGONAL, TETRAHEDRAL, SQUARE, SHAPELESS = 180.0, 120.0, 109.47, 90.0, 0.0
# Root mean square misfits, in degrees: the lead that a type's own shape is given, and the most that a
# centre of five or six bonds may stray from an octahedron (a trigonal bipyramid strays by 16).
_LEAD, _STRAY = 8, 14
_FRAMEWORK = (13, SI, P, 31, 32)
# The elements that have both a tetrahedral and an octahedral type.
_BY_SHAPE = {
    22: ("Ti3+4", "Ti6+4"),
    26: ("Fe3+2", "Fe6+2"),
    42: ("Mo3+6", "Mo6+6"),
    74: ("W_3+6", "W_6+6"),
    75: ("Re3+7", "Re6+5"),
}


class Typing(NamedTuple):
    types: Integers
    hybrid: Integers  # 1, 2 or 3; 0 for a centre that has no torsions.
    shape: Floats
    metal: Flags
    order: Floats  # For each arm.
    steers: Flags  # For each arm: it takes part in the angles at its tail.


def without_contacts(net: Net, numbers: Integers, limits: Limits) -> Net:
    """Drops bonds from a metal to the atom behind its ligand, such as a chelating carboxylate's carbon.

    A large metal's radius reaches that far, and a spring there would crush the chelate.
    """
    metal, donor = is_metal(numbers), np.isin(numbers, (N, O, 9))
    suspects = np.flatnonzero(metal[net.tail] & ~donor[net.head])
    paths = net.total((donor * net.degree)[net.head])[net.head[suspects]].sum()
    limits.check(UFF_METAL_PATHS, paths, TOO_DENSE)
    rows, onward = net.leaving(net.head[suspects])
    suspects, onward = (arms[donor[net.head[onward]]] for arms in (suspects[rows], onward))
    rows, back = net.leaving(net.head[onward])
    suspects, onward = suspects[rows], onward[rows]
    shift = net.image[suspects] + net.image[onward] + net.image[back]
    dropped = np.zeros(len(net.tail), bool)
    dropped[suspects[(net.head[back] == net.tail[suspects]) & ~shift.any(axis=1)]] = True
    kept = net.forward & ~dropped & ~dropped[net.reverse]
    return Net(net.count, net.tail[kept], net.head[kept], net.image[kept])


def _fitted_shapes(net: Net, centres: Integers, degrees: Floats, own: Floats) -> Floats:
    """The table has one or two shapes for a metal, and crystals have many: take the one that is there."""
    count = np.maximum(np.bincount(centres, minlength=net.count), 1)
    shapes = np.array([own, *(np.full(net.count, x) for x in (TETRAHEDRAL, SQUARE, TRIGONAL, LINEAR))])
    misfits = np.empty_like(shapes)
    for shape, misfit in zip(shapes, misfits, strict=True):
        target = np.where((shape[centres] == SQUARE) & (degrees > 135), LINEAR, shape[centres])
        misfit[:] = np.sqrt(np.bincount(centres, (degrees - target) ** 2, net.count) / count)
        room = np.select([shape == LINEAR, shape == TRIGONAL, shape == SQUARE], [2, 3, 6], 4)
        misfit[net.degree > room] = np.inf
    misfits[2, net.degree == 2] += 1  # Two opposite arms are a line rather than part of a square.
    misfits[0] -= _LEAD
    best = shapes[np.argmin(misfits.round(6), axis=0), np.arange(net.count)]
    return np.where((net.degree > 4) & (misfits[2] > _STRAY), SHAPELESS, best)


def assign(atoms: Atoms, net: Net, vectors: Floats) -> Typing:
    z, tail, head = atoms.numbers, net.tail, net.head
    symbols, kinds = np.unique(atoms.elements, return_inverse=True)
    types = np.array([USUAL[symbol] for symbol in symbols])[kinds]
    metal = is_metal(z)

    covalent = ~metal[tail] & ~metal[head]
    corner = ((z == SI) & (net.degree < 4)) | (np.isin(z, _FRAMEWORK) & (net.degree == 4))
    zeolitic = (z == O) & (net.total(corner[head]) == 2) & (net.total(covalent & ~corner[head]) == 0)
    zeolitic &= net.total(z[head] == P) < 2
    bridge = zeolitic[tail] & corner[head]
    covalent |= bridge | bridge[net.reverse]
    degree = net.total(covalent)

    lengths = np.linalg.norm(vectors, axis=1)
    a, b = net.angles()
    cosines = (vectors[a] * vectors[b]).sum(axis=1) / (lengths[a] * lengths[b])
    degrees = np.degrees(np.arccos(np.clip(cosines, -1, 1)))
    summed = np.bincount(tail[a], degrees * (covalent[a] & covalent[b]), net.count)
    widest = np.zeros(net.count)
    np.maximum.at(widest, tail[a], degrees)
    shortening = natural_length(types[tail], types[head], 1.0) - lengths
    # Rounded, and equal from both ends, so that the last bit of a coordinate decides nothing.
    shortening = ((shortening + shortening[net.reverse]) / 2).round(7)
    mean = summed / np.maximum(degree * (degree - 1) / 2, 1)
    order, hybrid, resonant = perceive(Geometry(net, z, covalent, shortening, mean.round(5), widest.round(5)))

    valence = net.total(order * covalent)
    rules = {
        "H_b": (z == 1) & (net.total(z[head] == B) == 2),
        "B_2": (z == B) & (hybrid == 2),
        "P_3+5": (z == P) & (degree >= 4),
        "P_3+q": (z == P) & (degree == 3) & (net.degree == 4),
        "S_3+4": (z == S) & (degree >= 3),
        "S_3+6": (z == S) & (degree >= 4) & (valence > 4.5),
        "S_2": (z == S) & (hybrid == 2),
        "S_R": (z == S) & resonant,
    }
    for symbol, number in (("C", C), ("N", N), ("O", O)):
        rules[f"{symbol}_1"] = (z == number) & (hybrid == 1)
        rules[f"{symbol}_2"] = (z == number) & (hybrid == 2)
        rules[f"{symbol}_R"] = (z == number) & resonant
    rules["O_3_z"] = zeolitic
    for name, where in rules.items():
        types[where] = TYPES[name]

    own = np.select([hybrid == 1, hybrid == 2], [LINEAR, TRIGONAL], ANGLE[types])
    # A metal, an ion among metals, or an atom with more bonds than its type foresees.
    fitted = metal | (degree == 0) | (degree > 4) | ((hybrid == 3) & np.isin(own, (LINEAR, SQUARE)))
    fitted |= (degree == 4) & ~np.isin(z, (B, C, N, SI)) & (own < 105)
    shape = np.where(fitted, _fitted_shapes(net, tail[a], degrees, own), own)
    for number, (tetrahedral, octahedral) in _BY_SHAPE.items():
        four = (net.degree <= 4) & (shape != SQUARE)
        types[z == number] = np.where(four, TYPES[tetrahedral], TYPES[octahedral])[z == number]

    # Tin, lead and their like have barriers in the table, and twist as silicon does.
    twists = (SP3_BARRIER[types] > 0) & (shape == own) & (net.degree <= 4) & (metal | (degree > 0))
    hybrid = np.where(fitted & ~twists, 0, hybrid)
    # A metal beside a full set of bonds, as over a ring or in a zeolite's pore, has no natural angle.
    crowded = ~fitted & ((net.degree > hybrid + 1) | zeolitic)
    steers = (shape != SHAPELESS)[tail] & (covalent | ~crowded[tail])
    return Typing(types, hybrid, shape, metal, order, steers)
