"""Porosity against analytic spheres, Zeo++ and a brute-force search."""

import itertools
import json
import math
import re

import numpy as np
import pytest

from crystalcode.xtal import _limits, _porosity
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._structure import Site, Structure
from tests.xtal.crystals import DIAMOND, MOF_5, QUARTZ, crystal, lower, molecule

RADII = {"H": 1.2, "C": 1.7, "O": 1.52, "K": 2.75}


def measure(s, spacing=0.4, probe=1.2):
    return _porosity.measure(s, spacing, probe, Limits())


def recast(s, matrix):
    """The same crystal in a cell whose vectors are whole sums of the old ones."""
    lattice = np.array(matrix) @ s.lattice
    lengths = np.linalg.norm(lattice, axis=1)
    cosines = lattice @ lattice.T / np.outer(lengths, lengths)
    angles = np.degrees(np.arccos([cosines[1, 2], cosines[0, 2], cosines[0, 1]]))
    sites = {
        Site("X", str(element), tuple(((frac + shift) @ np.linalg.inv(matrix)).round(9) % 1))
        for frac, element in zip(s.atoms.frac, s.atoms.elements, strict=True)
        for shift in itertools.product(range(2), repeat=3)
    }
    return Structure((*lengths, *angles), tuple(sorted(sites)))


def test_mof_5_agrees_with_zeo_plus_plus():
    found = measure(MOF_5)
    assert found["accessible_fraction"] == pytest.approx(0.539, rel=0.01)
    assert found["surface_area"] == pytest.approx(3900, rel=0.01)
    assert found["largest_included_diameter"] == pytest.approx(15.07, rel=0.002)
    assert found["accessible_volume"] == pytest.approx(found["accessible_fraction"] * 25.832**3, rel=1e-4)


@pytest.mark.parametrize(("box", "probe"), [(10, 1.2), (10, 0), (24, 3)])
def test_one_atom_in_a_box_is_a_sphere(box, probe):
    found = measure(crystal("P 1", box, ("C", 0.13, 0.98, 0.41)), box / 50, probe)
    radius = 1.7 + probe
    assert box**3 - found["accessible_volume"] == pytest.approx(4 / 3 * math.pi * radius**3, rel=0.01)
    assert found["surface_area"] == pytest.approx(4 * math.pi * radius**2, abs=0.01)
    assert found["largest_included_diameter"] == pytest.approx(box * math.sqrt(3) - 3.4, abs=0.002)


def test_two_unequal_spheres_lose_their_caps():
    big, small, apart = 2.75 + 1.2, 1.2 + 1.2, 3
    plane = (apart**2 + big**2 - small**2) / (2 * apart)
    area = math.tau * (big * (big + plane) + small * (small + apart - plane))
    found = measure(molecule(("K", 0, 0, 0), ("H", 1, 2, 2), box=15), 1)
    assert found["surface_area"] == pytest.approx(area, rel=0.01)


def test_an_atom_is_cut_by_its_own_images():
    found = measure(crystal("P 1", (2, 12, 12, 90, 90, 90), ("C", 0, 0, 0)), 0.2)
    assert found["surface_area"] == pytest.approx(math.tau * 2.9 * 2, rel=0.03)  # 170 points are left.
    assert found["cell_volume"] - found["accessible_volume"] == pytest.approx(
        math.pi * (2 * 2.9**2 - 2 / 3), rel=0.01
    )


@pytest.mark.parametrize(
    "cell", [(9, 10, 11, 50, 60, 100), (2.5, 3, 40, 80, 95, 115), (20, 21, 6, 90, 90, 165)], ids=str
)
def test_the_grid_agrees_with_brute_force(cell):
    s = crystal("P 1", cell, ("K", 0.1, 0.2, 0.3), ("H", 0.9, 0.5, 0.45), ("O", 0.4, 0.95, 0.05))
    axes = [(np.arange(n) + 0.5) / n for n in (math.ceil(length / 1.1) for length in cell[:3])]
    points = np.array(list(itertools.product(*axes))) @ s.lattice
    shifts = np.array(list(itertools.product(range(-3, 4), repeat=3)))
    room = np.min(
        [
            np.linalg.norm(points[:, None] - (site.frac + shifts) @ s.lattice, axis=2).min(axis=1)
            - RADII[site.element]
            for site in s.sites
        ],
        axis=0,
    )
    found = measure(s, 1.1)
    assert found["accessible_fraction"] == pytest.approx((room >= 1.2).mean(), abs=1e-5)
    assert 2 * room.max() - 0.001 <= found["largest_included_diameter"] < 2 * room.max() + 2


@pytest.mark.parametrize(
    "matrix", [[[2, 0, 0], [0, 2, 0], [0, 0, 1]], [[1, 0, 0], [5, 1, 0], [-2, 1, 1]]], ids=["super", "skewed"]
)
def test_the_choice_of_cell_changes_nothing(matrix):
    other = recast(QUARTZ, matrix)
    first, second = measure(QUARTZ, 0.2, 0.1), measure(other, 0.2 if matrix[0][0] == 2 else 0.35, 0.1)
    assert second["accessible_fraction"] == pytest.approx(first["accessible_fraction"], rel=0.02)
    assert second["surface_area"] / other.volume == pytest.approx(
        first["surface_area"] / QUARTZ.volume, rel=0.03
    )
    assert second["largest_included_diameter"] == pytest.approx(first["largest_included_diameter"], abs=0.01)


def test_a_supercell_on_the_same_grid_has_exactly_the_same_fraction():
    s = crystal("P 1", (6, 8, 10, 80, 100, 70), ("C", 0.1, 0.2, 0.3), ("O", 0.3, 0.2, 0.35))
    first, second = measure(s), measure(recast(s, 2 * np.eye(3)))
    assert 0 < first["accessible_fraction"] == second["accessible_fraction"]
    assert second["surface_area"] == pytest.approx(8 * first["surface_area"], abs=0.1)


@pytest.mark.parametrize("partner", ["C", "O"])
def test_a_shared_site_is_its_largest_sphere_once(partner):
    shared = crystal("P 1", 9, ("C", 0, 0.5, 0.5, 0.5), (partner, 1, 0.5, 0.5, 0.5))
    assert measure(shared) == measure(crystal("P 1", 9, ("C", 0, 0.5, 0.5)))


@pytest.mark.parametrize("element", ["Zr", "Og"])
def test_an_element_without_a_listed_radius_has_two_angstroms(element):
    found = measure(crystal("P 1", 8, (element, 0, 0, 0)), 1, 0)
    assert found["surface_area"] == pytest.approx(16 * math.pi, abs=0.01)


@pytest.mark.parametrize(("s", "probe"), [(DIAMOND, 1.2), (QUARTZ, 1e200)])
def test_no_room_gives_plain_zeros(s, probe):
    found = measure(s, probe=probe)
    assert (found["accessible_volume"], found["surface_area"]) == (0, 0)
    assert "-" not in json.dumps(found, allow_nan=False)
    assert {type(value) for value in found.values()} == {float}
    assert found == measure(s, probe=probe)


@pytest.mark.parametrize("spacing", [0.1, 1e-320])
def test_a_fine_grid_is_refused_first_with_a_spacing_that_fits(spacing, monkeypatch):
    monkeypatch.delattr(_porosity, "_Spheres")
    with pytest.raises(XtalError) as refusal:
        measure(MOF_5, spacing)
    assert refusal.value.code == "limit_exceeded"
    advised = float(re.search(r"spacing of ([\d.]+)", refusal.value.message)[1])
    assert math.ceil(25.832 / advised) ** 3 <= 4_000_000 < math.ceil(25.832 / (advised - 0.01)) ** 3


def test_too_many_images_are_refused(monkeypatch):
    lower(monkeypatch, _limits.PERIODIC_IMAGES, 10, 20)
    with pytest.raises(XtalError, match="periodic images"):
        measure(QUARTZ)


def test_an_empty_cell_is_refused():
    with pytest.raises(XtalError) as refusal:
        measure(crystal("P 1", 5))
    assert refusal.value.code == "invalid_input"
