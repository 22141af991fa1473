"""What looks wrong with a structure: at most one finding for each code, always in the same order."""

from __future__ import annotations

from collections.abc import Iterator
from math import fsum
from typing import Any

import numpy as np

from crystalcode.base.wording import counted
from crystalcode.xtal import _bonds, _neighbours, _symmetry, _valence
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._structure import FULL_OCCUPANCY, Flags, Structure

SEVERITIES = ("error", "warning", "info")
# Each code's severity, and the verb that it suggests, in the order of a report.
CODES = {
    "empty_structure": ("error", None),
    "overlapping_atoms": ("error", "resolve_disorder"),
    "charge_imbalance": ("warning", "info"),
    "dangling_atoms": ("warning", "bonds"),
    "unusual_coordination": ("warning", "bonds"),
    "missing_hydrogens": ("info", "hydrogens"),
    "no_symmetry": ("info", "symmetry"),
    "partial_occupancy": ("info", "resolve_disorder"),
    "symmetry_failed": ("info", None),
}
_SYMPREC = 1e-3
_MOST_BONDS = 12
_FULL_SITE = 1.0101  # Published occupancies are rounded: 0.34 + 0.34 + 0.33.

Finding = tuple[str, str, list[int]]  # The code, the message and the atoms.


def report(s: Structure, limits: Limits) -> dict[str, Any]:
    raised = {code: {"message": text, "atoms": atoms} for code, text, atoms in _findings(s, limits)}
    findings = [
        {"code": code, "severity": severity, **raised[code], "suggestion": suggestion}
        for code, (severity, suggestion) in CODES.items()
        if code in raised
    ]
    counts = {severity: sum(found["severity"] == severity for found in findings) for severity in SEVERITIES}
    return {"n_atoms": len(s.atoms.frac), "diagnostics": findings, "counts": counts}


def _findings(s: Structure, limits: Limits) -> Iterator[Finding]:
    if not s.sites:
        yield "empty_structure", "The structure has no atoms.", []
        return
    atoms = s.atoms
    near = _neighbours.pairs(s, _valence.reach(s), limits)
    around = _valence.Surroundings(s, near)
    bonds = _bonds.select(s, near).both_ways()
    bonded = np.bincount(bonds.i, minlength=len(atoms.frac)) > 0
    places = np.bincount(bonds.i[around.principal[bonds.j]], minlength=len(atoms.frac))
    lacking = np.isin(atoms.sites, atoms.sites[list(around.lacking())])
    for code, flagged, what in (
        ("overlapping_atoms", _overlapping(s, near), f"within {_bonds.SHORTEST} Å of another"),
        ("dangling_atoms", ~bonded & ~_bonds.is_metal(atoms.numbers), "of a non-metal with no bond"),
        ("unusual_coordination", places > _MOST_BONDS, f"with more than {_MOST_BONDS} bonds"),
        ("missing_hydrogens", bonded & lacking, "short of hydrogens, to judge by bond lengths and angles"),
        ("partial_occupancy", atoms.occupancies < FULL_OCCUPANCY, "with partial occupancy"),
    ):
        if indices := np.flatnonzero(flagged).tolist():
            yield code, f"{counted(len(indices), 'atom')} {what}: {s.labels_of(flagged)}.", indices

    charge = fsum(np.array([site.charge for site in s.sites])[atoms.sites] * atoms.occupancies)
    if abs(charge) > 1e-6:
        yield "charge_imbalance", f"The stored charges add up to {charge:+.6g} e for the cell.", []
    try:
        if _symmetry.number(s, _SYMPREC) == 1 and len(atoms.frac) > 3:
            yield "no_symmetry", f"Only P1 was found within {_SYMPREC} Å; a larger symprec may find more.", []
    except XtalError as error:
        yield "symmetry_failed", error.message, []


def _overlapping(s: Structure, near: _neighbours.Pairs) -> Flags:
    """Atoms in one place are alternatives, as long as together they no more than fill it."""
    close, occupancies = _bonds.coincident(near).both_ways(), s.atoms.occupancies
    others = np.bincount(close.i, occupancies[close.j], len(occupancies))
    overfull = occupancies + others > _FULL_SITE
    flagged = np.zeros(len(occupancies), bool)
    flagged[close.i[overfull[close.i] | overfull[close.j]]] = True
    return flagged
