"""No limit goes unlisted, and none goes untried without a reason."""

import re

from tests.limits import catalogue
from tests.limits.test_trials import TRIALS
from tests.support.product import ROOT

# Those hold the amount that was refused, or that was kept, against the limit.
IN_XTAL_TESTS = [
    *catalogue.AREAS["xtal_sizes"],
    *(name for name in catalogue.AREAS["xtal"] if re.search("_open_documents|_mcp", name)),
]
UNTRIED = {
    "It needs a stalled disk": "engine.undo.look:MAX_WALK_SECONDS",
    "It needs over 2 GiB of real changes, in several turns": "engine.undo.store:MAX_BYTES",
}


def names_in(reasons):
    return " ".join(reasons.values()).split()


def constants():
    for path in (*ROOT.glob("crystalcode/**/*.py"), *ROOT.glob("display/**/*.py")):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("crystalcode.")
        for assigned in re.findall(r"^([A-Z_][\w, ]*?)(?::.+?)? =", path.read_text(), re.M):
            for constant in re.findall(r"\b_?(?:MAX_|MOST_|LONGEST|DEEPEST|FARTHEST)\w*", assigned):
                yield module, f"{module}:{constant}"


def test_every_maximum_in_the_source_has_a_row_or_a_reason():
    found, unlisted = list(constants()), set(names_in(catalogue.UNLISTED))
    known = {*catalogue.NAMES, *unlisted}
    assert [name for module, name in found if not {module, name} & known] == [], "add to catalogue.py"
    assert unlisted - {each for pair in found for each in pair} == set()


def test_every_row_has_a_trial_or_a_reason():
    tried = [*TRIALS, *IN_XTAL_TESTS]
    assert sorted([*tried, *names_in(UNTRIED)]) == sorted(catalogue.NAMES)


def test_every_trial_comes_near_its_limit():
    """A tenth is allowed, or five of a small number, as of seconds."""
    for name, trial in TRIALS.items():
        limit = catalogue.value(name)
        assert trial.under + trial.over > 0 and max(trial.under, trial.over) <= max(limit / 10, 5), name
        assert trial.far is None or trial.far > limit + trial.over, name
