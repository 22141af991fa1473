"""Primitive rings."""

import re
from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path

from crystalcode.xtal import _bonds, _edits, _limits, _rings
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from tests.xtal.crystals import DIAMOND, MOF_5, QUARTZ, SALT, SILICON, crystal, lower, molecule


def rings(s, max_size=12):
    found = _rings.count(s, max_size, Limits())
    assert found["total"] == sum(row["count"] for row in found["counts"])
    return {row["size"]: row["count"] for row in found["counts"]}


@pytest.mark.parametrize(
    ("s", "expected"),
    [(SALT, {4: 24, 6: 32}), (DIAMOND, {6: 16}), (SILICON, {6: 16}), (QUARTZ, {12: 3}), (MOF_5, {6: 72})],
)
def test_reference_rings_and_bonds_hold_for_each_cell_of_a_supercell(s, expected):
    assert rings(s) == expected
    large = _edits.supercell(s, (2, 1, 3), Limits())
    assert rings(large) == {size: 6 * count for size, count in expected.items()}
    assert len(_bonds.find(large, Limits()).i) == 6 * len(_bonds.find(s, Limits()).i)


def test_the_largest_size():
    assert rings(SALT, 24) == {4: 24, 6: 32}
    assert rings(QUARTZ, 24) == {12: 3, 16: 15}


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ((1.5, 9, 9, 90, 90, 90), {}),  # A chain returns to its atom, but not to its place.
        ((1.5, 1.5, 9, 90, 90, 90), {4: 1}),
        ((1.5, 1.5, 9, 90, 90, 120), {3: 2}),
        ((1.5, 1.5 * 50**0.5, 9, 90, 90, np.degrees(np.arctan(1 / 7))), {4: 1}),  # The square net, skewed.
    ],
)
def test_nets_of_one_atom(cell, expected):
    assert rings(crystal("P 1", cell, ("C", 0, 0, 0))) == expected


def by_definition(s, max_size):
    """Every cycle of a molecule, kept if no two of its atoms are nearer in the graph than around it."""
    bonds, atoms = _bonds.find(s, Limits()), len(s.sites)
    joined = np.zeros((atoms, atoms), bool)
    joined[bonds.i, bonds.j] = joined[bonds.j, bonds.i] = True
    apart = shortest_path(joined, unweighted=True)
    found, paths = Counter(), [[atom] for atom in range(atoms)]
    while paths:
        path = paths.pop()
        size = len(path)
        if size > 2 and joined[path[0], path[-1]] and path[1] < path[-1]:
            pairs = combinations(range(size), 2)
            found[size] += all(apart[path[a], path[b]] == min(b - a, size - b + a) for a, b in pairs)
        if size < max_size:
            paths += [[*path, n] for n in np.flatnonzero(joined[path[-1]]) if n > path[0] and n not in path]
    return +found


def test_random_clusters_agree_with_the_definition(monkeypatch):
    monkeypatch.setattr(_rings, "_STEPS_AT_ONCE", 200)
    sizes = set()
    for seed in range(12):
        random = np.random.default_rng(seed)
        grid = np.array(list(product(range(4), range(4), range(2)))) * 1.55
        places = grid[random.random(len(grid)) < 0.85]
        s = molecule(*(("C", *place) for place in places + random.uniform(-0.35, 0.35, places.shape)))
        expected = by_definition(s, 9)
        assert rings(s, 9) == expected
        sizes |= set(expected)
    assert sizes >= set(range(3, 9))


@pytest.mark.parametrize("size", [3, 9, 23, 24])
def test_a_lone_ring_is_found_at_its_size_and_not_below(size):
    turns, radius = np.arange(size) * 2 * np.pi / size, 0.75 / np.sin(np.pi / size)
    ring = molecule(*(("C", radius * np.cos(turn), radius * np.sin(turn), 0) for turn in turns))
    assert (rings(ring, size), rings(ring, size - 1)) == ({size: 1}, {})


def test_a_shared_site_is_one_corner():
    mixed = crystal("F m -3 m", 5.64, ("Na", 0, 0, 0, 0.4), ("K", 0, 0, 0, 0.6), ("Cl", 0.5, 0.5, 0.5))
    assert rings(mixed) == {4: 24, 6: 32}


def test_no_bonds_make_no_rings():
    assert rings(crystal("P 1", 5)) == rings(crystal("F m -3 m", 3.6, ("Cu", 0, 0, 0))) == {}


def test_a_refusal_names_the_largest_size_that_fits(monkeypatch):
    lower(monkeypatch, _limits.RING_STEPS, 1_000, 30_000)
    with pytest.raises(XtalError) as caught:
        rings(SALT, 24)
    assert caught.value.code == "limit_exceeded"
    fits, limits = int(re.search(r"max_size (\d+) would fit", caught.value.message)[1]), Limits()
    assert _rings.count(SALT, fits, limits)["total"] == 56
    assert len(limits.warnings) == 1
    with pytest.raises(XtalError):
        rings(SALT, fits + 1)
    assert _rings.count(SALT, 24, Limits("warn_only"))["total"] == 56
