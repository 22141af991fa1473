"""Reads XYZ, POSCAR and PDB through ase, which trusts a count and lacks D, so those are checked first."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import ase
import numpy as np
from ase.io import extxyz, proteindatabank, vasp

from crystalcode.xtal import _deposited, _displacements, _elements, _groups, _shared_sites
from crystalcode.xtal._edits import numbered
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._structure import IDENTITY, PERIODIC, Floats, Periodic, Site, Species, Structure

MAX_XYZ_COLUMNS = 10_000
MAX_COORDINATE = 1e9  # Å
_VACUUM = 15.0  # Å between a molecule and its copies: beyond the force field's cutoff.
_OCCUPANCIES, _CHARGES = ("occupancy", "occupancies"), ("initial_charges", "charges", "charge")
_PDB_RECORDS = {"", "ATOM", "HETATM", "ANISOU", "CRYST1", "TITLE", "MODEL", "ENDMDL", "END"}


class _Listed(NamedTuple):
    atoms: Any  # ase's, for the cell, the positions and any further columns.
    names: list[str]  # Of the elements, as the file spells them.
    title: str
    unread: Mapping[str, object]  # What a file may hold that is not read, and whether this one does.
    fields: Mapping[str, Sequence[Any]]  # Further fields of Site, with a value for each atom.
    group: str = ""
    periodic: Periodic = PERIODIC


def _stream(lines: Sequence[str]) -> io.StringIO:
    return io.StringIO("\n".join(lines) + "\n")


def _check_length(count: int, lines: Sequence[str], limits: Limits) -> None:
    _deposited.check_count(count, limits)
    if count > (present := sum(1 for line in lines if line.strip())):
        raise ValueError(f"it announces {count:,} atoms and has lines for {present:,}")


def _width(properties: str) -> int:
    """The number of columns. ase makes room for every one that is announced, before it looks at a line."""
    if (width := sum(abs(int(each)) for each in properties.split(":")[2::3])) > MAX_XYZ_COLUMNS:
        message = f"Properties announces over {MAX_XYZ_COLUMNS:,} columns. Correct it, or drop some."
        raise XtalError("limit_exceeded", message)
    return width


def _columns(atoms: Any) -> dict[str, Any]:
    return {**(atoms.calc.results if atoms.calc else {}), **atoms.arrays}


def _move_mask(atoms: Any) -> list[tuple[bool, ...]]:
    """ase has turned the column into constraints: one for all atoms, or one with a mask for each."""
    held = np.zeros((len(atoms), 3), bool)
    for constraint in atoms.constraints:
        held[constraint.index] = getattr(constraint, "mask", True)
    return list(map(tuple, held.tolist()))


def _shared_by_kind(atoms: Any, names: list[str]) -> list[str]:
    """ase lists a shared site's main element, and puts the shares of each kind of site in the heading."""
    shares = atoms.info["occupancy"]
    kinds = [shares[str(kind)] for kind in atoms.arrays["spacegroup_kinds"]]
    atoms.set_array("occupancy", np.array([1.0 if len(kind) > 1 else sum(kind.values()) for kind in kinds]))
    spelled = ("".join(f"{symbol}{share:.6f}" for symbol, share in kind.items()) for kind in kinds)
    return [mixed if len(kind) > 1 else name for name, kind, mixed in zip(names, kinds, spelled, strict=True)]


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
    extended = re.search(r"(?i)\b(?:lattice|properties|pbc)\s*=", comment)
    header = re.sub(r"(?i)\b(lattice|properties)(?=\s*=)", lambda key: key[0].capitalize(), comment)
    header = re.sub(r"(?i)\bpbc(?=\s*=)", "pbc", header)
    keys = extxyz.key_val_str_to_dict(header) if extended else {}
    width = _width(str(keys.get("Properties", "species:S:1:pos:R:3")))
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
    names, columns = names or atoms.get_chemical_symbols(), _columns(atoms)
    known = {
        "numbers",
        "positions",
        "title",
        *(next((n for n in each if n in columns), "") for each in (_OCCUPANCIES, _CHARGES)),
    }
    fields: dict[str, Sequence[Any]] = {"frozen": _move_mask(atoms)} if atoms.constraints else {}
    if {"species_group", "species_name"} <= columns.keys():
        groups = zip(columns["species_group"], columns["species_name"], names, strict=True)
        fields["species"] = [
            Species(int(n), str(name)) if str(name).startswith(own) else None for n, name, own in groups
        ]
        known |= {"species_group", "species_name"}
    unread: dict[str, object] = {
        "later frames": word,
        "further columns": any(len(row) > width for row in rows),
        "atom names": any(
            not name.isdigit() and name.capitalize() not in _elements.SYMBOLS for name in set(names)
        ),
        # A mask that holds no atom is not written again.
        "move_mask": atoms.constraints and not any(map(any, fields["frozen"])),
        **{name[:80]: True for name in columns if name not in known},
        **{name[:80]: True for name in atoms.info if name != "title"},
    }
    if isinstance(atoms.info.get("occupancy"), dict) and "spacegroup_kinds" in columns:
        names = _shared_by_kind(atoms, names)
    a, b, c = atoms.pbc.tolist() if "pbc" in keys else PERIODIC
    return _Listed(atoms, names, title, unread, fields, periodic=(a, b, c))


def _is_frozen(flag: str) -> bool:
    if (letter := flag.lstrip(".")[:1].upper()) not in ("T", "F"):
        raise ValueError(
            f"with selective dynamics each atom needs three flags, T or F, and {flag[:20]!r} is none"
        )
    return letter == "F"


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
    groups = enumerate(zip(names, counts, strict=True))
    species = [each for place, (name, count) in groups for each in [Species(place, name)] * count]
    lines[7:9] = [line.strip() for line in lines[7:9]]
    selective = lines[7][:1].lower() == "s"
    start, width = 8 + selective, 3 + 3 * selective
    rows = [line.split() for line in lines[start : start + len(species)]]
    fields: dict[str, Sequence[Any]] = {"species": species}
    if selective:
        fields["frozen"] = [tuple(map(_is_frozen, [*row, "", "", ""][3:6])) for row in rows]
    unread = {
        "velocities or other lines after the atoms": any(map(str.strip, lines[start + len(species) :])),
        "comments": any(re.search("[!#]", line) for line in lines[1:start])
        or any(row[width:] not in ([], [each.name]) for row, each in zip(rows, species, strict=False)),
        "species without atoms": 0 in counts,
    }
    heading = [*lines[:5], "H", str(len(species)), lines[start - 1]]
    atoms = vasp.read_vasp_configuration(_stream(heading + lines[start:]))
    return _Listed(atoms, [each.name for each in species], lines[0], unread, fields)


def _stem(name: str) -> str:
    """The element's part of a PDB atom name: " CA " is carbon, "CA  " calcium and "HG21" hydrogen."""
    if re.fullmatch(r"H[A-Z\d]\S\S", name):
        return "H"
    return name[:2].strip() if name.isupper() and name[:2].strip() else name.strip()


def _read_pdb(text: str, limits: Limits) -> _Listed:
    model, *others = re.split(r"(?m)^END.*", text, maxsplit=1)
    if models := others and re.search(r"(?m)^(?:ATOM|HETATM)", others[0]):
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
    elements = [name or guessed[stem] for stem, name in zip(stems, names, strict=True)]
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
    kinds = dict.fromkeys(line[:6].strip() for line in text.split("\n"))
    unread = {
        "other models": models,
        **{f"{kind} records": True for kind in kinds if kind not in _PDB_RECORDS},
        "atom names": any(
            label.upper() != name.upper() for label, name in zip(labels, elements, strict=True)
        ),
        "residues and chains": any(
            line[17:27].split() not in ([], ["MOL", "1"]) or line[66:76].strip() for line in records
        ),
        "a long title": len(" ".join(title.split())) > 70,
    }
    own = _pdb_fields(records, lines, atoms)
    if len(set(labels) - {""}) == len(labels):
        own["label"] = labels
    return _Listed(atoms, elements, title, unread, own, group)


def _pdb_fields(records: list[str], lines: list[str], atoms: Any) -> dict[str, Sequence[Any]]:
    """Displacements, and alternative locations as the disorder groups of their residue."""
    # The tensors are Cartesian, and a box made for a molecule lies along the axes.
    lattice = atoms.cell.array if atoms.cell.rank == 3 else np.eye(3)
    tensors = {
        line[6:27]: _displacements.from_cartesian(
            [float(line[n : n + 7]) / 1e4 for n in range(28, 70, 7)], lattice
        )
        for line in lines
        if line.startswith("ANISOU")
    }
    return {
        "u_iso": [float(line[60:66].strip() or 0) / _displacements.B_PER_U or None for line in records],
        "u_aniso": [tensors.get(line[6:27], ()) for line in records],
        "assembly": ["".join(line[21:27].split()) if line[16].strip() else "" for line in records],
        "group": [line[16].strip() for line in records],
    }


def _placed(atoms: Any, limits: Limits) -> tuple[Structure, Floats]:
    """The empty cell in the file's own axes, and fractional coordinates."""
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
    empty = Structure(_deposited.checked_cell(atoms.cell.cellpar().round(10)), ())
    if not np.allclose(empty.lattice, atoms.cell.array, rtol=0, atol=1e-9):
        turn = np.linalg.solve(empty.lattice, atoms.cell.array)
        empty = replace(empty, orientation=tuple(map(tuple, turn.tolist())))
    return empty, np.linalg.solve(atoms.cell.array.T, atoms.positions.T).T.round(12) + 0.0


def _column(atoms: Any, default: float, *names: str) -> list[float]:
    columns = _columns(atoms)
    values = next((columns[name] for name in names if name in columns), [default] * len(atoms))
    return [float(value) for value in values]


_READERS = {"xyz": _read_xyz, "extxyz": _read_xyz, "poscar": _read_poscar, "pdb": _read_pdb}


def read(text: str, format: str, limits: Limits) -> Structure:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            listed = _READERS[format](text, limits)
            empty, frac = _placed(listed.atoms, limits)
        occupancies, charges = _column(listed.atoms, 1, *_OCCUPANCIES), _column(listed.atoms, 0, *_CHARGES)
    except (XtalError, MemoryError):
        raise
    except Exception as error:  # ase's readers fail with whatever their parsing meets.
        reason = str(error)[:200].rstrip(".") or "it is incomplete"
        raise XtalError("invalid_input", f"The file is not valid {format.upper()}: {reason}.") from None
    origins: list[_groups.Operations] = [IDENTITY]
    if listed.group:
        if not (settings := _groups.by_symbol(listed.group)):
            message = f"The space group {listed.group!r} in CRYST1 is unknown. Correct it."
            raise XtalError("invalid_input", message)
        origins = _groups.fitting(settings, empty.cell)
    shared = _shared_sites.among(listed.names)
    symbols = {
        name: shared[name][0].element if name in shared else _elements.from_symbol(name)
        for name in dict.fromkeys(listed.names)
    }
    elements = [symbols[name] for name in listed.names]
    columns: dict[str, Sequence[Any]] = {
        "label": numbered(elements),
        "element": elements,
        "frac": list(map(tuple, frac.tolist())),
        "occupancy": occupancies,
        "charge": charges,
        **listed.fields,
    }
    sites = [Site(**dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]
    empty = replace(
        empty,
        title=listed.title,
        unread=tuple(name for name, held in listed.unread.items() if held),
        periodic=listed.periodic,
        frozen_cartesian="frozen" in columns and format != "poscar",
    )
    return _deposited.structure(
        empty, _shared_sites.split(sites, listed.names, shared, {}, limits), origins, limits
    )
