"""Cell edges, then balls and half-sticks from far to near.

Only numbers and fixed words are written: no title, label or other text of the structure's reaches the file.
"""

from __future__ import annotations

import io
import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from crystalcode.xtal._picture import _look
from crystalcode.xtal._picture._scene import Scene, Sector
from crystalcode.xtal._structure import Floats

_HAZE_STEP = 0.08
_SHADED_RADIUS = 0.6  # In pixels. A thinner stick is a plain line.
_SHADED_BALLS = 50_000  # Viewers limit how many references they follow, so more are painted flat.
# Each gradient's tag, its geometry, and the tones at its stops.
_GRADIENTS = {
    "b": (
        "radialGradient",
        'cx=".42" cy=".39" r=".64" fx=".32" fy=".26"',
        {0: 1, 0.12: 0.88, 0.32: _look.PURE, 0.68: 0.52, 1: _look.SHADOW},
    ),
    "s": (
        "linearGradient",
        # Not by the stick's own box: librsvg inflates the box of a rotated shape.
        'gradientUnits="userSpaceOnUse" x2="0" y1="-{0:.3g}" y2="{0:.3g}"',
        {0: 0, 0.16: 0.6, 0.36: 0.79, 0.55: 0.68, 0.84: 0.42, 1: 0},
    ),
}


def _hex(colour: Floats | tuple[int, int, int]) -> str:
    return "#" + bytes(map(int, colour)).hex()


@cache
def _flat(number: int, haze: int, tone: float) -> str:
    return _hex(_look.colour(number, [tone], haze * _HAZE_STEP)[0])


class _Painter:
    """Paints and stick shapes are defined once, as they are first used."""

    def __init__(self, scene: Scene) -> None:
        self.definitions: list[str] = []
        self._names: dict[tuple[object, ...], str] = {}
        self._scene = scene
        self._crowded = len(scene.centres) > _SHADED_BALLS
        self._digits = 1 if scene.stick_radius > 1 else 2

    def number(self, value: float) -> str:
        return f"{round(value, self._digits) + 0.0:g}"

    def _gradient(self, kind: str, number: int, haze: int) -> str:
        if self._crowded:
            return _flat(number, haze, _look.PURE)
        key = (kind, number, haze)
        if key not in self._names:
            tag, geometry, tones = _GRADIENTS[kind]
            geometry = geometry.format(self._scene.stick_radius)
            name = f"{kind}{number}-{haze}"
            stops = (
                f'<stop offset="{offset}" stop-color="{_flat(number, haze, tone)}"/>'
                for offset, tone in tones.items()
            )
            self.definitions.append(f'<{tag} id="{name}" {geometry}>{"".join(stops)}</{tag}>')
            self._names[key] = f"url(#{name})"
        return self._names[key]

    def _sector(self, sector: Sector) -> str:
        """A clip for a whole ball, which keeps its shading in one piece. It is in the ball's own box."""
        key = (sector.start, sector.end)
        if key not in self._names:
            name = self._names[key] = f"c{len(self.definitions)}"
            turns = np.linspace(sector.start, sector.end, 5) * math.tau
            rim = " ".join(f"{0.5 + math.sin(turn):.3f},{0.5 - math.cos(turn):.3f}" for turn in turns)
            self.definitions.append(
                f'<clipPath id="{name}" clipPathUnits="objectBoundingBox">'
                f'<polygon points=".5,.5 {rim}"/></clipPath>'
            )
        return f' clip-path="url(#{self._names[key]})"'

    def ball(self, ball: int, haze: int) -> str:
        scene = self._scene
        x, y, _ = scene.centres[ball].tolist()
        radius = float(scene.radii[ball]) - _look.outline_width(scene) / 2
        circle = f'<circle cx="{self.number(x)}" cy="{self.number(y)}" r="{max(radius, 0.01):.3g}"'
        sectors = scene.sectors.get(ball) or (Sector(int(scene.numbers[ball]), 0, 1),)
        return "".join(
            f'{circle} fill="{self._gradient("b", sector.number, haze)}"'
            f' stroke="{_flat(sector.number, haze, _look.OUTLINE)}"'
            f"{self._sector(sector) if sector.start else ''}/>"
            for sector in sectors
        )

    def stick(self, start: list[float], step: list[float], number: int, haze: int) -> str:
        radius, (x, y, _), (dx, dy, dz) = self._scene.stick_radius, start, step
        if radius < _SHADED_RADIUS or self._crowded:
            line = f"M{self.number(x)} {self.number(y)}l{self.number(dx)} {self.number(dy)}"
            return f'<path d="{line}" stroke="{_flat(number, haze, 0.5)}" stroke-width="{2 * radius:.2g}"/>'
        if dy * _look.LIGHT[0] < dx * _look.LIGHT[1]:  # The gradient's bright side must face the light.
            x, y, dx, dy = x + dx, y + dy, -dx, -dy
        key = (round(dx, 1), round(dy, 1), round(radius * abs(dz) / math.hypot(dx, dy, dz), 1), "stick")
        if key not in self._names:
            name = self._names[key] = f"k{len(self.definitions)}"
            # A cylinder's ends are ellipses, the rounder the more it points at the viewer.
            end = f"a{key[2]:g} {radius:.3g} 0 0 1 0"
            length, width = self.number(math.hypot(dx, dy)), f"{2 * radius:.3g}"
            outline = f"M0-{radius:.3g}h{length}{end} {width}H0{end}-{width}"
            angle = math.degrees(math.atan2(dy, dx))
            self.definitions.append(f'<path id="{name}" transform="rotate({angle:.1f})" d="{outline}"/>')
        return (
            f'<use xlink:href="#{self._names[key]}" x="{self.number(x)}" y="{self.number(y)}"'
            f' fill="{self._gradient("s", number, haze)}"/>'
        )


def _far_to_near(scene: Scene, painter: _Painter) -> Iterator[str]:
    own, other, part = scene.half_sticks()
    bonds = scene.centres[other] - scene.centres[own]
    lengths = np.linalg.norm(bonds, axis=1)
    # A stick starts where it leaves its ball, and runs on a little under the other half.
    buried = np.sqrt(scene.radii[own] ** 2 - scene.stick_radius**2) / lengths
    starts = scene.centres[own] + buried[:, None] * bonds
    steps = (np.maximum(part - buried, 0) + 0.01)[:, None] * bonds
    balls = len(scene.centres)
    depths = np.concatenate([scene.centres[:, 2], starts[:, 2] + steps[:, 2] / 2])
    middles = np.concatenate([scene.centres[:, 2], scene.centres[own, 2] + bonds[:, 2] / 2])
    hazes = np.rint(_look.haze(scene, middles) / _HAZE_STEP).astype(int).tolist()
    numbers = scene.numbers[own].tolist()
    for index in np.argsort(depths.round(6), kind="stable").tolist():
        if index < balls:
            yield painter.ball(index, hazes[index])
        else:
            half = index - balls
            yield painter.stick(starts[half].tolist(), steps[half].tolist(), numbers[half], hazes[index])


def paint(scene: Scene, width: int, height: int) -> bytes:
    painter = _Painter(scene)
    body = io.BytesIO()
    body.writelines(f"{element}\n".encode() for element in _far_to_near(scene, painter))
    edges = "".join(
        "M{} {}L{} {}".format(*map(painter.number, edge[:, :2].ravel().tolist())) for edge in scene.edges
    )
    head = [
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
        f' width="{width}" height="{height}" viewBox="0 0 {width} {height}">',
        "<defs>",
        *painter.definitions,
        "</defs>",
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        f'<path d="{edges}" fill="none" stroke="{_hex(_look.EDGE_COLOUR)}"'
        f' stroke-width="{_look.edge_width(width, height):.2g}" stroke-linecap="round"/>',
        f'<g stroke-width="{_look.outline_width(scene):.2g}">\n',
    ]
    return b"".join(["\n".join(head).encode(), body.getbuffer(), b"</g>\n</svg>\n"])
