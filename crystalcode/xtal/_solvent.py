"""Tells solvent from the framework, from its counter-ions, and from the molecules of a molecular crystal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from crystalcode.xtal import _charges, _graph, _nodes
from crystalcode.xtal._graph import Graph, Piece
from crystalcode.xtal._subgroups import Action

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


class Found(NamedTuple):
    free: list[Molecule]
    bound: list[Molecule]
    kept: list[Molecule]
    protons: _nodes.Protons
    is_molecular: bool


def skeleton(graph: Graph, atoms: Sequence[int]) -> str:
    counts = Counter(graph.elements[atom] for atom in atoms if graph.elements[atom] != "H")
    return " ".join(f"{element}{count if count > 1 else ''}" for element, count in sorted(counts.items()))


def _amine_nitrogens(graph: Graph, atoms: Sequence[int]) -> list[int]:
    """Of a small saturated amine with no hydrogen on its nitrogen, which may as well be ammonium."""
    heavy = [atom for atom in atoms if graph.elements[atom] != "H"]
    nitrogens = [atom for atom in heavy if graph.elements[atom] == "N" and not graph.protons[atom]]
    is_plain = all(graph.elements[atom] in ("C", "N") for atom in heavy)
    is_saturated = all(link.length > 1.38 for atom in nitrogens for link in graph.covalent[atom])
    return nitrogens * (is_plain and is_saturated)


def _why_it_stays(graph: Graph, atoms: Sequence[int]) -> str:
    if any(graph.is_metal[atom] for atom in atoms):
        return "holds a metal, and looks like a counter-ion"
    charge = _charges.of_ligand(graph, atoms)
    return f"looks like a counter-ion of charge {charge:+}" if charge else ""


def _bound(graph: Graph, protons: _nodes.Protons, metals: set[int]) -> list[Molecule]:
    """The neutral solvents that hang on one of these metals by one atom, unless it has nothing else."""
    found: dict[int, list[Molecule]] = {}
    donors = (link.atom for metal in sorted(metals) for link in graph.dative[metal])
    for atoms, is_infinite in _graph.pieces(donors, graph.covalent, graph.protons):
        held = [
            (atom, link.atom)
            for atom in atoms
            for link in graph.dative[atom]
            if graph.elements[atom] in ("N", "O", "S")
        ]
        if (
            is_infinite
            or len(held) != 1
            or (held[0][0] in protons.counts and protons.counts[held[0][0]] != 2)
        ):
            continue
        (donor, metal), shape = held[0], skeleton(graph, atoms)
        name = _NAMES.get(shape, "part of an amide" * (shape in _PARTS))
        is_its_donor = (graph.elements[donor] == "N") == (name in _ON_NITROGEN)
        is_nitride = name == "ammonia" and graph.dative[donor][0].length < 1.85
        if name and is_its_donor and not is_nitride and not _charges.of_ligand(graph, atoms):
            found.setdefault(metal, []).append(Molecule(atoms, name))
    return [each for metal, on_it in found.items() if len(on_it) < len(graph.dative[metal]) for each in on_it]


def _of_a_molecular_crystal(graph: Graph, pieces: Sequence[Piece]) -> tuple[list[Molecule], list[Molecule]]:
    """Only a solvent that we know goes, and never the largest molecule."""
    largest = max(sum(graph.elements[atom] != "H" for atom in atoms) for atoms, _ in pieces)
    free, kept = [], []
    for atoms, _ in pieces:
        size = sum(graph.elements[atom] != "H" for atom in atoms)
        name = _NAMES.get(skeleton(graph, atoms), "")
        remark = "" if size == largest else _why_it_stays(graph, atoms)
        if name and size < largest and not remark and not _amine_nitrogens(graph, atoms):
            free.append(Molecule(atoms, name))
        else:
            kept.append(Molecule(atoms, "", remark or "is a molecule of this crystal"))
    return free, kept


def find(graph: Graph, action: Action) -> tuple[Found, dict[int, int]]:
    """Also gives the hydrogens that each nitrogen of an ammonium ion should have."""
    pieces = list(_graph.pieces(graph.atoms(), graph.covalent, graph.dative, graph.protons))
    # A hydrogen that is alone is a hydride.
    pieces = [piece for piece in pieces if piece.atoms[1:] or graph.elements[piece.atoms[0]] != "H"]
    is_molecular, ammonium = not any(piece.is_infinite for piece in pieces), dict[int, int]()
    free, kept = _of_a_molecular_crystal(graph, pieces) if is_molecular and pieces else ([], [])
    for atoms, is_infinite in () if is_molecular else pieces:
        if not is_infinite:
            remark = _why_it_stays(graph, atoms)
            (kept if remark else free).append(
                Molecule(atoms, _NAMES.get(skeleton(graph, atoms), "") * (not remark), remark)
            )
    protons = _nodes.protons(graph, action)
    amines = [each for each in free if _amine_nitrogens(graph, each.atoms)] * (not is_molecular)
    if amines and (protons.charge is None or protons.charge < 0):
        nitrogens = [atom for each in amines for atom in _amine_nitrogens(graph, each.atoms)]
        ammonium = {atom: 4 - len(graph.covalent[atom]) for atom in nitrogens}
        protons = _nodes.protons(graph, action, cations=len(nitrogens))
        kept += [Molecule(each.atoms, "", "looks like an ammonium counter-ion") for each in amines]
        free = [each for each in free if not _amine_nitrogens(graph, each.atoms)]
    hosts = (piece.atoms for piece in pieces if piece.is_infinite or is_molecular)
    metals = {atom for atoms in hosts for atom in atoms if graph.is_metal[atom]}
    return Found(free, _bound(graph, protons, metals), kept, protons, is_molecular), ammonium
