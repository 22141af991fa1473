"""What a structure is made of, in a few figures."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import gemmi
import numpy as np

from crystalcode.xtal._groups import tabulated
from crystalcode.xtal._structure import Structure, rounded

_G_CM3_PER_DALTON_A3 = 1.66053906660
# A formula has the other elements first, largest first, and then these in the order chemists write them.
_LAST = ("B", "Si", "C", "H", "D", "N", "As", "P", "Te", "Se", "S", "O", "I", "Br", "Cl", "F")


def _place(symbol: str) -> tuple[int, float, str]:
    return _LAST.index(symbol) if symbol in _LAST else -1, -gemmi.Element(symbol).covalent_r, symbol


def in_order(counts: Mapping[str, float]) -> dict[str, float]:
    return {symbol: counts[symbol] for symbol in sorted(counts, key=_place)}


def amounts(s: Structure) -> dict[str, float]:
    """The atoms of each element in the cell, weighted by occupancy, in the order of the formula."""
    totals: dict[str, float] = {}
    for site, count in zip(s.sites, s.multiplicities.tolist(), strict=True):
        totals[site.element] = totals.get(site.element, 0.0) + count * site.occupancy
    return in_order(totals)


def _masses(counts: dict[str, float]) -> dict[str, float]:
    return {symbol: count * gemmi.Element(symbol).weight for symbol, count in counts.items()}


def spelled(counts: Mapping[str, float], digits: int = 2) -> str:
    """A formula such as `Fe0.5 O`, in the order given."""
    figures = {symbol: f"{n:.{digits}f}".rstrip("0").rstrip(".") for symbol, n in counts.items()}
    return " ".join(symbol + ("" if n == "1" else n) for symbol, n in figures.items())


def formula(counts: Mapping[str, float]) -> str:
    """The formula of a cell's `amounts`, divided by what the whole ones have in common."""
    units = math.gcd(*(round(n) for n in counts.values() if abs(n - round(n)) < 1e-6)) or 1
    return spelled({symbol: count / units for symbol, count in counts.items()}, 4)


def summary(s: Structure, name: str) -> dict[str, Any]:
    """The headline figures. `hall` is None for operations in a setting that no table has."""
    counts = amounts(s)
    group = tabulated(s.operations)
    charges = np.array([site.charge * site.occupancy for site in s.sites], float)
    return {
        "name": name,
        "formula": formula(counts),
        "hall": group.hall.strip() if group else None,
        "n_sites": len(s.sites),
        "volume": rounded(s.volume, 4),
        "density": rounded(sum(_masses(counts).values()) * _G_CM3_PER_DALTON_A3 / s.volume, 6),
        "total_charge": rounded(charges @ s.multiplicities, 6),
        "is_p1": len(s.operations) == 1,
    }


def composition(s: Structure) -> list[dict[str, Any]]:
    counts = amounts(s)
    masses = _masses(counts)
    total = sum(masses.values()) or 1.0
    return [
        {"element": symbol, "count": rounded(count, 6), "mass_fraction": rounded(masses[symbol] / total, 6)}
        for symbol, count in counts.items()
    ]
