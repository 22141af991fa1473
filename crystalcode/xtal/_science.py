"""The verbs that are functions of a structure. Only those that need spglib or ase pay for importing it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from crystalcode.base.wording import counted
from crystalcode.xtal import _bonds, _cleaning, _edits, _hydrogens, _porosity, _pxrd, _rings, _summary
from crystalcode.xtal._document import Document, Edit
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._parameters import Json
from crystalcode.xtal._structure import Structure, rounded

_DIGITS = 6


def _inspection(s: Structure, name: str, limits: Limits) -> Json:
    bonds, summary = _bonds.find(s, limits), _summary.summary(s, name)
    degrees = np.bincount(np.concatenate([bonds.i, bonds.j]), minlength=len(s.atoms.frac))
    firsts = np.searchsorted(s.atoms.sites, np.arange(len(s.sites)))
    sites = [
        {
            "index": index,
            "label": site.label,
            "element": site.element,
            "frac": [rounded(x, _DIGITS) for x in site.frac],
            "occupancy": rounded(site.occupancy, _DIGITS),
            "charge": rounded(site.charge, _DIGITS),
            "bonds": degree,
        }
        for index, (site, degree) in enumerate(zip(s.sites, degrees[firsts].tolist(), strict=True))
    ]
    cell = [rounded(x, _DIGITS) for x in s.cell]
    return {
        "summary": summary,
        "cell": {"lengths": cell[:3], "angles": cell[3:], "volume": summary["volume"]},
        "n_p1_atoms": len(s.atoms.frac),
        "n_bonds": len(bonds.i),
        "composition": _summary.composition(s),
        "sites": sites,
    }


def _info(document: Document, limits: Limits) -> Json:
    from crystalcode.xtal._diagnostics import report

    inspection = _inspection(document.structure, document.name, limits)
    # The long list comes last, where a client that cuts an answer loses least.
    return {"diagnostics": report(document.structure, limits), "inspection": inspection}


def _diagnose(document: Document, limits: Limits) -> Json:
    from crystalcode.xtal._diagnostics import report

    return {"report": report(document.structure, limits)}


def _symmetry(document: Document, limits: Limits, symprec: float | None) -> Json:
    from crystalcode.xtal._symmetry import find

    return {"symmetry": find(document.structure, symprec, limits)}


def _list_bonds(document: Document, limits: Limits) -> Json:
    return {"n_atoms": len(document.structure.atoms.frac), "bonds": _bonds.listed(document.structure, limits)}


def _count_rings(document: Document, limits: Limits, max_size: int) -> Json:
    return {"max_size": max_size, **_rings.count(document.structure, max_size, limits)}


def _pattern(document: Document, limits: Limits, radiation: str, **given: Any) -> Json:
    return {"radiation": radiation, **_pxrd.pattern(document.structure, radiation, **given, limits=limits)}


def _measure_pores(document: Document, limits: Limits, spacing: float, probe_radius: float) -> Json:
    measured = _porosity.measure(document.structure, spacing, probe_radius, limits)
    limits.warnings += _cleaning.leftovers(document.structure, limits)
    return {"porosity": measured}


def _uff_energy(document: Document, limits: Limits) -> Json:
    from crystalcode.xtal._uff import energy

    return energy(document.structure, limits)


def _supercell(s: Structure, limits: Limits, repeats: tuple[int, int, int]) -> Edit:
    return Edit(_edits.supercell(s, repeats, limits), "Make a {}x{}x{} supercell".format(*repeats))


def _wrap(s: Structure, limits: Limits) -> Edit:
    return Edit(_edits.wrap(s), "Wrap the sites into the cell")


def _add_hydrogens(s: Structure, limits: Limits, distance: float | None) -> Edit:
    made, _ = _hydrogens.add(s, distance, limits)
    added = counted(made.n_atoms - s.n_atoms, "hydrogen")
    return Edit(made, f"Add {added}" + (f" at {distance:g} Å" if distance else ""))


def _optimize(s: Structure, limits: Limits, max_steps: int, algorithm: str, hold_nodes: bool) -> Edit:
    from crystalcode.xtal._uff import optimize

    made, facts = optimize(s, max_steps, algorithm, limits, hold_nodes)
    outcome = "converged" if facts["converged"] else "not converged"
    return Edit(made, f"Optimize under UFF with {algorithm}: {outcome} at step {facts['steps']}", facts)


QUESTIONS: dict[str, Callable[..., Json]] = {
    "info": _info,
    "diagnostics": _diagnose,
    "symmetry": _symmetry,
    "bonds": _list_bonds,
    "rings": _count_rings,
    "pxrd": _pattern,
    "porosity": _measure_pores,
    "uff_energy": _uff_energy,
    "history": lambda document, limits: document.history(applied=False),
    "changes": lambda document, limits: {"bursts": document.bursts()},
}
EDITS: dict[str, Callable[..., Edit]] = {
    "supercell": _supercell,
    "wrap": _wrap,
    "hydrogens": _add_hydrogens,
    "delete_atoms": _cleaning.delete_atoms,
    "remove_solvent": _cleaning.remove_solvent,
    "resolve_disorder": _cleaning.resolve_disorder,
    "prepare": _cleaning.prepare,
    "optimize": _optimize,
}
