"""Tells solvent from the framework, from its counter-ions, and from the molecules of a molecular crystal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from crystalcode.xtal import _charges, _graph, _nodes
from crystalcode.xtal._graph import Graph, Piece
from crystalcode.xtal._subgroups import Action
from crystalcode.xtal._summary import spelled

# By the atoms other than hydrogen, in alphabetical order.
_NAMES = {
    "O": "water",
    "C O": "methanol",
    "C2 O": "ethanol",
    "C3 O": "acetone or propanol",
    "C4 O": "THF or ether",
    "C4 O2": "dioxane or ethyl acetate",
    "C3 N O": "DMF",
    "C4 N O": "DMA",
    "C5 N O": "DEF or NMP",
    "C5 N2 O": "DMI",
    "C6 N2 O": "DMPU",
    "C2 O S": "DMSO",
    "C2 N": "acetonitrile",
    "C N O2": "nitromethane",
    "C5 N": "pyridine",
    "N": "ammonia",
    "C Cl2": "dichloromethane",
    "C Cl3": "chloroform",
    "C2 Cl2": "dichloroethane",
    "C5": "pentane",
    "C6": "benzene or hexane",
    "C7": "toluene",
    "C6 Cl": "chlorobenzene",
}
_ON_NITROGEN = ("acetonitrile", "pyridine", "ammonia")  # Any other is bound by its oxygen.
_PARTS = ("C N O", "C2 N O")  # Of an amide of which the rest was not found.


class Molecule(NamedTuple):
    atoms: list[int]
    name: str  # Empty if it is no solvent that we know.
    remark: str = ""  # Why it stays, if it does.


class Contents(NamedTuple):
    """What a cell holds beside its framework."""

    free: list[Molecule]
    bound: list[Molecule]
    kept: list[Molecule]
    doubtful: list[Molecule]  # Bound, and kept though they may be solvent.
    protons: _nodes.Protons
    is_molecular: bool
    ammonium: dict[int, int]  # The hydrogens that each nitrogen of such an ion should have.


def _heavy(graph: Graph, atoms: Sequence[int]) -> list[str]:
    """The elements of the atoms other than hydrogen."""
    return [graph.elements[atom] for atom in atoms if graph.elements[atom] != "H"]


def _skeleton(graph: Graph, atoms: Sequence[int]) -> str:
    return spelled(Counter(sorted(_heavy(graph, atoms))))


def _amine_nitrogens(graph: Graph, atoms: Sequence[int]) -> list[int]:
    """Of a small saturated amine which may as well be ammonium whose protons were not found."""
    heavy = _heavy(graph, atoms)
    nitrogens = [atom for atom in atoms if graph.elements[atom] == "N" and graph.degree(atom) < 4]
    is_plain = set(heavy) <= {"C", "N"}
    is_saturated = all(link.length > 1.38 for atom in nitrogens for link in graph.covalent[atom])
    # This one counts however blurred its bonds are.
    is_dimethyl = len(heavy) == 3 and [len(graph.covalent[atom]) for atom in nitrogens] == [2]
    return nitrogens * (is_plain and (is_saturated or is_dimethyl))


def _why_it_stays(graph: Graph, atoms: Sequence[int]) -> str:
    if any(graph.is_metal[atom] for atom in atoms):
        return "holds a metal, and looks like a counter-ion"
    charge = _charges.of_ligand(graph, atoms)
    return f"looks like a counter-ion of charge {charge:+}" if charge else ""


def _bound(graph: Graph, protons: _nodes.Protons, metals: set[int]) -> list[Molecule]:
    """The neutral molecules that hang on these metals by one atom. Those with a remark are to stay."""
    found: list[Molecule] = []
    donors = (link.atom for metal in sorted(metals) for link in graph.dative[metal])
    for atoms, is_infinite in _graph.pieces(donors, graph.covalent, graph.protons):
        donor, *others = (atom for atom in atoms if graph.dative[atom])
        element, shape, bonds = graph.elements[donor], _skeleton(graph, atoms), graph.dative[donor]
        if is_infinite or others or element not in ("N", "O") or protons.counts.get(donor, 2) != 2:
            continue
        is_nitride = len(atoms) == 1 and element == "N" and (bonds[0].length < 1.85 or len(bonds) > 1)
        if is_nitride or _charges.of_ligand(graph, atoms) != 0:
            continue
        name = _NAMES.get(shape, "part of an amide" * (shape in _PARTS))
        name *= (element == "N") == (name in _ON_NITROGEN)
        # A refinement often finds only scraps of a solvent, at low occupancy, on an oxygen that is whole.
        occupancies = [graph.s.atoms.occupancies[atom] for atom in atoms if graph.elements[atom] != "H"]
        is_scraps = element == "O" and min(occupancies) < 0.7 * occupancies[0]
        if sum(graph.elements[link.atom] not in _charges.LOOSE_IONS for link in bonds) > 1:
            found += [Molecule(atoms, name, f"may be {name}, but bridges metals")] * bool(name)
        else:
            remark = "" if name or is_scraps else "may be a bound solvent, though no common one"
            found.append(Molecule(atoms, name, remark))
    # A metal that has nothing else is a solvated ion.
    going = {atom for each in found if not each.remark for atom in each.atoms}
    held = {metal for metal in metals if any(link.atom not in going for link in graph.dative[metal])}
    return [each for each in found if any(link.atom in held for link in graph.dative[each.atoms[0]])]


def _may_be_acid(graph: Graph, atoms: Sequence[int]) -> bool:
    """A free carboxylate, which is as likely an acid whose protons were not found."""
    elements = {graph.elements[atom] for atom in atoms}
    return {"C", "O"} <= elements <= {"C", "H", "N", "O"} and (_charges.of_ligand(graph, atoms) or 0) < 0


def _may_balance(graph: Graph, atoms: Sequence[int], charge: int) -> bool:
    """Whether a molecule that looks neutral is of the kind that a charged cell needs, such as imidazolium."""
    heavy = _heavy(graph, atoms)
    return len(heavy) > 3 and (
        set(heavy) == {"C", "N"} if charge < 0 else "C" not in heavy and len(set(heavy)) > 1
    )


def _of_a_molecular_crystal(graph: Graph, pieces: Sequence[Piece]) -> tuple[list[Molecule], list[Molecule]]:
    """Only a solvent that we know goes, and never the largest molecule."""
    largest = max(len(_heavy(graph, atoms)) for atoms, _ in pieces)
    free, kept = [], []
    for atoms, _ in pieces:
        size = len(_heavy(graph, atoms))
        name = _NAMES.get(_skeleton(graph, atoms), "")
        remark = "" if size == largest else _why_it_stays(graph, atoms)
        if name and size < largest and not remark and not _amine_nitrogens(graph, atoms):
            free.append(Molecule(atoms, name))
        else:
            kept.append(Molecule(atoms, "", remark or "is a molecule of this crystal"))
    return free, kept


def find(graph: Graph, action: Action) -> Contents:
    pieces = list(_graph.pieces(graph.atoms(), graph.covalent, graph.dative, graph.protons))
    # A hydrogen that is alone is a hydride.
    pieces = [piece for piece in pieces if piece.atoms[1:] or graph.elements[piece.atoms[0]] != "H"]
    is_molecular, ammonium = not any(piece.is_infinite for piece in pieces), dict[int, int]()
    free, kept = _of_a_molecular_crystal(graph, pieces) if is_molecular and pieces else ([], [])
    for atoms, is_infinite in () if is_molecular else pieces:
        if not is_infinite:
            remark = _why_it_stays(graph, atoms)
            (kept if remark else free).append(
                Molecule(atoms, _NAMES.get(_skeleton(graph, atoms), "") * (not remark), remark)
            )
    acids = [each for each in kept if _may_be_acid(graph, each.atoms)] * (not is_molecular)
    unseen = -sum(_charges.of_ligand(graph, each.atoms) or 0 for each in acids)
    protons = _nodes.protons(graph, action, cations=unseen)
    if acids and protons.charge is not None and protons.charge <= 0:
        free += [Molecule(each.atoms, "") for each in acids]
        kept = [each for each in kept if not _may_be_acid(graph, each.atoms)]
    elif acids:
        unseen, protons = 0, _nodes.protons(graph, action)
    amines = [each for each in free if _amine_nitrogens(graph, each.atoms)] * (not is_molecular)
    if amines and (protons.charge is None or protons.charge < 0):
        nitrogens = [atom for each in amines for atom in _amine_nitrogens(graph, each.atoms)]
        ammonium = {atom: 4 - len(graph.covalent[atom]) for atom in nitrogens}
        protons = _nodes.protons(graph, action, cations=unseen + len(nitrogens))
        kept += [Molecule(each.atoms, "", "looks like an ammonium counter-ion") for each in amines]
        free = [each for each in free if not _amine_nitrogens(graph, each.atoms)]
    if protons.charge and not is_molecular:
        needed = [each for each in free if not each.name and _may_balance(graph, each.atoms, protons.charge)]
        kept += [each._replace(remark="may be the counter-ion that the cell lacks") for each in needed]
        free = [each for each in free if each not in needed]
    hosts = (piece.atoms for piece in pieces if piece.is_infinite or is_molecular)
    metals = {atom for atoms in hosts for atom in atoms if graph.is_metal[atom]}
    hanging = _bound(graph, protons, metals)
    bound, doubtful = ([each for each in hanging if bool(each.remark) == stays] for stays in (False, True))
    return Contents(free, bound, kept, doubtful * (not is_molecular), protons, is_molecular, ammonium)
