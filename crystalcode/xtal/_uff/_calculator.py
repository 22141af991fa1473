"""The force field as an ase calculator."""

from __future__ import annotations

from collections.abc import Sequence

import ase
import ase.units
import numpy as np
from ase.calculators.calculator import Calculator, all_changes

from crystalcode.xtal import _bonds, _neighbours
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import UFF_ANGLES, UFF_PAIRS, Limits
from crystalcode.xtal._structure import FULL_OCCUPANCY, Flags, Structure
from crystalcode.xtal._uff import _bonded, _terms, _types
from crystalcode.xtal._uff._net import Net
from crystalcode.xtal._uff._parameters import USUAL
from crystalcode.xtal._uff._van_der_waals import LISTED_REACH, VanDerWaals

KCAL_PER_MOL: float = ase.units.kcal / ase.units.mol


def _checked_bonds(s: Structure, limits: Limits) -> _neighbours.Pairs:
    if not s.sites:
        raise XtalError("invalid_input", "The structure has no atoms, so it has no energy. Load another.")
    if unknown := sorted({site.element for site in s.sites} - USUAL.keys()):
        message = (
            f"UFF has no parameters for {', '.join(unknown)}. It covers H to Lr; replace or remove them."
        )
        raise XtalError("invalid_input", message)
    if (partial := s.atoms.occupancies < FULL_OCCUPANCY).any():
        raise XtalError(
            "invalid_input",
            f"UFF needs whole atoms, but these sites are partly occupied: {s.labels_of(partial)}. "
            "Load an ordered model, with each site full or left out.",
        )
    near = _neighbours.pairs(s, _bonds.reach(s), limits)
    if len((close := _bonds.coincident(near)).i):
        overlapping = np.isin(np.arange(len(s.atoms.frac)), [close.i, close.j])
        raise XtalError(
            "invalid_input",
            f"Atoms of these sites are under {_bonds.SHORTEST} Å apart: {s.labels_of(overlapping)}. "
            "Remove the duplicates, which `diagnostics` lists.",
        )
    return _bonds.select(s, near)


def check(s: Structure, limits: Limits) -> Net:
    """Refuses what UFF cannot describe or has no time for, and gives the bonds."""
    bonds, count = _checked_bonds(s, limits), len(s.atoms.frac)
    net = Net(count, bonds.i, bonds.j, bonds.image)
    limits.check(UFF_ANGLES, float((net.degree * (net.degree - 1)).sum() / 2), _bonds.TOO_DENSE)
    # Typing so many atoms would take long, only to end in this refusal.
    _neighbours.check_density(count, s.volume, LISTED_REACH, limits, UFF_PAIRS)
    return _types.without_contacts(net, s.atoms.numbers, limits)


class UFF(Calculator):  # type: ignore[misc]
    """Bonds and types are those of `s`, and stay as its atoms move. Do not wrap or reorder the atoms."""

    implemented_properties = ("energy", "free_energy", "forces", "stress")

    def __init__(self, s: Structure, limits: Limits, held: Flags | bool = False) -> None:
        super().__init__()
        self.net = net = check(s, limits)
        positions = s.atoms.frac @ s.lattice
        self.typing = _types.assign(s.atoms, net, net.vectors(positions, s.lattice))
        self._van_der_waals = VanDerWaals(net, self.typing, positions, s.lattice, s.periodic, limits)
        self._terms = _terms.build(net, self.typing, s.atoms.numbers)
        self._warn(s, limits, held)

    def _warn(self, s: Structure, limits: Limits, held: Flags | bool) -> None:
        net, typing = self.net, self.typing
        doubts = {
            "UFF has no charges or metallic bonds, so only van der Waals forces act on {}.": (
                typing.metal & (net.degree == 0)
            ),
            "No UFF shape fits the bonds round {}; repulsion between the ligands stands in for the angles.": (
                (typing.shape == _types.SHAPELESS) & np.logical_not(held)
            ),
            "Hydrogens seem to be missing from {}, so their types are guesses. Run `hydrogens` first.": (
                (s.atoms.numbers == 6) & (net.degree <= typing.hybrid) & (typing.hybrid >= 2)
            ),
        }
        limits.warnings += [text.format(s.labels_of(atoms)) for text, atoms in doubts.items() if atoms.any()]

    def calculate(
        self, atoms: ase.Atoms = None, properties: Sequence[str] = (), changes: Sequence[str] = all_changes
    ) -> None:
        super().calculate(atoms, properties, changes)
        net, positions, lattice = self.net, self.atoms.positions, self.atoms.cell.array
        vectors = net.vectors(positions, lattice)
        terms, pulls = _bonded.evaluate(self._terms, vectors)
        terms["van_der_waals"], gradient, virial = self._van_der_waals.evaluate(positions, lattice)
        gradient += _bonded.sum_rows(net.tail, pulls[net.reverse] - pulls, net.count)
        virial += np.einsum("ij,ik->jk", vectors, pulls)
        energy = sum(terms.values()) * KCAL_PER_MOL
        stress = (virial + virial.T) / 2 * KCAL_PER_MOL / abs(np.linalg.det(lattice))
        self.results = {
            "energy": energy,
            "free_energy": energy,
            "forces": -gradient * KCAL_PER_MOL,
            "stress": stress.flat[[0, 4, 8, 5, 2, 1]],
            "terms": {name: value * KCAL_PER_MOL for name, value in terms.items()},
        }


def attached(s: Structure, limits: Limits, held: Flags | bool = False) -> ase.Atoms:
    """The P1 cell of `s`, with its force field. The shape round a `held` atom needs no warning."""
    calculator = UFF(s, limits, held)
    positions = s.atoms.frac @ s.lattice
    return ase.Atoms(s.atoms.numbers, positions, cell=s.lattice, pbc=s.periodic, calculator=calculator)
