"""Ball-and-stick pictures: `_scene` chooses what is shown, `_view` places it, `_svg` and `_png` paint it."""

from __future__ import annotations

from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._picture import _png, _scene, _svg, _view
from crystalcode.xtal._structure import Structure


def draw(
    s: Structure,
    format: str,
    width: int,
    height: int,
    limits: Limits,
    direction: _view.Direction | None = None,
) -> bytes:
    if not s.sites:
        raise XtalError("invalid_input", "The structure has no atoms, so there is nothing to draw.")
    axes = _view.axes(s.lattice, direction)
    scene = _view.project(_scene.build(s, limits), axes, width, height)
    return _png.paint(scene, width, height, limits) if format == "png" else _svg.paint(scene, width, height)
