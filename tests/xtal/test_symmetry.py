from dataclasses import replace

import numpy as np
import pytest
import spglib

from crystalcode.xtal import _edits, _matching, _summary, _symmetry
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from tests.xtal.crystals import DIAMOND, MOF_5, QUARTZ, SALT, SILICON, crystal


def repeated(s, *repeats):
    return _edits.supercell(s, repeats, Limits())


def shaken(s, distance):
    steps = np.random.default_rng(0).uniform(-distance, distance, (len(s.sites), 3)) / s.cell[:3]
    sites = (site._replace(frac=tuple(site.frac + step)) for site, step in zip(s.sites, steps, strict=True))
    return replace(s, sites=tuple(sites))


def vacant(s):
    return replace(s, sites=s.sites[1:])


@pytest.mark.parametrize(
    ("s", "formula", "density", "number", "symbol", "pearson", "operations"),
    [
        (SALT, "Na Cl", 2.1618, 225, "F m -3 m", "cF8", 192),
        (DIAMOND, "C", 3.5162, 227, "F d -3 m", "cF8", 192),
        (SILICON, "Si", 2.3295, 227, "F d -3 m", "cF8", 192),
        (QUARTZ, "Si O2", 2.6491, 152, "P 31 2 1", "hP9", 6),
        (MOF_5, "Zn4 C24 H12 O13", 0.5934, 225, "F m -3 m", "cF424", 192),
    ],
)
def test_reference_structures(s, formula, density, number, symbol, pearson, operations):
    summary = _summary.summary(s, "x")
    assert (summary["formula"], summary["density"]) == (formula, pytest.approx(density, abs=2e-4))
    found = _symmetry.find(s, 1e-3, Limits())
    assert list(found.values())[:5] == [number, symbol, pearson, operations, int(pearson[2:])]


def test_each_atom_has_its_site_symmetry():
    found = _symmetry.find(QUARTZ, 1e-3, Limits())
    assert found["wyckoffs"] == ["a"] * 3 + ["c"] * 6
    assert found["site_symmetries"] == [".2."] * 3 + ["1"] * 6


def test_occupancy_tells_sites_apart():
    sites = [("Fe", 0, 0, 0, 0.5), ("Co", 0, 0, 0, 0.5), ("Co", 0.5, 0.5, 0.5, 0.5)]
    numbers = [
        _symmetry.number(crystal("P 1", 3, *sites, ("Fe", 0.5, 0.5, 0.5, n)), 1e-3) for n in (0.5, 0.4)
    ]
    assert numbers == [229, 221]


@pytest.mark.parametrize("s", [crystal("P 1", 5), crystal("P 1", 5, ("C", 0, 0, 0), ("C", 0, 0, 0))])
def test_no_atoms_or_coincident_ones_have_no_group(s):
    with pytest.raises(XtalError) as caught:
        _symmetry.number(s, 1e-3)
    assert caught.value.code == "symmetry"


@pytest.mark.parametrize(
    "s",
    [
        repeated(SALT, 3, 2, 2),
        repeated(QUARTZ, 2, 1, 3),
        vacant(repeated(DIAMOND, 2, 2, 2)),
        vacant(repeated(QUARTZ, 2, 2, 2)),
        shaken(repeated(QUARTZ, 2, 2, 2), 1e-4),
        shaken(repeated(SALT, 2, 2, 2), 0.05),
        crystal("I 41/a:2", (8, 8, 11, 90, 90, 90), ("Si", 0.11, 0.23, 0.37), ("Na", 0, 0, 0)),
        crystal("R -3 c:H", (4.76, 4.76, 13, 90, 90, 120), ("Al", 0, 0, 0.352), ("O", 0.306, 0, 0.25)),
    ],
)
def test_the_search_for_large_cells_agrees_with_spglib(s, monkeypatch):
    direct = _symmetry.find(s, 1e-3, Limits())
    monkeypatch.setattr(_symmetry, "_FEW_ATOMS", 0)
    # Letters depend on which of the equivalent origins is taken.
    assert _symmetry.find(s, 1e-3, Limits()) | {"wyckoffs": 0} == direct | {"wyckoffs": 0}


@pytest.mark.parametrize(
    ("change", "number"), [(lambda s: s, 225), (vacant, 221), (lambda s: shaken(s, 0.05), 1)]
)
def test_work_on_a_supercell_is_linear(change, number, monkeypatch):
    handed, looks = [], []
    dataset, nearest = spglib.get_symmetry_dataset, _matching.Matcher.nearest
    monkeypatch.setattr(
        spglib,
        "get_symmetry_dataset",
        lambda cell, **rest: handed.append(len(cell[1])) or dataset(cell, **rest),
    )
    monkeypatch.setattr(
        _matching.Matcher,
        "nearest",
        lambda self, frac, *rest: looks.append(len(frac)) or nearest(self, frac, *rest),
    )
    s = change(repeated(SALT, 10, 10, 10))
    assert _symmetry.number(s, 1e-3) == number
    assert max(handed) < 1000 and sum(looks) < 40 * len(s.sites)


def test_a_supercell_is_the_same_crystal_in_p1():
    s = repeated(QUARTZ, 2, 1, 3)
    before, after = _summary.summary(QUARTZ, ""), _summary.summary(s, "")
    assert (after["n_sites"], after["is_p1"], after["hall"]) == (54, True, "P 1")
    assert (after["density"], after["formula"]) == (before["density"], before["formula"])
    assert len({site.label for site in s.sites}) == 54 and _symmetry.number(s, 1e-3) == 152


@pytest.mark.parametrize("repeats", [(8, 8, 8), (10**6, 10**6, 10**6)])
def test_too_large_a_supercell_says_what_fits(repeats):
    with pytest.raises(XtalError, match=r"471 copies.*\[7, 7, 7\]") as caught:
        repeated(MOF_5, *repeats)
    assert caught.value.code == "limit_exceeded"


def test_wrap_brings_sites_home_and_keeps_the_group():
    s = crystal("P -1", 9, ("C", -0.25, 1.5, -1e-17))
    assert _edits.wrap(s) == crystal("P -1", 9, ("C", 0.75, 0.5, 0))
