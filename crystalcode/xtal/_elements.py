"""Elements and charges, from the ways that files spell them."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

import gemmi

from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits

H, B, C, N, O, SI, P, S, AS, SE = 1, 5, 6, 7, 8, 14, 15, 16, 33, 34  # noqa: E741
SYMBOLS = {gemmi.Element(number).name for number in range(1, 119)} | {"D"}
# Water and hydroxide, as mineralogists and force fields name their atoms.
_WATER = {"wat": "O", "ow": "O", "oh": "O", "hw": "H"}
# Groups that stand on one site, of which only the heavy atom was found.
_GROUPS = re.compile(r"(?:[HD][23](O)|([NC])[HD]\d*)(?![A-Za-z])")
_LIGHT = ("H", "D", "B", "C", "N", "O", "F", "P", "S")


def _letters(name: str) -> str:
    found = re.match(r"\d*([A-Za-z]*)", name)
    return found[1] if found else ""


def _unknown(name: str, advice: str) -> XtalError:
    return XtalError("invalid_input", f"{name[:40]!r} names no element. {advice}")


def from_symbol(name: str) -> str:
    """Reads a field meant for the element: Fe, FE, Fe3+, Fe_pv or 26."""
    if re.fullmatch(r"[0-9]{1,3}", name) and 1 <= int(name) <= 118:
        return str(gemmi.Element(int(name)).name)
    if group := _GROUPS.match(name):
        return group[1] or group[2]
    letters = _letters(name)
    symbol = _WATER.get(letters.lower(), letters.capitalize())
    if symbol not in SYMBOLS:
        raise _unknown(name, "Replace it with a symbol such as Fe, or remove the atom.")
    return symbol


def from_labels(labels: Sequence[str], formula: Collection[str], limits: Limits) -> dict[str, str]:
    """CA1 is calcium or carbon: the formula decides, or else how the other labels are written."""
    stems = {label: _letters(label) for label in labels}
    cased = any(len(stem) > 1 and stem[:2] in SYMBOLS for stem in stems.values())
    elements: dict[str, str] = {}
    doubtful = []
    for stem in dict.fromkeys(stems.values()):
        one, two = stem[:1].upper(), stem[:2].capitalize()
        readings = [two] if two in SYMBOLS else []
        if len(stem) > 1 and one in SYMBOLS and (one in _LIGHT or one in formula or stem[1].isupper()):
            readings.insert(0 if cased and stem[1].isupper() and one in _LIGHT else 1, one)
        readings = [symbol for symbol in readings if symbol in formula] or readings
        if stem[:3].lower() == "wat":
            readings = ["O"]
        if not readings:
            label = next(label for label in labels if stems[label] == stem)
            raise _unknown(label, "Give each atom its element, in a CIF as _atom_site_type_symbol.")
        elements[stem] = readings[0]
        if len(readings) > 1 and stem[:2] != two:
            doubtful.append(f"{stem} as {readings[0]}")
    if doubtful:
        limits.warnings.append(
            f"Elements come from labels, reading {', '.join(doubtful[:10])}. Check the formula."
        )
    # H2O may as well be a hydrogen on O2, so it is water only among no other hydrogens.
    hydrogens = [label for label, stem in stems.items() if elements[stem] == "H"]
    waters = hydrogens * all(label.startswith("H2O") for label in hydrogens) * ("C" not in elements.values())
    return {label: "O" if label in waters else elements[stem] for label, stem in stems.items()}


def charge(symbol: str) -> float:
    """Reads the charge from Fe3+, Fe+3 or Cl-."""
    symbol = _GROUPS.sub("X", symbol)  # The 4 of NH4+ counts hydrogens.
    size = r"(\d{1,2}(?:\.\d+)?)?"
    found = re.fullmatch(rf"[A-Za-z]+(?:{size}([-+])|([-+]){size})", symbol)
    if not found:
        return 0.0
    return float((found[2] or found[3]) + (found[1] or found[4] or "1")) + 0.0
