"""The space group that the atoms have, whatever the file said. spglib names it, and sees only small cells."""

from __future__ import annotations

import os
import warnings
from functools import cache
from itertools import chain, pairwise
from typing import Any, NamedTuple

import gemmi
import numpy as np

from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._groups import tabulated
from crystalcode.xtal._limits import ATOMS, Limits
from crystalcode.xtal._matching import Points, Search, Unsettled, primitive
from crystalcode.xtal._neighbours import spaced
from crystalcode.xtal._structure import Floats, Integers, Structure, separations

# Up to so many atoms, and so many of the rarest kind, spglib alone is quicker than importing scipy.
_FEW_ATOMS, _FEW_OF_A_KIND = 600, 100
# Tolerances in Å: for rounded coordinates, for a relaxed structure, and those tried on a noisier one.
_TIGHT, _USUAL, _LOOSER = 0.001, 0.01, (0.02, 0.04, 0.08)
_LAST_TRICLINIC, _LAST_MONOCLINIC = 2, 15
_VACUUM = 20.0  # Å
_FAMILIES = {2: "a", 15: "m", 74: "o", 142: "t", 194: "h", 230: "c"}  # By their last group.
# Pearson's letter and the lattice points that he counts: a rhombohedral cell is taken as primitive.
_CENTRINGS = {"P": ("P", 1), "A": ("S", 2), "C": ("S", 2), "I": ("I", 2), "F": ("F", 4), "R": ("R", 1)}
# On no symmetry element of any group.
_GENERAL = np.array([[0.1137, 0.2719, 0.4283], [0.3571, 0.0823, 0.1949], [0.6247, 0.4391, 0.0677]])


class _Detection(NamedTuple):
    dataset: Any
    seen: Integers  # For each place, the atom that stands for it in the dataset.
    n_primitive: int
    n_operations: int


def _places(s: Structure) -> tuple[Points, Integers]:
    """A shared site as one point, whose kind is its mixture, and the point of each atom."""
    atoms = s.atoms
    frac, lattice = spaced(atoms.frac, s.lattice, s.periodic, _VACUUM)
    # The offset keeps short decimals away from where the rounding turns.
    keys = np.floor(frac * 2**20 + 0.4142).astype(np.int64) % 2**20 @ [2**40, 2**20, 1]
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    firsts, places = firsts[order], np.argsort(order)[places]
    symbols, elements = np.unique(atoms.elements, return_inverse=True)
    parts, members = np.unique(places * len(symbols) + elements, return_inverse=True)
    shares = np.bincount(members, atoms.occupancies)
    if len(doubled := np.flatnonzero((np.bincount(members) > 1) & (shares > 1.01))):
        i, j = np.flatnonzero(members == doubled[0])[:2]
        raise XtalError("symmetry", f"Atoms {i} and {j} are in the same place. Remove one of them.")
    mixtures: list[tuple[int, ...]] = [()] * len(firsts)
    for part, share in zip(parts.tolist(), np.round(shares * 1e4).astype(int).tolist(), strict=True):
        mixtures[part // len(symbols)] += (part % len(symbols), share)
    known: dict[tuple[int, ...], int] = {}
    kinds = np.array([known.setdefault(mixture, len(known)) for mixture in mixtures])
    return Points(lattice, frac[firsts], kinds), places


def _is_small(points: Points) -> bool:
    return len(points.frac) <= _FEW_ATOMS and np.bincount(points.kinds).min() <= _FEW_OF_A_KIND


def _dataset(points: Points, symprec: float) -> Any:
    import spglib

    os.environ.setdefault("SPGLIB_WARNING", "OFF")  # Else each tolerance that fails prints to standard error.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # About failing with None, as it may still do.
        try:
            dataset = spglib.get_symmetry_dataset(tuple(points), symprec=symprec)
        except getattr(spglib, "SpglibError", ()):
            dataset = None
    if dataset is None:
        raise Unsettled(symprec)
    return dataset


def _operations(points: Points, symprec: float) -> list[tuple[Floats, Floats, Integers]]:
    """Of a primitive cell: each rotation, its translation and where they take each atom."""
    lattice, frac, _ = points
    search = Search(points, symprec)
    found: dict[tuple[int, ...], tuple[Floats, Floats, Integers]] = {}
    for rotation in _dataset(Points(lattice, np.zeros((1, 3)), np.zeros(1, np.intp)), symprec).rotations:
        # A product of two known operations needs checking, but no search.
        for first, step, moves in found.values():
            if other := found.get(tuple(np.round(np.linalg.solve(first, rotation)).astype(int).flat)):
                shift, images = (first @ other[1] + step) % 1, moves[other[2]]
                if separations(frac @ rotation.T + shift - frac[images], lattice).max() < symprec:
                    found[tuple(rotation.flat)] = rotation, shift, images
                break
        else:
            if answer := next(search.operations(rotation), None):
                found[tuple(rotation.flat)] = rotation, *answer
    return list(found.values())


def _stand_in(points: Points, symprec: float) -> tuple[Points, Integers, int]:
    """For a large primitive cell, a few atoms with the same operations and the same special positions.

    Also gives the one that stands for each atom, and the number of operations.
    """
    lattice, frac, _ = points
    operations = _operations(points, symprec)
    rotations, shifts, images = (np.array(column) for column in zip(*operations, strict=True))
    firsts, orbits = np.unique(images.min(axis=0), return_inverse=True)
    # Atoms on one symmetry element are left in place by the same operations, with the same lattice steps.
    fixed = (images[:, firsts] == firsts).T
    moved = np.einsum("oij,aj->aoi", rotations, frac[firsts]) + shifts - frac[firsts, None]
    steps = np.round(moved)
    marks = np.where(fixed[..., None], steps, 99).astype(np.int8).reshape(len(firsts), -1)
    _, chosen, alike = np.unique(marks, axis=0, return_index=True, return_inverse=True)
    made = []
    for n in chosen:
        centred = frac[firsts[n]] + (moved[n] - steps[n])[fixed[n]].mean(axis=0)
        made.append((rotations @ centred + shifts)[np.unique(images[:, firsts[n]], return_index=True)[1]])
    made += [rotations @ place + shifts for place in _GENERAL]
    sizes = np.array([len(orbit) for orbit in made])
    few = Points(lattice, np.concatenate(made) % 1, np.repeat(np.arange(len(made)), sizes))
    return few, (np.cumsum(sizes) - sizes)[alike.ravel()[orbits]], len(operations)


def _large(points: Points, symprec: float) -> _Detection:
    cell, seen = primitive(points, symprec)
    if _is_small(cell):
        dataset, _, n_primitive, _ = _small(cell, symprec)
    else:
        few, standing, count = _stand_in(cell, symprec)
        dataset, seen, n_primitive = _dataset(few, symprec), standing[seen], len(cell.frac)
        if len(dataset.rotations) != count:
            raise Unsettled(symprec)
    # As spglib counts them: the operations that also map the given cell's lattice onto itself.
    repeats = np.round(points.lattice @ np.linalg.inv(cell.lattice)).T
    rotations = np.linalg.inv(repeats) @ dataset.rotations @ repeats
    whole = int((np.abs(rotations - np.round(rotations)).max(axis=(1, 2)) < 1e-7).sum())
    return _Detection(dataset, seen, n_primitive, whole * len(points.frac) // len(cell.frac))


def _small(points: Points, symprec: float) -> _Detection:
    dataset = _dataset(points, symprec)
    n_primitive = int(dataset.mapping_to_primitive.max()) + 1
    return _Detection(dataset, np.arange(len(points.frac)), n_primitive, len(dataset.rotations))


def _search(s: Structure, symprec: float) -> _Detection:
    if not s.sites:
        raise XtalError("symmetry", "The structure has no atoms, so it has no space group.")
    points, places = _places(s)
    method = _small if _is_small(points) else _large
    # Operations that only just pass may form no group. spglib, too, then narrows the tolerance.
    for tolerance in (symprec,) if method is _small else (symprec, symprec / 4):
        try:
            found = method(points, tolerance)
        except Unsettled:
            continue
        return found._replace(seen=found.seen[places])
    raise Unsettled(symprec)


def number(s: Structure, symprec: float) -> int:
    return int(_search(s, symprec).dataset.number)


def _name(found: _Detection) -> str:
    return f"{gemmi.find_spacegroup_by_number(found.dataset.number).hm} ({found.dataset.number})"


def _judged(s: Structure, limits: Limits) -> tuple[float, _Detection]:
    """The tolerance that sees past the noise of a relaxation but not past a distortion, and its group."""

    @cache
    def at(symprec: float) -> _Detection | None:
        try:
            return _search(s, symprec)
        except Unsettled:
            return None

    def group(symprec: float) -> int:
        return int(found.dataset.number) if (found := at(symprec)) else 0

    chosen = _USUAL if at(_USUAL) else _TIGHT
    if len(s.operations) > 1 and (own := tabulated(s.operations)) and own.number == group(_TIGHT):
        chosen = _TIGHT  # The file's group was a choice, however small the distortion.
    elif group(_TIGHT) <= _LAST_TRICLINIC:
        # Noise has no symmetry. Once past it, the group stays the same until a real distortion is hidden.
        steps = list(pairwise((_USUAL, *_LOOSER)))
        steady = (a for a, b in steps if group(a) > _LAST_TRICLINIC and group(a) == group(b))
        telling = (a for a, _ in steps if group(a) > _LAST_MONOCLINIC)
        chosen = next(chain(steady, telling), chosen)
    if not (found := at(chosen)):
        raise Unsettled(_USUAL)
    other = _USUAL if chosen == _TIGHT else _TIGHT
    if (second := at(other)) and group(other) != group(chosen):
        limits.warnings.append(
            f"The group is {_name(found)} within {chosen:g} Å, but {_name(second)} with a "
            f"{'tighter' if other < chosen else 'looser'} symprec of {other:g} Å. "
            "Give `symprec` to choose whether so small a distortion counts."
        )
    return chosen, found


def find(s: Structure, symprec: float | None, limits: Limits) -> dict[str, Any]:
    """The space group, named in its standard setting. The two lists have an entry for each P1 atom."""
    limits.check(ATOMS, s.n_atoms, lambda limit: f"Use a cell of at most {limit:,}.")
    symprec, found = _judged(s, limits) if symprec is None else (symprec, _search(s, symprec))
    dataset, seen, n_primitive, n_operations = found
    if not all(s.periodic):
        limits.warnings.append(
            "The cell has open faces, so this is the group of its copies with vacuum between."
        )
    symbol = gemmi.find_spacegroup_by_number(dataset.number).hm
    family = next(letter for last, letter in _FAMILIES.items() if dataset.number <= last)
    centring, lattice_points = _CENTRINGS[symbol[0]]
    return {
        "number": int(dataset.number),
        "hm_symbol": symbol,
        "pearson_symbol": f"{family}{centring}{n_primitive * lattice_points}",
        "n_operations": n_operations,
        "n_atoms": len(seen),
        "wyckoffs": np.array(dataset.wyckoffs)[seen].tolist(),
        "site_symmetries": np.array(dataset.site_symmetry_symbols)[seen].tolist(),
        "symprec": symprec,
    }
