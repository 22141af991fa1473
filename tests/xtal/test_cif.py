import json
import os
import tracemalloc
from dataclasses import replace
from pathlib import Path

import gemmi
import pytest

from crystalcode.xtal import _edits, _formats, _groups, _pxrd, _summary, _symmetry
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._structure import Site, Structure
from tests.xtal.crystals import DIAMOND, MOF_5, QUARTZ, SALT, crystal

TAGS = ["length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma"]
HEXAGONAL, RHOMBOHEDRAL = (5, 5, 13, 90, 90, 120), (5, 5, 5, 55, 55, 55)
BRICK = (5, 6, 7, 90, 90, 90)
GENERAL = "Fe1 0.11 0.23 0.37"


def named(symbol):
    return f"_symmetry_space_group_name_H-M '{symbol}'"


def listing(*triplets):
    return "\n".join(["loop_", "_symmetry_equiv_pos_as_xyz", *(f"'{each}'" for each in triplets)])


def cif(*rows, cell=5.64, head="", columns="label fract_x fract_y fract_z"):
    cell = cell if isinstance(cell, tuple) else (cell, cell, cell, 90, 90, 90)
    lines = ["data_x", *(f"_cell_{tag} {value}" for tag, value in zip(TAGS, cell, strict=True)), head]
    return "\n".join([*lines, "loop_", *(f"_atom_site_{name}" for name in columns.split()), *rows, ""])


def load(text, filename="x.cif"):
    limits = Limits()
    s = _formats.read(text if isinstance(text, bytes) else text.encode(), None, filename, limits)
    return s, " ".join(limits.warnings)


def group(s):
    return _groups.tabulated(s.operations).xhm()


ROCK_SALT = cif("Na1 0 0 0", "Cl1 0.5 0.5 0.5", head=named("F m -3 m"))
TYPED = "label type_symbol fract_x fract_y fract_z occupancy"


@pytest.mark.parametrize(
    "data",
    [
        ROCK_SALT.replace("\n", "\r\n"),
        ROCK_SALT.replace("\n", "\r"),
        "\ufeff" + ROCK_SALT,
        ROCK_SALT.encode("utf-16"),
        (ROCK_SALT + "_publ_author_name Müller\n_journal_name_full 'Å b'\n# é'\n").encode("latin-1"),
        ROCK_SALT + "_publ_section_title\n;\nÅ 'b\n;\n",
        ROCK_SALT.upper() + "_CHEMICAL_FORMULA_SUM 'Cl Na'",
        ROCK_SALT.rstrip(),
        ROCK_SALT.replace("5.64", "5.640(12)").replace("0.5", "0.5000(3)"),
        ROCK_SALT.replace("0.5", "1/2"),
        ROCK_SALT.replace("_cell_", "_cell.").replace("_atom_site_", "_atom_site."),
        ROCK_SALT.replace("data_x\n", ""),
        ROCK_SALT + "_cell_length_a 5.64\n",
        "data_global\n_journal_year 1999\n" + ROCK_SALT,
        ROCK_SALT.replace("fract", "Cartn").replace("0.5", "2.82"),
    ],
)
@pytest.mark.parametrize("filename", ["X.CIF", ""])
def test_habits_of_writing_change_nothing(data, filename):
    s, warned = load(data, filename)
    assert (s.cell, group(s), warned) == ((5.64, 5.64, 5.64, 90, 90, 90), "F m -3 m", "")
    assert [site.element for site in s.sites] == ["Na", "Cl"]
    assert s.sites[1].frac == pytest.approx((0.5, 0.5, 0.5))


@pytest.mark.parametrize(
    ("symbol", "cell", "meant"),
    [
        ("Fm3m", 9, "F m -3 m"),
        ("F 4/m -3 2/m", 9, "F m -3 m"),
        ("Pa3", 9, "P a -3"),
        ("F d -3 m Z", 9, "F d -3 m:2"),
        ("Fd3m S", 9, "F d -3 m:1"),
        ("F d -3 m :2", 9, "F d -3 m:2"),
        ("Fd-3m (origin choice 2)", 9, "F d -3 m:2"),
        ("P 21/n 21/m 21/a", BRICK, "P n m a"),
        ("Pnma (No. 62)", BRICK, "P n m a"),
        ("Pbnm", BRICK, "P b n m"),
        ("Cmce", BRICK, "C m c a"),
        ("P2(1)/n", (5, 6, 7, 90, 100, 90), "P 1 21/n 1"),
        ("P2_1/c", BRICK, "P 1 21/c 1"),
        ("P21/a", (5, 6, 7, 90, 90, 100), "P 1 1 21/a"),
        ("P 63/m 2/m 2/c", HEXAGONAL, "P 63/m m c"),
        ("R -3 c", HEXAGONAL, "R -3 c:H"),
        ("R -3 2/c", RHOMBOHEDRAL, "R -3 c:R"),
        ("R -3 m R", RHOMBOHEDRAL, "R -3 m:R"),
        ("R-3mH", HEXAGONAL, "R -3 m:H"),
        ("H 3", HEXAGONAL, "R 3:H"),
    ],
)
def test_symbols_old_and_new(symbol, cell, meant):
    s, warned = load(cif(GENERAL, cell=cell, head=named(symbol)))
    assert (group(s), warned) == (meant, "")


@pytest.mark.parametrize(
    ("head", "meant", "warning"),
    [
        (listing("-X, -Y, -Z", "+x,+y,+z"), "P -1", ""),
        (listing("x,y,z", "-x,0.5+y,-z"), "P 1 21 1", ""),
        (named("P n m a") + "\n" + listing("x,y,z", "-x,-y,-z"), "P -1", "names group P n m a"),
        (listing("-x,-y,-z", "-x,1/2+y,1/2-z"), "P 1 21/c 1", "1 were added"),
        (named("P n m a") + "\n_space_group_name_Hall '-P 2c 2ab'", "P b n m", "Hall symbol"),
        ("_symmetry_Int_Tables_number 62", "P n m a", "is assumed"),
        (named("Pnnn") + "\n_space_group.IT_coordinate_system_code 2", "P n n n:2", ""),
        ("loop_ _space_group_symop_magn_operation.xyz x,y,z,+1 -x,-y,-z,-1", "P -1", ""),
        (named("?"), "P 1", "no symmetry"),
    ],
)
def test_what_decides_the_group(head, meant, warning):
    s, warned = load(cif(GENERAL, cell=BRICK, head=head))
    assert (group(s), s.operations[0]) == (meant, "x,y,z")
    assert warning in warned and bool(warning) == bool(warned)


@pytest.mark.parametrize(
    ("rows", "length", "origin", "count"),
    [
        (["Si 0 0 0"], 5.43, "1", 8),
        (["Si .125 .125 .125"], 5.43, "2", 8),
        (["Mg .125 .125 .125", "Al .5 .5 .5", "O .263 .263 .263"], 8.08, "2", 56),
        (["Mg 0 0 0", "Al .625 .625 .625", "O .388 .388 .388"], 8.08, "1", 56),
    ],
)
def test_an_open_origin_is_judged_and_reported(rows, length, origin, count):
    s, warned = load(cif(*rows, cell=length, head=named("F d -3 m")))
    assert (group(s), len(s.atoms.frac)) == (f"F d -3 m:{origin}", count)
    assert "no origin choice" in warned


def test_rounded_thirds_keep_the_group():
    s, _ = load(cif("Mg 0.333 0.667 0.25", cell=(3.2, 3.2, 5.2, 90, 90, 120), head=named("P63/mmc")))
    assert (len(s.atoms.frac), _symmetry.number(s, 1e-5), s.sites[0].frac[0]) == (2, 194, 0.333)


def test_a_shared_site_keeps_both_elements_and_their_charges():
    rows = "M1 Fe2+ 0 0 0 .25", "M2 Fe+3 0 0 0 .25", "M3 LI+ 0 0 0 .5", "X O2- .5 .5 .5 ?"
    s, warned = load(cif(*rows, head=named("Fm-3m"), columns=TYPED))
    assert [(site.element, site.charge) for site in s.sites] == [("Fe", 2), ("Fe", 3), ("Li", 1), ("O", -2)]
    summary = _summary.summary(s, "")
    assert (summary["total_charge"], summary["formula"], warned) == (-1, "Fe Li O2", "")
    assert _symmetry.find(s, 1e-3, Limits())["pearson_symbol"] == "cF8"


def test_oxidation_numbers_are_charges():
    head = "loop_ _atom_type_symbol _atom_type_oxidation_number Fe2+ 2.5"
    assert load(cif("Fe1 Fe2+ 0 0 0 1", head=head, columns=TYPED))[0].sites[0].charge == 2.5


def test_symmetry_copies_are_read_once():
    s, warned = load(ROCK_SALT + "Na2 0.5 0.5 0\nCl2 0.5001 0 0\n")
    assert [site.label for site in s.sites] == ["Na1", "Cl1"] and "Na2, Cl2" in warned


def test_a_whole_cell_listed_under_its_group_is_read_once():
    whole = replace(_edits.supercell(MOF_5, (1, 1, 1), Limits()), operations=MOF_5.operations)
    s, _ = load(_formats.write(whole, "cif", "", Limits())[0])
    assert (len(s.sites), len(s.atoms.frac)) == (7, 424)


def test_in_p1_a_face_is_read_once_and_a_true_overlap_is_kept():
    s, _ = load(cif("C1 0 0 0", "C2 1 0 0", "O1 .5 .5 .5", "O2 .5 .5 .5"))
    assert [site.label for site in s.sites] == ["C1", "O1", "O2"]


@pytest.mark.parametrize(
    ("labels", "formula", "elements"),
    [
        ("Ca1 C1A Cl2' O-H1 OW3 Wat1 SiT AlM2 D1 1H2", "?", "Ca C Cl O O O Si Al D H"),
        ("CA1 SI1 O1", "?", "Ca Si O"),
        ("CA1 HO1 NE2 CL1", "'C2 H Cl N'", "C H N Cl"),
        ("CA1 Zn1", "?", "C Zn"),
    ],
)
def test_elements_from_labels(labels, formula, elements):
    rows = (f"{label} {n / 11} 0 0" for n, label in enumerate(labels.split()))
    s, _ = load(cif(*rows, head=f"_chemical_formula_sum {formula}"))
    assert " ".join(site.element for site in s.sites) == elements


def test_deuterium_has_its_own_mass():
    heavy, light = (_summary.summary(load(cif(f"{x} 0 0 0"))[0], "")["density"] for x in "DH")
    assert heavy / light == pytest.approx(2, abs=0.01)


def test_the_first_of_several_structures_is_read():
    s, warned = load(ROCK_SALT + cif(GENERAL))
    assert len(s.sites) == 2 and "2 structures" in warned


def test_a_dummy_atom_is_left_out():
    s, _ = load(cif("C1 0 0 0 d", "Cg1 ? ? ? dum", columns="label fract_x fract_y fract_z calc_flag"))
    assert [site.label for site in s.sites] == ["C1"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (b"\x1f\x8b\x08\0", "compressed"),
        ("<html>Not found</html>", "broken at line 1"),
        (ROCK_SALT[:-5], "broken at line"),
        ("data_x\nloop_ _atom_site_label C1", "no cell"),
        (ROCK_SALT.replace("_cell_length_b 5.64", ""), "_cell_length_b is missing"),
        (ROCK_SALT + "_cell_length_a 6\n", "given twice"),
        (cif(GENERAL, cell=0), "impossible"),
        (cif(GENERAL, cell=-5), "impossible"),
        (cif(GENERAL, cell=1e200), "impossible"),
        (cif(GENERAL, cell=(5, 5, 5, 120, 120, 120)), "no volume"),
        (cif(GENERAL, cell=(5, 5, 5, 10, 20, 90)), "no volume"),
        (cif(GENERAL, cell=(5, 5, 5, 90, 90, 180)), "angle"),
        (cif(GENERAL, cell="5,64"), "'5,64'"),
        *((cif(f"C1 0 {bad} 0"), "y of atom C1") for bad in ("nan", "inf", "1e999", "?", "0.5x")),
        (cif("C1 0 1e300 0"), "Atom C1"),
        (cif("Xx1 0 0 0"), "'Xx1' names no element"),
        (cif("C1 Cq 0 0 0 1", columns=TYPED), "'Cq' names no element"),
        (cif("C1 C 0 0 0 -1", columns=TYPED), "occupancy"),
        (cif("C1 0 0", columns="label fract_x fract_y"), "z of atom C1 is missing"),
        (cif(GENERAL, head=named("Q 9")), "'Q 9' is unknown"),
        (cif(GENERAL, cell=BRICK, head=named("Fm-3m")), "lacks the symmetry"),
        (cif(GENERAL, cell=BRICK, head=listing("y,x,z")), "lacks the symmetry"),
        *((cif(GENERAL, head=listing(bad)), "not a symmetry operation") for bad in ("x,y", "x,x,z", "q,y,z")),
        (cif(GENERAL, head=listing("x+y,y,z")), "no space group"),
    ],
)
def test_bad_files_name_their_fault(text, cause):
    with pytest.raises(XtalError) as caught:
        load(text)
    assert caught.value.code == "invalid_input" and cause in caught.value.message


def test_a_small_file_of_too_many_atoms_is_refused_before_they_are_made():
    text = cif(*(f"C{n} {0.01 + n * 1e-5} .11 .19" for n in range(1100)), cell=200, head=named("Fm-3m"))
    tracemalloc.start()
    try:
        with pytest.raises(XtalError, match="211,200 atoms") as caught:
            load(text)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert caught.value.code == "limit_exceeded" and peak < 211_200 * 3 * 8


ODD_SITES = Site("C 1'", "C", (0.1, -0.2, 1.3), 0.5, -0.25), Site("_d", "D", (0.4, 0.1, 0.2))


@pytest.mark.parametrize(
    "s",
    [
        SALT,
        DIAMOND,
        QUARTZ,
        MOF_5,
        crystal("R -3 c:R", RHOMBOHEDRAL, ("Al", 0.35, 0.35, 0.35)),
        Structure(BRICK, ODD_SITES, ("x,y,z", "-x+1/4,-y,-z")),
        Structure(BRICK, ()),
    ],
)
def test_a_saved_cif_loads_as_the_same_structure(s):
    s = replace(s, title="α-quartz, 'low' \"form\"")
    data, _ = _formats.write(s, None, "x.cif", Limits())
    assert load(data)[0] == s
    other = gemmi.make_small_structure_from_block(gemmi.cif.read_string(data)[0])
    assert len(other.symops) == len(s.operations) and len(other.sites) == len(s.sites)


@pytest.mark.skipif("CRYSTAL_TEST_CIFS" not in os.environ, reason="CRYSTAL_TEST_CIFS names no folder")
def test_deposited_files_agree_with_their_index():
    folder = Path(os.environ["CRYSTAL_TEST_CIFS"])
    index = json.loads((folder / "index.json").read_text())
    assert index
    for row in index:
        s, _ = load((folder / row["file"]).read_bytes())
        peaks = _pxrd.pattern(s, "cu-ka", 5, 80, 0.1, Limits())["reflections"]
        assert (len(s.atoms.frac), _symmetry.number(s, 1e-3)) == (row["p1_atoms"], row["space_group_number"])
        assert _summary.summary(s, "")["density"] == pytest.approx(row["density_g_cm3"], abs=2e-4)
        strongest = max(peaks, key=lambda peak: peak[1])[0]
        assert strongest == pytest.approx(row["strongest_two_theta_cu_ka"], abs=1e-3)


def test_a_symbol_without_its_quotes_is_read_as_if_it_had_them():
    s, warnings = load(cif("Na1 0 0 0", head="_symmetry_space_group_name_H-M   F m -3 m"))
    assert (s.n_atoms, warnings) == (4, "")


@pytest.mark.parametrize(
    ("name", "element", "charge"), [("NH4", "N", 0), ("NH4+", "N", 1), ("H2O", "O", 0), ("Wat", "O", 0)]
)
def test_a_group_on_one_site_is_its_heavy_atom(name, element, charge):
    text = cif(f"X1 {name} 0 0 0", columns="label type_symbol fract_x fract_y fract_z")
    assert [(site.element, site.charge) for site in load(text)[0].sites] == [(element, charge)]
