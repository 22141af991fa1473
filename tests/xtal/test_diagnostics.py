"""The nine diagnostics."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from crystalcode.xtal import _diagnostics, _hydrogens, _symmetry
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from tests.xtal.crystals import DIAMOND, MOF_5, QUARTZ, SALT, crystal, molecule

TROUBLED = crystal(
    "P 1",
    (9, 10, 11, 80, 85, 95),
    ("C", 0, 0, 0),
    ("O", 0.16, 0, 0),
    ("Cl", 0.5, 0.4, 0.3, 0.5, -1),
    ("Fe", 0.2, 0.7, 0.6),
    ("Co", 0.2, 0.71, 0.6),
)


def findings(s):
    return {found["code"]: found for found in _diagnostics.report(s, Limits())["diagnostics"]}


@pytest.mark.parametrize("s", [SALT, DIAMOND, QUARTZ, MOF_5])
def test_sound_crystals_have_no_findings(s):
    assert findings(s) == {}


def test_empty_structure():
    assert _diagnostics.report(crystal("P 1", 5), Limits()) == {
        "n_atoms": 0,
        "diagnostics": [
            {
                "code": "empty_structure",
                "severity": "error",
                "message": "The structure has no atoms.",
                "atoms": [],
                "suggestion": None,
            }
        ],
        "counts": {"error": 1, "warning": 0, "info": 0},
    }


def test_findings_come_by_severity_and_then_by_code():
    report = _diagnostics.report(TROUBLED, Limits())
    assert [(f["severity"], f["code"], f["atoms"], f["suggestion"]) for f in report["diagnostics"]] == [
        ("error", "overlapping_atoms", [3, 4], "resolve_disorder"),
        ("warning", "charge_imbalance", [], "info"),
        ("warning", "dangling_atoms", [2], "bonds"),
        ("info", "missing_hydrogens", [0, 1], "hydrogens"),
        ("info", "no_symmetry", [], "symmetry"),
        ("info", "partial_occupancy", [2], "resolve_disorder"),
    ]
    assert report["counts"] == {"error": 1, "warning": 2, "info": 3}


def test_atoms_overlap_across_the_cell_edge():
    s = crystal("P 1", 10, ("Fe", 0.01, 0, 0), ("Co", 0.98, 0, 0), ("Ni", 0.051, 0, 0))
    assert findings(s)["overlapping_atoms"]["message"] == "2 atoms within 0.4 Å of another: Fe1, Co2."


@pytest.mark.parametrize(
    ("occupancies", "overlap"),
    [((0.9, 0.07), False), ((0.34, 0.34, 0.33), False), ((0.6, 0.6), True), ((0.5, 0.5, 0.5), True)],
)
def test_atoms_that_share_a_site_overlap_only_if_they_overfill_it(occupancies, overlap):
    sites = ((element, 0, 0, 0, part) for element, part in zip(("Fe", "Co", "Ni"), occupancies, strict=False))
    found = findings(crystal("I m -3 m", 2.87, *sites))
    assert ("overlapping_atoms" in found) == overlap
    assert len(found["partial_occupancy"]["atoms"]) == 2 * len(occupancies)


def test_charge_counts_multiplicity_and_occupancy():
    def salt(sodium):
        return crystal("F m -3 m", 5.64, ("Na", 0, 0, 0, sodium, 1), ("Cl", 0.5, 0.5, 0.5, 1, -1))

    assert findings(salt(1)) == {}
    assert "-0.4 e" in findings(salt(0.9))["charge_imbalance"]["message"]


def test_only_non_metals_dangle():
    assert findings(molecule(("Na", 0, 0, 0), ("O", 9, 0, 0))).keys() == {"dangling_atoms"}
    assert findings(crystal("F m -3 m", 3.6, ("Cu", 0, 0, 0))) == {}


def test_unusual_coordination_starts_at_thirteen_places():
    assert findings(crystal("F m -3 m", 2.3, ("C", 0, 0, 0))) == {}
    assert findings(crystal("I m -3 m", 1.7, ("C", 0, 0, 0)))["unusual_coordination"]["atoms"] == [0, 1]
    mixed = crystal("P m -3 m", 4.1, ("Cs", 0, 0, 0), ("Cl", 0.5, 0.5, 0.5, 0.5), ("Br", 0.5, 0.5, 0.5, 0.5))
    assert "unusual_coordination" not in findings(mixed)


def test_missing_hydrogens_is_cured_by_what_it_suggests():
    bare = replace(MOF_5, sites=MOF_5.sites[:-1])
    assert findings(bare)["missing_hydrogens"]["atoms"] == list(range(232, 328))
    assert findings(_hydrogens.add(bare, 1.09, Limits())[0]) == {}


def test_no_symmetry_needs_more_than_three_atoms():
    assert "no_symmetry" not in findings(replace(TROUBLED, sites=TROUBLED.sites[:3]))
    assert "no_symmetry" in findings(replace(TROUBLED, sites=TROUBLED.sites[:4]))


def test_a_failed_search_is_a_finding(monkeypatch):
    def fail(s, symprec):
        raise XtalError("symmetry", "The search failed.")

    monkeypatch.setattr(_symmetry, "number", fail)
    assert [(f["code"], f["severity"], f["message"]) for f in findings(SALT).values()] == [
        ("symmetry_failed", "info", "The search failed.")
    ]


def printed():
    return json.dumps(_diagnostics.report(TROUBLED, Limits()))


def test_another_process_gives_the_same_bytes():
    program = "from tests.xtal.test_diagnostics import *; print(printed())"
    other = subprocess.run(
        [sys.executable, "-c", program],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "PYTHONHASHSEED": "7"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert other.stdout == printed() + "\n"
