"""A short soak. `make bench ARGS=soak` runs the long one."""

import re
import sys

import pytest

from tests.support.soak import ROTATION, BridgeSoak, ScreenSoak

FORGETFUL = """
from crystalcode.terminal.screen import mirror
mirror.KEPT_ENTRIES = 20
from crystalcode.cli.main import main
main()
"""


pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def holds_no_more_after_a_rotation(product, soak):
    soak.turns(ROTATION)
    before = soak.holdings()
    soak.turns(ROTATION)
    assert {name: count for name, count in soak.holdings().gained_since(before).items() if count > 0} == {}
    assert before.watches and before.processes > 1 and (product.user / "hooked").exists()
    assert "typed>" in soak.told["bash_write"] and '"n":' in soak.told["mcp__s__t"]
    assert list(product.home.glob("outputs/*/*")) and "sessionId" in soak.told["task"]


def test_nothing_piles_up_in_the_bridge(product):
    with BridgeSoak(product) as soak:
        holds_no_more_after_a_rotation(product, soak)


def test_nothing_piles_up_and_old_turns_come_back_from_the_file(product):
    with ScreenSoak(product, [sys.executable, "-c", FORGETFUL]) as soak:
        holds_no_more_after_a_rotation(product, soak)

        soak.turns(1)
        terminal = soak.terminal
        terminal.resize(100, 1000)
        terminal.wait_until(lambda: "Take step 1\n" in terminal.text and terminal.rows[-1].startswith("Work"))
        steps = [int(number) for number in re.findall(r"Take step (\d+)", terminal.text)]
        assert steps == soak.sent
        # A failure is in no file, so only the recent ones are still held.
        assert "Refused 1." not in terminal.text and f"Refused {soak.sent[-1]}." in terminal.text
