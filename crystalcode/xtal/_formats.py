"""Which file format some bytes are in, and who reads or writes it."""

from __future__ import annotations

import re
from pathlib import PurePath
from typing import TYPE_CHECKING

from crystalcode.base.wording import some
from crystalcode.xtal import _text
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits

if TYPE_CHECKING:
    from crystalcode.xtal._structure import Structure


FORMATS = {  # Each with its extensions.
    "cif": ("cif", "mmcif", "mcif"),
    "xyz": ("xyz",),
    "extxyz": ("extxyz",),
    "poscar": ("poscar", "vasp", "contcar"),
    "pdb": ("pdb", "ent"),
}
_BY_EXTENSION = {extension: name for name, extensions in FORMATS.items() for extension in extensions}
_NAMES = ", ".join(FORMATS)
_SIGNS = {
    "poscar": r"\A.*\n[ \t]*[-+.\d].*\n(?:[ \t]*[-+.\d]\S*[ \t]+[-+.\d]\S*[ \t]+[-+.\d].*\n){3}",
    "xyz": r"\A\s*\d+[ \t]*\n",
    "cif": r"(?im)^[ \t]*(?:data_|loop_|_cell[_.])",
    "pdb": r"(?m)^(?:CRYST1|ATOM  |HETATM)",
}


def _named(format: str | None, filename: str) -> str | None:
    if format is not None:
        name = _BY_EXTENSION.get(format.lower().lstrip("."))
        if name is None:
            raise XtalError("invalid_argument", f"There is no format {format!r}. Use one of {_NAMES}.")
        return name
    path = PurePath(filename.lower())
    by_name = "poscar" if path.name.startswith(("poscar", "contcar")) else None
    return _BY_EXTENSION.get(path.suffix[1:], by_name)


def read(data: bytes, format: str | None, filename: str, limits: Limits) -> Structure:
    """The structure in these bytes. The format is the one given, else the extension's, else the content's."""
    return read_with_format(data, format, filename, limits)[0]


def read_with_format(data: bytes, format: str | None, filename: str, limits: Limits) -> tuple[Structure, str]:
    name = _named(format, filename)
    text = _text.checked(data, limits)
    name = name or next((name for name, sign in _SIGNS.items() if re.search(sign, text)), None)
    if name is None:
        raise XtalError("invalid_input", f"The content is in no known format. Give `format`: {_NAMES}.")
    if name == "cif":
        from crystalcode.xtal import _cif

        return _cif.read(text, limits), name
    from crystalcode.xtal import _atom_lists

    return _atom_lists.read(text, name, limits), name


def _warn_of_setup(s: Structure, name: str, limits: Limits) -> None:
    """Names what a calculation was set up with, and this format cannot hold."""
    by_angles = name in ("cif", "pdb")
    lost = {
        "frozen atoms": by_angles and any(any(site.frozen) for site in s.sites),
        "species groups": by_angles and s.has_own_species,
        "the cell's own axes": by_angles and s.orientation,
        "open faces (pbc)": "xyz" not in name and not all(s.periodic),
    }
    if names := [what for what, applies in lost.items() if applies]:
        limits.warnings.append(f"{name.upper()} does not keep {'; '.join(names)}. Extended XYZ does.")
    if s.unread:
        limits.warnings.append(f"Keep the file that was loaded, since it alone holds {some(s.unread, 3)}.")


def write(s: Structure, format: str | None, filename: str, limits: Limits) -> tuple[bytes, str]:
    """The bytes and their format. A name without an extension gets a CIF."""
    name = _named(format, filename)
    if name is None and (suffix := PurePath(filename).suffix):
        message = f"No format has the extension {suffix!r}. Change it, or give `format`: {_NAMES}."
        raise XtalError("invalid_argument", message)
    _warn_of_setup(s, name or "cif", limits)
    if name is None or name == "cif":
        from crystalcode.xtal import _cif_writer

        return _cif_writer.write(s).encode(errors="replace"), "cif"
    from crystalcode.xtal import _atom_list_writer

    return _atom_list_writer.write(s, name, limits).encode(errors="replace"), name
