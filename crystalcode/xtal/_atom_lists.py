"""Reads XYZ, POSCAR and PDB through ase, which trusts a count and lacks D, so those are checked first."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import ase
import numpy as np
from ase.io import extxyz, proteindatabank, vasp

from crystalcode.xtal import _deposited, _elements, _groups
from crystalcode.xtal._edits import numbered
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._structure import IDENTITY, Floats, Site, Structure

MAX_XYZ_COLUMNS = 10_000
MAX_COORDINATE = 1e9  # Å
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


def _check_columns(header: str) -> None:
    """ase makes room for every column that is announced, before it looks at a line."""
    widths = str(extxyz.key_val_str_to_dict(header).get("Properties", "")).split(":")[2::3]
    if sum(abs(int(width)) for width in widths) > MAX_XYZ_COLUMNS:
        message = f"Properties announces over {MAX_XYZ_COLUMNS:,} columns. Correct it, or drop some."
        raise XtalError("limit_exceeded", message)


def _read_xyz(text: str, limits: Limits) -> _Listed:
    first, comment, *lines = [*text.strip().split("\n"), ""]
    if not re.fullmatch(r"\d{1,18}", first.strip()):
        raise ValueError("its first line must be the number of atoms")
    count = int(first)
    _check_length(count, lines, limits)
    if word := next((line.split()[0] for line in lines[count:] if line.strip()), ""):
        if not word.isdigit() and not word.upper().startswith("VEC"):
            raise ValueError(f"it announces {count:,} atoms and has more lines")
        limits.warnings.append("The file goes on after its first frame, and only that was read.")
    extended = re.search(r"(?i)\b(?:lattice|properties)\s*=", comment)
    header = re.sub(r"(?i)\b(lattice|properties)(?=\s*=)", lambda key: key[0].capitalize(), comment)
    if extended:
        _check_columns(header)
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
    lines = model.split("\n")
    records = [line for line in lines if line[:6].ljust(6) in ("ATOM  ", "HETATM")]
    _deposited.check_count(len(records), limits)
    records = [line.ljust(80) for line in records]
    crystal = next((line.ljust(80) for line in lines if line.startswith("CRYST1")), "")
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
    titles = (line.ljust(80)[10:] for line in lines if line.startswith("TITLE"))
    title = " ".join(islice(titles, _deposited.MAX_TITLE_CHARACTERS))
    labels = [line[12:16].strip() for line in records]
    return _Listed(atoms, elements, title, group, labels if len(set(labels) - {""}) == len(labels) else ())


def _placed(atoms: Any, limits: Limits) -> tuple[list[float], Floats]:
    """The cell's lengths and angles, and fractional coordinates."""
    if (
        not (np.abs(atoms.positions) < MAX_COORDINATE).all()
        or not (np.abs(atoms.cell.array) < MAX_COORDINATE).all()
    ):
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
    except (XtalError, MemoryError):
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
    sites = [Site(label, element, (x, y, z), *rest) for label, element, (x, y, z), *rest in rows]  # type: ignore[arg-type]
    return _deposited.structure(cell, sites, origins, title, limits)
