"""`optimize` holds the metal nodes that UFF would damage, and tells of those that it cannot hold."""

import numpy as np
import pytest

from crystalcode.xtal import _uff
from crystalcode.xtal._limits import Limits
from tests.xtal.crystals import crystal

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
BOX = 14


def complex_of(group, *atoms):
    return crystal(group, BOX, *((element, *np.divide(place, BOX)) for element, *place in atoms))


def paddlewheel(apart=2.63):
    """Copper formate, with its hydrogens as close as X-rays see them."""
    return complex_of(
        "P 4/m m m", ("Cu", 0, 0, apart / 2), ("O", 1.95, 0, 1.12), ("C", 2.52, 0, 0), ("H", 3.45, 0, 0)
    )


def optimized(s, algorithm="lbfgs", **options):
    limits = Limits()
    relaxed, report = _uff.optimize(s, 200, algorithm, limits, **options)
    return relaxed.places() * BOX, report, " ".join(limits.warnings)


@pytest.mark.parametrize("algorithm", ["fire", "lbfgs"])
def test_a_paddlewheel_is_held_while_its_ligands_relax(algorithm):
    places, report, said = optimized(s := paddlewheel(), algorithm)
    assert places[:2] == pytest.approx(s.places()[:2] * BOX)
    assert places[3, 0] - places[2, 0] == pytest.approx(1.08, abs=0.02)
    assert (report["converged"], report["n_held_atoms"]) == (True, 10)
    assert "Held Cu1" in said
    assert "Cu1...Cu1 from 2.63 to 2." in said
    assert "torn" not in said


def test_a_freed_paddlewheel_collapses_with_a_warning():
    places, report, said = optimized(paddlewheel(), hold_nodes=False)
    assert 2 * places[0, 2] < 2.4
    assert report["n_held_atoms"] == 0
    assert f"node at Cu1, taking Cu1...Cu1 from 2.63 to {2 * places[0, 2]:.2f} Å" in said


def test_a_node_that_was_impossible_is_not_held():
    places, report, said = optimized(paddlewheel(1.4))
    assert 2 * places[0, 2] > 2
    assert report["n_held_atoms"] == 0
    assert "from 1.40" in said


def test_a_metal_with_eight_ligands_is_held():
    s = complex_of("P m -3 m", *((e, *[r / 3**0.5] * 3) for e, r in (("Mo", 0), ("C", 2.16), ("N", 3.31))))
    _, report, said = optimized(s)
    assert (report["converged"], report["n_held_atoms"]) == (True, 9)
    assert "more than six ligands" in said
    assert "repulsion" not in said


def test_an_inorganic_node_is_never_held_but_its_tearing_is_told():
    _, report, said = optimized(complex_of("P m -3 m", ("Cu", 0, 0, 0), ("O", 2.4, 0, 0)))
    assert report["n_held_atoms"] == 0
    assert "Cu1...O2 from 2.40" in said
