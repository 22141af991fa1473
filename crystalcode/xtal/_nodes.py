"""Whether each oxygen that is bound only to metals is oxide, hydroxide or water.

Its bond valence says which where that is clear. Symmetry often averages the kinds, as on the Zr6 node of
UiO-66 or the Cr3 node of MIL-101, and then the cell's charge gives the number of protons.
"""

from __future__ import annotations

from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from crystalcode.xtal import _bonds, _charges, _graph
from crystalcode.xtal._graph import Graph
from crystalcode.xtal._structure import Integers, separations
from crystalcode.xtal._subgroups import GONE, Action

# Bond valences from metals: water is under the first, hydroxide under the second, oxide over the third.
_WATER, _HYDROXIDE, _OXIDE = 0.8, 1.4, 1.8
_ENCLOSED_OXIDE = 1.2  # With less, as amid three Ni(II), even an enclosed oxygen is hydroxide.
_IN_SIXES = ("Zr", "Hf", "Ce", "Th", "U")
_RARE_EARTHS = range(57, 72)
_MOST_ARRANGEMENTS = 3000


class Protons(NamedTuple):
    counts: dict[int, int]  # All that each such oxygen should have.
    guessed: list[int]  # The oxygens among which the charge had to choose.
    charge: int | None  # Of the cell, with them.


def _is_acidic(graph: Graph, oxygen: int) -> bool:
    """Whether it is on one metal, which is charged enough to make hydroxide of water."""
    metal, *others = (link.atom for link in graph.dative[oxygen])
    return (
        not others
        and (_charges.state(graph, metal) or 0) > 2
        and graph.s.atoms.numbers[metal] not in _RARE_EARTHS
    )


def _is_loose(graph: Graph, oxygen: int) -> bool:
    """Whether it is on one metal, by a bond too long for any but water's, whatever that metal's charge."""
    bond, *others = graph.dative[oxygen]
    return not others and bond.length > _bonds.radii(graph.s.atoms.numbers[[oxygen, bond.atom]]).sum()


def _is_enclosed(graph: Graph, oxygen: int) -> bool:
    """Whether its metals leave no side for a proton: four around it, or three in its plane."""
    metals = graph.dative[oxygen]
    return len(metals) > 2 and _bonds.angle_sum(metals) > 357


def _charge_of_the_rest(graph: Graph, oxygens: set[int]) -> int | None:
    total = 0
    starts = (atom for atom in graph.atoms() if atom not in oxygens and graph.elements[atom] != "H")
    for atoms, _ in _graph.pieces(starts, graph.covalent):
        charge = (
            _charges.state(graph, atoms[0]) if graph.is_metal[atoms[0]] else _charges.of_ligand(graph, atoms)
        )
        if charge is None:
            return None
        total += charge
    return total


def protons(graph: Graph, action: Action, cations: int = 0) -> Protons:
    """Gives each node's oxygens their protons. `cations` is a charge unseen in the bonds, as ammonium's."""
    oxygens = [
        a for a in graph.atoms() if graph.elements[a] == "O" and graph.dative[a] and not graph.covalent[a]
    ]
    counts, bridging, terminal = dict[int, int](), list[int](), list[int]()
    for oxygen in oxygens:
        found, valence = len(graph.protons[oxygen]), _charges.valence_from_metals(graph, oxygen)
        if valence is None and not found and _is_loose(graph, oxygen):
            found = 2
        if found or valence is None:  # A refinement often finds only one of water's two.
            is_half_found = (
                found == 1 and valence is not None and valence < 0.5 and not _is_acidic(graph, oxygen)
            )
            counts[oxygen] = found + is_half_found
            continue
        is_terminal = len(graph.dative[oxygen]) == 1
        counts[oxygen] = 2 if valence < _WATER else 1 if valence < _HYDROXIDE - 0.2 * is_terminal else 0
        if _is_enclosed(graph, oxygen) and (
            valence > _ENCLOSED_OXIDE
            or any((_charges.state(graph, m.atom) or 0) > 2 for m in graph.dative[oxygen])
        ):
            counts[oxygen] = 0
        elif counts[oxygen] == 2 and _is_acidic(graph, oxygen):
            terminal.append(oxygen)
        elif not is_terminal and _HYDROXIDE <= valence < _OXIDE:
            bridging.append(oxygen)
    if (rest := _charge_of_the_rest(graph, set(oxygens))) is None:
        return Protons(counts, [], None)
    charge = rest + cations + sum(count - 2 for count in counts.values())
    # A node of six has half of them as hydroxide, whatever else is in doubt or missing.
    is_of_six = all(graph.elements[link.atom] in _IN_SIXES for a in bridging for link in graph.dative[a])
    is_half = (terminal and charge >= 0) or (is_of_six and charge < 0)
    added = len(bridging) // 2 if is_half else min(max(-charge, 0), len(bridging))
    taken = min(max(charge + added, 0), len(terminal))
    guessed, group = list[int](), action.every
    if added or taken:
        group = action.keeping(np.where(graph.kept, 0, GONE))
    for among, number in ((bridging, added), (terminal, taken)):
        group, chosen = _spread(graph, action, group, among, number)
        counts |= dict.fromkeys(chosen, 1)
        guessed += among * bool(number)
    return Protons(counts, guessed, charge + added - taken)


def _spread(
    graph: Graph, action: Action, group: Integers, oxygens: list[int], number: int
) -> tuple[Integers, list[int]]:
    """Picks that many, the same share on each node and far apart on it."""
    if number in (0, len(oxygens)):
        return group, oxygens[:number]
    bridges = [
        [link for link in each if not (graph.covalent[link.atom] or graph.covalent[atom])]
        for atom, each in enumerate(graph.dative)
    ]
    wanted = set(oxygens)
    nodes = [[atom for atom in atoms if atom in wanted] for atoms, _ in _graph.pieces(oxygens, bridges)]
    chosen: list[int] = []
    for node in nodes:
        if node[0] in wanted:
            left = number - len(chosen)
            picked = _apart(graph, node, min(left, -(-left * len(node) // len(wanted))))
            group, settled, spread = action.spread(group, node, picked, left)
            chosen += spread.tolist()
            wanted.difference_update(settled.tolist())
    return group, chosen


def _apart(graph: Graph, oxygens: list[int], number: int) -> list[int]:
    frac = graph.s.atoms.frac[oxygens]
    distances = separations(frac[:, None] - frac, graph.s.lattice)
    crowding = (distances + np.diag(np.full(len(frac), np.inf))) ** -6
    if comb(len(oxygens), number) <= _MOST_ARRANGEMENTS:
        ways = combinations(range(len(oxygens)), number)
        return [oxygens[n] for n in min(ways, key=lambda way: round(crowding[np.ix_(way, way)].sum(), 9))]
    picked: list[int] = []
    for _ in range(number):
        felt = crowding[picked].sum(axis=0)
        felt[picked] = np.inf
        picked.append(int(felt.argmin()))
    return [oxygens[n] for n in picked]
