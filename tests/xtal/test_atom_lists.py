from dataclasses import replace

import pytest

from crystalcode.xtal import _formats, _summary, _symmetry
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._structure import Site, Structure
from tests.xtal.crystals import DIAMOND, MOF_5, QUARTZ, SALT

POSCAR = "salt\n1.0\n4 0 0\n0 4 0\n0 0 4\nCs Cl\n1 1\nDirect\n0 0 0\n.5 .5 .5\n"
XYZ = '2\nLattice="4 0 0 0 4 0 0 0 4"\nCs 0 0 0\nCl 2 2 2\n'
PDB = (
    "CRYST1    4.000    4.000    4.000  90.00  90.00  90.00 P 1\n"
    "HETATM    1 CS   UNK     1       0.000   0.000   0.000  1.00  0.00          CS\n"
    "HETATM    2 CL   UNK     1       2.000   2.000   2.000\n"
)


def load(text, format=None, filename=""):
    limits = Limits()
    s = _formats.read(text if isinstance(text, bytes) else text.encode(), format, filename, limits)
    return s, " ".join(limits.warnings)


@pytest.mark.parametrize("format", ["xyz", "extxyz", "poscar", "pdb"])
@pytest.mark.parametrize(("s", "number"), [(SALT, 225), (DIAMOND, 227), (QUARTZ, 152), (MOF_5, 225)])
def test_a_save_and_load_keeps_atoms_and_group(s, number, format):
    data, chosen = _formats.write(replace(s, title='a "b" c'), format, "x.cif", Limits())
    back, _ = load(data)
    assert (chosen, back.title, _symmetry.number(back, 1e-3)) == (format, 'a "b" c', number)
    assert _summary.composition(back) == _summary.composition(s)
    assert back.cell == pytest.approx(s.cell, abs=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        XYZ,
        XYZ.replace("Lattice", "lattice").replace("Cs", "55").replace("Cl", "CL1"),
        XYZ + XYZ.replace("2 2 2", "1 1 1"),
        '2\nLattice="4 0 0 0 4 0 0 0 4" Properties=pos:R:3:species:S:1\n0 0 0 Cs\n2 2 2 Cl\n',
        POSCAR,
        POSCAR.replace("salt", "2"),
        POSCAR.replace("1.0", "-64").replace("Cs", "Cs_sv/a1"),
        POSCAR.replace("Cs Cl\n", "").replace("salt", "Cs Cl"),
        POSCAR.replace("Direct\n0 0 0\n.5 .5 .5", "Selective dynamics\nCartesian\n0 0 0 T T F\n2 2 2 F F F"),
        PDB,
        PDB.replace("CL   UNK", " Cl  UNK"),
        PDB.replace("HETATM    2", "ATOM\xa0     2"),
        PDB + "ENDMDL\n" + PDB,
    ],
)
def test_dialects_are_known_by_their_content(text):
    s, _ = load(text.replace("\n", "\r\n"))
    assert s.cell == pytest.approx((4, 4, 4, 90, 90, 90))
    assert [(site.element, site.frac) for site in s.sites] == [("Cs", (0, 0, 0)), ("Cl", (0.5, 0.5, 0.5))]


def test_the_argument_outranks_the_extension_and_that_the_content():
    assert len(load(XYZ, "xyz", "x.cif")[0].sites) == 2
    with pytest.raises(XtalError, match="not valid PDB"):
        load(XYZ, None, "x.PDB")
    names = {"a/CONTCAR": "poscar", "POSCAR.cif": "cif", "x.VASP": "poscar", "x": "cif"}
    assert {name: _formats.write(SALT, None, name, Limits())[1] for name in names} == names


@pytest.mark.parametrize(("format", "filename"), [("mol2", "x.cif"), (None, "x.png")])
def test_an_unknown_format_is_not_written(format, filename):
    with pytest.raises(XtalError, match="cif, xyz") as caught:
        _formats.write(SALT, format, filename, Limits())
    assert caught.value.code == "invalid_argument"


def test_a_molecule_gets_a_box():
    s, warned = load("3\nit's \"water\nO 0 0 0\nD 1.1 0 0\nH -0.3 0.95 0\n")
    assert s.cell == pytest.approx((16.4, 15.95, 15, 90, 90, 90)) and "no cell" in warned
    assert (s.title, s.sites[1].element) == ("it's \"water", "D")


def test_a_left_handed_cell_is_not_mirrored():
    lines = _formats.write(QUARTZ, "xyz", "", Limits())[0].decode()
    assert "0.0 5.4052" in lines
    assert _symmetry.number(load(lines.replace("0.0 5.4052", "0.0 -5.4052"))[0], 1e-3) == 152


def test_what_a_format_loses_is_said():
    s = Structure((4, 4, 4, 90, 90, 90), (Site("D1", "D", (0, 0, 0), 0.5, 1),))
    limits = Limits()
    _formats.write(s, "pdb", "", limits)
    assert all(word in limits.warnings[0] for word in ("deuterium", "charges"))
    with pytest.raises(XtalError, match=r"D1\. Run `resolve_disorder`"):
        _formats.write(s, "poscar", "", limits)
    assert load(_formats.write(s, "xyz", "", limits)[0])[0].sites == (Site("H1", "H", (0, 0, 0), 0.5, 1),)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Dear reader", "no known format"),
        (XYZ.replace("2\n", "3\n", 1), "announces 3 atoms"),
        (XYZ.replace("2\n", "1\n", 1), "more lines"),
        (XYZ.replace("2 2 2", "2 2"), "line 4"),
        (XYZ.replace("2 2 2", "2 nan 2"), "finite"),
        (XYZ.replace("Cs", "Xx"), "names no element"),
        (XYZ.replace("0 4 0 0", "4 0 0 0"), "impossible"),
        (POSCAR.replace("0 4 0", "0 0 0"), "zero"),
        (POSCAR.replace("1 1", "1"), "each count"),
        (POSCAR.replace(".5 .5 .5", ".5 x .5"), "not valid POSCAR"),
        (POSCAR.replace("Cs Cl\n", "").replace("salt", "my cell"), "names no element"),
        (PDB.replace("   2.000   2.000", "   2.000   x.000"), "not valid PDB"),
        (PDB.replace("P 1", "Q 7"), "unknown"),
    ],
)
def test_bad_files_name_their_fault(text, cause):
    with pytest.raises(XtalError) as caught:
        load(text)
    assert caught.value.code == "invalid_input" and cause in caught.value.message


@pytest.mark.parametrize(
    "text", [XYZ.replace("2\n", "9999999999\n", 1), POSCAR.replace("1 1", "1 9999999999")]
)
def test_a_huge_count_is_refused_unread(text):
    with pytest.raises(XtalError) as caught:
        load(text)
    assert caught.value.code == "limit_exceeded"
