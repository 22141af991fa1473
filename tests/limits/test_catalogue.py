"""No limit goes unlisted, and none goes untried without a reason."""

import re

from tests.limits import catalogue
from tests.limits.trials import TRIALS
from tests.support.product import ROOT

IN_XTAL_TESTS = [
    *catalogue.AREAS["xtal_sizes"],
    *(name for name in catalogue.AREAS["xtal"] if not re.search("_pxrd|_tool_set|TITLE", name)),
]
UNTRIED = {
    "It needs a host that drops packets, or a stalled disk": """
        providers.transport:CONNECT_SECONDS engine.undo.snapshot:MAX_WALK_SECONDS
    """,
    "It needs gigabytes of real files, or hundreds of thousands": """
        engine.undo.store:MAX_BYTES engine.undo.store:MAX_TOTAL_BYTES terminal.completion:MAX_INDEXED_PATHS
    """,
    "No trial through the command is written": """
        display.screen.clipboard:MAX_BYTES terminal.clipboard:MAX_READER_SECONDS
        display.composer.draft:MAX_UNDO_STEPS
        engine.library.shortcuts:MAX_SHORTCUTS
        engine.extensions.guard:MAX_LOG_BYTES engine.extensions.status:MAX_CHARACTERS
        engine.extensions.elicitation:MAX_FIELDS engine.mcp.stateless:MAX_INPUT_ROUNDS
        engine.undo.store:MAX_TURNS engine.undo.store:MAX_IDLE_SECONDS engine.sandbox.survey:MAX_FOLDERS
        xtal._tool_set:MAX_CONVERSATIONS
    """,
}


def names_in(reasons):
    return " ".join(reasons.values()).split()


def constants():
    for path in (*ROOT.glob("crystalcode/**/*.py"), *ROOT.glob("display/**/*.py")):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("crystalcode.")
        for constant in re.findall(r"^(MAX_\w+)(?::.+?)? =", path.read_text(), re.M):
            yield module, f"{module}:{constant}"


def test_every_maximum_in_the_source_has_a_row_or_a_reason():
    found, unlisted = list(constants()), set(names_in(catalogue.UNLISTED))
    known = {*catalogue.NAMES, *unlisted}
    assert [name for module, name in found if not {module, name} & known] == []
    assert unlisted - {each for pair in found for each in pair} == set()


def test_every_row_has_a_trial_or_a_reason():
    assert sorted([*TRIALS, *IN_XTAL_TESTS, *names_in(UNTRIED)]) == sorted(catalogue.NAMES)
