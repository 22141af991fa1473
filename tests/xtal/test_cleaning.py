"""Disorder, solvent and node protons, on frameworks to which each test adds one kind of trouble."""

from dataclasses import replace
from math import cos, radians, sin

import numpy as np
import pytest

from crystalcode.xtal import Session, XtalError, _cif_writer, _cleaning, _neighbours, _summary
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._structure import Site, Species
from tests.xtal.crystals import MOF_5, QUARTZ, crystal, molecule

WHOLE_MOF_5 = "Zn4 C24 H12 O13"
# An ideal Zr6 terephthalate, whose oxide and hydroxide share one site, and which has no hydrogens.
ZR_6 = crystal(
    "F m -3 m",
    20.7,
    ("Zr", 0.12, 0, 0),
    ("O", 0.056, 0.056, 0.056),
    ("O", 0.171, 0.094, 0),
    ("C", 0.151, 0.151, 0),
    ("C", 0.202, 0.202, 0),
    ("C", 0.185, 0.267, 0),
)
DMF = (
    ("O", 0, 0, 0),
    ("C", 1.06, 0.62, 0),
    ("N", 2.28, 0.09, 0),
    ("C", 2.47, -1.35, 0),
    ("C", 3.46, 0.94, 0),
)
NITRATE = (("N", 0, 0, 0), ("O", 1.25, 0, 0), ("O", -0.62, 1.08, 0), ("O", -0.62, -1.08, 0))
DIMETHYLAMINE = (("N", 0, 0, 0), ("C", 1.23, 0.82, 0), ("C", -1.23, 0.82, 0))


def formula(s):
    return _summary.summary(s, "")["formula"]


def run(verb, s, *arguments):
    """Gives the structure, the report and the warnings. Nothing may be left overlapping."""
    limits = Limits()
    edit = verb(s, limits, *arguments)
    if verb is not _cleaning.remove_solvent:
        assert not len(_neighbours.pairs(edit.structure, 0.8, Limits()).i)
    return edit.structure, edit.fields["report"], " ".join(limits.warnings)


def prepare(s):
    made, report, warnings = run(_cleaning.prepare, s, True)
    assert set(made.atoms.occupancies) == {1} and report["formula_after"] == formula(made)
    assert run(_cleaning.prepare, made, True)[0] == made
    return made, report, warnings


def with_sites(s, *sites, without=()):
    return replace(s, sites=(*(site for site in s.sites if site.label not in without), *sites))


def at(place, atoms):
    return [(element, *np.add(place, xyz)) for element, *xyz in atoms]


def chain(metal, *more, bridge="F"):
    """MF2 in a square net: each metal is neutral as M(II), and has a free place above and below."""
    net = ((metal, 0, 0, 0), (bridge, 2, 0, 0), (bridge, 0, 2, 0))
    atoms = [(element, x + a, y + b, z) for element, x, y, z in net for a in (0, 4, 8) for b in (0, 4, 8)]
    return molecule(*atoms, *more, box=12)


def listed(report, heading):
    return {entry["what"]: entry.get("count", entry["n_atoms"]) for entry in report[heading]}


def test_a_clean_structure_is_left_as_it_is():
    for s in (MOF_5, QUARTZ):
        made, report, warnings = prepare(s)
        assert (made, report["removed"], report["added"], report["unsure"], warnings) == (s, [], [], [], "")


def test_water_in_the_pores_goes_and_missing_hydrogens_come():
    wet = with_sites(MOF_5, Site("OW", "O", (0.1, 0.1, 0.1)), without=["H7"])
    made, report, _ = prepare(wet)
    assert (formula(made), made.operations) == (WHOLE_MOF_5, MOF_5.operations)
    assert report["removed"] == [
        {"what": "free water", "formula": "O", "count": 32, "n_atoms": 32, "sites": ["OW"]}
    ]
    assert report["added"] == [{"what": "hydrogens on C", "n_atoms": 96, "sites": ["C6"]}]


def turned_ring(degrees, occupancy, name="", **more):
    """MOF-5's CH, turned about the linker's axis."""
    for site in MOF_5.sites[5:]:
        x, _, z = site.frac
        across, out = (x - 0.25) * cos(radians(degrees)), (x - 0.25) * sin(radians(degrees))
        place = (0.25 + across + out, 0.25 - across + out, z)
        yield Site(site.label + name, site.element, place, occupancy)._replace(**more)


def torsions(s):
    """Of the ring's CH, in degrees from the place that they have in MOF-5."""
    found = set()
    for site in s.sites:
        if site.label.startswith("C6"):
            a, b = sorted(abs(each % 0.5 - 0.25) for each in site.frac)[:2]
            found.add(round(45 - np.degrees(np.arctan2(a, b))))
    return found


@pytest.mark.parametrize("occupancy", [0.5, 1])
def test_a_ring_on_both_sides_of_a_mirror_becomes_one_flat_ring(occupancy):
    made, report, _ = prepare(with_sites(MOF_5, *turned_ring(20, occupancy), without=["C6", "H7"]))
    assert (formula(made), torsions(made)) == (WHOLE_MOF_5, {20})
    assert 1 < report["n_operations_after"] < 192 and "C6" in report["unsure"][0]
    near = _neighbours.pairs(made, 1.6, Limits())
    carbons = near.only((made.atoms.numbers[near.i] == 6) & (made.atoms.numbers[near.j] == 6))
    assert len(carbons.i) == 24 * 8 and carbons.distance.max() < 1.5


@pytest.mark.parametrize("groups", [("", ""), ("1", "2"), ("2", "1")])
@pytest.mark.parametrize(("flat", "wanted"), [(0.7, 0), (0.3, 90)])
def test_the_more_occupied_alternative_is_kept(groups, flat, wanted):
    rings = (*turned_ring(0, flat, "A", group=groups[0]), *turned_ring(90, 1 - flat, "B", group=groups[1]))
    made, report, _ = prepare(with_sites(MOF_5, *rings, without=["C6", "H7"]))
    assert (formula(made), made.operations, report["unsure"]) == (WHOLE_MOF_5, MOF_5.operations, [])
    assert report["removed"][0]["sites"] == (["C6A", "H7A"] if wanted else ["C6B", "H7B"])


def test_a_substituent_spread_over_four_places_is_on_each_ring_once():
    nitrogen = Site("N", "N", (0.3157, 0.1843, 0.0536), 0.25)
    made, _, _ = prepare(with_sites(MOF_5, nitrogen, without=["H7"]))
    assert formula(made) == "Zn4 C24 H15 N3 O13"


def test_resolving_alone_keeps_the_solvent_and_adds_nothing():
    s = with_sites(MOF_5, Site("OW", "O", (0.1, 0.1, 0.1)), *turned_ring(20, 0.5), without=["C6", "H7"])
    made, report, _ = run(_cleaning.resolve_disorder, s)
    assert (formula(made), report["added"]) == ("Zn4 C24 H12 O17", [])


def test_of_two_elements_on_one_site_the_commoner_stays_and_it_is_said():
    s = crystal("F m -3 m", 5.64, ("K", 0, 0, 0, 0.2), ("Na", 0, 0, 0, 0.8), ("Cl", 0.5, 0.5, 0.5))
    made, report, _ = run(_cleaning.resolve_disorder, s)
    assert formula(made) == "Na Cl" and "Other elements shared the place of Na2" in report["unsure"][0]


def test_half_the_bridges_of_a_zr6_node_become_hydroxide():
    made, report, _ = prepare(ZR_6)
    assert formula(made) == "Zr3 C24 H14 O16" and "O2" in report["unsure"][0]
    assert listed(report, "added") == {"hydrogens on C": 96, "hydrogens on O": 16}
    assert report["n_operations_after"] == 96  # They alternate, as the corners of a tetrahedron.


def test_one_of_the_three_waters_of_a_cr3_node_becomes_hydroxide():
    atoms = [("O", 0, 0, 0)]
    for turn in (0, 120, 240):
        ring = [("Cr", 1.9, 0, 0), ("O", 3.95, 0, 0)]
        for side in (1, -1):
            ring += [("O", 2.1, 43, 1.35 * side), ("O", 2.1, 77, 1.35 * side), ("C", 2.6, 60, 1.75 * side)]
        ring = [
            (e, r * 1.2 if a in (43, 77) else r, a + (a > 60) * 10 - (a == 43) * 10, z) for e, r, a, z in ring
        ]
        atoms += [(e, r * cos(radians(a + turn)), r * sin(radians(a + turn)), z) for e, r, a, z in ring]
    made, _, _ = prepare(molecule(*atoms))
    assert formula(made) == "Cr3 C6 H11 O16"


@pytest.mark.parametrize(("ligand", "name"), [((("O", 0, 0, 0),), "water"), (DMF, "DMF")])
def test_bound_solvent_goes_only_when_asked(ligand, name):
    s = chain("Zn", *at((0, 0, 2.1), [(element, z, y, x) for element, x, y, z in ligand]))
    made, report, _ = run(_cleaning.remove_solvent, s, False)
    assert (made, listed(report, "kept")) == (s, {f"bound {name}": 1})
    made, report, _ = run(_cleaning.remove_solvent, s, True)
    assert (formula(made), listed(report, "removed")) == ("Zn F2", {f"bound {name}": 1})


def test_an_oxo_group_is_no_solvent():
    s = chain("V", ("O", 0, 0, 1.6))
    assert prepare(s)[0] == s


@pytest.mark.parametrize("ion", [NITRATE, (("Cl", 0, 0, 0),), (("Na", 0, 0, 0),)])
def test_a_counter_ion_stays_and_is_named(ion):
    s = chain("Zn", *at((2, 2, 6), ion), *at((5, 8, 6), DMF))
    made, report, warnings = run(_cleaning.remove_solvent, s, True)
    assert made.sites == s.sites[:-5] and listed(report, "removed") == {"free DMF": 1}
    assert "counter-ion" in warnings and s.sites[27].label in warnings


def test_an_amine_is_ammonium_only_in_a_framework_that_needs_its_charge():
    amine = at((6, 6, 6), DIMETHYLAMINE)
    assert formula(prepare(chain("Zn", *amine))[0]) == "Zn F2"
    _, report, warnings = prepare(chain("Zn", ("Cl", 0, 0, 2.3), *amine))
    assert "ammonium" in warnings and report["unsure"] == []
    assert listed(report, "added") == {"hydrogens on N": 2, "hydrogens on C": 6}


def test_a_charge_that_nothing_balances_is_reported():
    assert "charge of -1" in prepare(chain("Zn", ("Cl", 0, 0, 2.3)))[1]["unsure"][0]


def test_a_molecular_crystal_is_never_emptied():
    for s in (molecule(*DMF), molecule(("O", 0, 0, 0), ("O", 2.8, 0, 0))):
        assert run(_cleaning.remove_solvent, s, True)[0] == s
    hydrate = molecule(*DMF, ("O", 9, 9, 9))
    assert run(_cleaning.remove_solvent, hydrate, True)[0].sites == hydrate.sites[:-1]
    made, report, _ = prepare(hydrate)
    assert formula(made) == "C3 H9 N O2" and "remove_solvent" in report["unsure"][0]


def test_every_place_of_a_disordered_solvent_goes():
    places = (Site("OA", "O", (0.1, 0.1, 0.1), 0.6), Site("OB", "O", (0.12, 0.12, 0.12), 0.2))
    assert run(_cleaning.remove_solvent, with_sites(MOF_5, *places), False)[0] == MOF_5


def test_deleting_by_label_or_element_keeps_the_group_and_by_index_lowers_it():
    made, _, _ = run(_cleaning.delete_atoms, MOF_5, ["o2"], ["H"], None)
    assert (formula(made), made.operations) == ("Zn C6 O3", MOF_5.operations)
    made, report, _ = run(_cleaning.delete_atoms, MOF_5, None, None, [0])
    assert (made.n_atoms, report["n_operations_after"]) == (423, 6)
    left, before = ({tuple(place) for place in s.atoms.frac.round(4) % 1} for s in (made, MOF_5))
    assert before - left == {tuple(MOF_5.atoms.frac[0].round(4))}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ((None, None, None), "needs labels, elements or indices"),
        ((["Si2"], None, None), "Did you mean Si1"),
        ((None, ["Fe"], None), "There are Si"),
        ((None, None, [9]), "from 0 to 8"),
        ((None, ["Si", "O"], None), "no atom"),
    ],
)
def test_a_deletion_that_cannot_be_meant_is_refused(arguments, said):
    with pytest.raises(XtalError, match=said):
        _cleaning.delete_atoms(QUARTZ, Limits(), *arguments)


def test_prepare_is_one_step_of_undo():
    session, wet = Session(), with_sites(ZR_6, Site("OW", "O", (0.5, 0.5, 0.5)))
    before = session.run("load", {"text": _cif_writer.write(wet)})["document"]["formula"]
    assert session.run("prepare")["report"]["formula_before"] == before
    assert session.run("undo")["can_undo"] is False
    assert session.run("list_documents")["documents"][0]["formula"] == before


def ring_of(element, radius, height, *degrees):
    return [(element, radius * cos(radians(each)), radius * sin(radians(each)), height) for each in degrees]


def pillared(*sites, group="P 4/m m m"):
    """Zinc paddlewheels joined by terephthalate, with the two nitrogens of a pillar. Places are in Å."""
    cell = (10.9, 10.9, 9.6, 90, 90, 90)
    half = (("Zn", 0, 0, 3.33), ("N", 0, 0, 1.29), ("O", 2.0, 0, 3.69), ("C", 4.76, 0, 3.6))
    mirrored = [(element, x, y, -z) for element, x, y, z in half] * (group == "P 4 m m")
    atoms = (*half, *mirrored, ("C", 2.58, 0, 4.8), ("C", 4.07, 0, 4.8), *sites)
    return crystal(group, cell, *((e, x / 10.9, y / 10.9, z / 9.6, *more) for e, x, y, z, *more in atoms))


def dabco(occupancy, *degrees, height=0.77):
    return [(*atom, occupancy) for atom in ring_of("C", 1.38, height, *degrees)]


@pytest.mark.parametrize(
    "places", [dabco(0.25, 0, 30), dabco(1, 0, 30), dabco(0.375, 0, 45), dabco(0.5, 0) + dabco(0.25, 45)]
)
def test_a_pillar_that_spins_on_a_fourfold_axis_keeps_its_three_bridges(places):
    assert formula(prepare(pillared(*places))[0]) == "Zn C11 H10 N O4"


def test_a_substituent_on_two_distinct_sites_is_still_on_each_ring_once():
    pillar = dabco(0.375, 20) + dabco(0.375, 20, height=-0.77)
    nitro = [
        atom for z in (1, -1) for atom in (("N", 4.14, 0, 2.26 * z, 0.25), ("O", 3.92, 1.09, 1.73 * z, 0.25))
    ]
    assert formula(prepare(pillared(*pillar, *nitro, group="P 4 m m"))[0]) == "Zn C11 H9 N2 O6"


def test_a_group_that_symmetry_lays_across_itself_is_not_believed():
    rings = (*turned_ring(20, 0.25, "A", group="1"), *turned_ring(65, 0.25, "B", group="2"))
    made, _, _ = prepare(with_sites(MOF_5, *rings, without=["C6", "H7"]))
    assert formula(made) == WHOLE_MOF_5 and len(torsions(made)) == 1


def test_a_ring_listed_whole_in_two_turns_that_do_not_overlap_becomes_one():
    rings = (*turned_ring(0, 1, "A"), *turned_ring(90, 1, "B"))
    assert formula(prepare(with_sites(MOF_5, *rings, without=["C6", "H7"]))[0]) == WHOLE_MOF_5


def test_the_alternative_that_the_csd_marks_is_the_one_to_go():
    rings = (*turned_ring(0, 1, "?"), *turned_ring(90, 1, "B"))
    made, _, _ = prepare(with_sites(MOF_5, *rings, without=["C6", "H7"]))
    assert [site.label for site in made.sites[5:]] == ["C6B", "H7B"]


def test_a_framework_whose_lesser_alternative_is_left_out_is_kept_whole():
    faint = [site._replace(occupancy=0.6) for site in MOF_5.sites if site.label in ("Zn1", "O3", "C6", "H7")]
    made, report, _ = prepare(with_sites(MOF_5, *faint, without=[site.label for site in faint]))
    assert (formula(made), report["removed"]) == (WHOLE_MOF_5, []) and "Zn1" in report["unsure"][0]


def test_a_linker_that_goes_for_being_mostly_absent_is_named():
    sites = [
        site._replace(occupancy=0.3) if site.element in "CH" or site.label == "O3" else site
        for site in MOF_5.sites
    ]
    _, report, _ = run(_cleaning.resolve_disorder, replace(MOF_5, sites=tuple(sites)))
    assert "The linker of O3, C4" in report["unsure"][0]


def test_a_triple_bond_refined_too_short_is_not_two_places_of_one_atom():
    butyne = molecule(*(("C", x, 0, 0) for x in (0, 1.46, 2.49, 3.95)))
    assert formula(prepare(butyne)[0]) == "C2 H3"


@pytest.mark.parametrize("order", [1, -1])
def test_split_oxide_and_hydroxide_alternate_on_a_zr6_node(order):
    split = [Site("OX", "O", (0.05,) * 3, 0.5), Site("OH", "O", (0.067,) * 3, 0.5)][::order]
    made, report, _ = prepare(with_sites(ZR_6, *split, without=["O2"]))
    assert (formula(made), report["n_operations_after"]) == ("Zr3 C24 H14 O16", 96)
    assert report["added"][-1]["sites"] == ["OH"]


def test_a_node_that_lies_both_ways_up_becomes_one_tetrahedron():
    corners = [("Zn", x, y, z) for x in (1.12, -1.12) for y in (1.12, -1.12) for z in (1.12, -1.12)]
    s = molecule(("O", 0, 0, 0), *corners)
    s = replace(s, sites=(s.sites[0], *(site._replace(occupancy=0.5) for site in s.sites[1:])))
    made, _, _ = run(_cleaning.resolve_disorder, s)
    assert formula(made) == "Zn4 O" and len(_neighbours.pairs(made, 3, Limits()).i) == 4


def test_the_aluminium_of_a_zeolite_keeps_its_number_and_shares_no_oxygen():
    sodalite = crystal(
        "P -4 3 n", 8.87, ("Si", 0.25, 0.5, 0), ("Si", 0.25, 0, 0.5), ("O", 0.139, 0.149, 0.438)
    )
    shared = [
        site._replace(label=element + site.label[2:], element=element, occupancy=0.5)
        for site in sodalite.sites[:2]
        for element in ("Si", "Al")
    ]
    made, report, _ = prepare(with_sites(sodalite, *shared, without=["Si1", "Si2"]))
    assert (formula(made), report["added"]) == ("Al Si O4", []) and "charge of -6" in report["unsure"][1]
    assert {(site.element, site.frac) for site in made.sites} >= {
        ("Al", (0.25, 0.5, 0)),
        ("Si", (0.25, 0, 0.5)),
    }


def test_a_hydroxide_that_symmetry_has_made_straight_gets_one_proton():
    s = chain("Sc", *(("O", x, y, 2) for x in (0, 4, 8) for y in (0, 4, 8)))
    s = replace(s.with_places(s.places() * (1, 1, 3)), cell=(12, 12, 4, 90, 90, 90))
    assert formula(prepare(s)[0]) == "Sc H O F2"


def test_a_pillar_on_a_long_bond_is_no_guest():
    pyrazine = [("N", 0, 0, z) for z in (2.4, 5.2)] + [
        ("C", x, 0, z) for x in (1.14, -1.14) for z in (3.1, 4.5)
    ]
    s = chain("Cu", *pyrazine)
    s = replace(s.with_places(s.places() * (1, 1, 12 / 7.6)), cell=(12, 12, 7.6, 90, 90, 90))
    assert run(_cleaning.remove_solvent, s, True)[0] == s


def test_a_bound_molecule_that_is_no_common_solvent_stays_and_is_named_unless_it_is_scraps():
    s = chain("Zn", ("O", 0, 0, 2.1), ("C", 1, 0, 3.1), ("C", 0.5, 0, 4.5), ("F", 1.5, 0, 5.4))
    made, report, _ = run(_cleaning.remove_solvent, s, True)
    assert made == s and "may be a bound solvent" in report["unsure"][0]
    scraps = replace(s, sites=(*s.sites[:-3], *(site._replace(occupancy=0.6) for site in s.sites[-3:])))
    assert formula(prepare(scraps)[0]) == "Zn F2"


def test_water_between_two_cations_goes_and_between_two_metals_of_a_framework_stays():
    cations = (("Na", 2, 0, 2.3), ("Na", 6, 0, 2.3), ("O", 4, 0, 3.6))
    assert formula(run(_cleaning.remove_solvent, chain("Zn", *cations), True)[0]) == "Na2 Zn9 F18"
    s = chain(
        "Zn", ("Zn", 2, 0, 2), ("Zn", 6, 0, 2), ("O", 4, 0, 3), ("H", 4, 0.76, 3.6), ("H", 4, -0.76, 3.6)
    )
    made, report, _ = run(_cleaning.remove_solvent, s, True)
    assert made == s and "bridges metals" in report["unsure"][0]


def test_a_free_carboxylate_is_an_acid_guest_unless_the_framework_needs_its_charge():
    acetate = at((6, 6, 6), (("C", 0, 0, 0), ("C", 1.5, 0, 0), ("O", -0.62, 1.1, 0), ("O", -0.62, -1.1, 0)))
    assert formula(prepare(chain("Zn", *acetate))[0]) == "Zn F2"
    made, _, warnings = prepare(chain("Zn", ("Na", 2, 2, 1.5), *acetate))
    assert formula(made) == "Na Zn9 C2 H3 O2 F18" and "counter-ion" in warnings


def test_an_unknown_base_stays_where_the_cell_lacks_a_cation():
    imidazole = [
        (element, *place)
        for element, (_, *place) in zip("NCNCC", ring_of("", 1.15, 0, *range(0, 360, 72)), strict=True)
    ]
    guest = at((6, 6, 6), imidazole)
    assert formula(prepare(chain("Zn", *guest))[0]) == "Zn F2"
    _, report, warnings = run(_cleaning.remove_solvent, chain("Zn", ("Cl", 0, 0, 2.3), *guest), True)
    assert report["removed"] == [] and "counter-ion that the cell lacks" in warnings


def test_hydrogens_that_a_file_with_others_lacks_are_named():
    s = molecule(("C", 0, 0, 0), ("C", 1.53, 0, 0), ("H", -0.36, 1.03, 0))
    assert "lacked some on C1, C2" in prepare(s)[1]["unsure"][0]


def test_cleaning_keeps_frozen_atoms_species_axes_and_open_faces():
    s = chain("Zn", ("O", 6, 6, 6))
    sites = tuple(site._replace(frozen=(True, False, True), species=Species(0, "X")) for site in s.sites)
    s = replace(s, sites=sites, periodic=(True, True, False), orientation=((0, 1, 0), (-1, 0, 0), (0, 0, 1)))
    assert (
        prepare(s)[0] == run(_cleaning.delete_atoms, s, None, ["O"], None)[0] == replace(s, sites=sites[:-1])
    )


def test_water_leaves_a_metal_whose_charge_is_unknown():
    assert formula(prepare(chain("Rh", ("O", 0, 0, 2.3)))[0]) == "Rh F2"


def test_a_hydrazine_on_a_metal_gets_its_hydrogens():
    assert formula(prepare(chain("Zn", ("N", 0, 0, 2.1), ("N", 0.9, 0.9, 2.75)))[0]) == "Zn9 H4 N2 F18"


def test_a_nitrogen_that_may_or_may_not_have_a_hydrogen_is_named():
    assert "whether N1 is N or NH" in prepare(molecule(*DIMETHYLAMINE))[1]["unsure"][0]


def test_porosity_names_what_prepare_would_take_out():
    session = Session()
    chained = chain("Zn", ("O", 6, 6, 6), ("C", 2, 2, 5))
    chained = with_sites(chained, chained.sites[-1]._replace(occupancy=0.2), without=["C29"])
    session.run("load", {"text": _cif_writer.write(chained)})
    disorder, solvent = session.run("porosity")["warnings"]
    assert "Disorder" in disorder and "C29" in disorder and "Solvent" in solvent and "O28" in solvent
    session.run("prepare")
    assert "warnings" not in session.run("porosity")
