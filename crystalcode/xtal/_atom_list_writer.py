"""A structure as XYZ, POSCAR or PDB, with a warning of what the format drops."""

from __future__ import annotations

import io

import ase
import numpy as np
from ase.io import extxyz, proteindatabank, vasp

from crystalcode.xtal import _groups
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._structure import Structure

PDB_COORDINATES = (-999.9995, 9999.9995)  # Å. Eight columns hold what lies between these.
_PDB_GROUP_COLUMNS = 11


def _pdb_group(s: Structure) -> str | None:
    """The group as CRYST1 can name it. The cell tells hexagonal axes from rhombohedral ones."""
    group = _groups.tabulated(s.operations)
    if group is None:
        return None
    name: str = group.hm if group.ext in "HR" else group.xhm()
    return name if len(name) <= _PDB_GROUP_COLUMNS else None


def write(s: Structure, format: str, limits: Limits) -> str:
    if not s.sites:
        raise XtalError(
            "invalid_input", f"{format.upper()} cannot hold a cell without atoms. Save it as CIF."
        )
    # PDB's three decimals would break the symmetry of a whole cell, so it keeps its group where it can.
    group = _pdb_group(s) if format == "pdb" else None
    listed = Structure(s.cell, s.sites).atoms if group else s.atoms
    frac = s.places() if len(listed.frac) == len(s.sites) else listed.frac
    atoms = ase.Atoms(numbers=listed.numbers, scaled_positions=frac, cell=s.lattice.round(12) + 0.0, pbc=True)
    charges = np.array([site.charge for site in s.sites], float)[listed.sites]
    partial = bool((listed.occupancies != 1).any())
    if partial:
        atoms.set_array("occupancy", listed.occupancies)
    lost = {
        "the symmetry operations (every atom of the cell is listed)": len(s.operations) > 1 and not group,
        "deuterium (written as H)": "D" in listed.elements,
        "occupancies (every atom is written whole)": partial and format == "poscar",
        "charges": charges.any() and format in ("poscar", "pdb"),
        "digits beyond 0.001 Å and 0.01 of occupancy": format == "pdb",
    }
    if names := [name for name, applies in lost.items() if applies]:
        limits.warnings.append(f"{format.upper()} does not keep {'; '.join(names)}. CIF does.")
    out = io.StringIO()
    if format == "poscar":
        # VASP wants each element in one run.
        _, firsts, kinds = np.unique(listed.numbers, return_index=True, return_inverse=True)
        vasp.write_vasp(out, atoms[np.argsort(firsts[kinds], kind="stable")], direct=True)
        formula, rest = out.getvalue().split("\n", 1)
        return f"{s.title or formula}\n{rest}"
    if format == "pdb":
        lowest, highest = PDB_COORDINATES
        if atoms.positions.min() <= lowest or max(atoms.positions.max(), *s.cell[:3]) >= highest:
            raise XtalError(
                "invalid_input", "The coordinates are too large for PDB's columns. Save it as CIF."
            )
        if group and len(s.operations) > 1:
            limits.warnings.append(
                f"The PDB file lists the asymmetric unit of {group}. For a program that ignores the group, "
                "make a [1, 1, 1] supercell first."
            )
        proteindatabank.write_proteindatabank(out, atoms)
        crystal, rest = out.getvalue().split("\n", 1)
        title = f"TITLE     {s.title[:70]}\n" if s.title else ""
        return f"{title}{crystal[:54]} {group or 'P 1'}\n{rest}"
    if charges.any():
        atoms.set_initial_charges(charges)
    if s.title:
        atoms.info["title"] = s.title.replace("\\", "/")
    extxyz.write_xyz(out, atoms)
    return out.getvalue()
