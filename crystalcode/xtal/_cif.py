"""Reads a CIF. gemmi does the syntax; its own reading of a structure takes bad values silently."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gemmi import cif

from crystalcode.base.wording import some
from crystalcode.xtal import (
    _cif_syntax,
    _deposited,
    _displacements,
    _elements,
    _groups,
    _shared_sites,
    _stated_formula,
)
from crystalcode.xtal._edits import numbered
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._files import KEEP_ONE_STRUCTURE
from crystalcode.xtal._limits import CIF_TAGS, Limits
from crystalcode.xtal._structure import IDENTITY, Cell, Floats, Site, Structure, reciprocal_lengths

MAX_VALUE_CHARACTERS = 500  # Of a value that is used. A title is cut instead.
MAX_LISTED_OPERATIONS = 10_000
LENGTHS = ("_cell_length_a", "_cell_length_b", "_cell_length_c")
ANGLES = ("_cell_angle_alpha", "_cell_angle_beta", "_cell_angle_gamma")
# Of each, the present tag comes before those that it replaced.
OPERATIONS = ("_space_group_symop_operation_xyz", "_symmetry_equiv_pos_as_xyz")
_MAGNETIC = ("_space_group_symop_magn_operation_xyz", "_space_group_symop_magn_centering_xyz")
_HALL = ("_space_group_name_hall", "_symmetry_space_group_name_hall")
_SYMBOL = ("_space_group_name_h-m_alt", "_symmetry_space_group_name_h-m", "_space_group_name_h-m_full")
_NUMBER = ("_space_group_it_number", "_symmetry_int_tables_number")
TITLE = ("_chemical_name_common", "_chemical_name_mineral", "_chemical_name_systematic")
SITE_COLUMNS = ("label", "type_symbol", "fract_x", "fract_y", "fract_z", "occupancy")
OPTIONAL_COLUMNS = ("charge", "U_iso_or_equiv", "disorder_assembly", "disorder_group")
ANISOTROPIC = tuple(f"_atom_site_aniso_U_{i}{j}" for i, j in _displacements.ORDER)
# A saved file has these again, or what they follow from.
_KEPT = {
    *(LENGTHS + ANGLES + OPERATIONS + _HALL + _SYMBOL + _NUMBER),
    *(f"_atom_site_{name}".lower() for name in SITE_COLUMNS + OPTIONAL_COLUMNS),
    *(tag.lower() for tag in ANISOTROPIC),
    *("_atom_site_aniso_label", "_atom_site_aniso_type_symbol", "_atom_site_adp_type"),
    *("_atom_site_symmetry_multiplicity", "_atom_site_site_symmetry_order", "_cell_volume"),
    *("_space_group_symop_id", "_symmetry_equiv_pos_site_id", "_space_group_it_coordinate_system_code"),
    *("_space_group_crystal_system", "_symmetry_cell_setting"),
}
_FORMULA = ("_chemical_formula_sum", "_cell_formula_units_z")
_MEASURED = re.compile(r"([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)(?:\([\d.]*\))?([eE][-+]?\d+)?")
_NAMING = re.compile(r"(?i)(?<!\S)(?:data|save|loop)?_")


class _Block:
    """Values by tag, in any case and with dots or underscores. An unknown value is ''."""

    def __init__(self, block: Any) -> None:
        self.name: str = block.name
        self._block = block
        self._items: dict[str, list[tuple[Any, int]]] = {}
        self.has_frames = any(item.frame for item in block)
        for item in block:
            tags = item.pair[:1] if item.pair else item.loop.tags if item.loop else ()
            for index, tag in enumerate(tags):
                self._items.setdefault(tag.lower().replace(".", "_"), []).append((item, index))

    def count(self, tag: str) -> int:
        return max(
            (1 if item.pair else item.loop.length() for item, _ in self._items.get(tag, ())), default=0
        )

    def _values(self, item: Any, index: int) -> list[str]:
        raw = item.pair[1:] if item.pair else self._block.item_as_table(item).column(index)
        values = (cif.as_string(value).strip() if value else "" for value in raw)
        return ["" if value in ("?", ".") else value for value in values]

    def column(self, *tags: str) -> list[str]:
        for tag in tags:
            columns = [values for place in self._items.get(tag, ()) if any(values := self._values(*place))]
            if not columns:
                continue
            if tags != TITLE:
                _check_columns(tag, columns)
            return columns[0]
        return []

    def optional(self, *tags: str) -> list[str]:
        """A column that the structure can do without, and so is no reason to refuse the file."""
        try:
            return self.column(*tags)
        except XtalError:
            return []

    def has(self, *prefixes: str) -> bool:
        return any(tag.startswith(prefixes) for tag in self._items)

    def unread(self, kept: set[str]) -> list[str]:
        """The other tags that have a value, and the uncertainties of the kept ones."""

        def values(tag: str) -> Iterator[str]:
            return (value for place in self._items[tag] for value in self._values(*place))

        others = [tag[:80] for tag in self._items if tag not in kept and any(values(tag))]
        numbers = (tag for tag in self._items if tag in kept and tag.startswith(("_cell", "_atom_site")))
        uncertain = any(v.endswith(")") and _MEASURED.fullmatch(v) for tag in numbers for v in values(tag))
        return others + ["standard uncertainties"] * uncertain + ["save frames"] * self.has_frames

    def value(self, *tags: str) -> str:
        return next(iter(self.column(*tags)), "")

    @property
    def n_sites(self) -> int:
        return max(self.count(f"_atom_site_{tag}") for tag in ("fract_x", "cartn_x", "label", "type_symbol"))


def _check_columns(tag: str, columns: Sequence[list[str]]) -> None:
    if any(other != columns[0] for other in columns[1:]):
        raise XtalError("invalid_input", f"{tag} is given twice, with different values. Remove one.")
    if max(map(len, columns[0])) > MAX_VALUE_CHARACTERS:
        message = f"A value of {tag} has over {MAX_VALUE_CHARACTERS} characters. Shorten it."
        raise XtalError("limit_exceeded", message)


def _number(text: str, what: str) -> float:
    """Reads a number: 0.25(3) is 0.25, and so is 1/4."""
    if found := _MEASURED.fullmatch(text):
        value = float(found[1]) * float("1" + (found[2] or ""))
    elif found := re.fullmatch(r"([-+]?\d+)/([1-9]\d*)", text):
        value = float(found[1]) / float(found[2])
    else:
        value = math.nan
    if not math.isfinite(value):
        given = repr(text[:40]) if text else "missing"
        raise XtalError("invalid_input", f"{what} is {given}, and must be a finite number.")
    return value


def _chosen_block(text: str, limits: Limits) -> tuple[_Block, list[str]]:
    """The block with the structure, and what the file holds outside it."""
    if text.count("_") > CIF_TAGS.warn:  # Each has one, and this count is far quicker.
        limits.check(CIF_TAGS, sum(1 for _ in _NAMING.finditer(text)), KEEP_ONE_STRUCTURE)
    document, skipped = _cif_syntax.document(text, limits)
    blocks = [_Block(block) for block in document]
    with_cell = [block for block in blocks if block.value(LENGTHS[0])]
    whole = [block for block in with_cell if block.n_sites]
    if not whole and (not with_cell or any(block.n_sites for block in blocks)):
        raise XtalError("invalid_input", f"The CIF has no cell for its atoms. It needs {', '.join(LENGTHS)}.")
    if len(whole) > 1:
        limits.warnings.append(
            f"The file holds {len(whole)} structures, and the first, data_{whole[0].name[:80]}, was read. "
            "For another, load its block as `text`."
        )
    if not whole:
        limits.warnings.append("The CIF has a cell but no atoms.")
    outside = (
        ["other data blocks"] * (len(blocks) > 1) + skipped + ["comments"] * _cif_syntax.has_comments(text)
    )
    return (whole or with_cell)[0], outside


def _origins(block: _Block, cell: Cell, limits: Limits) -> list[_groups.Operations]:
    """Listed operations outrank the Hall symbol, then the Hermann-Mauguin symbol, then the number."""
    if max(map(block.count, OPERATIONS + _MAGNETIC)) > MAX_LISTED_OPERATIONS:
        message = f"The CIF lists over {MAX_LISTED_OPERATIONS:,} symmetry operations. List each only once."
        raise XtalError("limit_exceeded", message)
    hall, symbol, number = (block.value(*tags) for tags in (_HALL, _SYMBOL, _NUMBER))
    code = block.value("_space_group_it_coordinate_system_code")
    settings = _groups.by_symbol(symbol, code) if symbol else []
    operations, source = None, "the listed operations"
    if listed := [text for text in block.column(*OPERATIONS) if text]:
        operations, lacking = _groups.generated(listed)
        if lacking:
            limits.warnings.append(f"The listed operations are not a whole group, so {lacking} were added.")
    elif magnetic := [text for tag in _MAGNETIC for text in block.column(tag)]:
        operations, _ = _groups.generated([",".join(text.split(",")[:3]) for text in magnetic])
    elif hall:
        operations, source = _groups.by_hall(hall), f"the Hall symbol {hall!r}"
    if operations:
        if not _groups.fits(operations, cell):
            raise _groups.misfit(source, cell)
        group = _groups.tabulated(operations)
        named = settings or _groups.by_number(number)
        if group and named and group.xhm() not in [setting.xhm() for setting in named]:
            limits.warnings.append(
                f"The file names group {symbol or number}, but was read as {group.xhm()}, following {source}."
            )
        return [operations]
    if settings:
        return _groups.fitting(settings, cell)
    if settings := _groups.by_number(number or symbol, code):
        origins = _groups.fitting(settings, cell)
        if len({setting.hm for setting in settings}) > 1 or symbol:
            name = _groups.tabulated(origins[0]).hm
            limits.warnings.append(
                f"Only the group's number could be used, so the setting {name} is assumed."
            )
        return origins
    if name := symbol or hall or number:
        message = f"The space group {name[:40]!r} is unknown. Correct it, or list {OPERATIONS[0]}."
        raise XtalError("invalid_input", message)
    limits.warnings.append("The CIF gives no symmetry, so it was read as P 1.")
    return [IDENTITY]


def _formula(block: _Block) -> dict[str, float]:
    return _stated_formula.parsed(block.value("_chemical_formula_sum"))


def _general_occupancies(block: _Block, s: Structure) -> Structure:
    """A split site may lie so near a symmetry element that its images merge. The one atom holds them all."""
    labels = block.column("_atom_site_label")
    orders = dict(zip(labels, block.optional("_atom_site_site_symmetry_order"), strict=False))
    # Old SHELXL gave the order under this tag, where others give the multiplicity.
    old_orders = dict(zip(labels, block.optional("_atom_site_symmetry_multiplicity"), strict=False))
    sites = []
    for site, count in zip(s.sites, s.multiplicities.tolist(), strict=True):
        order = orders.get(site.label) or (site.element in ("H", "D") and old_orders.get(site.label))
        whole = site.occupancy * (len(s.operations) // count)
        sites.append(
            site._replace(occupancy=min(whole, 1)) if order == "1" and site.occupancy < whole < 1.01 else site
        )
    return s if tuple(sites) == s.sites else replace(s, sites=tuple(sites))


def _displacement(text: str, per_u: float) -> float:
    """What is no number is NaN, for which the site's parameters are skipped with a warning."""
    try:
        return _number(text, "") / per_u
    except XtalError:
        return math.nan


def _isotropic(block: _Block) -> list[float | None]:
    """The isotropic U of each row of the sites."""
    found: list[float | None] = [None] * block.n_sites
    for letter, per_u in (("b", _displacements.B_PER_U), ("u", 1)):
        if len(column := block.optional(f"_atom_site_{letter}_iso_or_equiv")) == len(found):
            found = [
                _displacement(text, per_u) if text else old for text, old in zip(column, found, strict=True)
            ]
    return found


def _anisotropic(block: _Block, lattice: Floats) -> list[tuple[float, ...]]:
    """Each row's tensor, from U, B or β. mmCIF gives Cartesian tensors, and names atoms by id."""
    reciprocal = reciprocal_lengths(lattice)
    beta = [2 * math.pi**2 * reciprocal[i - 1] * reciprocal[j - 1] for i, j in _displacements.ORDER]
    b = [_displacements.B_PER_U] * 6
    found: list[tuple[float, ...]] = [()] * block.n_sites
    for key, tag, scales in (
        ("label", "aniso_beta_{}{}", beta),
        ("label", "aniso_b_{}{}", b),
        ("label", "aniso_u_{}{}", [1] * 6),
        ("id", "anisotrop_b[{}][{}]", b),
        ("id", "anisotrop_u[{}][{}]", [1] * 6),
    ):
        columns = [block.optional("_atom_site_" + tag.format(*ij)) for ij in _displacements.ORDER]
        if not any(columns):
            continue
        own = block.optional(f"_atom_site_{key}")
        names = block.optional(f"_atom_site_{tag.partition('_')[0]}_{key}") or own
        rows = {
            name.lower(): texts
            for name, *texts in zip(names, *(c or [""] * len(names) for c in columns), strict=False)
        }
        for row, name in enumerate(own):
            if any(texts := rows.get(name.lower(), [])):
                six = [_displacement(text or "0", scale) for text, scale in zip(texts, scales, strict=True)]
                found[row] = _displacements.from_cartesian(six, lattice) if key == "id" else tuple(six)
    return found


def _sites(block: _Block, cell: Cell, limits: Limits) -> list[Site]:
    count = block.n_sites
    _deposited.check_count(count, limits)

    def column(*names: str) -> list[str]:
        values = block.column(*(f"_atom_site_{name}" for name in names)) or [""] * count
        if len(values) != count:
            message = (
                f"_atom_site_{names[0]} has {len(values)} values for {count} atoms. Put it in their loop."
            )
            raise XtalError("invalid_input", message)
        return values

    kind = "cartn" if block.count("_atom_site_cartn_x") and not any(column("fract_x")) else "fract"
    places = zip(*(column(f"{kind}_{axis}") for axis in "xyz"), strict=True)
    labels, types = column("label", "label_atom_id"), column("type_symbol")
    models, flags = column("pdbx_pdb_model_num"), column("calc_flag")
    disorder = zip(column("disorder_assembly"), column("disorder_group"), strict=True)
    lattice = Structure(cell, ()).lattice
    motions = zip(_isotropic(block), _anisotropic(block, lattice), strict=True)
    rows = zip(labels, types, places, column("occupancy"), column("charge"), disorder, motions, strict=True)
    # A dummy atom marks a place, such as the centre of a ring.
    real = [row for n, row in enumerate(rows) if flags[n].lower() != "dum" and models[n] == models[0]]
    names, untyped = [row[1] or row[0] for row in real], [row[0] for row in real if not row[1]]
    shared = _shared_sites.among(untyped, are_labels=True) | _shared_sites.among([row[1] for row in real])
    by_label = _elements.from_labels(
        [label for label in untyped if label not in shared], _formula(block), limits
    )
    by_type = {
        name: _elements.from_symbol(name)
        for name in dict.fromkeys(row[1] for row in real)
        if name and name not in shared
    }
    firsts = {name: parts[0].element for name, parts in shared.items()}
    elements = [
        firsts.get(name or label) or (by_type[name] if name else by_label[label]) for label, name, *_ in real
    ]
    states = dict(
        zip(block.column("_atom_type_symbol"), block.column("_atom_type_oxidation_number"), strict=False)
    )
    charges = {
        name: _number(states[name], f"The oxidation number of {name}")
        if states.get(name)
        else _elements.charge(name)
        for name in by_type
    }
    to_frac = np.linalg.inv(lattice)
    sites = []
    for (label, name, place, occupancy, charge, (assembly, group), motion), element, spare in zip(
        real, elements, numbered(elements), strict=True
    ):
        label = " ".join(label.split()) or spare
        x, y, z = (_number(text, f"{axis} of atom {label}") for axis, text in zip("xyz", place, strict=True))
        if kind == "cartn":
            x, y, z = (np.array([x, y, z]) @ to_frac).tolist()
        sites.append(
            Site(
                label,
                element,
                (x, y, z),
                _number(occupancy, f"The occupancy of atom {label}") if occupancy else 1.0,
                _number(charge, f"The charge of atom {label}") if charge else charges.get(name, 0.0),
                assembly,
                "" if group == "0" else group,
                *motion,
            )
        )
    sites = _shared_sites.split(sites, names, shared, _formula(block), limits)
    present = {site.element for site in sites}
    hinted = _shared_sites.among([row[0] for row in real if row[1] and "/" in row[0]], are_labels=True)
    if doubtful := [label for label, parts in hinted.items() if {part.element for part in parts} - present]:
        limits.warnings.append(
            f"The labels {some(doubtful)} name elements that no type symbol does. The symbols were used."
        )
    return sites


def read(text: str, limits: Limits) -> Structure:
    block, outside = _chosen_block(text, limits)
    # The dictionary makes an absent angle a right angle.
    cell = _deposited.checked_cell(
        [_number(block.value(tag), tag) for tag in LENGTHS]
        + [_number(block.value(tag), tag) if block.count(tag) else 90.0 for tag in ANGLES]
    )
    if absent := [tag for tag in ANGLES if not block.count(tag)]:
        limits.warnings.append(f"90 degrees is assumed for {', '.join(absent)}.")
    origins = _origins(block, cell, limits)
    title = block.value(*TITLE) or block.name
    units = _MEASURED.fullmatch("".join(block.optional("_cell_formula_units_z")[:1]))
    empty = Structure(
        cell, (), title=title, stated=_formula(block), formula_units=float(units[1]) if units else 0
    )
    s = _general_occupancies(block, _deposited.structure(empty, _sites(block, cell, limits), origins, limits))
    if warning := _stated_formula.disagreement(s, block.has("_platon_squeeze", "_smtbx_masks")):
        limits.warnings.append(warning)
    titles = [tag for tag in TITLE if block.column(tag) == [title]]
    kept = {*_KEPT, *titles, *(_FORMULA if s.stated and not warning else ())}
    if block.count(ANISOTROPIC[0].lower()) > len({site.label for site in s.sites if site.u_aniso}):
        kept -= {tag.lower() for tag in ANISOTROPIC}  # A row is of no site, or its label is ambiguous.
    return replace(s, unread=(*outside, *block.unread(kept), *s.unread))
