"""What a file says beyond its coordinates reaches the calculations, and the next file."""

import io
import math
from dataclasses import replace

import ase.io
import gemmi
import numpy as np
import pytest

from crystalcode.xtal import _bonds, _displacements, _edits, _formats, _pxrd, _summary, _symmetry, _uff
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._structure import Site
from tests.xtal.crystals import QUARTZ, SALT, crystal
from tests.xtal.sessions import QUARTZ_CIF
from tests.xtal.test_atom_lists import PDB, load
from tests.xtal.test_cif import TYPED, cif, named

SLAB = """slab
1.0
0 9 0
8 -4 0
0 0 12
C_s O C_s
1 1 1
Selective dynamics
Direct
.1 .1 .1 F F F
.2 .2 .15 T F T
.3 .35 1.1 T T .FALSE.
"""
WARM = (
    QUARTZ_CIF
    + "loop_ _atom_site_aniso_label "
    + " ".join(f"_atom_site_aniso_U_{ij}" for ij in (11, 22, 33, 23, 13, 12))
    + "\nSi1 .02 .01 .03 0 0 .005\nO1 .05 .03 .02 -.008 .004 .02\n"
)


def saved(s, format):
    limits = Limits()
    return _formats.write(s, format, "", limits)[0].decode(), " ".join(limits.warnings)


def peaks(s, **given):
    return np.array(_pxrd.pattern(s, "cu-ka", 5, 120, 0.1, Limits(), **given)["reflections"])


def test_a_poscar_keeps_its_axes_groups_and_flags_through_edits():
    s = _edits.wrap(_edits.supercell(load(SLAB)[0], (2, 1, 1), Limits()))
    s = replace(s, sites=(*s.sites, Site("H1", "H", (0, 0, 0.5)), Site("O9", "O", (0, 0, 0.7))))
    rows = [line.split() for line in saved(s, "poscar")[0].splitlines()]
    assert np.array(rows[2:5], float).tolist() == [[0, 18, 0], [8, -4, 0], [0, 0, 12]]
    assert rows[5:7] == [["C_s", "O", "C_s", "H"], ["2", "3", "2", "1"]]
    assert " ".join("".join(row[3:]) for row in rows[9:]) == "FFF FFF TFT TFT TTT TTF TTF TTT"


def test_extended_xyz_carries_them_and_freezes_along_x_y_and_z():
    s, _ = load(SLAB)
    text, warned = saved(s, "xyz")
    masks = [each.mask.tolist() for each in ase.io.read(io.StringIO(text), format="extxyz").constraints]
    assert (masks, warned) == ([[True] * 3, [True, False, False], [False, False, True]], "")
    assert saved(load(text)[0], "poscar")[0].count("F") == 5 and load(text)[0].sites[2].species == (2, "C_s")
    assert "O1 had to be frozen in more" in saved(load(SLAB.replace("T F T", "F T T"))[0], "xyz")[1]
    assert "frozen atoms; species groups; the cell's own axes" in saved(s, "cif")[1]


@pytest.mark.parametrize("algorithm", ["fire", "lbfgs"])
@pytest.mark.parametrize("format", ["poscar", "xyz"])
def test_optimize_moves_only_what_is_free(format, algorithm):
    s, _ = load(saved(load(SLAB)[0], format)[0])
    moves = _uff.optimize(s, 10, algorithm, Limits())[0].places() - s.places()
    assert (np.abs(moves) > 1e-9).tolist() == [[False] * 3, [True, False, True], [True, True, False]]


def test_a_flag_and_a_mirror_together_leave_one_direction():
    s = crystal("P 1 m 1", 12, ("O", 0.1, 0, 0.1), ("H", 0.15, 0.08, 0.15))
    flags = (True, False, False), (True, True, True)
    s = replace(s, sites=tuple(site._replace(frozen=each) for site, each in zip(s.sites, flags, strict=True)))
    relaxed, facts = _uff.optimize(s, 100, "lbfgs", Limits())
    assert (relaxed.places() != s.places()).tolist() == [[False, False, True], [False] * 3] and facts[
        "converged"
    ]


@pytest.mark.parametrize("format", ["cif", "pdb", "poscar", "xyz"])
def test_a_left_handed_crystal_keeps_its_hand_in_every_format(format):
    s, _ = load(saved(QUARTZ, "xyz")[0].replace("0.0 5.4052", "0.0 -5.4052"))
    back, _ = load(saved(s, format)[0])
    assert _symmetry.number(back, 0.01) == 152
    assert (np.linalg.det(back.lattice) < 0) == (format in ("poscar", "xyz"))


def test_nothing_crosses_an_open_face():
    def chain(length, pbc):
        return load(
            f'3\nLattice="30 0 0 0 30 0 0 0 {length}" pbc="{pbc}"\nO -1 1 0\nC -1 1 1.2\nO -1 1 2.4\n'
        )[0]

    s, alone = chain(2.4, "T T F"), chain(30, "T T T")
    assert len(s.sites) == 3 and _bonds.find(s, Limits()).image.tolist() == [[0, 0, 0]] * 2
    assert _uff.energy(s, Limits())["energy_ev"] == _uff.energy(alone, Limits())["energy_ev"]
    assert _symmetry.number(s, 0.01) == 123
    assert _edits.wrap(s).sites[2].frac == pytest.approx((29 / 30, 1 / 30, 1))
    assert 'pbc="T T F"' in saved(_edits.supercell(s, (2, 1, 1), Limits()), "xyz")[0]
    assert "open faces" in saved(s, "poscar")[1]


@pytest.mark.parametrize(
    ("name", "iron"),
    [
        *((name, 0.75) for name in ("Fe0.75Ni0.25", "FE.75NI.25", "'0.75Fe + 0.25Ni'", "Fe3Ni", "Fe75Ni25")),
        *((name, 0.75) for name in ("Fe:0.75,Ni:0.25", "Fe0.75/Ni", "Fe2+0.75Ni2+0.25", "Fe(0.75)Ni(0.25)")),
        *(
            (name, 0.5)
            for name in ("Fe/Ni", "FE/NI", "(Fe,Ni)", "FeNi", "Fe-Ni", "Fe+Ni", "Fe3+/Ni2+", "'Fe Ni'")
        ),
    ],
)
def test_both_elements_of_a_shared_site_count(name, iron):
    s, warned = load(cif(f"M1 {name} 0 0 0 0.8", head=named("P 1"), columns=TYPED))
    assert _summary.amounts(s) == pytest.approx({"Fe": 0.8 * iron, "Ni": 0.8 - 0.8 * iron})
    assert ("taken as equal" in warned) == (iron == 0.5)


@pytest.mark.parametrize(
    "text",
    [
        cif("Fe1/Ni1 0 0 0", head="_chemical_formula_sum 'Fe3 Ni'"),
        cif("Fe0.75Ni0.25 0 0 0"),
        "1\n\nFe0.75Ni0.25 0 0 0\n",
        '1\nProperties=species:S:1:pos:R:3:spacegroup_kinds:I:1 occupancy="_JSON '
        '{\\"0\\": {\\"Fe\\": 0.75, \\"Ni\\": 0.25}}"\nFe 0 0 0 0\n',
    ],
)
def test_a_shared_site_is_read_from_labels_and_xyz_too(text):
    assert _summary.amounts(load(text)[0]) == {"Fe": 0.75, "Ni": 0.25}


def test_a_cif_keeps_displacements_and_disorder_groups():
    s, _ = load(WARM)
    s = replace(s, sites=(s.sites[0]._replace(u_iso=0.02, assembly="A", group="-1"), s.sites[1]))
    assert s.sites[1].u_aniso == (0.05, 0.03, 0.02, 0.02, 0.004, -0.008) and load(saved(s, "cif")[0])[0] == s


def test_ellipsoids_damp_the_pattern_as_in_gemmi_and_turn_with_a_supercell():
    s, _ = load(WARM)
    small = gemmi.make_small_structure_from_block(gemmi.cif.read_string(WARM)[0])
    small.change_occupancies_to_crystallographic()
    calculator = gemmi.StructureFactorCalculatorX(small.cell)
    expected = {}
    for hkl in np.ndindex(13, 13, 13):
        hkl = [n - 6 for n in hkl]
        if any(hkl) and (sine := 1.54184 / 2 / small.cell.calculate_d(hkl)) < math.sin(math.radians(60)):
            theta, factor = math.asin(sine), abs(calculator.calculate_sf_from_small_structure(small, hkl))
            weight = (1 + math.cos(2 * theta) ** 2) / sine**2 / math.cos(theta)
            angle = round(2 * math.degrees(theta), 4)
            expected[angle] = expected.get(angle, 0) + factor**2 * weight
    found = peaks(s)
    top = max(expected.values())
    assert found[:, 1] == pytest.approx([100 * expected[angle] / top for angle in found[:, 0]], abs=0.002)
    assert peaks(_edits.supercell(s, (2, 1, 1), Limits())) == pytest.approx(found, abs=0.002)
    assert peaks(s, displacements=False) == pytest.approx(peaks(load(QUARTZ_CIF)[0]))


def test_b_and_u_are_one_measure_in_cif_and_pdb():
    anisou = "ANISOU    1 CS   UNK     1      253    253    253      0      0      0\n"
    texts = [
        cif("Cs 0 0 0 2", columns="label fract_x fract_y fract_z B_iso_or_equiv"),
        PDB.replace("1.00  0.00", "1.00  2.00"),
        PDB + anisou,
    ]
    for s, _ in map(load, [*texts, saved(load(texts[0])[0], "pdb")[0]]):
        assert _displacements.of_atoms(s)[0] == pytest.approx(np.eye(3) * 0.0253, abs=1e-4)
    s, warned = load(cif("Cs 0 0 0 ****", columns="label fract_x fract_y fract_z U_iso_or_equiv"))
    assert s.sites[0].u_iso is None and "no sensible numbers" in warned


TITANATE = crystal(
    "P 4 m m",
    (3.9945, 3.9945, 4.0335, 90, 90, 90),
    ("Ba", 0, 0, 0),
    ("Ti", 0.5, 0.5, 0.514),
    ("O", 0.5, 0.5, -0.025),
    ("O", 0.5, 0, 0.488),
)


@pytest.mark.parametrize("noise", [0.002, 0.005])
@pytest.mark.parametrize(("s", "number"), [(SALT, 225), (QUARTZ, 152), (TITANATE, 99)])
def test_noise_is_seen_through_and_a_distortion_is_not(s, number, noise):
    s = _edits.supercell(s, (1, 1, 1), Limits())
    jitter = np.random.default_rng(0).uniform(-noise, noise, (len(s.sites), 3))
    s, limits = s.with_places(s.places() + jitter @ np.linalg.inv(s.lattice)), Limits()
    assert _symmetry.find(s, 1e-4, limits)["number"] == 1 and not limits.warnings
    assert _symmetry.find(s, None, limits)["number"] == number and "tighter" in limits.warnings[0]


def test_a_files_own_group_stands_however_small_its_distortion():
    limits = Limits()
    s = crystal("P 4 m m", 4, ("Cs", 0, 0, 0), ("Cl", 0.5, 0.5, 0.5005))
    assert _symmetry.find(s, None, limits)["number"] == 99 and "P m -3 m (221)" in limits.warnings[0]
