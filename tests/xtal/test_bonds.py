"""Periodic neighbours and bonds."""

import json

import numpy as np
import pytest
from ase import Atoms
from ase.neighborlist import neighbor_list

from crystalcode.xtal import _bonds, _neighbours
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from tests.xtal.crystals import DIAMOND, MOF_5, QUARTZ, SALT, SILICON, crystal, molecule


@pytest.mark.parametrize(
    ("cell", "count", "cutoff"),
    [
        ((14, 15, 16, 90, 90, 90), 60, 4.0),
        ((5, 6, 7, 70, 100, 115), 12, 8.0),
        ((1.1, 1.3, 0.9, 80, 95, 100), 2, 3.7),
        ((3, 20, 4, 90, 90, 9), 5, 3.1),
        ((6, 6, 6, 118, 118, 118), 4, 4.5),
        ((6, 6, 6, 15, 15, 15), 3, 3.0),
        ((2, 30, 30, 90, 90, 90), 1, 6.5),
        ((30, 30, 30, 90, 90, 90), 1, 2.0),
    ],
)
def test_pairs_are_those_that_ase_finds(cell, count, cutoff):
    s = crystal("P 1", cell, *(("C", *place) for place in np.random.default_rng(count).random((count, 3))))
    atoms = Atoms(s.atoms.numbers, scaled_positions=s.atoms.frac, cell=s.lattice, pbc=True)
    expected = sorted(
        (i, j, *image, distance)
        for i, j, image, distance in zip(*neighbor_list("ijSd", atoms, cutoff), strict=True)
        if (i, 0, 0, 0) < (j, *image) and (i < j or tuple(image) > (0, 0, 0))
    )
    found = np.column_stack(_neighbours.pairs(s, cutoff, Limits()))
    assert found == pytest.approx(np.reshape(expected, (-1, 6)))


def test_equal_distances_at_the_cutoff_all_count():
    assert len(_neighbours.pairs(SALT, 5.64167 / 2, Limits()).i) == 24


@pytest.mark.parametrize(
    ("s", "advice"),
    [
        (crystal("P 1", 0.001, ("C", 0, 0, 0)), "check the cell"),
        (molecule(*[("C", 1, 1, 1)] * 7000), "atoms would fit"),
    ],
)
def test_too_many_pairs_are_refused(s, advice):
    with pytest.raises(XtalError, match=advice) as caught:
        _bonds.find(s, Limits())
    assert caught.value.code == "limit_exceeded"


@pytest.mark.parametrize(
    ("s", "count"), [(SALT, 24), (DIAMOND, 16), (SILICON, 16), (QUARTZ, 12), (MOF_5, 512)]
)
def test_reference_bonds(s, count):
    i, j, image, distance = _bonds.find(s, Limits())
    assert len(i) == count
    vectors = (s.atoms.frac[j] + image - s.atoms.frac[i]) @ s.lattice
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(distance)


def test_an_atom_bonds_to_its_own_image_once():
    chain = crystal("P 1", (9, 1.3, 9, 90, 90, 90), ("C", 0.2, 0.2, 0.2))
    assert json.dumps(_bonds.listed(chain, Limits())) == (
        '[{"i": 0, "j": 0, "image": [0, 1, 0], "distance": 1.3, "order": 1, "explicit": false}]'
    )


@pytest.mark.parametrize(("distance", "count"), [(0.39, 0), (0.4, 1), (1.748, 1), (1.75, 0)])
def test_the_range_of_a_bond(distance, count):
    assert len(_bonds.listed(molecule(("C", 0, 0, 0), ("C", distance, 0, 0)), Limits())) == count


def test_metals_do_not_bond_to_metals_but_metalloids_do():
    assert _bonds.listed(crystal("F m -3 m", 3.615, ("Cu", 0, 0, 0)), Limits()) == []
    assert len(_bonds.listed(crystal("F d -3 m:1", 5.658, ("Ge", 0, 0, 0)), Limits())) == 16


def test_no_atoms_have_no_bonds():
    assert _bonds.listed(crystal("P 1", 5), Limits()) == []
