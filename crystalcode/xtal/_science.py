"""The verbs that are functions of a structure. Only those that need UFF pay for importing its part of ase."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from crystalcode.base.wording import counted
from crystalcode.xtal import _bonds, _cleaning, _edits, _hydrogens, _porosity, _pxrd, _rings, _summary
from crystalcode.xtal._diagnostics import report
from crystalcode.xtal._document import Edit
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._parameters import Json
from crystalcode.xtal._structure import Structure, rounded
from crystalcode.xtal._symmetry import find as find_symmetry

_DIGITS = 6


def info(s: Structure, name: str, limits: Limits) -> Json:
    bonds, summary = _bonds.find(s, limits), _summary.summary(s, name)
    degrees = np.bincount(np.concatenate([bonds.i, bonds.j]), minlength=len(s.atoms.frac))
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
        for index, (site, degree) in enumerate(zip(s.sites, degrees[s.firsts].tolist(), strict=True))
    ]
    cell = [rounded(x, _DIGITS) for x in s.cell]
    inspection = {
        "summary": summary,
        "cell": {"lengths": cell[:3], "angles": cell[3:], "volume": summary["volume"]},
        "n_p1_atoms": len(s.atoms.frac),
        "n_bonds": len(bonds.i),
        "composition": _summary.composition(s),
        "sites": sites,
    }
    # The long list comes last, where a client that cuts an answer loses least.
    return {"diagnostics": report(s, limits), "inspection": inspection}


def _measure_pores(s: Structure, limits: Limits, spacing: float, probe_radius: float) -> Json:
    measured = _porosity.measure(s, spacing, probe_radius, limits)
    limits.warnings += _cleaning.leftovers(s, limits)
    return {"porosity": measured}


def _uff_energy(s: Structure, limits: Limits) -> Json:
    from crystalcode.xtal._uff import energy

    return energy(s, limits)


def _supercell(s: Structure, limits: Limits, repeats: tuple[int, int, int]) -> Edit:
    return Edit(_edits.supercell(s, repeats, limits), "Make a {}x{}x{} supercell".format(*repeats))


def _add_hydrogens(s: Structure, limits: Limits, distance: float | None) -> Edit:
    made, _ = _hydrogens.add(s, distance, limits)
    added = counted(made.n_atoms - s.n_atoms, "hydrogen")
    return Edit(made, f"Add {added}" + (f" at {distance:g} Å" if distance else ""))


def _optimize(s: Structure, limits: Limits, max_steps: int, algorithm: str, hold_nodes: bool) -> Edit:
    from crystalcode.xtal._uff import optimize

    made, facts = optimize(s, max_steps, algorithm, limits, hold_nodes)
    outcome = "converged" if facts["converged"] else "not converged"
    return Edit(made, f"Optimize under UFF with {algorithm}: {outcome} at step {facts['steps']}", facts)


# Each takes the structure, and by name `limits` and the verb's parameters.
QUESTIONS: dict[str, Callable[..., Json]] = {
    "diagnostics": lambda s, limits: {"report": report(s, limits)},
    "symmetry": lambda s, limits, symprec: {"symmetry": find_symmetry(s, symprec, limits)},
    "bonds": lambda s, limits: {"n_atoms": s.n_atoms, "bonds": _bonds.listed(s, limits)},
    "rings": _rings.count,
    "pxrd": _pxrd.pattern,
    "porosity": _measure_pores,
    "uff_energy": _uff_energy,
}
EDITS: dict[str, Callable[..., Edit]] = {
    "supercell": _supercell,
    "wrap": lambda s, limits: Edit(_edits.wrap(s), "Wrap the sites into the cell"),
    "hydrogens": _add_hydrogens,
    "delete_atoms": _cleaning.delete_atoms,
    "remove_solvent": _cleaning.remove_solvent,
    "resolve_disorder": _cleaning.resolve_disorder,
    "prepare": _cleaning.prepare,
    "optimize": _optimize,
}
