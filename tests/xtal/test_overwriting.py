"""A file that is replaced loses nothing but its structure."""

import os
from pathlib import Path

import pytest

from crystalcode.xtal import Session, XtalError, _command, _script
from tests.xtal.sessions import QUARTZ_CIF, refusal, script
from tests.xtal.test_atom_lists import PDB, POSCAR, XYZ
from tests.xtal.test_setup_is_kept import SLAB, WARM

COLUMN = XYZ.replace('4"', '4" Properties=species:S:1:pos:R:3:magmoms:R:1')


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session = Session()
    session.run("load", {"text": QUARTZ_CIF})
    return session


@pytest.mark.parametrize(
    ("name", "text", "named"),
    [
        ("a.cif", QUARTZ_CIF + "_journal_year 1999\n", "_journal_year"),
        ("a.cif", QUARTZ_CIF + "data_notes\n_a b\n", "other data blocks"),
        ("a.cif", "# Measured at 100 K\n" + QUARTZ_CIF, "comments"),
        ("a.cif", QUARTZ_CIF.replace("0.4701", "0.4701(2)"), "uncertainties"),
        ("a.cif", QUARTZ_CIF + "_publ_section_title 'Quartz\n", "_publ_section_title"),
        ("a.cif", QUARTZ_CIF + "_chemical_formula_sum 'Si O2 H2'\n", "_chemical_formula_sum"),
        ("a.cif", QUARTZ_CIF[:-9], "not a structure"),
        ("a.cif", WARM, "displacement"),
        ("notes", "Dear reader", "not a structure"),
        ("a.xyz", XYZ + XYZ, "later frames"),
        ("a.xyz", XYZ.replace('4"', '4" energy=-3'), "energy"),
        ("a.xyz", XYZ.replace('4"', '4" pbc="T T F"'), "open faces"),
        ("a.xyz", COLUMN.replace("Cs 0", "Cs 0 0").replace("Cl 2", "Cl 2 2"), "magmoms"),
        ("a.xyz", "1\nargon\nAr 0 0 0 0.1 0.2 0.3\n", "further columns"),
        ("CONTCAR", POSCAR + "\n0 0 .1\n0 0 .2\n", "velocities"),
        ("POSCAR", POSCAR.replace(".5 .5 .5", ".5 .5 .5 ! the defect"), "comments"),
        ("POSCAR", SLAB, "frozen atoms, species groups"),
        ("a.pdb", "REMARK   1 MINE\n" + PDB, "REMARK records"),
        ("a.pdb", PDB, "residues"),
    ],
)
def test_what_only_the_file_holds_is_never_lost(session, name, text, named):
    Path(name).write_text(text)
    said = refusal(session, "save", {"path": name})
    assert named in said and "another name" in said and Path(name).read_text() == text


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.cif", QUARTZ_CIF + "_journal_year ?\n"), ("a.cif", WARM), ("POSCAR", SLAB), ("a.xyz", XYZ)],
)
def test_a_file_whose_content_is_kept_is_edited_in_place(session, name, text):
    Path(name).write_text(text)
    for _ in range(2):
        assert _command._run_verb("supercell", [name, "--repeats", "2,1,1", "--output", name])["saved"]


@pytest.mark.parametrize("name", ["out.cif", "out.xyz", "out.vasp", "out.pdb"])
def test_an_earlier_output_is_replaced_by_any_structure(session, name):
    Path(name).touch()
    for text in (
        SLAB,
        WARM,
        WARM.replace("data_quartz", ""),
        XYZ.replace('4"', '4" pbc="T F T"'),
        QUARTZ_CIF,
        SLAB,
    ):
        session.run("load", {"text": text})
        assert session.run("save", {"path": name})["bytes"] == os.path.getsize(name)


def test_another_format_may_not_strip_an_earlier_output(session):
    session.run("load", {"text": SLAB})
    session.run("save", {"path": "POSCAR"})
    assert "frozen atoms" in refusal(session, "save", {"path": "POSCAR", "format": "cif"})


def test_no_path_and_no_front_end_gets_round_it(session):
    Path("a.cif").write_text(text := QUARTZ_CIF + "_journal_year 1999\n")
    os.symlink("a.cif", "soft.png")
    os.link("a.cif", "hard.cif")
    assert "_journal_year" in refusal(session, "save", {"path": "soft.png", "format": "xyz"})
    assert "not a picture" in refusal(session, "render", {"path": "soft.png"})
    steps = script(("load", {"path": "a.cif"}), ("save", {"path": "hard.cif"}))
    assert _script.run(steps.encode(), "standard")["step"] == 2
    with pytest.raises(XtalError, match="_journal_year"):
        _command._run_verb("wrap", ["a.cif", "--output", "./a.cif"])
    assert Path("a.cif").read_text() == text


def test_a_picture_replaces_a_picture_and_a_structure_does_not(session):
    for format in ("svg", "png", "svg"):
        drawn = session.run("render", {"path": "view", "format": format, "width": 64, "height": 64})
        assert drawn["bytes"] == os.path.getsize("view")
    assert "not a structure" in refusal(session, "save", {"path": "view"})
