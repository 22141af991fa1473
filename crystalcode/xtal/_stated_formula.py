"""The formula that a file states, and whether its atoms bear it out."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping

import gemmi

from crystalcode.xtal import _summary
from crystalcode.xtal._elements import SYMBOLS
from crystalcode.xtal._structure import Structure

_COUNT = r"\d{0,6}\.\d+|\d{1,6}"
_IN_SOLVENTS = {"H", "C", "N", "O", "F", "S", "Cl"}


def parsed(text: str) -> dict[str, float]:
    """Reads 'C2 H6 O', 'CL NA' or 'Ca(OH)2·2H2O'. What is no formula, such as 'Fe1-x O', gives nothing."""
    words = [word.capitalize() for word in text.split()]
    if text.isupper() and len(words) > 1 and all(word.rstrip("0123456789.") in SYMBOLS for word in words):
        text = " ".join(words)
    total: Counter[str] = Counter()
    for part in re.split(r"[·*,]|\s\.\s", re.sub(r"~|\s\d?[-+](?!\S)", "", text)):
        times, *tokens = re.split(rf"([A-Z][a-z]?|[][()])({_COUNT})?", part)
        if not re.fullmatch(rf"(?:{_COUNT})?", times.strip()):
            return {}
        nested: list[dict[str, float]] = [{}]
        for name, count, rest in zip(tokens[::3], tokens[1::3], tokens[2::3], strict=True):
            if rest.strip() or not (name in SYMBOLS or name in "([" or (name in ")]" and nested[1:])):
                return {}
            if name in "([":
                nested.append({})
                continue
            for symbol, n in ({name: 1.0} if name in SYMBOLS else nested.pop()).items():
                nested[-1][symbol] = nested[-1].get(symbol, 0) + n * float(count or 1)
        if nested[1:]:
            return {}
        total.update({symbol: n * float(times.strip() or 1) for symbol, n in nested[0].items()})
    return {symbol: n for symbol, n in total.items() if 0 < n < 1e9}


def spelled(counts: Mapping[str, float], digits: int = 2) -> str:
    """The formula without the elements that round to nothing."""
    return _summary.spelled({symbol: n for symbol, n in counts.items() if round(n, digits)}, digits)


def _with_d_as_h(counts: Mapping[str, float]) -> dict[str, float]:
    merged: dict[str, float] = {}
    for symbol, count in counts.items():
        name = "H" if symbol == "D" else symbol
        merged[name] = merged.get(name, 0) + count
    return merged


def _excess(found: Mapping[str, float], stated: Mapping[str, float], units: float) -> dict[str, float]:
    """Atoms per formula unit beyond those stated, where rounding of either side cannot explain them."""
    differences = {
        symbol: found.get(symbol, 0) / units - stated.get(symbol, 0) for symbol in {**stated, **found}
    }
    return {
        symbol: n
        for symbol, n in differences.items()
        if abs(n) > min(0.03 + 0.02 * stated.get(symbol, 0), 0.5)
    }


def disagreement(s: Structure, squeezed: bool = False) -> str:
    """A warning, or '' if the atoms fit. `squeezed` says that the refinement masked the solvent."""
    if not s.stated or not s.sites:
        return ""
    found, stated = _with_d_as_h(_summary.amounts(s)), _with_d_as_h(s.stated)
    # Z may be absent or wrong, so each element offers its own, the heaviest first.
    heaviest = sorted(stated, key=lambda symbol: -gemmi.Element(symbol).atomic_number)
    offers = [s.formula_units, *(found.get(symbol, 0) / stated[symbol] for symbol in heaviest)]
    units = min(
        [n for n in offers if n > 0] or [1.0], key=lambda n: len(_excess(found, stated, n).keys() - {"H"})
    )
    excess = _excess(found, stated, units)
    if not excess:
        if not s.formula_units or abs(units / s.formula_units - 1) < 0.05:
            return ""
        return (
            f"The cell holds {units:.4g} units of {spelled(s.stated)}, but the file gives Z = "
            f"{s.formula_units:g}. If Z is right, the symmetry or the sites are wrong, and so is the density."
        )
    atoms = spelled({symbol: count / units for symbol, count in found.items()})
    opening = f"The atoms ({atoms}) differ from the file's formula ({spelled(s.stated)})"
    if max(excess.values()) < 0 and excess.keys() <= _IN_SOLVENTS:
        lacking = spelled({symbol: -n for symbol, n in excess.items()})
        if excess.keys() == {"H"}:
            return f"{opening} only in hydrogens, which were not all located. `hydrogens` can add them."
        if squeezed:
            return f"{opening} by {lacking}, probably the solvent that was squeezed out in the refinement."
        if "H" in excess:
            return f"{opening} by {lacking}. That may be solvent that has no sites, or atoms may be missing."
    return f"{opening}. Check the file's coordinates, occupancies and space group before trusting a result."
