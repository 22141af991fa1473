import math
import re

import gemmi
import numpy as np
import pytest

from crystalcode.xtal import _edits, _pxrd
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from tests.xtal.crystals import DIAMOND, MOF_5, QUARTZ, SALT, SILICON, crystal


def pattern(s, radiation="cu-ka", low=5, high=80, fwhm=0.1):
    return _pxrd.pattern(s, radiation, low, high, fwhm, Limits())


@pytest.mark.parametrize(
    ("s", "first", "second", "intensity"),
    [
        (SALT, 31.721, 45.473, 66),
        (DIAMOND, 43.970, 75.372, 38),
        (SILICON, 28.467, 47.345, 67),
        (QUARTZ, 26.664, 20.878, 20),
        (MOF_5, 6.844, 9.684, 21),
    ],
)
def test_reference_peaks(s, first, second, intensity):
    top = sorted(pattern(s)["reflections"], key=lambda peak: -peak[1])
    assert [top[0][0], top[1][0]] == pytest.approx([first, second], abs=1e-3)
    assert [top[0][1], top[1][1]] == pytest.approx([100, intensity], abs=1.5)


def test_a_triclinic_cell_agrees_with_gemmi():
    s = crystal("P 1", (7.1, 4.3, 5.9, 77, 101, 113), ("Pb", 0.1, 0.2, 0.3, 0.6), ("O", 0.7, 0.4, 0.9))
    small = gemmi.SmallStructure()
    small.cell = gemmi.UnitCell(*s.cell)
    for site in s.sites:
        made = gemmi.SmallStructure.Site()
        made.element, made.fract, made.occ = (
            gemmi.Element(site.element),
            gemmi.Fractional(*site.frac),
            site.occupancy,
        )
        small.add_site(made)
    calculator = gemmi.StructureFactorCalculatorX(small.cell)
    expected = []
    for hkl in gemmi.make_miller_array(small.cell, gemmi.SpaceGroup("P 1"), 1.54184).tolist():
        theta = math.asin(1.54184 / 2 / small.cell.calculate_d(hkl))
        weight = (1 + math.cos(2 * theta) ** 2) / (math.sin(theta) ** 2 * math.cos(theta))
        factor = calculator.calculate_sf_from_small_structure(small, hkl)
        expected.append((2 * math.degrees(theta), weight * abs(factor) ** 2))
    expected = np.array(sorted(expected))
    expected[:, 1] *= 100 / expected[:, 1].max()
    assert np.array(pattern(s, high=60)["reflections"]) == pytest.approx(expected, abs=2e-3)


def test_a_peak_has_its_width():
    points = pattern(SALT, low=30, high=34, fwhm=0.5)["points"]
    assert [point["two_theta"] for point in points[:2]] == [30, 30.02]
    assert sum(point["intensity"] > 50 for point in points) == 25


def test_a_long_pattern_is_thinned_but_keeps_its_range_and_top():
    answer = pattern(MOF_5, "mo-ka", 2, 80)
    assert len(answer["reflections"]) == 240 < answer["n_reflections"]
    assert len(answer["points"]) <= 2000 and answer["points"][-1]["two_theta"] > 79.9
    assert max(point["intensity"] for point in answer["points"]) == 100


def test_a_range_of_absences_is_flat():
    answer = pattern(DIAMOND, high=40)
    assert answer["reflections"] == [] and {point["intensity"] for point in answer["points"]} == {0}


@pytest.mark.parametrize("repeats", [(2, 1, 3), (12, 13, 14)])
def test_a_supercell_has_the_pattern_of_its_cell(repeats):
    peaks = pattern(_edits.supercell(QUARTZ, repeats, Limits()))["reflections"]
    assert np.array(peaks) == pytest.approx(np.array(pattern(QUARTZ)["reflections"]), abs=2e-3)


def test_a_huge_cell_is_refused_with_an_angle_that_fits():
    s = crystal("P 1", 500, ("C", 0, 0, 0))
    with pytest.raises(XtalError) as caught:
        pattern(s)
    assert caught.value.code == "limit_exceeded"
    assert pattern(s, high=int(re.search(r"two_theta_max of (\d+)", caught.value.message)[1]))["reflections"]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ((crystal("P 1", 5),), "invalid_input"),
        ((crystal("P 1", 5, ("Es", 0, 0, 0)),), "invalid_input"),
    ],
)
def test_what_has_no_pattern(arguments, code):
    with pytest.raises(XtalError) as caught:
        pattern(*arguments)
    assert caught.value.code == code
