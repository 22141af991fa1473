"""Pictures, read back as a viewer would: the SVG through an XML parser, the PNG pixel by pixel."""

import dataclasses
import io
import itertools
import re
import shutil
import struct
import subprocess
import tracemalloc
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from crystalcode.xtal import _limits, _picture
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._picture import _png, _scene, _svg, _view
from tests.xtal.crystals import DIAMOND, MOF_5, QUARTZ, SALT, crystal, lower, molecule

TOWARD = np.array([1, -1.4, 0.9]) / np.linalg.norm([1, -1.4, 0.9])
RIGHT = np.cross([0, 0, 1], TOWARD) / np.linalg.norm(np.cross([0, 0, 1], TOWARD))
UP = np.cross(TOWARD, RIGHT)
MIDDLE = np.full(3, 4.0)
FORMATS = ["png", "svg"]


def draw(s, format, width=400, height=300):
    return _picture.draw(s, format, width, height, Limits())


def pixels(s, format="png", width=400, height=300):
    data = draw(s, format, width, height)
    if format == "svg":
        if not shutil.which("rsvg-convert"):
            pytest.skip("needs rsvg-convert")
        data = subprocess.run(["rsvg-convert"], input=data, capture_output=True, check=True).stdout
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB")).astype(int)


def circles(s, width=400, height=300):
    found = ElementTree.fromstring(draw(s, "svg", width, height)).findall(".//{*}circle")
    return np.array([[float(circle.get(name)) for name in ("cx", "cy", "r")] for circle in found])


def mostly(image, channel):
    return image[..., channel] > np.delete(image, channel, axis=-1).max(axis=-1) + 40


def scene(s):
    return _scene.build(s, Limits())


def neighbours(shown):
    """How many balls there are of each atomic number with each number of sticks."""
    sticks = np.bincount(shown.bonds.ravel(), minlength=len(shown.numbers))
    return Counter(zip(shown.numbers.tolist(), sticks.tolist(), strict=True))


@pytest.mark.parametrize(("width", "height"), [(800, 600), (300, 700)])
def test_the_projection_follows_its_formula(width, height):
    s = crystal("P 1", (9, 11, 8, 80, 100, 110), ("O", 0.3, 0.6, 0.7))
    corners = np.array(list(itertools.product((0, 1), repeat=3))) @ s.lattice
    centre = corners.mean(axis=0)
    scale = min((width - 48) / np.ptp(corners @ RIGHT), (height - 48) / np.ptp(corners @ UP))

    def place(p):
        return np.array([width / 2 + scale * (p - centre) @ RIGHT, height / 2 - scale * (p - centre) @ UP]).T

    atom = place(s.sites[0].frac @ s.lattice)
    assert circles(s, width, height)[0, :2] == pytest.approx(atom, abs=0.06)
    edges = ElementTree.fromstring(draw(s, "svg", width, height)).find("{*}path").get("d")
    ends = np.array(re.findall(r"[\d.]+", edges), float).reshape(24, 2)
    assert (np.abs(ends[:, None] - place(corners)).max(axis=2) < 0.06).sum(axis=0).tolist() == [3] * 8
    image = pixels(s, "png", width, height)
    rows, columns = np.nonzero(mostly(image, 0))
    assert [columns.mean() + 0.5, rows.mean() + 0.5] == pytest.approx(atom, abs=0.5)
    for x, y in place(corners).astype(int):
        assert image[y - 1 : y + 2, x - 1 : x + 2].min() < 200


def test_balls_that_stand_out_of_the_cell_keep_the_margin():
    rows = np.flatnonzero((pixels(SALT) < 255).any(axis=(1, 2)))
    assert [rows[0], rows[-1] + 1] == pytest.approx([24, 276], abs=1)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("sign", "channel"), [(1, 0), (-1, 2)])
def test_the_nearer_atom_hides_the_farther(format, sign, channel):
    s = molecule(("O", *MIDDLE + sign * 2 * TOWARD), ("N", *MIDDLE - sign * 2 * TOWARD), box=8)
    assert mostly(pixels(s, format)[150, 200], channel)


def test_the_svg_has_edges_first_and_then_runs_far_to_near():
    depths = [1, -3, 3, -1]
    s = molecule(*(("Ne", *MIDDLE + depth * (TOWARD + 0.2 * RIGHT)) for depth in depths), box=8)
    assert np.diff(circles(s)[:, 0]).min() > 1
    tags = [child.tag.split("}")[1] for child in ElementTree.fromstring(draw(s, "svg"))]
    assert tags == ["defs", "rect", "path", "g"]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("side", [1, -1])
def test_a_stick_passes_in_front_of_a_ball_or_behind_it(format, side):
    bond = MIDDLE + side * 3 * TOWARD - 0.15 * RIGHT
    s = molecule(("N", *bond + 0.75 * RIGHT), ("N", *bond - 0.75 * RIGHT), ("O", *MIDDLE), box=8)
    assert mostly(pixels(s, format)[150, 200], 2 if side > 0 else 0)


@pytest.mark.parametrize("format", FORMATS)
def test_a_stick_has_the_colours_of_both_its_atoms(format):
    s = molecule(("O", *MIDDLE - 0.75 * RIGHT), ("N", *MIDDLE + 0.75 * RIGHT), box=8)
    row = pixels(s, format, 800, 600)[300]
    assert mostly(row[370:398], 0).all() and mostly(row[402:430], 2).all()


@pytest.mark.parametrize("format", FORMATS)
def test_a_hydrogen_shows_on_the_white_background(format):
    s = molecule(("H", *MIDDLE), box=8)
    radius = round(circles(s, 800, 600)[0, 2])
    ball = pixels(s, format, 800, 600)[300 - radius - 1 : 302 + radius, 400 - radius - 1 : 402 + radius]
    row, column = ball[radius + 1], ball[:, radius + 1]
    assert max(row[:3].min(), row[-4:].min(), column[:3].min(), column[-4:].min()) < 190
    assert ball[radius - 2, radius - 2].min() > 240


@pytest.mark.parametrize("format", FORMATS)
def test_a_shared_site_is_one_ball_cut_by_occupancy(format):
    s = crystal("P 1", 4, ("N", 0.5, 0.5, 0.5, 0.25), ("O", 0.5, 0.5, 0.5, 0.5))
    assert len(scene(s).centres) == 1
    image = pixels(s, format, 800, 600)
    assert mostly(image[290, 410], 0) and mostly(image[310, 410], 0) and mostly(image[310, 390], 2)
    assert image[290, 390].min() > 200  # The vacant quarter.


def test_a_shared_site_has_one_set_of_sticks():
    s = crystal("F m -3 m", 5.64, ("Na", 0, 0, 0, 0.7), ("K", 0, 0, 0, 0.3), ("Cl", 0.5, 0.5, 0.5))
    assert neighbours(scene(s)) == neighbours(scene(SALT))


def test_the_two_formats_look_alike():
    assert np.abs(pixels(QUARTZ, "png") - pixels(QUARTZ, "svg")).mean() < 2


def test_png_edges_are_smoothed():
    greys = np.unique(pixels(molecule(("H", *MIDDLE), box=8))[:100, :, 0])
    assert len(greys) > 10


def test_salt_and_diamond_are_the_textbook_cells():
    assert (len(scene(SALT).centres), len(scene(SALT).bonds)) == (27, 54)
    assert neighbours(scene(DIAMOND)) == {(6, 4): 4, (6, 2): 6, (6, 1): 4, (6, 0): 4}


def test_an_atom_rounded_off_a_face_still_repeats():
    assert len(scene(crystal("P 1", 5, ("Ar", 0.9999, 0.0001, 0.5))).centres) == 4


def test_tetrahedra_and_linkers_are_finished():
    assert {sticks for number, sticks in neighbours(scene(QUARTZ)) if number == 14} == {4}
    found = neighbours(scene(MOF_5))
    assert found == {(30, 4): 32, (8, 4): 8, (8, 2): 96, (8, 1): 48, (6, 3): 36 * 8, (1, 1): 36 * 4}


def test_a_molecule_across_the_boundary_is_drawn_whole_and_once():
    water = molecule(("O", 0, 0, 0), ("H", 0.96, 0, 0), ("H", -0.24, -0.93, 0.2), box=8)
    assert neighbours(scene(water)) == {(8, 2): 1, (1, 1): 2}


def test_a_linker_that_only_reaches_into_the_cell_keeps_its_metals():
    chain = ("Zn", 0, 0.85, 0.5), ("O", 0.5, 0.9, 0.5), ("H", 0.5, 0.02, 0.5)
    found = neighbours(scene(crystal("P 1", (3.8, 8, 8, 90, 90, 90), *chain)))
    assert (found[30, 1], found[8, 3], found[1, 1]) == (4, 2, 2)


@pytest.mark.parametrize(("width", "height"), [(32, 32), (800, 600), (4096, 32), (33, 4096)])
def test_headers_and_sizes(width, height):
    png = draw(QUARTZ, "png", width, height)
    assert png[:8] == b"\x89PNG\r\n\x1a\n"
    assert struct.unpack(">4sIIBB", png[12:26]) == (b"IHDR", width, height, 8, 2)  # Opaque RGB.
    assert mostly(np.asarray(Image.open(io.BytesIO(png))).astype(int), 0).any()
    root = ElementTree.fromstring(draw(QUARTZ, "svg", width, height))
    assert root.tag == "{http://www.w3.org/2000/svg}svg"
    assert root.attrib == {"width": str(width), "height": str(height), "viewBox": f"0 0 {width} {height}"}


@pytest.mark.parametrize("format", FORMATS)
def test_reruns_match_and_no_text_of_the_structure_gets_in(format):
    text = '"/><script>alert(1)</script>'
    named = dataclasses.replace(QUARTZ, title=text, sites=tuple(s._replace(label=text) for s in QUARTZ.sites))
    assert draw(named, format) == draw(QUARTZ, format) == draw(QUARTZ, format)


def test_the_svg_is_compact_and_refers_only_to_itself():
    svg = draw(MOF_5, "svg", 800, 600).decode()
    assert len(svg) < 180_000
    names = re.findall(r' id="([^"]+)"', svg)
    assert len(names) == len(set(names))
    assert set(re.findall(r'(?:href="|url\()([^")]+)', svg)) == {f"#{name}" for name in names}


def test_bands_and_shared_stamps_leave_no_trace(monkeypatch):
    whole = draw(QUARTZ, "png")
    monkeypatch.setattr(_png, "_BAND_SAMPLES", 50_000)
    monkeypatch.setattr(_png, "_STAMP_SAMPLES", 0)
    assert draw(QUARTZ, "png") == whole


@pytest.mark.parametrize(
    ("module", "threshold", "format"), [(_png, "_MANY_DIRECTIONS", "png"), (_svg, "_SHADED_BALLS", "svg")]
)
def test_the_shortcuts_for_crowds_keep_the_picture(module, threshold, format, monkeypatch):
    careful = pixels(MOF_5, format)
    monkeypatch.setattr(module, threshold, 0)
    assert 0 < np.abs(pixels(MOF_5, format) - careful).mean() < 2


def test_a_large_png_is_never_held_as_samples():
    draw(SALT, "png", 32, 32)
    tracemalloc.start()
    try:
        draw(SALT, "png", 2048, 2048)
        assert tracemalloc.get_traced_memory()[1] < 100e6  # Its depth buffer alone would be 134 MB.
    finally:
        tracemalloc.stop()


def test_an_empty_cell_is_refused():
    with pytest.raises(XtalError) as refusal:
        draw(crystal("P 1", 5), "svg")
    assert refusal.value.code == "invalid_input"


def test_the_limit_counts_repeated_atoms_and_warns_once(monkeypatch):
    lower(monkeypatch, _limits.DRAWN_ATOMS, 3, 20)
    with pytest.raises(XtalError, match=r"27 drawn atoms.*at most 74%"):
        draw(SALT, "svg")
    limits = Limits("generous")
    _picture.draw(SALT, "svg", 100, 100, limits)
    assert len(limits.warnings) == 1


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("direction", [(0, 0, 1), (0, 0, -2), (1, 0, 0), (1, 1, 0), (-1, 2, 1)], ids=str)
def test_a_direction_points_at_the_viewer(direction):
    near = 0.5 + 0.1 * np.array(direction)
    s = crystal("P 1", (9, 10, 11, 75, 100, 115), ("Br", *near), ("N", *(1 - near)))
    svg = ElementTree.fromstring(_picture.draw(s, "svg", 400, 300, Limits(), direction))
    assert len({(circle.get("cx"), circle.get("cy")) for circle in svg.findall(".//{*}circle")}) == 1
    for sign, channel in ((1, 0), (-1, 2)):  # Red bromine hides blue nitrogen, and then is behind it.
        png = _picture.draw(s, "png", 400, 300, Limits(), tuple(sign * n for n in direction))
        assert np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))[150, 200].argmax() == channel


@pytest.mark.parametrize(
    ("direction", "right", "up"), [((0, 0, 1), 0, 1), ((1, 0, 0), 1, 2), ((0, -1, 0), 0, 2)], ids=str
)
def test_a_view_along_an_axis_is_upright_and_not_mirrored(direction, right, up):
    axes = _view.axes(np.eye(3), direction)
    assert axes[:, :2].T.tolist() == [np.eye(3)[right].tolist(), (-np.eye(3)[up]).tolist()]


@pytest.mark.parametrize("direction", [None, (1, -1, 2)])
def test_the_view_turns_with_the_cell(direction):
    turned = QUARTZ.lattice[:, [1, 2, 0]]
    seen = QUARTZ.lattice @ _view.axes(QUARTZ.lattice, direction)
    assert turned @ _view.axes(turned, direction) == pytest.approx(seen)


def test_a_direction_of_zeros_is_refused():
    with pytest.raises(XtalError, match="0 0 1") as refusal:
        _picture.draw(SALT, "svg", 100, 100, Limits(), (0, 0, 0))
    assert refusal.value.code == "invalid_argument"
