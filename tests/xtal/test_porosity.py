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
    assert found["pore_limiting_diameter"] == pytest.approx(7.94, abs=0.05)
    assert (found["channel_dimensionality"], found["n_channels"], found["n_pockets"]) == (3, 1, 0)
    assert found["reachable_volume_cm3_per_g"] == pytest.approx(0.907, rel=0.01)
    assert found["reachable_surface_area_m2_per_g"] == pytest.approx(3814, rel=0.01)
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
    for field in ("largest_included_diameter", "pore_limiting_diameter", "channel_dimensionality"):
        assert second[field] == pytest.approx(first[field], abs=0.002)


def test_a_supercell_on_the_same_grid_has_exactly_the_same_fraction():
    s = crystal("P 1", (6, 8, 10, 80, 100, 70), ("C", 0.1, 0.2, 0.3), ("O", 0.3, 0.2, 0.35))
    first, second = measure(s), measure(recast(s, 2 * np.eye(3)))
    assert 0 < first["accessible_fraction"] == second["accessible_fraction"]
    assert second["surface_area"] == pytest.approx(8 * first["surface_area"], abs=0.1)


@pytest.mark.parametrize("partner", ["C", "O"])
def test_a_shared_site_is_its_largest_sphere_once(partner):
    shared = crystal("P 1", 9, ("C", 0, 0.5, 0.5, 0.5), (partner, 1, 0.5, 0.5, 0.5))
    found = measure(shared)
    for field, value in measure(crystal("P 1", 9, ("C", 0, 0.5, 0.5))).items():
        assert found[field] == value or "per_g" in field or field == "density"


@pytest.mark.parametrize("element", ["Zr", "Og"])
def test_an_element_without_a_listed_radius_has_two_angstroms(element):
    found = measure(crystal("P 1", 8, (element, 0, 0, 0)), 1, 0)
    assert found["surface_area"] == pytest.approx(16 * math.pi, abs=0.01)


@pytest.mark.parametrize(("s", "probe"), [(DIAMOND, 1.2), (QUARTZ, 1e200)])
def test_no_room_gives_plain_zeros(s, probe):
    found = measure(s, probe=probe)
    assert (found["accessible_volume"], found["surface_area"]) == (0, 0)
    assert "-" not in json.dumps(found, allow_nan=False)
    assert {type(value) for value in found.values()} == {float, int}
    assert found == measure(s, probe=probe)


@pytest.mark.parametrize("spacing", [0.1, 1e-320])
def test_a_fine_grid_is_refused_first_with_a_spacing_that_fits(spacing, monkeypatch):
    monkeypatch.delattr(_porosity, "Spheres")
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


@pytest.mark.parametrize("matrix", [np.eye(3), [[1, 0, 0], [4, 1, 0], [-2, 3, 1]]], ids=["square", "skewed"])
@pytest.mark.parametrize(("sides", "wider", "narrower"), [((5, 6), 2, 3), ((5, 7), 1, 2), ((6, 7), 0, 1)])
def test_each_window_that_closes_takes_a_dimension(matrix, sides, wider, narrower):
    s = recast(crystal("P 1", (5, 6, 7, 90, 90, 90), ("C", 0, 0, 0)), matrix)
    window = math.hypot(*sides) / 2 - 1.7
    # No point of so coarse a grid lies in a gap of a thousandth of an ångström.
    for probe, dimensions in ((window + 0.001, wider), (window - 0.001, narrower)):
        found = measure(s, 1, probe)
        assert found["channel_dimensionality"] == dimensions
        assert (found["n_channels"], found["n_pockets"]) == ((1, 0) if dimensions else (0, 1))
        assert found["reachable_volume"] == (found["accessible_volume"] if dimensions else 0)
        assert found["reachable_surface_area"] == (found["surface_area"] if dimensions else 0)
        assert found["pore_limiting_diameter"] == pytest.approx(math.hypot(6, 7) - 3.4, abs=0.001)


@pytest.mark.parametrize("probe", [0, 1.2, 6])
def test_a_window_between_unequal_atoms_agrees_with_brute_force(probe):
    s = crystal("P 1", (9, 10, 3, 90, 90, 105), ("K", 0, 0, 0), ("H", 0.45, 0.1, 0), ("O", 0.2, 0.55, 0))
    # The channel along c is narrowest in the plane of the atoms.
    points = (np.indices((400, 400, 1)).reshape(3, -1).T / 400) @ s.lattice
    room = np.full(len(points), np.inf)
    for site, x, y in itertools.product(s.sites, (-1, 0, 1), (-1, 0, 1)):
        centre = np.add(site.frac, (x, y, 0)) @ s.lattice
        room = np.minimum(room, np.linalg.norm(points - centre, axis=1) - RADII[site.element])
    assert 0 <= measure(s, 2, probe)["pore_limiting_diameter"] - 2 * room.max() + 0.001 < 0.03


@pytest.mark.parametrize("corner", [0, 8.8], ids=["inside", "across the faces"])
def test_a_cage_is_accessible_but_not_reachable(corner):
    atoms = (("C", *place) for place in itertools.product((corner, corner + 4.4), repeat=3))
    found = measure(molecule(*atoms, box=11), 0.1, 1.6)
    cavity = measure(crystal("P 1", 4.4, ("C", 0, 0, 0)), 0.1, 1.6)  # The same hole, with no outside.
    assert (found["n_channels"], found["n_pockets"]) == (1, 1)
    assert cavity["accessible_volume"] > 1
    closed = found["accessible_volume"] - found["reachable_volume"]
    assert closed == pytest.approx(cavity["accessible_volume"], abs=0.002)
    closed = found["surface_area"] - found["reachable_surface_area"]
    assert closed == pytest.approx(cavity["surface_area"], abs=0.02)


def test_channels_that_cross_without_meeting_have_one_dimension():
    gaps = {(x, 0, 0) for x in range(4)} | {(2, y, 2) for y in range(4)}
    places = set(itertools.product(range(4), repeat=3)) - gaps
    found = measure(molecule(*(("C", *np.multiply(place, 2.5)) for place in places), box=10), probe=0.7)
    assert (found["channel_dimensionality"], found["n_channels"]) == (1, 2)


def test_a_solid_that_nothing_passes_has_no_limiting_diameter():
    assert measure(DIAMOND, probe=0)["pore_limiting_diameter"] == 0


def test_what_weighs_nothing_has_no_values_per_gram():
    assert measure(crystal("P 1", 8, ("C", 0, 0, 0, 0)))["surface_area_m2_per_g"] is None


def test_a_cell_too_long_for_the_arithmetic_is_refused():
    with pytest.raises(XtalError, match="too long"):
        measure(crystal("P 1", (1, 1, 1e6, 90, 90, 90), ("C", 0, 0, 0)), 1)
