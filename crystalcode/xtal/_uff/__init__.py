"""The Universal Force Field for crystals: Rappé et al., J. Am. Chem. Soc. 114, 10024 (1992).

`_net` holds the bonds, `_orders` and `_types` read chemistry from the geometry, `_terms` makes the
constants, `_bonded` and `_van_der_waals` evaluate them, and `_calculator` and `_relax` join them to ase.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from ase.units import GPa

from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._structure import Structure
from crystalcode.xtal._uff._calculator import attached


def _plain(value: Any) -> Any:
    return (np.round(value, 6) + 0.0).tolist()  # Adding zero clears the sign of -0.0.


def energy(s: Structure, limits: Limits) -> dict[str, Any]:
    """The energy, largest force and stress. Stress is positive under tension, in the axes of `s.lattice`."""
    atoms = attached(s, limits)
    return {
        "energy_ev": _plain(atoms.get_potential_energy()),
        "n_atoms": len(atoms),
        "max_force_ev_per_angstrom": _plain(np.linalg.norm(atoms.get_forces(), axis=1).max()),
        "stress_gpa": _plain(atoms.get_stress(voigt=False) / GPa),
    }


def _keeps_its_energy(s: Structure, expected: float, limits: Limits) -> bool:
    try:
        found = attached(s, limits.quiet()).get_potential_energy()
    except XtalError:
        return False
    return bool(abs(found - expected) < 1e-4 + 1e-7 * abs(expected))


def optimize(
    s: Structure, max_steps: int, algorithm: str, limits: Limits
) -> tuple[Structure, dict[str, Any]]:
    from crystalcode.xtal._uff._relax import CONVERGED, relax

    relaxed = relax(s, max_steps, algorithm, limits)
    if not _keeps_its_energy(relaxed.structure, relaxed.energy, limits):
        limits.warnings.append(
            "The new geometry implies other bonds or atom types than the old, whose energy this is. "
            "`uff_energy` will differ; check `bonds`, and optimise again if they are right."
        )
    return relaxed.structure, {
        "energy_ev": _plain(relaxed.energy),
        "converged": relaxed.largest_force < CONVERGED,
        "steps": relaxed.steps,
        "max_force_ev_per_angstrom": _plain(relaxed.largest_force),
    }
