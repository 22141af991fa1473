"""The cell, composition and sites of a structure, as `info` gives them."""

from __future__ import annotations

import numpy as np

from crystalcode.xtal import _bonds, _summary
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._parameters import Json
from crystalcode.xtal._structure import Structure, rounded

_DIGITS = 6


def inspect(s: Structure, name: str, limits: Limits) -> Json:
    bonds, summary = _bonds.find(s, limits), _summary.summary(s, name)
    degrees = np.bincount(np.concatenate([bonds.i, bonds.j]), minlength=len(s.atoms.frac))
    firsts = np.searchsorted(s.atoms.sites, np.arange(len(s.sites)))
    sites = [
        {
            "index": index,
            "label": site.label,
            "element": site.element,
            "frac": [rounded(x, _DIGITS) for x in site.frac],
            "occupancy": rounded(site.occupancy, _DIGITS),
            "charge": rounded(site.charge, _DIGITS),
            "bonds": degree,
        }
        for index, (site, degree) in enumerate(zip(s.sites, degrees[firsts].tolist(), strict=True))
    ]
    cell = [rounded(x, _DIGITS) for x in s.cell]
    return {
        "summary": summary,
        "cell": {"lengths": cell[:3], "angles": cell[3:], "volume": summary["volume"]},
        "n_p1_atoms": len(s.atoms.frac),
        "n_bonds": len(bonds.i),
        "composition": _summary.composition(s),
        "sites": sites,
    }
