"""Bond orders and hybridisation, judged from the geometry alone.

No rule looks at an atom's index, and equal bonds share a double bond equally. So atoms that symmetry
relates get the same answer, and a supercell gets that of its cell, which a Kekulé structure would not.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from crystalcode.xtal._elements import AS, SE, SI, B, C, N, O, P, S
from crystalcode.xtal._structure import Flags, Floats, Integers
from crystalcode.xtal._uff._net import Net

HALOGENS = (9, 17, 35, 53, 85)
# How much shorter than a single bond, in Å, a bond of each kind is at least.
_PARTLY_DOUBLE, _DOUBLE, _TRIPLE = 0.06, 0.11, 0.24
_EQUAL = 0.01
# In degrees: a straight atom's angle, and the mean angle of a flat one (116 in C60, 109.5 in diamond).
_STRAIGHT, _FLAT = 155, 115


class Geometry(NamedTuple):
    net: Net
    numbers: Integers
    covalent: Flags  # For each arm: it is not a bond to a metal.
    shortening: Floats  # For each arm, against a single bond.
    mean_angle: Floats  # For each atom, between its covalent arms.
    widest_angle: Floats  # For each atom, between any arms.


class Bonding(NamedTuple):
    order: Floats  # For each arm.
    hybrid: Integers  # For each atom: 1, 2 or 3 for sp, sp2 or sp3.
    resonant: Flags  # For each atom.


def _unsaturation(g: Geometry, degree: Floats) -> Floats:
    """How many pi bonds each atom has. Lengths decide where hydrogens may be missing."""
    net, z = g.net, g.numbers
    short = net.largest(g.shortening, g.covalent & (z[net.head] > 1))
    straight = (net.degree == 2) & (g.widest_angle > _STRAIGHT) & (degree > 0)
    carbon, nitrogen = z == C, z == N
    rules = (
        ((carbon | nitrogen) & straight & (short > _DOUBLE), 2),
        ((carbon | nitrogen) & (degree == 1) & (short > _TRIPLE), 2),
        (carbon & (degree == 3) & ((g.mean_angle > _FLAT) | (short > _DOUBLE)), 1),
        ((carbon | nitrogen) & (degree <= 2) & (short > _PARTLY_DOUBLE), 1),
        (np.isin(z, (O, S, SE)) & (degree == 1) & (short > _PARTLY_DOUBLE), 1),
    )
    pi = np.select([where for where, _ in rules], [float(count) for _, count in rules])
    # Carbon monoxide, free or on a metal.
    monoxide = g.covalent & ((z == O) & (degree == 1))[net.tail] & (carbon & (degree == 1))[net.head]
    pi[net.tail[monoxide & (pi[net.head] == 2)]] = 2
    return pi


def _aromatic(g: Geometry, degree: Floats, pi: Floats, carbonyl: Flags) -> Flags:
    """The arms of five- and six-membered rings that can hold six pi electrons."""
    net, z = g.net, g.numbers
    carbon, nitrogen = (z == C) & (pi == 1), (z == N) & (degree <= 3)
    member = carbon | nitrogen | (np.isin(z, (O, S, SE)) & (degree == 2))
    # Charges are unknown, so a nitrogen may give one electron or two.
    most = np.where(carbon, 1 - carbonyl, 2)
    fewest = most - nitrogen
    aromatic = np.zeros(len(net.tail), bool)
    rings = net.rings(g.covalent & member[net.tail] & member[net.head], 6)
    for size in (5, 6):
        arms = rings[size]
        atoms = net.tail[arms]
        sextet = (fewest[atoms].sum(axis=1) <= 6) & (most[atoms].sum(axis=1) >= 6)
        if size == 5:  # Cyclopentadienide, told from a fulvene by its even bonds.
            sextet |= carbon[atoms].all(axis=1) & (g.shortening[arms].min(axis=1) > _PARTLY_DOUBLE)
        aromatic[arms[sextet & (pi[atoms] > 0).any(axis=1)]] = True
    return aromatic


def _oxo_orders(g: Geometry, degree: Floats, pi: Floats) -> Floats:
    """What resonance adds to each arm from a centre to its end oxygens: carboxylate, nitro, sulfate."""
    net, z = g.net, g.numbers
    oxo = g.covalent & ((z == O) & (degree == 1))[net.head]
    ends = net.total(oxo)
    rules = (
        ((z == C) & (pi == 1) & (ends >= 2), 1),
        ((z == N) & (degree <= 3) & (pi < 2) & (ends >= 2), 1),
        (np.isin(z, (P, AS)) & (degree == 4), 1),
        (np.isin(z, (S, SE)) & ((degree == 4) | ((degree == 2) & (ends == 2))), 2),
        (np.isin(z, (S, SE)) & (degree == 3), 1),
        (np.isin(z, HALOGENS) & (ends >= 2), ends - 1),
    )
    shared = np.select([where for where, _ in rules], [count for _, count in rules])
    added: Floats = oxo * np.minimum(1, shared / np.maximum(ends, 1))[net.tail]
    return added


def _pair_up(g: Geometry, spare: Floats, allowed: Flags, equal: float = _EQUAL) -> Floats:
    """Spends `spare` pi bonds, shortest bond first, and returns what each arm gains."""
    net = g.net
    gained = np.zeros(len(net.tail))
    while True:
        free = allowed & (gained == 0) & (spare[net.tail] > 1e-6) & (spare[net.head] > 1e-6)
        if not free.any():
            return gained
        best = free & (g.shortening > net.largest(g.shortening, free)[net.tail] - equal)
        best = best & best[net.reverse]
        share = spare / np.maximum(net.total(best), 1)
        gain = best * np.minimum(share[net.tail], share[net.head])
        gained += gain
        spare -= net.total(gain)


def perceive(g: Geometry) -> Bonding:
    net, z = g.net, g.numbers
    tail, head = net.tail, net.head
    degree = net.total(g.covalent)
    pi = _unsaturation(g, degree)
    outer = (pi == 1) & (z != C) & (degree == 1)
    carbonyl = net.total(g.covalent & outer[head] & (g.shortening > _DOUBLE)) > 0
    in_ring = _aromatic(g, degree, pi, carbonyl)
    aromatic = net.total(in_ring) > 0
    oxo = _oxo_orders(g, degree, pi)
    oxo = oxo + oxo[net.reverse]
    oxo_group = net.total(oxo) > 0

    spare = np.where(oxo_group | (aromatic & ~carbonyl), 0, pi)
    allowed = g.covalent & ~in_ring
    order = 1 + 0.5 * in_ring + oxo + _pair_up(g, spare, allowed & (g.shortening > 0))
    # A carbon left over draws equally on the lone pairs of its near nitrogens, as in guanidinium.
    amine = (z == N) & (degree == 3) & ~aromatic & ~oxo_group
    spare = np.where(z == C, spare, amine)
    order += _pair_up(g, spare, allowed & (g.shortening > _DOUBLE) & (z[tail] != z[head]), np.inf)

    multiple = net.total(order > 1) > 0
    # An oxygen or sulfur is unsaturated only if it found a partner.
    unsaturated = ((z == C) & (pi > 0)) | aromatic | (multiple & ((z == N) | (degree == 1)))
    unsaturated |= multiple & (degree == 2)
    borane = (z == B) & (net.degree <= 3)
    donor = ((z == N) & (degree <= 3)) | ((z == O) & (degree <= 2))
    joins = (multiple & unsaturated)[tail] & (unsaturated | donor)[head] & g.covalent
    # Conjugation takes a multiple bond and a second bond, at one atom, to a pi system or a lone pair.
    joins &= (net.total(joins) >= 2)[tail]
    conjugated = net.total(joins | joins[net.reverse]) > 0
    hybrid = np.select([pi == 2, unsaturated | conjugated | borane], [1, 2], 3)
    # The resonant radius would make a carboxylate's bonds 1.31 Å long, for a measured 1.26.
    resonant = conjugated & (hybrid == 2) & ~(oxo_group & (z == O))

    # A ligand's unused valence is shared among its metals, and a dative bond counts as a half.
    valence = np.select([z == C, np.isin(z, (N, P, AS)), np.isin(z, (O, S, SE))], [4, 3, 2], 1)
    unused = (valence - net.total(order * g.covalent)) / np.maximum(net.degree - degree, 1)
    ligand = np.isin(z, (1, B, C, N, O, SI, P, S, AS, SE, *HALOGENS))
    dative = np.where(ligand, np.clip(unused, 0.5, 1), 1)
    return Bonding(np.where(g.covalent, order, np.minimum(dative[tail], dative[head])), hybrid, resonant)
