"""Edits that move no atom of the infinite crystal."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import ATOMS, Limits
from crystalcode.xtal._structure import IDENTITY, LONGEST_EDGE, Site, Structure, wrapped


def numbered(elements: Iterable[str]) -> list[str]:
    """Labels that count each element from 1."""
    seen: Counter[str] = Counter()
    labels = []
    for element in elements:
        seen[element] += 1
        labels.append(f"{element}{seen[element]}")
    return labels


def supercell(s: Structure, repeats: Sequence[int], limits: Limits) -> Structure:
    """The cell repeated, in P1: the atoms of the first cell, then those of each copy."""
    count = s.n_atoms

    def advice(limit: int) -> str:
        side = int((limit // count) ** (1 / 3) + 1e-9)
        return f"At most {limit // count:,} copies of this cell fit, such as [{side}, {side}, {side}]."

    copies = math.prod(repeats)
    limits.check(ATOMS, count * copies, advice)
    if any(n > LONGEST_EDGE / length for n, length in zip(repeats, s.cell, strict=False)):
        raise XtalError("limit_exceeded", f"A cell edge may be {LONGEST_EDGE:,} Å. Use smaller repeats.")
    a, b, c = (length * n for length, n in zip(s.cell, repeats, strict=False))
    sites: tuple[Site, ...] = ()
    if count:
        shifts = np.indices(tuple(repeats)).reshape(3, -1).T
        frac = ((s.atoms.frac + shifts[:, None]) / repeats).reshape(-1, 3)
        parents = s.p1_sites() * copies
        labels = numbered(site.element for site in parents)
        sites = tuple(
            site._replace(label=label, frac=(x, y, z))
            for label, site, (x, y, z) in zip(labels, parents, frac.tolist(), strict=True)
        )
    cell = (a, b, c, *s.cell[3:])
    return replace(s, cell=cell, sites=sites, operations=IDENTITY, formula_units=s.formula_units * copies)


def wrap(s: Structure) -> Structure:
    """Moves every site to within [0, 1) along each periodic axis. The group stays."""
    return s.with_places(wrapped(s.places(), s.periodic))
