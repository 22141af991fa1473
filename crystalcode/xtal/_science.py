"""The verbs that are functions of a structure. Each imports its own module, so none pays for another's."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from crystalcode.xtal._limits import Limits
from crystalcode.xtal._parameters import Json

if TYPE_CHECKING:
    from crystalcode.xtal._document import Document
    from crystalcode.xtal._structure import Structure


class Edit(NamedTuple):
    structure: Structure
    description: str
    optimization: Json | None = None


def _info(document: Document, limits: Limits) -> Json:
    from crystalcode.xtal._diagnostics import report
    from crystalcode.xtal._inspection import inspect

    inspection = inspect(document.structure, document.name, limits)
    # The long list comes last, where a client that cuts an answer loses least.
    return {"diagnostics": report(document.structure, limits), "inspection": inspection}


def _diagnose(document: Document, limits: Limits) -> Json:
    from crystalcode.xtal._diagnostics import report

    return {"report": report(document.structure, limits)}


def _symmetry(document: Document, limits: Limits, symprec: float) -> Json:
    from crystalcode.xtal._symmetry import find

    return {"symmetry": find(document.structure, symprec, limits)}


def _list_bonds(document: Document, limits: Limits) -> Json:
    from crystalcode.xtal._bonds import listed

    return {"n_atoms": len(document.structure.atoms.frac), "bonds": listed(document.structure, limits)}


def _rings(document: Document, limits: Limits, max_size: int) -> Json:
    from crystalcode.xtal._rings import count

    return {"max_size": max_size, **count(document.structure, max_size, limits)}


def _pxrd(
    document: Document,
    limits: Limits,
    radiation: str,
    two_theta_min: float,
    two_theta_max: float,
    fwhm: float,
) -> Json:
    from crystalcode.xtal._pxrd import pattern

    found = pattern(document.structure, radiation, two_theta_min, two_theta_max, fwhm, limits)
    return {"radiation": radiation, **found}


def _porosity(document: Document, limits: Limits, spacing: float, probe_radius: float) -> Json:
    from crystalcode.xtal._porosity import measure

    return {"porosity": measure(document.structure, spacing, probe_radius, limits)}


def _uff_energy(document: Document, limits: Limits) -> Json:
    from crystalcode.xtal._uff import energy

    return energy(document.structure, limits)


def _supercell(s: Structure, limits: Limits, repeats: tuple[int, int, int]) -> Edit:
    from crystalcode.xtal._edits import supercell

    return Edit(supercell(s, repeats, limits), "Make a {}x{}x{} supercell".format(*repeats))


def _wrap(s: Structure, limits: Limits) -> Edit:
    from crystalcode.xtal._edits import wrap

    return Edit(wrap(s), "Wrap the sites into the cell")


def _hydrogens(s: Structure, limits: Limits, distance: float) -> Edit:
    from crystalcode.xtal._hydrogens import add

    made, count = add(s, distance, limits)
    return Edit(made, f"Add {count} hydrogen{'s' * (count != 1)} at {distance:g} Å")


def _optimize(s: Structure, limits: Limits, max_steps: int, algorithm: str) -> Edit:
    from crystalcode.xtal._uff import optimize

    made, facts = optimize(s, max_steps, algorithm, limits)
    outcome = "converged" if facts["converged"] else "not converged"
    return Edit(made, f"Optimize under UFF with {algorithm}: {outcome} at step {facts['steps']}", facts)


QUESTIONS: dict[str, Callable[..., Json]] = {
    "info": _info,
    "diagnostics": _diagnose,
    "symmetry": _symmetry,
    "bonds": _list_bonds,
    "rings": _rings,
    "pxrd": _pxrd,
    "porosity": _porosity,
    "uff_energy": _uff_energy,
    "history": lambda document, limits: document.history(applied=False),
    "changes": lambda document, limits: {"bursts": document.bursts()},
}
EDITS: dict[str, Callable[..., Edit]] = {
    "supercell": _supercell,
    "wrap": _wrap,
    "hydrogens": _hydrogens,
    "optimize": _optimize,
}
