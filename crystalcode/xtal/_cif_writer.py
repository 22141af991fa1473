"""A structure as a CIF, with all of it that the format can hold."""

from __future__ import annotations

import re
from collections.abc import Sequence

from gemmi import cif

from crystalcode.xtal import _groups, _stated_formula
from crystalcode.xtal._cif import (
    ANGLES,
    ANISOTROPIC,
    LENGTHS,
    OPERATIONS,
    OPTIONAL_COLUMNS,
    SITE_COLUMNS,
    TITLE,
)
from crystalcode.xtal._structure import Site, Structure, rounded


def _figure(value: float) -> str:
    return f"{rounded(value, 10):.10f}".rstrip("0").rstrip(".")


def _word(text: str) -> str:
    quoted: str = cif.quote(text)
    # With both kinds of quotation mark it is a text field, which must start a line.
    return f"\n{quoted}\n" if quoted.startswith(";") else quoted


def _loop(tags: Sequence[str], rows: Sequence[str]) -> list[str]:
    return ["", "loop_", *tags, *rows] if rows else []


def _optional(site: Site) -> tuple[str, ...]:
    """The site's values for OPTIONAL_COLUMNS, with '' for those that it lacks."""
    u_iso = "" if site.u_iso is None else _figure(site.u_iso)
    return _figure(site.charge) if site.charge else "", u_iso, site.assembly, site.group


def _site_loops(sites: Sequence[Site]) -> list[str]:
    optional = [_optional(site) for site in sites]
    used = [n for n in range(len(OPTIONAL_COLUMNS)) if any(values[n] for values in optional)]
    columns, blanks = [*SITE_COLUMNS, *(OPTIONAL_COLUMNS[n] for n in used)], ("0", "?", ".", ".")
    rows = [
        f"{_word(site.label):<7} {site.element:<2} "
        + " ".join(f"{_figure(n):>13}" for n in (*site.frac, site.occupancy))
        + "".join(f" {_word(values[n]) if values[n] else blanks[n]:>8}" for n in used)
        for site, values in zip(sites, optional, strict=True)
    ]
    tensors = [
        f"{_word(site.label):<7} " + " ".join(f"{_figure(u):>10}" for u in site.u_aniso)
        for site in sites
        if site.u_aniso
    ]
    return [
        *_loop([f"_atom_site_{name}" for name in columns], rows),
        *_loop(["_atom_site_aniso_label", *ANISOTROPIC], tensors),
    ]


def write(s: Structure) -> str:
    """The text of the CIF. The operations are always listed: a symbol alone may leave the setting open."""
    s = s.in_standard_axes()
    pairs = {TITLE[0]: s.title or "structure"}  # As it would be read back, from the name of the block.
    if s.stated and s.sites and not _stated_formula.disagreement(s):
        pairs["_chemical_formula_sum"] = _stated_formula.spelled(s.stated, 6)
        if s.formula_units:
            pairs["_cell_formula_units_Z"] = _figure(s.formula_units)
    pairs |= zip(LENGTHS + ANGLES, map(_figure, s.cell), strict=True)
    pairs["_cell_volume"] = f"{s.volume:.4f}"
    if group := _groups.tabulated(s.operations):
        pairs["_space_group_IT_number"] = str(group.number)
        pairs["_space_group_name_H-M_alt"] = group.xhm().replace(":", " :")
        pairs["_space_group_name_Hall"] = group.hall.strip()
    lines = [
        "data_" + (re.sub(r"[^A-Za-z0-9.+-]+", "_", s.title).strip("_")[:70] or "structure"),
        *(f"{tag:<27} {_word(value)}" for tag, value in pairs.items()),
        *_loop(OPERATIONS[:1], [f"'{triplet}'" for triplet in s.operations]),
        *_site_loops(s.sites),
    ]
    return "\n".join(lines) + "\n"
