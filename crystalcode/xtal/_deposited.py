"""From what a file lists to a structure that the verbs can trust."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crystalcode.base.wording import some
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._groups import Operations, tabulated
from crystalcode.xtal._limits import ATOMS, IMAGE_COMPARISONS, SITE_IMAGES, Limits
from crystalcode.xtal._matching import Matcher
from crystalcode.xtal._neighbours import pairs
from crystalcode.xtal._structure import LONGEST_EDGE, Cell, Site, Structure, separations
from crystalcode.xtal._summary import amounts

SHORTEST_EDGE, THINNEST_CELL = 0.5, 0.1  # Å
MAX_MAGNITUDE = 1e6  # Of a fractional coordinate or a charge.
MAX_OCCUPANCY = 2
MAX_DISPLACEMENT = 100  # Å²
MAX_TITLE_CHARACTERS = 200
_OVERFULL = 1.001
_ROOM = 1.021  # Occupancies are rounded: three times 0.34 fill one place.
_FEW_PAIRS = 300_000  # Comparing so many outright is cheaper than importing scipy.
# A site this near to an image of another, in Å, repeats it. Without symmetry no rounding is involved.
_REPEATED, _REPEATED_IN_P1 = 0.05, 1e-4


def check_count(count: int, limits: Limits) -> None:
    """Refuses too many atoms before they are read. `structure` gives the warning, once."""
    limits.quiet().check(ATOMS, count, _advice)


def _advice(limit: int) -> str:
    return f"Load a cell with at most {limit:,} atoms, counting those that symmetry makes."


def checked_cell(values: Sequence[float]) -> Cell:
    a, b, c, alpha, beta, gamma = map(float, values)
    if not all(SHORTEST_EDGE <= length <= LONGEST_EDGE for length in (a, b, c)):
        fault = f"each length must be from {SHORTEST_EDGE} to {LONGEST_EDGE:,} Å"
    elif not all(0 < angle < 180 for angle in (alpha, beta, gamma)):
        fault = "each angle must be between 0 and 180 degrees"
    else:
        cosines = np.cos(np.radians([alpha, beta, gamma]))
        squared = max(1 - cosines @ cosines + 2 * cosines.prod(), 0)
        heights = np.array([a, b, c]) * np.sqrt(squared / np.maximum(1 - cosines**2, 1e-12))
        if squared > 1e-8 and heights.min() >= THINNEST_CELL:
            return a, b, c, alpha, beta, gamma
        fault = "its angles enclose no volume"
    figures = ", ".join(f"{value:g}" for value in values)
    raise XtalError("invalid_input", f"The cell ({figures}) is impossible: {fault}.")


def _check_sites(sites: Sequence[Site], limits: Limits) -> None:
    for site in sites:
        if not all(abs(value) < MAX_MAGNITUDE for value in (*site.frac, site.charge)):
            message = f"Atom {site.label} has a coordinate or charge that is not a finite, sensible number."
            raise XtalError("invalid_input", message)
        if not 0 <= site.occupancy <= MAX_OCCUPANCY:
            message = f"Atom {site.label} has occupancy {site.occupancy:g}. Give a fraction from 0 to 1."
            raise XtalError("invalid_input", message)
    # A refinement may put a heavier atom than the one named on a site.
    if over := [site.label for site in sites if site.occupancy > _OVERFULL]:
        limits.warnings.append(f"Occupancy is above 1, and was kept, for {some(over)}.")


def _sensibly_displaced(sites: Sequence[Site], limits: Limits) -> tuple[tuple[Site, ...], tuple[str, ...]]:
    """The sites without displacement parameters that are no numbers, and the name of what that drops."""
    made, odd = list(sites), []
    for index, site in enumerate(sites):
        if (site.u_iso or site.u_aniso) and not all(
            abs(u) < MAX_DISPLACEMENT for u in (site.u_iso or 0, *site.u_aniso)
        ):
            made[index] = site._replace(u_iso=None, u_aniso=())
            odd.append(site.label)
    if odd:
        limits.warnings.append(
            f"The displacement parameters of {some(odd)} are no sensible numbers. Skipped."
        )
    return tuple(made), ("unreadable displacement parameters",) * bool(odd)


def _check_orbits(s: Structure, limits: Limits) -> None:
    """Refuses sites and operations for which merely counting the atoms is too much work."""
    if (operations := len(s.operations)) > 1:
        advice = "The sites are too many for this group; check that they are only its asymmetric unit."
        limits.check(SITE_IMAGES, len(s.sites) * operations, advice)
        advice = "Many sites nearly touch their own images; check the cell's lengths and the operations."
        limits.check(IMAGE_COMPARISONS, len(set(s.exemplars)) * operations**2, advice)


def _coinciding(s: Structure, within: float) -> list[list[int]]:
    """Pairs of sites, lower index first, where the second lies on an image of the first."""
    atoms, firsts = s.atoms, s.firsts
    if len(firsts) * len(atoms.frac) <= _FEW_PAIRS:
        later, near = np.nonzero(separations(atoms.frac[firsts, None] - atoms.frac, s.lattice) < within)
    else:
        # Only the two nearest sites, so that a heap of atoms cannot make a square number of pairs.
        kinds = np.unique(atoms.elements, return_inverse=True)[1]
        sites = Matcher(s.lattice, atoms.frac[firsts], kinds[firsts])
        found, distances = zip(*(sites.nearest(atoms.frac, kinds, within, n) for n in (1, 2)), strict=True)
        ranks, near = np.nonzero(np.array(distances) < within)
        later = np.array(found)[ranks, near]
    if not all(s.periodic):
        crossing = np.round(atoms.frac[firsts[later]] - atoms.frac[near])[:, ~np.array(s.periodic)].any(
            axis=1
        )
        later, near = later[~crossing], near[~crossing]
    pairs = np.sort(np.column_stack([atoms.sites[near], later]), axis=1)
    result: list[list[int]] = np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0).tolist()
    return result


def _without_repeats(s: Structure, limits: Limits) -> Structure:
    """Drops each site that is an image of an earlier one, or adds it to that one if it is its other half."""
    in_p1 = len(s.operations) == 1
    originals: dict[int, int] = {}
    filled = [site.occupancy for site in s.sites]
    for i, j in _coinciding(s, _REPEATED_IN_P1 if in_p1 else _REPEATED):
        first, second = s.sites[i], s.sites[j]
        filled[i] += second.occupancy
        filled[j] += first.occupancy
        if (first.element, first.occupancy) != (second.element, second.occupancy):
            continue
        # Two entries for one place may share it. In P1 they are left for the diagnostics to report.
        if math.dist(first.frac, second.frac) < 0.01 and (in_p1 or first.occupancy <= 0.5):
            continue
        if first.occupancy > 0.5 or (first.charge, first.group) == (second.charge, second.group):
            originals.setdefault(j, originals.get(i, i))
    if not originals:
        return s
    # A refinement lists both hydrogens of a CH2 on an axis, at half weight. A file that lists the whole
    # cell under its group shows itself by repeats that have no room.
    parts = {j for j, i in originals.items() if not in_p1 and filled[i] < _ROOM}
    if 2 * len(parts) < len(originals):
        parts = set()
    sites = list(s.sites)
    for j in parts:
        whole = sites[originals[j]]
        sites[originals[j]] = whole._replace(occupancy=min(whole.occupancy + sites[j].occupancy, 1))
    if labels := [s.sites[index].label for index in sorted(originals.keys() - parts)]:
        limits.warnings.append(f"Left out as symmetry copies of earlier sites: {some(labels)}.")
    kept = tuple(site for index, site in enumerate(sites) if index not in originals)
    return replace(s, sites=kept, unread=(*s.unread, "sites that repeat others"))


def _implausibility(s: Structure, limits: Limits) -> tuple[float, float]:
    """How far the composition is from the formula, then how close the closest atoms are."""
    quiet = limits.quiet()
    check_count(s.n_atoms, limits)
    s = _without_repeats(s, quiet)
    counts, formula = amounts(s), s.stated
    # Hydrogen is often in the formula and not among the sites.
    shared = [symbol for symbol in counts if symbol not in "HD" and counts[symbol] and formula.get(symbol)]
    ratios = [math.log(counts[symbol] / formula[symbol]) for symbol in shared] or [0.0]
    near = pairs(s, 3.0, quiet)
    apart = s.atoms.occupancies[near.i] + s.atoms.occupancies[near.j] > _OVERFULL
    return round(max(ratios) - min(ratios), 1), -round(float(near.distance[apart].min(initial=3.0)), 3)


def structure(
    empty: Structure, sites: Sequence[Site], origins: Sequence[Operations], limits: Limits
) -> Structure:
    """`empty` with its sites, checked. `origins` has the operations of each origin that the file allows."""
    _check_sites(sites, limits)
    sites, unread = _sensibly_displaced(sites, limits)
    title = " ".join(
        "".join(c if c.isprintable() else " " for c in empty.title[:MAX_TITLE_CHARACTERS]).split()
    )
    if len(empty.title.strip()) > MAX_TITLE_CHARACTERS:
        unread += ("a long title",)
    filled = replace(empty, sites=sites, title=title, unread=empty.unread + unread)
    s, *others = (replace(filled, operations=each) for each in origins)
    for choice in (s, *others):
        _check_orbits(choice, limits)
    if others and sites:
        s = min(s, *others, key=lambda choice: _implausibility(choice, limits))
        limits.warnings.append(
            f"The file gives no origin choice. {tabulated(s.operations).xhm()} suits its formula and "
            "distances best; to choose, end the symbol with :1 or :2."
        )
    limits.check(ATOMS, s.n_atoms, _advice)
    return _without_repeats(s, limits) if sites else s
