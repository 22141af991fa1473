"""The same scripted work on Crystal Code and on each other agent that is installed.

A peer is found on PATH, or named by CRYSTAL_BENCH_CODEX, _PI, _OPENCODE or _AIDER.
"""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator

from bench.figures import Figure
from bench.peers import isolation, race, report
from bench.peers.programs import OURS, PEERS, locate
from bench.peers.trials import Plan
from tests.support.product import CRYSTAL

_IN_FULL = Plan()


def measure(plan: Plan = _IN_FULL) -> Iterator[Figure | str]:
    if sys.platform != "linux" or not shutil.which("git"):
        yield "Skipped the comparison with other agents: run it on Linux, with Git installed."
        return
    peers, launcher = {}, []
    for name, peer in PEERS.items():
        if executable := locate(peer):
            peers[name] = executable
        elif named := os.environ.get(peer.variable):
            yield f"Skipped {name}: {named} is not an executable; correct {peer.variable}."
        else:
            yield f"Skipped {name}: put `{peer.command}` on PATH, or name it in {peer.variable}."
    if peers:
        try:
            launcher = isolation.launcher()
        except isolation.NotIsolated as reason:
            yield f"Skipped {', '.join(peers)}: {reason}."
            peers = {}
    results = race.run({OURS: CRYSTAL, **peers}, plan, launcher)
    for name, failure in results.failures.items():
        yield f"Left out {name}: {failure}"
    if results.medians:
        yield report.table(results)
    if OURS in results.medians:
        yield from report.figures(results)
    if results.failures:
        yield Figure("Failed at the scripted work", len(results.failures), "programs", 0)
