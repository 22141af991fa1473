"""What a CIF says of itself, against what its atoms say."""

import pytest

from crystalcode.xtal import _edits, _stated_formula, _summary
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from tests.xtal.test_cif import BRICK, ROCK_SALT, TYPED, cif, load, named


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("C2 H6 O", {"C": 2, "H": 6, "O": 1}),
        ("CL NA", {"Cl": 1, "Na": 1}),
        ("CO2", {"C": 1, "O": 2}),
        ("(Mg.5 Fe0.5)2 Si O4", {"Mg": 1, "Fe": 1, "Si": 1, "O": 4}),
        ("Ca(OH)2·2H2O", {"Ca": 1, "O": 4, "H": 6}),
        *((text, {}) for text in ("Fe1-x O", "unknown", "(C2", "C2)", "")),
    ],
)
def test_formulas_are_read_or_left_alone(text, counts):
    assert _stated_formula.parsed(text) == counts


@pytest.mark.parametrize(
    ("formula", "more", "said"),
    [
        ("Cl Na", "_cell_formula_units_Z 4", ""),
        ("Cl4 Na4", "", ""),
        ("Cl Na0.99 K0.01", "_cell_formula_units_Z ?", ""),
        ("Cl Na", "_cell_formula_units_Z 8", "holds 4 units of Cl Na, but the file gives Z = 8"),
        ("Cl Na2", "", "The atoms (Na Cl) differ from the file's formula (Cl Na2). Check"),
        ("Br K", "", "differ"),
        ("Cl H Na", "", "only in hydrogens"),
        ("Cl H4 Na O2", "", "by H4 O2. That may be solvent"),
        ("Cl H4 Na O2", "_platon_squeeze_void_nr 1", "squeezed"),
    ],
)
def test_a_load_says_how_the_atoms_differ(formula, more, said):
    _, warned = load(f"{ROCK_SALT}_chemical_formula_sum '{formula}'\n{more}")
    assert said in warned and bool(said) == bool(warned)


def test_the_formula_and_z_stay_with_the_structure():
    s, _ = load(ROCK_SALT + "_chemical_formula_sum 'Cl Na'\n_cell_formula_units_Z 4")
    double = _edits.supercell(s, (2, 1, 1), Limits())
    assert (s.formula_units, double.formula_units, double.stated) == (4, 8, {"Cl": 1, "Na": 1})


@pytest.mark.parametrize(
    "field",
    [
        "_publ_section_title 'No end",
        "_publ_section_title\n'Müller and O’Keeffe',",
        "_publ_section_title 'The authors' salt'",
        "loop_\n_publ_author_name\n'A. One'\n\"B. Two\n_publ_note\n;\n_it's fine\n;",
    ],
)
def test_a_broken_quote_beside_the_structure_only_warns(field):
    s, warned = load(ROCK_SALT.replace("data_x", f"data_x\n{field}"))
    assert s == load(ROCK_SALT)[0] and "A quote is broken in _publ_" in warned


@pytest.mark.parametrize("slip", [("-3 m'", "-3 m"), ("Cl1", "'Cl1"), ("data_x", "data_x\n_note\n;\nit's")])
def test_a_broken_quote_in_the_structure_is_refused(slip):
    with pytest.raises(XtalError, match="broken at line"):
        load(ROCK_SALT.replace(*slip))


def test_both_halves_of_a_split_hydrogen_count():
    rows = "C1 C 0 .2 0 1", "H1A H .1 .3 .1 .5", "H1B H -.1 .3 -.1 .5"
    s, warned = load(cif(*rows, cell=BRICK, head=named("P 1 2 1"), columns=TYPED))
    assert (_summary.amounts(s), warned) == ({"C": 1, "H": 2}, "")
    # Listed with every other copy, they are only copies.
    rows += "O1 O .3 0 .3 1", "O2 O .7 0 .7 1", "N1 N .3 .5 .3 1", "N2 N .7 .5 .7 1"
    assert _summary.amounts(load(cif(*rows, cell=BRICK, head=named("P 1 2 1"), columns=TYPED))[0])["H"] == 1


@pytest.mark.parametrize(("order", "count"), [(1, 1), (2, 0.5)])
def test_a_half_hydrogen_beside_a_mirror_counts_on_both_sides(order, count):
    columns = f"{TYPED} site_symmetry_order"
    s, _ = load(cif(f"H1 H .1 .003 .1 .5 {order}", cell=BRICK, head=named("P 1 m 1"), columns=columns))
    assert _summary.amounts(s) == {"H": count}
