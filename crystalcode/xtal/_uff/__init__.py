"""The Universal Force Field for crystals: Rappé et al., J. Am. Chem. Soc. 114, 10024 (1992).

`_net` holds the bonds, `_orders` and `_types` read chemistry from the geometry, `_terms` makes the
constants, `_bonded` and `_van_der_waals` evaluate them, and `_calculator` and `_relax` join them to ase.
`_node_damage` watches the metal nodes, which UFF describes worst.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from ase.units import GPa

from crystalcode.xtal._bonds import is_metal
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._structure import Structure
from crystalcode.xtal._uff._calculator import attached, check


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
    s: Structure, max_steps: int, algorithm: str, limits: Limits, hold_nodes: bool = True
) -> tuple[Structure, dict[str, Any]]:
    """Relaxes `s`. If that damages a metal node, it starts again with the node held where it was."""
    from crystalcode.xtal._uff._node_damage import Nodes
    from crystalcode.xtal._uff._relax import CONVERGED, relax

    check(s, limits.quiet())
    nodes = Nodes(s, limits)
    holdable, metal = nodes.holdable & hold_nodes, is_metal(s.atoms.numbers)
    held = holdable & nodes.crowded
    reasons = ["has no shape for more than six ligands"] * bool(held.any())
    relaxed = relax(s, max_steps, algorithm, run := limits.quiet(), held)
    damaged, change = nodes.damage(relaxed.structure)
    if (damaged & holdable).any():
        held |= damaged & holdable
        reasons.append(f"would take {change}")
        relaxed = relax(s, max_steps, algorithm, run := limits.quiet(), held)
        damaged, change = nodes.damage(relaxed.structure)
    limits.warnings += run.warnings
    if reasons:
        limits.warnings.append(
            f"Held {s.labels_of(held & metal)} and the atoms bound to them where they were, because UFF "
            f"{' and '.join(reasons)}. The largest force leaves them out. "
            "Set hold_nodes to false to free them."
        )
    if damaged.any():
        limits.warnings.append(
            f"UFF has torn, collapsed or bent the metal node at {s.labels_of(damaged & metal)}, taking "
            f"{change}. If the geometry before was measured, it is the better one: `undo` brings it back."
        )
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
        "n_held_atoms": int(held.sum()),
    }
