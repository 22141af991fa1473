import json
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path

import gemmi
import numpy as np
import pytest

from crystalcode.xtal import _edits, _limits, _symmetry, _uff
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._uff._calculator import KCAL_PER_MOL, UFF, attached
from crystalcode.xtal._uff._parameters import NAMES
from tests.xtal.crystals import DIAMOND, MOF_5, QUARTZ, SALT, crystal, lower, molecule

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def read_molecules():
    for line in Path(__file__).with_name("uff_molecules.txt").read_text().splitlines():
        if not line.startswith("#"):
            name, energy, *words = line.split()
            atoms = [(words[n], *map(float, words[n + 1 : n + 4])) for n in range(0, len(words), 4)]
            yield name, (atoms, float(energy))


MOLECULES = dict(read_molecules())
# RDKit gives the first two a single and a double bond, and has no zeolite oxygen.
DEPARTURES = {"acetate": {"C_R", "O_2"}, "nitromethane": {"N_R", "O_2"}, "disiloxane": {"O_3_z"}}
WATER = molecule(("O", 0, 0, 0), ("H", 1.1, 0, 0), ("H", -0.3, 0.95, 0))
GRAPHITE = crystal(
    "P 63/m m c", (2.464, 2.464, 6.711, 90, 90, 120), ("C", 0, 0, 0.25), ("C", 1 / 3, 2 / 3, 0.25)
)
# One atom, bonded to its own images.
CHAIN = crystal("P 1", (2.1, 5, 5.5, 80, 95, 105), ("S", 0.1, 0.2, 0.3))
# Every Si-O-Si is straight, so no torsion has a plane.
CRISTOBALITE = crystal("F d -3 m:1", 7.16, ("Si", 0, 0, 0), ("O", 0.125, 0.125, 0.125))
CAESIUM_CHLORIDE = crystal("P m -3 m", 4.12, ("Cs", 0, 0, 0), ("Cl", 0.5, 0.5, 0.5))
RUTILE = crystal("P 42/m n m", (4.594, 4.594, 2.959, 90, 90, 90), ("Ti", 0, 0, 0), ("O", 0.305, 0.305, 0))
CALCITE = crystal(
    "R -3 c:H", (4.99, 4.99, 17.06, 90, 90, 120), ("Ca", 0, 0, 0), ("C", 0, 0, 0.25), ("O", 0.257, 0, 0.25)
)
CRYSTALS = {
    "diamond": DIAMOND,
    "salt": SALT,
    "quartz": QUARTZ,
    "graphite": GRAPHITE,
    "chain": CHAIN,
    "cristobalite": CRISTOBALITE,
    "caesium chloride": CAESIUM_CHLORIDE,
    "rutile": RUTILE,
    "calcite": CALCITE,
}
each_crystal = pytest.mark.parametrize("s", CRYSTALS.values(), ids=CRYSTALS)
each_algorithm = pytest.mark.parametrize("algorithm", ["fire", "lbfgs"])


def named(name):
    return molecule(*MOLECULES[name][0])


def energy(s):
    return attached(s, Limits()).get_potential_energy()


def types(s):
    return Counter(NAMES[UFF(s, Limits()).typing.types].tolist())


def in_p1(elements, frac, cell):
    return crystal("P 1", cell, *((str(e), *place) for e, place in zip(elements, frac.tolist(), strict=True)))


def triclinic(name):
    atoms = named(name).atoms
    cell = (9, 10, 11, 75, 98, 110)
    centred = (atoms.frac - atoms.frac.round()) * 30
    return in_p1(atoms.elements, centred @ np.linalg.inv(crystal("P 1", cell).lattice), cell)


def moves(before, after):
    apart = after.atoms.frac - before.atoms.frac
    return np.linalg.norm((apart - apart.round()) @ before.lattice, axis=1)


@pytest.mark.parametrize("name", sorted(MOLECULES.keys() - DEPARTURES.keys()))
def test_a_molecule_has_rdkits_energy(name):
    assert energy(named(name)) / KCAL_PER_MOL == pytest.approx(MOLECULES[name][1], rel=1e-3)


@pytest.mark.parametrize("name", DEPARTURES)
def test_resonant_groups_and_siloxanes_have_their_own_types(name):
    assert DEPARTURES[name] <= types(named(name)).keys()


@each_algorithm
def test_water_relaxes_to_its_natural_shape(algorithm):
    assert energy(WATER) / KCAL_PER_MOL == pytest.approx(6.93, abs=0.005)
    relaxed, report = _uff.optimize(WATER, 200, algorithm, Limits())
    atoms = attached(relaxed, Limits())
    assert report["converged"]
    assert report["energy_ev"] == pytest.approx(0, abs=3e-4)
    assert atoms.get_distances(0, [1, 2], mic=True) == pytest.approx(0.9903, abs=2e-3)
    assert atoms.get_angle(1, 0, 2, mic=True) == pytest.approx(104.51, abs=0.5)


@pytest.mark.parametrize(("name", "expected"), [("benzene", 10.545), ("ethane", 0.141)])
def test_the_minimum_is_rdkits(name, expected):
    from ase.optimize import LBFGS

    atoms = attached(named(name), Limits())
    assert LBFGS(atoms, logfile=None).run(fmax=1e-4, steps=300)
    assert atoms.get_potential_energy() / KCAL_PER_MOL == pytest.approx(expected, abs=1e-3)


def test_a_framework_is_typed_as_a_chemist_would():
    assert types(MOF_5) == {"Zn3+2": 32, "O_3": 8, "O_2": 96, "C_R": 192, "H_": 96}
    field = UFF(MOF_5, Limits())
    assert Counter(field.typing.order[field.net.forward].tolist()) == {0.5: 128, 1: 144, 1.5: 240}
    assert types(QUARTZ) == {"Si3": 3, "O_3_z": 6}
    assert types(GRAPHITE) == {"C_R": 4}
    assert types(RUTILE) == {"Ti6+4": 2, "O_3": 4}


def test_a_linker_without_its_hydrogens_stays_aromatic():
    bare, limits = replace(MOF_5, sites=MOF_5.sites[:-1]), Limits()
    assert Counter(NAMES[UFF(bare, limits).typing.types].tolist())["C_R"] == 192
    assert limits.warnings == [
        "Hydrogens seem to be missing from C6, so their types are guesses. Run `hydrogens` first."
    ]


def test_a_chelating_carboxylate_binds_by_its_oxygens_alone():
    s = molecule(
        ("Ca", 0, 2.75, 0), ("C", 0, 0, 0), ("O", 1.1, 0.61, 0), ("O", -1.1, 0.61, 0), ("H", 0, -1.09, 0)
    )
    assert UFF(s, Limits()).net.degree.tolist() == [2, 3, 2, 2, 1]


def test_only_the_bonded_images_of_an_atom_are_excluded():
    shifts = np.array([n for n in product(range(-9, 10), repeat=3) if n[1:] != (0, 0) or abs(n[0]) > 2])
    distances = np.linalg.norm(shifts @ CHAIN.lattice, axis=1)
    fade = np.clip((12 - distances) / 0.5, 0, 1)
    pairs = 0.274 * ((4.035 / distances) ** 12 - 2 * (4.035 / distances) ** 6) * fade**2 * (3 - 2 * fade)
    atoms = attached(CHAIN, Limits())
    atoms.get_forces()
    assert atoms.calc.results["terms"]["van_der_waals"] == pytest.approx(pairs.sum() / 2 * KCAL_PER_MOL)


def test_the_pair_list_follows_atoms_that_move_far():
    atoms = attached(molecule(("Ar", 0, 0, 0), ("Ar", 14, 0, 0)), Limits())
    assert atoms.get_potential_energy() == 0
    atoms.positions[1, 0] = 3.868
    assert atoms.get_potential_energy() / KCAL_PER_MOL == pytest.approx(-0.185)


SHAKEN = {**CRYSTALS, **{name: triclinic(name) for name in ("caffeine", "phosphine", "propyne", "sulfone")}}


@pytest.mark.parametrize("s", SHAKEN.values(), ids=SHAKEN)
def test_forces_and_stress_match_finite_differences(s):
    random, h = np.random.default_rng(0), 1e-6
    atoms = attached(s, Limits())
    atoms.set_cell(atoms.cell @ (np.eye(3) + random.normal(0, 0.005, (3, 3))), scale_atoms=True)
    atoms.positions += random.normal(0, 0.04, (len(atoms), 3))
    forces, stress, volume = atoms.get_forces(), atoms.get_stress(voigt=False), atoms.get_volume()
    positions, cell = atoms.get_positions(), atoms.cell.array.copy()

    def slope(move, strain):
        ends = []
        for step in (h, -h):
            atoms.cell = cell @ (np.eye(3) + step * strain)
            atoms.positions = positions @ (np.eye(3) + step * strain) + step * move
            ends.append(atoms.get_potential_energy())
        return pytest.approx((ends[0] - ends[1]) / (2 * h), rel=1e-6, abs=1e-6)

    for move in random.normal(size=(4, len(atoms), 3)):
        assert -(forces * move).sum() == slope(move, 0)
    for a, b in zip(*np.triu_indices(3), strict=True):
        assert stress[a, b] * volume == slope(0, np.outer(np.eye(3)[a], np.eye(3)[b]))


@each_crystal
def test_a_doubled_cell_has_eight_times_the_energy(s):
    assert energy(_edits.supercell(s, (2, 2, 2), Limits())) == pytest.approx(8 * energy(s), rel=1e-7)


@pytest.mark.parametrize("s", [*SHAKEN.values(), MOF_5], ids=[*SHAKEN, "MOF-5"])
def test_origin_wrapping_and_order_do_not_matter(s):
    random, atoms = np.random.default_rng(1), s.atoms
    order = random.permutation(len(atoms.frac))
    frac = atoms.frac + random.random(3) + random.integers(-3, 4, atoms.frac.shape)
    assert energy(in_p1(atoms.elements[order], frac[order], s.cell)) == pytest.approx(energy(s), rel=1e-9)


def test_the_answer_is_plain_json_and_a_squeezed_cell_has_negative_stress():
    answer = _uff.energy(replace(DIAMOND, cell=(3.3, 3.3, 3.3, 90, 90, 90)), Limits())
    assert list(answer) == ["energy_ev", "n_atoms", "max_force_ev_per_angstrom", "stress_gpa"]
    assert "-0.0," not in json.dumps(answer, allow_nan=False)
    assert answer["stress_gpa"][0][0] < -100
    assert answer["stress_gpa"][0][1:] == [0, 0]


@each_algorithm
@pytest.mark.parametrize(("s", "group"), [(MOF_5, 225), (QUARTZ, 152), (CALCITE, 167)])
def test_optimisation_keeps_the_cell_and_the_group(s, group, algorithm):
    limits = Limits()
    relaxed, report = _uff.optimize(s, 200, algorithm, limits)
    after = _uff.energy(relaxed, limits)
    assert report["converged"]
    assert report["energy_ev"] == pytest.approx(after["energy_ev"], abs=1e-5)
    assert after["energy_ev"] < energy(s)
    assert after["max_force_ev_per_angstrom"] < 0.05
    assert (relaxed.cell, relaxed.operations) == (s.cell, s.operations)
    assert [site.label for site in relaxed.sites] == [site.label for site in s.sites]
    assert _symmetry.number(relaxed, 1e-6) == group
    assert limits.warnings == []


@each_algorithm
def test_no_atom_moves_further_than_the_longest_step(algorithm):
    s = molecule(("Cu", 0, 0, 0), ("Cu", 1.2, 0, 0))
    relaxed, report = _uff.optimize(s, 1, algorithm, Limits())
    assert (report["steps"], report["converged"]) == (1, False)
    assert moves(s, relaxed) == pytest.approx(0.2)


def test_a_change_of_bonds_is_reported():
    limits = Limits()
    # The natural length of this bond is longer than any that counts as one.
    _uff.optimize(molecule(("He", 0, 0, 0), ("He", 0.6, 0, 0)), 50, "lbfgs", limits)
    assert any("implies other bonds" in warning for warning in limits.warnings)


def test_every_element_to_lawrencium_has_an_energy():
    for symbol in ["D", *(gemmi.Element(number).name for number in range(1, 104))]:
        s = molecule((symbol, 0, 0, 0), ("O", 1.05, 0, 0), ("O", -0.4, 1, 0), ("F", 0, -0.3, 0.95))
        assert np.isfinite(attached(s, Limits()).get_forces()).all(), symbol


@pytest.mark.parametrize(
    ("s", "words"),
    [
        (crystal("P 1", 5), "no atoms"),
        (molecule(("Rf", 0, 0, 0)), "no parameters for Rf"),
        (molecule(("C", 0, 0, 0), ("O", 0, 0, 0)), "under 0.4 Å apart: C1, O2"),
        (crystal("P m -3 m", 4, ("Na", 0, 0, 0, 0.5), ("K", 0, 0, 0, 0.5)), "partly occupied: Na1, K2"),
    ],
)
def test_what_has_no_energy_is_refused(s, words):
    for verb in (lambda: _uff.energy(s, Limits()), lambda: _uff.optimize(s, 5, "fire", Limits())):
        with pytest.raises(XtalError, match=words) as caught:
            verb()
        assert caught.value.code == "invalid_input"


@pytest.mark.parametrize(
    ("s", "words"),
    [
        (crystal("F m -3 m", 3.615, ("Cu", 0, 0, 0)), "metallic bonds"),
        (CAESIUM_CHLORIDE, "No UFF shape fits"),
    ],
)
def test_what_uff_describes_badly_gets_a_warning(s, words):
    limits = Limits()
    _uff.energy(s, limits)
    assert [words in warning for warning in limits.warnings] == [True]


@pytest.mark.parametrize("size", [_limits.UFF_ANGLES, _limits.UFF_PAIRS])
def test_too_much_work_is_refused(monkeypatch, size):
    lower(monkeypatch, size, 500, 500 if size is _limits.UFF_ANGLES else 10_000)
    with pytest.raises(XtalError, match=size.what) as caught:
        _uff.energy(MOF_5, Limits())
    assert caught.value.code == "limit_exceeded"
