"""A structure as a CIF that loses nothing of it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from gemmi import cif

from crystalcode.xtal import _groups
from crystalcode.xtal._cif import ANGLES, LENGTHS, OPERATIONS, TITLE
from crystalcode.xtal._structure import Structure, rounded


def _figure(value: float) -> str:
    return f"{rounded(value, 10):.10f}".rstrip("0").rstrip(".")


def _word(text: str) -> str:
    quoted: str = cif.quote(text)
    # With both kinds of quotation mark it is a text field, which must start a line.
    return f"\n{quoted}\n" if quoted.startswith(";") else quoted


def _loop(tags: Sequence[str], rows: Sequence[str]) -> list[str]:
    return ["", "loop_", *tags, *rows] if rows else []


def write(s: Structure) -> str:
    """The text of the CIF. The operations are always listed: a symbol alone may leave the setting open."""
    pairs = {TITLE[0]: s.title} if s.title else {}
    pairs |= zip(LENGTHS + ANGLES, map(_figure, s.cell), strict=True)
    pairs["_cell_volume"] = f"{s.volume:.4f}"
    if group := _groups.tabulated(s.operations):
        pairs["_space_group_IT_number"] = str(group.number)
        pairs["_space_group_name_H-M_alt"] = group.xhm().replace(":", " :")
        pairs["_space_group_name_Hall"] = group.hall.strip()
    charged = any(site.charge for site in s.sites)
    columns = ["label", "type_symbol", "fract_x", "fract_y", "fract_z", "occupancy"] + ["charge"] * charged
    rows = [
        f"{_word(site.label):<7} {site.element:<2} "
        + " ".join(f"{_figure(n):>13}" for n in (*site.frac, site.occupancy, *[site.charge] * charged))
        for site in s.sites
    ]
    lines = [
        "data_" + (re.sub(r"[^A-Za-z0-9.+-]+", "_", s.title).strip("_")[:70] or "structure"),
        *(f"{tag:<27} {_word(value)}" for tag, value in pairs.items()),
        *_loop(OPERATIONS[:1], [f"'{triplet}'" for triplet in s.operations]),
        *_loop([f"_atom_site_{name}" for name in columns], rows),
    ]
    return "\n".join(lines) + "\n"
