"""A structure as XYZ, POSCAR or PDB, with a warning of what the format drops."""

from __future__ import annotations

import io
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby

import ase
import numpy as np
from ase.constraints import FixAtoms, FixCartesian
from ase.io import extxyz, proteindatabank

from crystalcode.xtal import _displacements, _groups
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._structure import FULL_OCCUPANCY, IDENTITY, Flags, Site, Species, Structure, rounded

PDB_COORDINATES = (-999.9995, 9999.9995)  # Å. Eight columns hold what lies between these.
_PDB_B_FACTORS = (-99.99, 999.99)
_PDB_GROUP_COLUMNS = 11


def _pdb_group(s: Structure) -> str | None:
    """The group as CRYST1 can name it. The cell tells hexagonal axes from rhombohedral ones."""
    group = _groups.tabulated(s.operations)
    if group is None:
        return None
    name: str = group.hm if group.ext in "HR" else group.xhm()
    return name if len(name) <= _PDB_GROUP_COLUMNS else None


def _atoms(s: Structure) -> ase.Atoms:
    positions = (s.places() @ s.lattice).round(8) + 0.0
    atoms = ase.Atoms(s.atoms.numbers, positions, cell=s.lattice.round(12) + 0.0, pbc=s.periodic)
    if (s.atoms.occupancies != 1).any():
        atoms.set_array("occupancy", s.atoms.occupancies)
    return atoms


def _held(s: Structure, cartesian: bool, limits: Limits) -> Flags:
    """The frozen flags for the Cartesian axes or the cell's. An axis is free if a move along it is."""
    own, axes = s.frozen(), np.linalg.inv(s.lattice.T) if cartesian else np.eye(3)
    change = np.abs(s.frozen_axes @ axes)
    held: Flags = own @ (change > 1e-6 * change.max(axis=0))
    if (more := held.sum(axis=1) > own.sum(axis=1)).any():
        limits.warnings.append(
            f"This format freezes along {'x, y and z' if cartesian else 'the cell vectors'}, so "
            f"{s.labels_of(more)} had to be frozen in more directions than before."
        )
    return held


def _species(s: Structure) -> list[Species]:
    """Each site's group. A new atom joins the last group named for its element, or starts one at the end."""
    known = sorted({site.species for site in s.sites if site.species})
    by_element = {each.name.replace("/", "_").partition("_")[0]: each for each in known}
    first = known[-1].place + 1 if known else 0

    def group(site: Site) -> Species:
        name = "H" if site.element == "D" else site.element
        return by_element.setdefault(name, Species(first + len(by_element), name))

    return [site.species or group(site) for site in s.sites]


def _figures(values: Iterable[float]) -> str:
    return " ".join(f"{rounded(value, 12):18.12f}" for value in values)


def _poscar(s: Structure, limits: Limits) -> str:
    species = _species(s)
    order = sorted(range(len(species)), key=species.__getitem__)
    groups = [(each.name, len(list(run))) for each, run in groupby(sorted(species))]
    selective = any(site.frozen for site in s.sites)
    flags = np.where(_held(s, False, limits), " F", " T").tolist()
    names = " ".join(name for name, _ in groups)
    lines = [
        s.title or names,
        "1.0",
        *map(_figures, s.lattice),
        names,
        " ".join(str(count) for _, count in groups),
        *["Selective dynamics"] * selective,
        "Direct",
        *(_figures(s.sites[n].frac) + "".join(flags[n]) * selective for n in order),
    ]
    return "\n".join(lines) + "\n"


def _pdb(s: Structure, group: str) -> str:
    atoms = _atoms(s)
    atoms.pbc = True  # Else no cell is written.
    lowest, highest = PDB_COORDINATES
    if atoms.positions.min() <= lowest or max(atoms.positions.max(), *s.cell[:3]) >= highest:
        raise XtalError("invalid_input", "The coordinates are too large for PDB's columns. Save it as CIF.")
    mean = np.trace(_displacements.of_atoms(s), axis1=1, axis2=2) / 3
    atoms.set_array("bfactor", np.clip(mean * _displacements.B_PER_U, *_PDB_B_FACTORS))
    proteindatabank.write_proteindatabank(out := io.StringIO(), atoms)
    crystal, rest = out.getvalue().split("\n", 1)
    title = f"TITLE     {s.title[:70].rstrip()}\n" if s.title else ""
    return f"{title}{crystal[:54]} {group}\n{rest}"


def _xyz(s: Structure, limits: Limits) -> str:
    atoms = _atoms(s)
    if any(charges := [site.charge for site in s.sites]):
        atoms.set_initial_charges(charges)
    if s.has_own_species:
        places, names = zip(*_species(s), strict=True)
        atoms.set_array("species_group", np.array(places))
        atoms.set_array("species_name", np.array(names))
    held = _held(s, True, limits)
    if (held.all(axis=1) == held.any(axis=1)).all():
        atoms.set_constraint(FixAtoms(mask=held[:, 0]))
    else:
        kinds = np.unique(held, axis=0)
        atoms.set_constraint([FixCartesian(np.flatnonzero((held == k).all(axis=1)), k) for k in kinds])
    if s.title:
        atoms.info["title"] = s.title.replace("\\", "/")
    extxyz.write_xyz(out := io.StringIO(), atoms)
    return out.getvalue()


def write(s: Structure, format: str, limits: Limits) -> str:
    if not s.sites:
        raise XtalError(
            "invalid_input", f"{format.upper()} cannot hold a cell without atoms. Save it as CIF."
        )
    if format == "poscar" and (partial := s.atoms.occupancies < FULL_OCCUPANCY).any():
        raise XtalError(
            "invalid_input",
            f"POSCAR has no occupancies, and these sites are partly occupied: {s.labels_of(partial)}. "
            "Run `resolve_disorder` first, or save as CIF.",
        )
    # PDB's three decimals would break the symmetry of a whole cell, so it keeps its group where it can.
    group = _pdb_group(s) if format == "pdb" else None
    lost = {
        "the symmetry operations (every atom of the cell is listed)": len(s.operations) > 1 and not group,
        "deuterium (written as H)": "D" in s.atoms.elements,
        "occupancies (every atom is written whole)": format == "poscar" and (s.atoms.occupancies != 1).any(),
        "charges": format in ("poscar", "pdb") and any(site.charge for site in s.sites),
        "disorder groups": any(site.group for site in s.sites),
        "displacement parameters": format != "pdb" and any(site.u_iso or site.u_aniso for site in s.sites),
        "anisotropic displacements": format == "pdb" and any(site.u_aniso for site in s.sites),
        "digits beyond 0.001 Å and 0.01 of occupancy": format == "pdb",
    }
    if names := [name for name, applies in lost.items() if applies]:
        limits.warnings.append(f"{format.upper()} does not keep {'; '.join(names)}. CIF does.")
    if group and len(s.operations) > 1:
        limits.warnings.append(
            f"The PDB file lists the asymmetric unit of {group}. For a program that ignores the group, "
            "make a [1, 1, 1] supercell first."
        )
    s = s.in_standard_axes() if format == "pdb" else s
    whole = s.sites if group or s.n_atoms == len(s.sites) else s.p1_sites()
    s = replace(s, sites=tuple(whole), operations=IDENTITY)
    if format == "pdb":
        return _pdb(s, group or "P 1")
    return _poscar(s, limits) if format == "poscar" else _xyz(s, limits)
