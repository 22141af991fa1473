"""Each limit, just past it and far past it. CRYSTAL_TEST_SLOW=1 adds the trials that take longest."""

import os
import re

import pytest

from tests.limits import catalogue, staged, trials
from tests.limits.capped import Capped

slow = pytest.mark.skipif(not os.environ.get("CRYSTAL_TEST_SLOW"), reason="CRYSTAL_TEST_SLOW is not set")
CASES = [
    pytest.param(trial, size, id=f"{name}-{distance}", marks=[slow] if trial.slow else [])
    for name, trial in (trials.TRIALS | staged.TRIALS).items()
    for distance, size in (("just", int(catalogue.value(name)) + 1), ("far", trial.far))
    if size
]


@pytest.mark.parametrize(("trial", "size"), CASES)
def test_an_input_past_its_limit_has_the_stated_outcome(product, trial, size):
    seen = trial.attempt(Capped(product), size)
    held = bool(re.search(trial.sign, seen, re.S))
    assert held, f"{seen[:700]} ... {seen[-300:]}"
