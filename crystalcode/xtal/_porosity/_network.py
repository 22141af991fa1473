"""The paths of a probe between the atoms, from their power diagram.

Each atom is swollen by the probe's radius, so that the probe is a point. The power of a point is its
squared distance from a sphere's centre less the squared radius, and the diagram gives each point to the
sphere for which that is least. Its nodes lie between four spheres and its edges between three. A free
point can move straight away from its sphere until it meets an edge, so two places are joined exactly when
the free nodes and edges join them, however narrow the window and however unequal the radii.
"""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import TESSELLATED_SPHERES
from crystalcode.xtal._neighbours import Pairs
from crystalcode.xtal._porosity._spheres import TOO_MANY, Balls, Spheres
from crystalcode.xtal._structure import Flags, Floats, Integers

# In Å. Symmetry puts many atoms at one distance from a node, and rounding would then choose four of them
# differently in each cell. So the atoms and the cell are shaken, by the first of these that settles it.
_SHAKES = (2e-5, 2e-4, 2e-3)
_ORIGIN = np.array([0.0131, 0.0173, 0.0197])  # Å. It keeps the cell's faces off the mirror planes.
_SLACK = 0.1  # Å. Room for the shake and the origin.
_SETTLED = 0.002  # Å. The error that may be left in a radius.
_PLAIN_EXTENT = 60  # Å. Within it a shake far outweighs rounding, so Qhull need not look for facets to merge.
_TETRAHEDRON = np.array([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)])
_FACES = np.array(list(itertools.combinations(range(4), 3)))


class Network(NamedTuple):
    probe: float
    nodes: Floats
    power: Floats  # Positive where the probe fits.
    # The radii that fit at each node and, as `distance`, pass each edge. They are estimates, but over
    # `probe` exactly when the probe fits or passes.
    room: Floats
    edges: Pairs

    def cavity(self) -> float:
        return float(self.room.max())

    def wider_than(self, radius: float) -> Pairs:
        return self.edges.only(self.edges.distance > radius).both_ways()

    def bottleneck(self) -> float:
        """The narrowest edge of the widest path from a node to its own image."""
        radii = np.unique(np.ceil(self.edges.distance * 1e4) / 1e4)  # Symmetry leaves few to try.

        def closed(radius: float) -> bool:
            return bool(self.wider_than(radius).fragments(len(self.nodes))[2].all())

        return float(radii[bisect.bisect_left(radii, True, key=closed)])


def _squares(vectors: Floats) -> Floats:
    squares: Floats = np.einsum("...i,...i", vectors, vectors)
    return squares


def _gap(power: Floats, radii: Floats) -> Floats:
    """From points of this power to the surface, if the spheres round each had their mean radius."""
    mean = radii.mean(axis=1)
    gap: Floats = np.sqrt(np.maximum(power + mean**2, 0)) - mean
    return gap


def _nodes(centres: Floats, radii: Floats) -> tuple[Integers, Floats]:
    """The four spheres of each node, and its place. They are the facets of a hull in four dimensions."""
    from scipy.spatial import ConvexHull

    points = centres - centres.mean(axis=0)
    extent = np.sqrt(_squares(points).max()) + radii.max()
    # Four far corners spare Qhull the flat sides of the block of cells, which it is slow to merge.
    points = np.concatenate([points, 3 * extent * _TETRAHEDRON])
    heights = (_squares(points) - np.pad(radii, (0, 4)) ** 2) / extent
    options = "Qt Q5 Q12" + " Q0" * bool(extent < _PLAIN_EXTENT)
    corners = ConvexHull(np.column_stack([points, heights]), qhull_options=options).simplices
    corners = np.sort(corners[corners.max(axis=1) < len(centres)], axis=1)
    arms = centres[corners[:, 1:]] - centres[corners[:, :1]]
    along = (_squares(arms) - radii[corners[:, 1:]] ** 2 + radii[corners[:, :1]] ** 2) / 2
    normals = np.cross(arms[:, [1, 2, 0]], arms[:, [2, 0, 1]])
    volumes = np.einsum("ni,ni->n", arms[:, 0], normals[:, 0])
    solid = volumes != 0
    offsets = np.einsum("nk,nki->ni", along[solid], normals[solid]) / volumes[solid, None]
    return corners[solid], centres[corners[solid, 0]] + offsets


class Tessellation:
    """Makes the network for any probe up to `most`, beyond which none fits."""

    def __init__(self, spheres: Spheres) -> None:
        self._spheres, self.most = spheres, spheres.most_room()
        reach = self.most + spheres.radii.max() + _SLACK  # No node's spheres have centres farther from it.
        # These come sorted by atom and then by shift, an order that is the same in every cell.
        atoms, shifts = spheres.images(spheres.centres, reach)
        near = spheres.beyond(spheres.centres[atoms] + shifts @ spheres.lattice) < reach
        self._atoms, self._shifts = atoms[near], shifts[near]
        spheres.limits.check(TESSELLATED_SPHERES, len(self._atoms), TOO_MANY)

    def network(self, probe: float) -> Network:
        from scipy.spatial import QhullError

        for shake in _SHAKES:
            try:
                if network := self._shaken(probe, shake):
                    return network
            except QhullError as error:
                if "insufficient memory" in str(error):
                    raise MemoryError from None
        raise XtalError(
            "invalid_input", "The cell is too long and empty for its pores to be traced. Use a smaller cell."
        )

    def widest(self, network: Network, estimate: Callable[[Network], float]) -> float:
        """The radius that `estimate` gives back from its own network, and so the exact one."""
        low, high, radii = -math.inf, self.most, self._spheres.radii
        while True:
            tried, found = network.probe, max(0.0, estimate(network))
            # An estimate is exact for equal spheres, and otherwise misses by about this part of its step.
            part = min(1, np.ptp(radii) / (min(found, tried) + radii.min()))
            if part * abs(found - tried) < _SETTLED or high - low < _SETTLED:
                return min(max(found, low), high)
            low, high = (tried, high) if found > tried else (low, tried)
            network = self.network(found if low < found < high else (max(low, 0) + high) / 2)

    def _shaken(self, probe: float, shake: float) -> Network | None:
        """None if the nodes of one cell do not meet those of the next."""
        spheres, atoms, shifts = self._spheres, self._atoms, self._shifts
        noise = np.random.default_rng(0).uniform(-shake, shake, (len(spheres.radii) + 3, 3))
        lattice = spheres.lattice + noise[:3]
        centres, radii = (spheres.centres + noise[3:])[atoms] + shifts @ lattice, spheres.radii[atoms] + probe
        corners, nodes = _nodes(centres, radii)
        home = (np.floor((nodes - _ORIGIN) @ np.linalg.inv(lattice)) == 0).all(axis=1)
        corners, nodes = corners[home], nodes[home]

        # An edge joins the two nodes that have the same three spheres, in whichever cell.
        faces = corners[:, _FACES].reshape(-1, 3)
        cells = (shifts @ (256, 16, 1))[faces]
        names = np.column_stack([atoms[faces], cells[:, 1:] - cells[:, :1]])
        order = np.lexsort(names.T)
        one, other = order[::2], order[1::2]
        if not len(order) or (names[one] != names[other]).any():
            return None
        i, j, image = one // 4, other // 4, shifts[faces[one, 0]] - shifts[faces[other, 0]]

        start, step = nodes[i] - centres[faces[one, 0]], nodes[j] + image @ lattice - nodes[i]
        part = np.clip(-np.einsum("ni,ni->n", start, step) / np.maximum(_squares(step), 1e-30), 0, 1)
        least = _squares(start + part[:, None] * step) - radii[faces[one, 0]] ** 2
        power = _squares(nodes - centres[corners[:, 0]]) - radii[corners[:, 0]] ** 2
        room, passing = probe + _gap(power, radii[corners]), probe + _gap(least, radii[faces[one]])
        return Network(probe, nodes, power, room, Pairs(i, j, image, passing))


class Pores:
    """The free room for a network's probe, as channels, which run through the crystal, and closed pockets."""

    def __init__(self, spheres: Spheres, network: Network) -> None:
        links = network.wider_than(network.probe)
        pore, shifts, ends = links.fragments(len(network.nodes))
        # A loop that ends in another cell gives a direction in which its channel runs.
        loops = np.column_stack([pore[links.i], shifts[links.i] + links.image - shifts[links.j]])
        loops = np.unique(loops[loops[:, 1:].any(axis=1)], axis=0)
        channels = np.split(loops[:, 1:], np.unique(loops[:, 0], return_index=True)[1])[1:]
        closed = ends & (network.power > 0)
        self.dimensionality = max((int(np.linalg.matrix_rank(each)) for each in channels), default=0)
        self.channels, self.pockets = len(channels), len(np.unique(pore[closed]))

        # The balls about the nodes, with their powers as squared radii, cover the free room, and each holds
        # only what its node can see.
        self._pockets = None
        if self.channels and self.pockets:
            self._pockets = Balls(spheres, network.nodes[closed], np.sqrt(network.power[closed]))

    def reachable(self, free: Floats) -> Flags:
        """Which of these points, all of them free, lie in a channel."""
        return self._pockets.miss(free) if self._pockets else np.full(len(free), self.channels > 0)
