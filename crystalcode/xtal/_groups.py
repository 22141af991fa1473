"""A space group's operations, from whatever a file says about it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import gemmi
import numpy as np

from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._structure import Cell, Structure

Operations = tuple[str, ...]
MAX_OPERATIONS = 1536  # The largest group, in a cell doubled along each axis.
MAX_ROTATION_ENTRY = 100  # Of a rotation. The powers of a shear grow without end.
# The glide plane e has been in five symbols since 1995.
_E_GLIDES = {"aem2": "abm2", "aea2": "aba2", "cmce": "cmca", "cmme": "cmma", "ccce": "ccca"}


@lru_cache(maxsize=32)
def tabulated(operations: Operations) -> Any:
    """gemmi's entry for exactly these operations, or None."""
    return gemmi.find_spacegroup_by_ops(gemmi.GroupOps([gemmi.Op(triplet) for triplet in operations]))


def _triplets(group: Any) -> Operations:
    return tuple(op.wrap().triplet() for op in group)


def _operation(text: str) -> Any:
    def fraction(decimal: re.Match[str]) -> str:
        steps = float(decimal[0]) * gemmi.Op.DEN
        return f"{round(steps)}/{gemmi.Op.DEN}" if abs(steps - round(steps)) < 0.1 else decimal[0]

    try:
        op = gemmi.Op(re.sub(r"\d{0,9}\.\d+", fraction, "".join(text.lower().split())))
        if abs(op.det_rot()) == gemmi.Op.DEN**3 and not np.any(np.array(op.rot) % gemmi.Op.DEN):
            return op.as_xyz().wrap()
    except (RuntimeError, ValueError):
        pass
    message = f"{text[:60]!r} is not a symmetry operation like '-x,y+1/2,-z', with shifts in 24ths."
    raise XtalError("invalid_input", message)


def generated(listed: Sequence[str]) -> tuple[Operations, int]:
    """The group of these operations, identity first and then in their order, and how many they lacked."""
    given = {op.triplet(): op for op in map(_operation, dict.fromkeys(["x,y,z", *listed]))}
    group = {"x,y,z": given["x,y,z"]}
    generators = []
    for triplet, op in given.items():
        if triplet in group:
            continue
        generators.append(op)
        members = list(group.values())
        for member in members:
            for generator in generators:
                product = (member * generator).wrap()
                if group.setdefault(product.triplet(), product) is product:
                    members.append(product)
            if len(group) > MAX_OPERATIONS or np.abs(member.rot).max() > MAX_ROTATION_ENTRY * gemmi.Op.DEN:
                message = f"The symmetry operations form no space group of up to {MAX_OPERATIONS} members."
                raise XtalError("invalid_input", f"{message} Look for a mistyped one, such as {triplet!r}.")
    return tuple({**given, **group}), len(group) - len(given)


def fits(operations: Operations, cell: Cell) -> bool:
    """Whether the operations keep distances in this cell, to about 1%."""
    s = Structure(cell, (), operations)
    rotations, metric = s.symmetry[0], s.lattice @ s.lattice.T
    change = rotations.transpose(0, 2, 1) @ metric @ rotations - metric
    return bool(np.abs(change / np.outer(cell[:3], cell[:3])).max() < 0.02)


def _squeezed(symbol: str) -> str:
    return re.sub(r"[\s_(){}$~]", "", symbol).lower()


def _spellings(group: Any) -> set[str]:
    lattice, *axes = group.hm.split()
    names = {group.hm}
    if 3 <= group.number <= 15:
        names.add(lattice + "".join(axis for axis in axes if axis != "1"))
    if group.number >= 195:  # Fm3m, before 1983.
        names.add(group.hm.replace("-3", "3"))
    if group.ext == "H":  # As the Protein Data Bank has it.
        names.add("H" + "".join(axes))
    return {_squeezed(name) for name in names}


def _short(symbol: str) -> list[str]:
    """What a full symbol, such as P 21/n 21/m 21/a, may be short for."""
    lattice, first, *rest = [*symbol.split(), "", ""]
    planes = "".join(axis.rpartition("/")[2] for axis in rest)
    return [_squeezed(lattice + axis + planes) for axis in (first, first.rpartition("/")[2])]


def by_symbol(symbol: str, code: str = "") -> list[Any]:
    """The settings that a Hermann-Mauguin symbol may mean. `code` is an origin choice or H or R."""
    symbol = re.sub(r"(?i)\(\s*no\.?\s*\d+\s*\)|\(?origin\s*(?:choice)?\s*([12])\)?", r" :\1", symbol)
    # The ICSD ends a symbol with S or Z for the first or second origin, and with H or R for the axes.
    ending = re.search(r"(?i)(?::\s*([12hr]?)|(?<=\S)\s?([szhr]))\s*$", symbol)
    if ending:
        symbol, code = symbol[: ending.start()], ending[1] or ending[2] or code
    code = {"S": "1", "Z": "2"}.get(code.upper(), code.upper())[:1]
    for name in (_squeezed(symbol), *_short(symbol)):
        name = _E_GLIDES.get(name, name)
        lattice = name[:1].upper().replace("H", "R")
        found = [
            each for each in gemmi.spacegroup_table() if each.hm[0] == lattice and name in _spellings(each)
        ]
        if found:
            return [group for group in found if group.ext == code] or found
    return []


def by_number(number: str, code: str = "") -> list[Any]:
    found = [group for group in gemmi.spacegroup_table() if str(group.number) == number]
    chosen = [group for group in found if code and code.upper() in (group.ext, group.qualifier.upper())]
    return chosen or found


def by_hall(symbol: str) -> Operations | None:
    try:
        return generated(_triplets(gemmi.symops_from_hall(symbol.replace("_", " "))))[0]
    except (RuntimeError, ValueError, XtalError):
        return None


def fitting(settings: Sequence[Any], cell: Cell) -> list[Operations]:
    """The first setting that suits the cell, at each of its origins."""
    suited = [group for group in settings if fits(_triplets(group.operations()), cell)]
    if not suited:
        raise misfit(settings[0].hm, cell)
    return list(dict.fromkeys(_triplets(group.operations()) for group in suited if group.hm == suited[0].hm))


def misfit(name: str, cell: Cell) -> XtalError:
    figures = ", ".join(f"{value:g}" for value in cell)
    return XtalError(
        "invalid_input", f"The cell ({figures}) lacks the symmetry of {name}. Correct one of them."
    )
