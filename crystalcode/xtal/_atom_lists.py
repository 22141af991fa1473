"""XYZ, POSCAR and PDB, through ase. Counts and elements are checked first: ase trusts one and lacks D."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import ase
import numpy as np
from ase.io import extxyz, proteindatabank, vasp

from crystalcode.xtal import _deposited, _elements, _groups
from crystalcode.xtal._edits import numbered
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._structure import IDENTITY, Floats, Site, Structure

_VACUUM = 15.0  # Å between a molecule and its copies: beyond the force field's cutoff.


class _Listed(NamedTuple):
    atoms: Any  # ase's, for the cell, the positions and any further columns.
    elements: list[str]
    title: str
    group: str = ""
    labels: Sequence[str] = ()


def _stream(lines: Sequence[str]) -> io.StringIO:
    return io.StringIO("\n".join(lines) + "\n")


def _check_length(count: int, lines: Sequence[str], limits: Limits) -> None:
    _deposited.check_count(count, limits)
    if count > (present := sum(1 for line in lines if line.strip())):
        raise ValueError(f"it announces {count:,} atoms and has lines for {present:,}")


def _read_xyz(text: str, limits: Limits) -> _Listed:
    first, comment, *lines = [*text.strip().split("\n"), ""]
    if not re.fullmatch(r"\d{1,18}", first.strip()):
        raise ValueError("its first line must be the number of atoms")
    count = int(first)
    _check_length(count, lines, limits)
    if rest := "\n".join(lines[count:]).split(None, 1):
        if not rest[0].isdigit() and not rest[0].upper().startswith("VEC"):
            raise ValueError(f"it announces {count:,} atoms and has more lines")
        limits.warnings.append("The file goes on after its first frame, and only that was read.")
    extended = re.search(r"(?i)\b(?:lattice|properties)\s*=", comment)
    header = re.sub(r"(?i)\b(lattice|properties)(?=\s*=)", lambda key: key[0].capitalize(), comment)
    rows = [line.split() for line in lines[:count]]
    if short := [n for n, row in enumerate(rows, 3) if len(row) < 4]:
        raise ValueError(f"line {short[0]} needs an element and three coordinates")
    names = []
    if not re.search(r"Properties\s*=\s*\"?(?![\"\s]|species:)", header):
        names = [row[0] for row in rows]
        rows = [["H", *row[1:]] for row in rows]
    frame = _stream([str(count), header if extended else "", *map(" ".join, rows)])
    atoms = next(extxyz.read_xyz(frame, index=0))
    title = str(atoms.info.get("title", "")) if extended else comment
    return _Listed(atoms, _symbols(names or atoms.get_chemical_symbols()), title)


def _symbols(names: Sequence[str]) -> list[str]:
    known = {name: _elements.from_symbol(name) for name in dict.fromkeys(names)}
    return [known[name] for name in names]


def _read_poscar(text: str, limits: Limits) -> _Listed:
    lines = text.split("\n")
    if len(lines) < 8:
        raise ValueError("it ends before its atoms")
    names = re.split("[!#]", lines[5])[0].split()
    if names and names[0].isdigit():  # Before VASP 5 the elements were at best in the title.
        lines.insert(5, "")
        names = lines[0].split()[: len(names)]
        limits.warnings.append("The POSCAR has no line of elements, so they were taken from its title.")
    counts = [int(word) for word in re.split("[!#]", lines[6])[0].split()]
    if len(counts) != len(names) or min(counts, default=-1) < 0:
        raise ValueError("line 6 must name an element for each count on line 7")
    _check_length(sum(counts), lines[8:], limits)
    elements = [symbol for symbol, count in zip(_symbols(names), counts, strict=True) for _ in range(count)]
    lines[5:7] = "H", str(len(elements))
    lines[7:9] = [line.strip() for line in lines[7:9]]
    return _Listed(vasp.read_vasp_configuration(_stream(lines)), elements, lines[0])


def _stem(name: str) -> str:
    """The element's part of a PDB atom name: " CA " is carbon, "CA  " calcium and "HG21" hydrogen."""
    if re.fullmatch(r"H[A-Z\d]\S\S", name):
        return "H"
    return name[:2].strip() if name.isupper() and name[:2].strip() else name.strip()


def _read_pdb(text: str, limits: Limits) -> _Listed:
    model, *others = re.split(r"(?m)^END.*", text, maxsplit=1)
    if others and re.search(r"(?m)^(?:ATOM|HETATM)", others[0]):
        limits.warnings.append("The file holds several models, and the first was read.")
    lines = [line.ljust(80) for line in model.split("\n")]
    records = [line for line in lines if line.startswith(("ATOM  ", "HETATM"))]
    _deposited.check_count(len(records), limits)
    crystal = next((line for line in lines if line.startswith("CRYST1")), "")
    if not records and not crystal:
        raise ValueError("it has no ATOM or HETATM records")
    fields = [proteindatabank.read_atom_line(line) for line in records]
    atoms = ase.Atoms(positions=np.reshape([field[4] for field in fields], (-1, 3)))
    atoms.set_array("occupancy", np.array([float(line[54:60].strip() or 1) for line in records]))
    if records and not atoms.arrays["occupancy"].any():  # Simulation programs leave the column at zero.
        atoms.arrays["occupancy"][:] = 1
    atoms.set_initial_charges([_elements.charge("X" + line[78:80].strip()) for line in records])
    names = [line[76:78].strip() for line in records]
    stems = [_stem(line[12:16]) for line in records]
    guessed = _elements.from_labels(
        [stem for stem, name in zip(stems, names, strict=True) if not name], (), limits
    )
    elements = _symbols([name or guessed[stem] for stem, name in zip(stems, names, strict=True)])
    group = ""
    if crystal:
        cell = [
            float(crystal[start:end])
            for start, end in ((6, 15), (15, 24), (24, 33), (33, 40), (40, 47), (47, 54))
        ]
        if cell[:3] not in ([1, 1, 1], [0, 0, 0]):  # These stand for no cell.
            atoms.cell, group = _deposited.checked_cell(cell), crystal[55:66].strip()
    title = " ".join(line[10:] for line in lines if line.startswith("TITLE"))
    labels = [line[12:16].strip() for line in records]
    return _Listed(atoms, elements, title, group, labels if len(set(labels) - {""}) == len(labels) else ())


def _placed(atoms: Any, limits: Limits) -> tuple[list[float], Floats]:
    """The cell's lengths and angles, and fractional coordinates."""
    if not (np.abs(atoms.positions) < 1e9).all() or not (np.abs(atoms.cell.array) < 1e9).all():
        raise ValueError("a coordinate or cell vector is not a finite, sensible number")
    if absent := [axis for axis in range(3) if not atoms.cell[axis].any()]:
        if len(absent) < 3 and atoms.pbc[absent].any():
            raise ValueError("one of its cell vectors is zero")
        atoms.center(vacuum=_VACUUM / 2, axis=absent)
        what = "no cell" if len(absent) == 3 else "only part of a cell"
        limits.warnings.append(
            f"The file has {what}, so its atoms were boxed with {_VACUUM:g} Å between copies. "
            "Density, symmetry, porosity and PXRD describe that box."
        )
    cell = list(_deposited.checked_cell(atoms.cell.cellpar().round(10)))
    frac = np.linalg.solve(atoms.cell.array.T, atoms.positions.T).T
    # Lengths and angles make a right-handed cell. Reversing a left-handed one avoids the mirror image.
    return cell, (frac * atoms.cell.handedness).round(12) + 0.0


def _column(atoms: Any, default: float, *names: str) -> list[float]:
    columns = {**(atoms.calc.results if atoms.calc else {}), **atoms.arrays}
    values = next((columns[name] for name in names if name in columns), [default] * len(atoms))
    return [float(value) for value in values]


_READERS = {"xyz": _read_xyz, "extxyz": _read_xyz, "poscar": _read_poscar, "pdb": _read_pdb}


def read(text: str, format: str, limits: Limits) -> Structure:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            atoms, elements, title, group, labels = _READERS[format](text, limits)
            figures, frac = _placed(atoms, limits)
        occupancies = _column(atoms, 1, "occupancy", "occupancies")
        charges = _column(atoms, 0, "initial_charges", "charges", "charge")
    except XtalError:
        raise
    except Exception as error:  # ase's readers fail with whatever their parsing meets.
        reason = str(error)[:200].rstrip(".") or "it is incomplete"
        raise XtalError("invalid_input", f"The file is not valid {format.upper()}: {reason}.") from None
    cell = _deposited.checked_cell(figures)
    origins: list[_groups.Operations] = [IDENTITY]
    if group:
        if not (settings := _groups.by_symbol(group)):
            raise XtalError("invalid_input", f"The space group {group!r} in CRYST1 is unknown. Correct it.")
        origins = _groups.fitting(settings, cell)
    rows = zip(labels or numbered(elements), elements, frac.tolist(), occupancies, charges, strict=True)
    sites = [Site(label, element, (x, y, z), *rest) for label, element, (x, y, z), *rest in rows]
    return _deposited.structure(cell, sites, origins, title, limits)


def _pdb_group(s: Structure) -> str | None:
    """The group as CRYST1 can name it. The cell tells hexagonal axes from rhombohedral ones."""
    group = _groups.tabulated(s.operations)
    if group is None:
        return None
    name: str = group.hm if group.ext in "HR" else group.xhm()
    return name if len(name) <= 11 else None


def write(s: Structure, format: str, limits: Limits) -> str:
    if not s.sites:
        raise XtalError(
            "invalid_input", f"{format.upper()} cannot hold a cell without atoms. Save it as CIF."
        )
    # PDB's three decimals would break the symmetry of a whole cell, so it keeps its group where it can.
    group = _pdb_group(s) if format == "pdb" else None
    listed = Structure(s.cell, s.sites).atoms if group else s.atoms
    frac = np.array([site.frac for site in s.sites]) if len(listed.frac) == len(s.sites) else listed.frac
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
        if atoms.positions.min() <= -999.9995 or max(atoms.positions.max(), *s.cell[:3]) >= 9999.9995:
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
        return f"TITLE     {s.title[:70]}\n" * bool(s.title) + f"{crystal[:54]} {group or 'P 1'}\n{rest}"
    if charges.any():
        atoms.set_initial_charges(charges)
    if s.title:
        atoms.info["title"] = s.title.replace("\\", "/")
    extxyz.write_xyz(out, atoms)
    return out.getvalue()
