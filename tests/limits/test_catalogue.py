"""No limit goes unlisted, and none goes untried without a reason."""

import re

from tests.limits import catalogue, staged, trials
from tests.support.product import ROOT

IN_XTAL_TESTS = [
    *catalogue.AREAS["xtal_sizes"],
    *(name for name in catalogue.AREAS["xtal"] if not re.search("_pxrd|_tool_set|TITLE", name)),
]
UNTRIED = {
    "It needs an editor, so tests/bridge/test_wire.py tries it": "bridge.connection:MAX_MESSAGE_BYTES",
    "It needs a host that drops packets, or a stalled disk": """
        providers.transport:CONNECT_SECONDS engine.undo.look:MAX_WALK_SECONDS
    """,
    "It takes ten minutes, so test_oauth.py shortens it": "engine.mcp.oauth.browser:MAX_SIGN_IN_SECONDS",
    "It needs over 2 GiB of real changes, in several turns": "engine.undo.store:MAX_BYTES",
}


def names_in(reasons):
    return " ".join(reasons.values()).split()


def constants():
    for path in (*ROOT.glob("crystalcode/**/*.py"), *ROOT.glob("display/**/*.py")):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("crystalcode.")
        for constant in re.findall(r"^(_?MAX_\w+)(?::.+?)? =", path.read_text(), re.M):
            yield module, f"{module}:{constant}"


def test_every_maximum_in_the_source_has_a_row_or_a_reason():
    found, unlisted = list(constants()), set(names_in(catalogue.UNLISTED))
    known = {*catalogue.NAMES, *unlisted}
    assert [name for module, name in found if not {module, name} & known] == [], "add to catalogue.py"
    assert unlisted - {each for pair in found for each in pair} == set()


def test_every_row_has_a_trial_or_a_reason():
    tried = [*trials.TRIALS, *staged.TRIALS, *IN_XTAL_TESTS]
    assert sorted([*tried, *names_in(UNTRIED)]) == sorted(catalogue.NAMES)
