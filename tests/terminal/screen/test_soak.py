"""A short soak. `make bench ARGS=soak` runs the long one."""

import re
import sys

import pytest

from tests.support.soak import Soak

FORGETFUL = """
from crystalcode.terminal.screen import mirror
mirror.KEPT_ENTRIES = 20
from crystalcode.cli.main import main
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_nothing_piles_up_and_old_turns_come_back_from_the_file(product):
    with Soak(product, [sys.executable, "-c", FORGETFUL]) as soak:
        soak.turns(19)
        before = soak.holdings()
        soak.turns(29)
        after = soak.holdings()
        assert (after.threads, after.children) == (before.threads, 0)
        assert after.descriptors <= before.descriptors

        terminal = soak.terminal
        terminal.resize(100, 1000)
        terminal.wait_until(lambda: "Take step 1\n" in terminal.text and terminal.rows[-1].startswith("Work"))
        steps = [int(number) for number in re.findall(r"Take step (\d+)", terminal.text)]
        assert steps == soak.sent
        # A failure is in no file, so only the recent ones are still held.
        assert "Refused 6." not in terminal.text and "Refused 46." in terminal.text
