"""Each limit from within, from just past it and from far past it. `make limits` adds the slower trials."""

import os

import pytest

from tests.limits import catalogue, crystals, staged, trials, web_and_waits
from tests.limits.capped import Capped

slow = pytest.mark.skipif(not os.environ.get("CRYSTAL_TEST_SLOW"), reason="`make limits` runs it")
TRIALS = trials.TRIALS | staged.TRIALS | web_and_waits.TRIALS | crystals.TRIALS
CASES = [
    pytest.param(name, trial, side, size, id=f"{name}-{side}", marks=[] if side in trial.quick else [slow])
    for name, trial in TRIALS.items()
    for side, size in trial.sizes(int(catalogue.value(name))).items()
]


@pytest.mark.parametrize(("name", "trial", "side", "size"), CASES)
def test_an_input_has_the_outcome_of_its_side_of_the_limit(product, name, trial, side, size):
    seen = trial.attempt(Capped(product, int(catalogue.value(name))), size)
    shown = trial.side_of(seen)
    assert shown == ("within" if side == "within" else "past"), f"{seen[:700]} ... {seen[-300:]}"
