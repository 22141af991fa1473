"""Metal nodes: metals that lie close together, with the atoms bound to them.

UFF has one radius for a metal, no charges and no bond between metals, so it pulls a paddlewheel shut and
evens out a vanadyl. The geometry that a node came with is then the better one.
"""

from __future__ import annotations

import numpy as np

from crystalcode.xtal import _bonds
from crystalcode.xtal._elements import C, N, O
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._neighbours import pairs
from crystalcode.xtal._structure import Flags, Floats, Structure
from crystalcode.xtal._uff._net import Net

# Times the sum of two covalent radii. A donor's reach takes in the long axial bonds of copper.
_METAL_REACH, _DONOR_REACH = 1.4, 1.25
# Likewise. Quadruple bonds and the mean round a uranyl are just longer, so less is a fault of the model.
_SHORTEST_BETWEEN_METALS, _SHORTEST_MEAN_BOND = 0.6, 0.8
# A node is damaged when a distance changes by more than this part, or an angle by more degrees.
_STRAIN, _BEND = 0.08, 20
_MOST_LIGANDS = 6  # Of any shape that UFF has.


class Nodes:
    """Those of `s`. Every array of flags has one for each atom."""

    def __init__(self, s: Structure, limits: Limits) -> None:
        z, count = s.atoms.numbers, len(s.atoms.numbers)
        metal, radius = _bonds.is_metal(z), _bonds.radii(z)
        mixed = metal.any() and not metal.all()
        near = pairs(s, 2 * _METAL_REACH * radius.max() if mixed else _bonds.SHORTEST, limits.quiet())
        i, j, ratio = near.i, near.j, near.distance / (radius[near.i] + radius[near.j])
        ligand = np.where(metal[i], z[j], z[i])
        reach = np.where(np.isin(ligand, (N, O)), _DONOR_REACH, _bonds.STRETCH)
        bound = (metal[i] != metal[j]) & (ligand != 1) & (ratio <= reach)
        ends = np.where(metal[i], i, j)[bound]
        ligands = np.bincount(ends, minlength=count)
        paired = (ligands[i] > 0) & (ligands[j] > 0) & (ratio <= _METAL_REACH)
        self._s, self._links = s, near.only(bound | paired)
        self._node = self._links.both_ways().fragments(count)[0]
        self._net = Net(count, i[bound], j[bound], near.image[bound])
        a, b = self._net.angles()
        angled = metal & (ligands <= _MOST_LIGANDS)
        self._angles = a[angled[self._net.tail[a]]], b[angled[self._net.tail[a]]]

        # Holding a salt or an oxide would leave nothing to relax, so a node needs an organic ligand.
        covalent = near.only(~metal[i] & ~metal[j] & (ratio <= _bonds.STRETCH)).both_ways()
        molecule = covalent.fragments(count)[0]
        organic = molecule[covalent.i[(z[covalent.i] == C) & np.isin(z[covalent.j], (1, C, N))]]
        squeezed = np.bincount(ends, ratio[bound], count) < _SHORTEST_MEAN_BOND * ligands
        squeezed[i[paired & (ratio < _SHORTEST_BETWEEN_METALS)]] = True
        linked = (self._net.degree > 0) & np.isin(molecule, organic)
        self.holdable = self._whole(linked) & ~self._whole(squeezed)
        self.crowded = self._whole(ligands > _MOST_LIGANDS)

    def _whole(self, atoms: Flags) -> Flags:
        return np.isin(self._node, self._node[atoms])

    def _degrees(self, frac: Floats) -> Floats:
        arms = self._net.vectors(frac @ self._s.lattice, self._s.lattice)
        arms /= np.linalg.norm(arms, axis=1)[:, None]
        a, b = self._angles
        degrees: Floats = np.degrees(np.arccos(np.clip((arms[a] * arms[b]).sum(axis=1), -1, 1)))
        return degrees

    def damage(self, moved: Structure) -> tuple[Flags, str]:
        """The nodes that are out of shape in `moved`, and the worst change in words."""
        s, (i, j, image, before) = self._s, self._links
        steps = (moved.places() - s.places())[s.atoms.sites]
        frac = s.atoms.frac + np.einsum("aij,aj->ai", s.symmetry[0][s.atoms.operations], steps)
        after = np.linalg.norm((frac[j] + image - frac[i]) @ s.lattice, axis=1)
        strain = np.abs(after / before - 1)
        was, now = self._degrees(s.atoms.frac), self._degrees(frac)
        centres, bend = self._net.tail[self._angles[0]], np.abs(now - was)
        damaged = np.zeros(len(frac), bool)
        damaged[i[strain > _STRAIN]] = damaged[centres[bend > _BEND]] = True
        words = ""
        if (strain > _STRAIN).any():
            n = strain.argmax()
            one, other = (s.sites[s.atoms.sites[atom]].label for atom in (i[n], j[n]))
            words = f"{one}...{other} from {before[n]:.2f} to {after[n]:.2f} Å"
        elif damaged.any():
            n = bend.argmax()
            centre = s.sites[s.atoms.sites[centres[n]]].label
            words = f"an angle at {centre} from {was[n]:.0f}° to {now[n]:.0f}°"
        return self._whole(damaged), words
