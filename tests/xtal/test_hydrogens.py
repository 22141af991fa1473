"""Hydrogens, placed by geometry."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from ase.collections import g2

from crystalcode.xtal import _bonds, _edits, _formats, _hydrogens, _limits, _neighbours
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from tests.xtal.crystals import DIAMOND, MOF_5, QUARTZ, SALT, crystal, lower, molecule

# Closed-shell molecules of the G2 set, whose geometries come with ase.
MOLECULES = """
    CH4 NH3 H2O C2H6 C2H4 C2H2 C6H6 C5H5N C4H4NH C4H4O C4H4S CH3OH CH3CH2OH CH3OCH3 CH3CHO H2CO CH3COCH3
    HCOOH CH3COOH HCOOCH3 CH3CONH2 CH3CN HCN NCCN CH3NO2 CH3ONO H3CNH2 C2H6NH C3H9N CH2NHCH2 CH2OCH2 C3H6_D3h
    C3H6_Cs C3H4_D2d C3H4_C3v C3H4_C2v butadiene isobutane isobutene cyclobutane cyclobutene bicyclobutane
    methylenecyclopropane 2-butyne H2CCO OCHCHO CH3Cl H2CF2 HCCl3 H2CCHCl H2CCHCN CH3COCl C2H6SO CH3SCH3
    CO CO2 N2 O3 N2O N2H4 H2O2 SO2
""".split()  # noqa: SIM905


def stripped(s):
    return replace(s, sites=tuple(site for site in s.sites if site.element != "H"))


def add(s, distance=1.09):
    """Whatever the structure: the old sites stay, nothing overlaps, and a second run adds none."""
    done, hosts = _hydrogens.add(s, distance, Limits())
    added = sum(each.total() for each in hosts.values())
    assert len(done.atoms.frac) == len(s.atoms.frac) + added
    assert done.atoms.frac[: len(s.atoms.frac)] == pytest.approx(s.atoms.frac)
    assert len({site.label for site in done.sites}) == len(done.sites)
    close = _neighbours.pairs(done, distance - 0.01, Limits())
    assert not (close.j >= len(s.atoms.frac)).any()
    assert _hydrogens.add(done, distance, Limits()) == (done, {})
    return done, added


def misses(done, published):
    """How far each published hydrogen is from the nearest new one."""
    new, old = (s.atoms.frac[s.atoms.numbers == 1] for s in (done, published))
    apart = old[:, None] - new
    return np.linalg.norm((apart - apart.round()) @ done.lattice, axis=2).min(axis=1)


def from_g2(name):
    return molecule(*((atom.symbol, *atom.position) for atom in g2[name]))


def test_mof_5_gets_its_hydrogens_back_and_keeps_its_group():
    done, added = add(stripped(MOF_5))
    assert (added, len(done.sites), done.operations) == (96, 7, MOF_5.operations)
    assert misses(done, MOF_5).max() < 0.17  # They were published at 0.93 Å.
    assert misses(add(stripped(MOF_5), 0.93)[0], MOF_5).max() < 0.01
    assert add(_edits.supercell(stripped(MOF_5), (2, 1, 1), Limits()))[1] == 192


@pytest.mark.skipif("CRYSTAL_TEST_CIFS" not in os.environ, reason="needs a folder of real CIFs")
def test_real_files_get_back_what_they_had():
    for path in sorted(Path(os.environ["CRYSTAL_TEST_CIFS"]).glob("*.cif")):
        s = _formats.read(path.read_bytes(), None, path.name, Limits())
        done, added = add(stripped(s))
        assert (added, done.operations) == ((s.atoms.numbers == 1).sum(), s.operations), path.name
        assert not added or misses(done, s).max() < 0.25


@pytest.mark.parametrize("s", [MOF_5, SALT, DIAMOND, QUARTZ, crystal("P 1", 5)])
def test_complete_crystals_get_none(s):
    assert add(s) == (s, 0)


@pytest.mark.parametrize("name", MOLECULES)
def test_molecules_get_their_formula_back(name):
    whole = from_g2(name)
    hydrogens = int((whole.atoms.numbers == 1).sum())
    assert add(whole)[1] == 0
    assert add(stripped(whole))[1] == hydrogens
    if hydrogens:
        last = int(np.flatnonzero(whole.atoms.numbers == 1)[-1])
        assert add(replace(whole, sites=whole.sites[:last] + whole.sites[last + 1 :]))[1] == 1


@pytest.mark.parametrize("name", ["C6H6", "C4H4NH", "C3H8", "isobutane", "butadiene", "CH3CH2OH", "HCOOH"])
def test_places_are_those_of_the_real_molecule(name):
    whole = from_g2(name)
    assert misses(add(stripped(whole))[0], whole).max() < 0.2


@pytest.mark.parametrize(("name", "across"), [("C2H6", 2.5), ("C2H4", 2.45)])
def test_the_second_group_follows_the_first(name, across):
    """Ethane is staggered and ethene flat."""
    done, _ = add(stripped(from_g2(name)))
    near = _neighbours.pairs(done, 2.7, Limits())
    distances = near.distance[(near.i >= 2) & (near.distance > 2)]
    assert len(distances) == len(done.sites) * 2 - 10
    assert distances == pytest.approx(across, abs=0.05)


@pytest.mark.parametrize(
    ("atoms", "count"),
    [
        ([("C", 0, 0, 0), ("O", 0.6, 1.11, 0), ("O", 0.6, -1.11, 0), ("C", -1.52, 0, 0)], 3),  # Acetate.
        ([("C", 0, 0, 0), ("O", 1.3, 0, 0), ("O", -0.65, 1.126, 0), ("O", -0.65, -1.126, 0)], 0),
        ([("Zn", 0, 0, 0), ("O", 2, 0, 0)], 0),
        ([("Fe", 0, 0, 0), ("C", 1.8, 0, 0), ("O", 2.95, 0, 0)], 0),
        ([("Cu", 0, 0, 0), ("N", 2, 0, 0), ("C", 2.5, 1.39, 0)], 5),  # Bound methylamine.
        (
            [
                ("Fe", 0, 0, 1.65),
                *(("C", 1.21 * np.cos(t), 1.21 * np.sin(t), 0) for t in np.arange(5) * 1.2566),
            ],
            5,
        ),
    ],
)
def test_anions_and_ligands(atoms, count):
    assert add(molecule(*atoms))[1] == count


def test_a_chain_through_the_cell():
    polyethylene = crystal("P 1", (2.54, 8, 8, 90, 90, 90), ("C", 0, 0, 0), ("C", 0.5, 0.107, 0))
    assert add(polyethylene)[1] == 4


@pytest.mark.parametrize(
    ("group", "sites", "count"),
    [
        ("P -1", [("C", 0.05, 0.04, 0.04)], 6),
        ("P -3 m 1", [("C", 0, 0, 0.077)], 6),
        ("P 1 m 1", [("C", 0.1, 0, 0.1), ("O", 0.2, 0, 0.2)], 4),
        ("P m m 2", [("O", 0, 0, 0.3)], 2),
        ("P 1 2 1", [("O", 0, 0.3, 0)], 2),
        ("P -4 3 m", [("C", 0, 0, 0)], 4),
    ],
)
def test_groups_that_turn_take_the_symmetry_of_their_site(group, sites, count):
    s = crystal(group, (10, 10, 10, 90, 90, 120 if "-3" in group else 90), *sites)
    done, added = add(s)
    assert (added, done.operations) == (count, s.operations)


def test_a_methyl_group_on_a_twofold_axis_gives_up_the_group_and_says_so():
    s, limits = crystal("P 1 2 1", 10, ("C", 0, 0, 0), ("Cl", 0, 0.178, 0)), Limits()
    done, added = _hydrogens.add(s, 1.09, limits)
    assert (added, done.operations) == ({"C": {"C1": 3}}, ("x,y,z",))
    assert "P1" in limits.warnings[0]
    assert add(s)[0] == done


def test_a_hydroxyl_turns_to_an_acceptor():
    done, _ = add(molecule(("C", 0, 0, 0), ("O", 1.43, 0, 0), ("O", 2.36, -2.64, 0), ("Zn", 3, -4.5, 0)))
    near = _neighbours.pairs(done, 1.9, Limits())
    assert ((near.i == 2) & (done.atoms.numbers[near.j] == 1)).sum() == 1


def test_a_blocked_place_is_reported():
    benzene, limits = stripped(from_g2("C6H6")), Limits()
    blocker = benzene.sites[0]._replace(label="He", element="He", frac=tuple(2 * benzene.atoms.frac[0]))
    assert (
        _hydrogens.add(replace(benzene, sites=(*benzene.sites, blocker)), 1.09, limits)[1]["C"].total() == 5
    )
    assert "no room for hydrogens on C1;" in limits.warnings[0]


def test_a_shared_site_gets_one_set_with_its_occupancy():
    done, added = add(crystal("P 1", 10, ("N", 0, 0, 0, 0.3), ("O", 0, 0, 0, 0.7)))
    assert [site.occupancy for site in done.sites[2:]] == [0.7] * added == [0.7, 0.7]


@pytest.mark.parametrize("seed", range(8))
def test_nonsense_still_ends_without_overlaps(seed):
    random = np.random.default_rng(seed)
    group = ("P 1", "P -1", "P 1 21/c 1", "P m m 2")[seed % 4]
    s = crystal(group, 8, *((element, *random.integers(0, 16, 3) / 16) for element in "CCCCCNNOO"))
    done, added = add(s)
    near = _neighbours.pairs(done, 1.095, Limits())
    assert (near.j >= len(s.atoms.frac)).sum() >= added > 0


def test_the_distance_is_kept_and_must_make_a_bond():
    done, _ = add(molecule(("C", 0, 0, 0)), 0.96)
    assert _bonds.find(done, Limits()).distance == pytest.approx([0.96] * 4, abs=1e-5)


def test_too_many_atoms_are_refused(monkeypatch):
    lower(monkeypatch, _limits.ATOMS, 100, 400)
    with pytest.raises(XtalError, match="424 atoms"):
        add(stripped(MOF_5))
