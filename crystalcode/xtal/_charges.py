"""Formal charges, judged from the bonds: of metals, of ligands and of free molecules."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import combinations
from math import exp

from crystalcode.xtal._bonds import angle
from crystalcode.xtal._graph import Graph, Link

HALOGENS = ("F", "Cl", "Br", "I")
LOOSE_IONS = ("Li", "Na", "K", "Rb", "Cs", "Ca", "Sr", "Ba")  # They rest on a framework more than build it.
_STATES = {
    1: "Li Na K Rb Cs Ag",
    2: "Be Mg Ca Sr Ba Zn Cd Ni Pd Pb Hg",
    3: "Al Ga In Sc Y Bi La Pr Nd Sm Eu Gd Tb Dy Ho Er Tm Yb Lu",
    4: "Zr Hf Th",
}
_FIXED = {element: state for state, elements in _STATES.items() for element in elements.split()}
# For the other metals: about the length in Å of a bond to oxygen of valence 1, and their usual states.
_VARIABLE = {
    "Ti": (1.815, (3, 4)),
    "V": (1.78, (3, 4, 5)),
    "Cr": (1.76, (2, 3, 6)),  # Longer than the tables say, so that Cr(III) less a water is not Cr(II).
    "Mn": (1.77, (2, 3, 4)),
    "Fe": (1.75, (2, 3)),
    "Co": (1.66, (2, 3)),
    "Cu": (1.67, (1, 2)),
    "Nb": (1.911, (4, 5)),
    "Mo": (1.907, (2, 4, 5, 6)),
    "Sn": (1.93, (2, 4)),
    "Ce": (2.09, (3, 4)),
    "Ta": (1.92, (5,)),
    "W": (1.917, (4, 5, 6)),
    "U": (2.07, (4, 6)),
}
_LONGER_THAN_TO_OXYGEN = {"O": 0, "N": 0.12, "F": -0.08, "Cl": 0.38, "S": 0.4, "Br": 0.52, "I": 0.72}
_SOFTNESS = 0.37  # In Å: a bond so much longer has 1/e of the valence.
# Each further one is charged.
_NEUTRAL_OXYGENS = {"Si": 0, "S": 2, "Se": 2, "P": 1, "As": 1, "N": 2, "Cl": 3, "Br": 2, "I": 2}
_NEUTRAL_FLUORINES = {"B": 3, "Si": 4, "Ge": 4, "P": 5, "As": 5, "Sb": 5}


def may_be_ion(elements: Collection[str]) -> bool:
    """For a disordered piece with no metal, of which only the elements can be told."""
    is_amine = "N" in elements and "O" not in elements and "C" in elements
    is_anion = "C" not in elements and not {"O", "H", "D"}.issuperset(elements)
    return is_amine or is_anion or {"S", "F"}.issubset(elements)


def _strength(graph: Graph, link: Link, unit_length: float) -> float:
    longer = _LONGER_THAN_TO_OXYGEN.get(graph.elements[link.atom])
    return 0 if longer is None else exp((unit_length + longer - link.length) / _SOFTNESS)


def state(graph: Graph, metal: int) -> int | None:
    """A metal's oxidation state: its usual one, or the nearest to the sum of its bonds' valences."""
    if (element := graph.elements[metal]) not in _VARIABLE:
        return _FIXED.get(element)
    bonds = graph.dative[metal]
    # Copper(I) has bonds about as short as copper(II), but fewer, seldom to oxygen, and never in a square.
    if element == "Cu" and 0 < len(bonds) < 5 and sum(graph.elements[link.atom] == "O" for link in bonds) < 3:
        return 2 if len(bonds) == 4 and max(angle(a, b) for a, b in combinations(bonds, 2)) > 140 else 1
    length, states = _VARIABLE[element]
    total = sum(_strength(graph, link, length) for link in bonds)
    return min(states, key=lambda each: abs(each - total)) if total else None


def valence_from_metals(graph: Graph, oxygen: int) -> float | None:
    """Each metal shares out its charge among its bonds, the shorter getting more."""
    total = 0.0
    for link in graph.dative[oxygen]:
        if (charge := state(graph, link.atom)) is None:
            return None
        own = _strength(graph, link._replace(atom=oxygen), 0)
        share = own / sum(_strength(graph, each, 0) for each in graph.dative[link.atom])
        total += charge * (min(share, 0.25) if graph.elements[link.atom] in LOOSE_IONS else share)
    return total


def _of_carbon(graph: Graph, atom: int, is_free: bool) -> float:
    oxygens, bonds = graph.ends(atom, "O"), graph.covalent[atom]
    bare = [link for link in oxygens if not graph.protons[link.atom]]
    metals = sum(len(graph.dative[link.atom]) for link in bare)
    if len(oxygens) > 1:
        lengths = [link.length for link in oxygens]
        is_dioxide = len(bonds) == 2 and max(lengths) < 1.2
        # An acid's hydrogen may not be in the file. For a free molecule, the cell's charge tells better.
        is_acid = not metals and not is_free and max(lengths) - min(lengths) > 0.06
        return 0 if is_dioxide or is_acid else min(0, 1 - len(bare))
    nitrogens = [link.atom for link in bonds if graph.elements[link.atom] == "N"]
    if bare:  # A phenolate, or an alkoxide that bridges.
        is_phenol = len(bonds) == 3 and not nitrogens and 1.27 < bare[0].length < 1.39
        return -1 if (metals and is_phenol) or (metals > 1 and bare[0].length > 1.36) else 0
    if len(nitrogens) == 1 and not graph.protons[atom] and graph.ends(atom, "N"):
        is_cyanide = len(bonds) == 1 and bonds[0].length < 1.25
        return -1 if is_cyanide or (len(bonds) == 2 and graph.ends(atom, "S")) else 0
    is_amidinium = len(nitrogens) > 1 and all(graph.degree(each) == 3 for each in nitrogens)
    return int(
        is_amidinium
        and max(link.length for link in bonds if link.atom in nitrogens) < 1.37
        and not graph.ends(atom, "S")
    )


def _of_nitrogen(graph: Graph, atom: int) -> float:
    bonds = graph.covalent[atom]
    if graph.degree(atom) == 4 and not graph.ends(atom, "O"):
        return 1
    if len(bonds) == 2 and (
        len(graph.ends(atom, "N")) == 2 or all(graph.elements[b.atom] == "S" for b in bonds)
    ):
        return -1 * (not graph.protons[atom])  # Azide, or a sulfonimide.
    if graph.degree(atom) == 3 and not graph.ends(atom, "O") and (ring := graph.ring(atom, 6)):
        inside = [link.length for link in bonds if link.atom in ring]
        return int(
            max(inside) < 1.37
            and not any(graph.ends(each, "O") for each in ring)
            and sum(graph.elements[each] == "N" for each in ring) == 1
        )
    if graph.degree(atom) == 2 and graph.dative[atom] and (ring := graph.ring(atom, 5)):
        others = [each for each in ring if graph.elements[each] != "C"]
        if all(graph.elements[each] == "N" and graph.degree(each) == 2 for each in others):
            bound = sum(bool(graph.dative[each]) for each in others)
            # A porphyrin's four rings share two charges. An azole on one metal is more likely neutral.
            return -0.5 if len(others) == 1 else -1 / bound * (bound > 1 or len(others) > 3)
    return 0


def _of_atom(graph: Graph, atom: int, is_free: bool) -> float:
    element, bonds = graph.elements[atom], graph.covalent[atom]
    if element in (*HALOGENS, "S") and not graph.degree(atom):
        return -2 if element == "S" else -1
    bare = sum(not graph.protons[link.atom] for link in graph.ends(atom, "O"))
    if element == "Si":  # An oxygen that is on no metal either is a silanol's.
        bare = sum(
            bool(graph.dative[link.atom]) and not graph.protons[link.atom] for link in graph.ends(atom, "O")
        )
    if bare > _NEUTRAL_OXYGENS.get(element, bare):
        return _NEUTRAL_OXYGENS[element] - bare
    if (fluorines := len(graph.ends(atom, "F"))) > _NEUTRAL_FLUORINES.get(element, fluorines):
        return _NEUTRAL_FLUORINES[element] - fluorines
    if element in ("C", "N"):
        return _of_carbon(graph, atom, is_free) if element == "C" else _of_nitrogen(graph, atom)
    carbons = sum(graph.elements[link.atom] == "C" for link in bonds)
    is_cation = (element == "P" and carbons == 4) or (element == "O" and len(graph.protons[atom]) == 3)
    is_anion = (element == "B" and len(bonds) == 4) or (element == "I" and len(graph.ends(atom, "I")) == 2)
    return is_cation - is_anion


def of_ligand(graph: Graph, atoms: Sequence[int]) -> int | None:
    """The charge of a piece with no metal. None for a germanate or the like, whose rules are others."""
    for atom in atoms:
        oxygens = sum(graph.elements[link.atom] == "O" for link in graph.covalent[atom])
        if oxygens > {"Si": 4, "Ge": 0, "Te": 0}.get(graph.elements[atom], oxygens):
            return None
    is_free = not any(graph.dative[atom] for atom in atoms)
    return round(sum(_of_atom(graph, atom, is_free) for atom in atoms))
