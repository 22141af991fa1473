"""Reads a CIF. gemmi does the syntax; its own reading of a structure takes bad values silently."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from gemmi import cif

from crystalcode.xtal import _deposited, _elements, _groups
from crystalcode.xtal._edits import numbered
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._files import KEEP_ONE_STRUCTURE
from crystalcode.xtal._limits import CIF_TAGS, Limits
from crystalcode.xtal._structure import IDENTITY, Cell, Site, Structure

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
_MEASURED = re.compile(r"([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)(?:\([\d.]*\))?([eE][-+]?\d+)?")
_NAMING = re.compile(r"(?i)(?<!\S)(?:data|save|loop)?_")


class _Block:
    """Values by tag, in any case and with dots or underscores. An unknown value is ''."""

    def __init__(self, block: Any) -> None:
        self.name: str = block.name
        self._block = block
        self._items: dict[str, list[tuple[Any, int]]] = {}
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
    """0.25(3) is 0.25, and so is 1/4."""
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


def _chosen_block(text: str, limits: Limits) -> _Block:
    if text.count("_") > CIF_TAGS.warn:  # Each has one, and this count is far quicker.
        limits.check(CIF_TAGS, sum(1 for _ in _NAMING.finditer(text)), KEEP_ONE_STRUCTURE)
    headless = not re.search(r"(?im)^[ \t]*data_", text)
    try:
        # The grammar is ASCII, so a name with an accent needs quotes that its author seldom gave it.
        document = cif.read_string("data_ " * headless + _quoted(text) + "\n", check_level=0)
    except (RuntimeError, ValueError) as error:
        found = re.match(r"\w+:(\d+)\S*:? ?(.*)", str(error), re.S)
        where = f"line {found[1]}: {found[2][:200]}" if found else str(error)[:200]
        raise XtalError(
            "invalid_input", f"The CIF is broken at {where}. Mend it or export it again."
        ) from None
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
    return (whole or with_cell)[0]


def _quoted(text: str) -> str:
    if text.isascii():
        return text

    def mend(found: re.Match[str]) -> str:
        word = found[0]
        if word.isascii() or found[1]:
            return word
        if word.lower().startswith(("data_", "_")):
            return word.encode("ascii", "replace").decode()
        return str(cif.quote(word + " "))

    return re.sub(r"""(?m)(^;(?s:.*?)(?:\n;|\Z)|#.*|'.*?(?:'(?=\s)|$)|".*?(?:"(?=\s)|$))|\S+""", mend, text)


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
    terms = re.findall(r"([A-Z][a-z]?)(\d{0,6}\.\d+|\d{0,6})", block.value("_chemical_formula_sum"))
    return {symbol: float(count or 1) for symbol, count in terms}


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
    rows = zip(labels, types, places, column("occupancy"), column("charge"), disorder, strict=True)
    # A dummy atom marks a place, such as the centre of a ring.
    real = [row for n, row in enumerate(rows) if flags[n].lower() != "dum" and models[n] == models[0]]
    by_label = _elements.from_labels([row[0] for row in real if not row[1]], _formula(block), limits)
    by_type = {name: _elements.from_symbol(name) for name in dict.fromkeys(row[1] for row in real) if name}
    elements = [by_type[name] if name else by_label[label] for label, name, *_ in real]
    states = dict(
        zip(block.column("_atom_type_symbol"), block.column("_atom_type_oxidation_number"), strict=False)
    )
    charges = {
        name: _number(states[name], f"The oxidation number of {name}")
        if states.get(name)
        else _elements.charge(name)
        for name in by_type
    }
    to_frac = np.linalg.inv(Structure(cell, ()).lattice)
    sites = []
    for (label, name, place, occupancy, charge, (assembly, group)), element, spare in zip(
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
            )
        )
    return sites


def read(text: str, limits: Limits) -> Structure:
    block = _chosen_block(text, limits)
    # The dictionary makes an absent angle a right angle.
    cell = _deposited.checked_cell(
        [_number(block.value(tag), tag) for tag in LENGTHS]
        + [_number(block.value(tag), tag) if block.count(tag) else 90.0 for tag in ANGLES]
    )
    if absent := [tag for tag in ANGLES if not block.count(tag)]:
        limits.warnings.append(f"90 degrees is assumed for {', '.join(absent)}.")
    origins = _origins(block, cell, limits)
    title = block.value(*TITLE) or block.name
    return _deposited.structure(cell, _sites(block, cell, limits), origins, title, limits, _formula(block))
