"""Ball-and-stick pictures: `_scene` chooses what is shown, `_view` places it, `_svg` and `_png` paint it."""

from __future__ import annotations

from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._picture import _png, _scene, _svg, _view
from crystalcode.xtal._structure import Structure

SMALLEST_SIDE, LARGEST_SIDE = 32, 4096
_PAINTERS = {"svg": _svg.paint, "png": _png.paint}


def draw(s: Structure, format: str, width: int, height: int, limits: Limits) -> bytes:
    if format not in _PAINTERS:
        raise XtalError("invalid_argument", f"format must be svg or png, not {format!r}.")
    for name, side in ("width", width), ("height", height):
        if not SMALLEST_SIDE <= side <= LARGEST_SIDE:
            message = f"{name} must be from {SMALLEST_SIDE} to {LARGEST_SIDE} pixels, not {side}."
            raise XtalError("invalid_argument", message)
    if not s.sites:
        raise XtalError("invalid_input", "The structure has no atoms, so there is nothing to draw.")
    return _PAINTERS[format](_view.project(_scene.build(s, limits), width, height), width, height)
