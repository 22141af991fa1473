"""Seeded mutation. CRYSTAL_FUZZ_SECONDS runs each parser for that long, and also looks at growth."""

import os
import time
import traceback
from random import Random

import pytest

from tests.fuzz.budget import Hang, cpu_seconds
from tests.fuzz.mutation import mutated, pump
from tests.fuzz.targets import PARSERS

SECONDS = float(os.environ.get("CRYSTAL_FUZZ_SECONDS", 0))
SEED = int(os.environ.get("CRYSTAL_FUZZ_SEED", 0))
QUICK_RUNS = 500


class Campaign:
    """Goes on after a find, and keeps the shortest input for each place that failed."""

    def __init__(self, parser):
        self.parser = parser
        self.runs = 0
        self.finds = {}

    def run(self, data):
        self.runs += 1
        start = time.thread_time()
        try:
            with cpu_seconds(2):
                self.parser.check(data)
        except (Exception, Hang) as error:
            frames = [f for f in traceback.extract_tb(error.__traceback__) if f.name != "_stop"]
            self.keep(f"{type(error).__name__} at {frames[-1].filename}:{frames[-1].lineno}", data)
        return time.thread_time() - start

    def grow(self, head, piece, tail):
        def seconds(size):
            return self.run(head + piece * (size // len(piece) + 1) + tail)

        # Eight times the input takes 8 times as long if linear, and 64 times if quadratic.
        if (small := seconds(8_000)) > 0.002 and all(seconds(64_000) > max(0.1, 24 * small) for _ in "12"):
            self.keep(f"Slow on repeats of {piece[:80]!r}", head + b"<repeats>" + tail)

    def keep(self, kind, data):
        self.finds[kind] = min(self.finds.get(kind, data), data, key=len)


@pytest.mark.parametrize("name", PARSERS)
def test_any_input_gives_a_result_or_the_declared_error(name):
    parser, random, start = PARSERS[name], Random(SEED), time.monotonic()
    campaign, growing = Campaign(parser), 0
    while campaign.runs < QUICK_RUNS or time.monotonic() - start < SECONDS:
        data = mutated(parser.seeds, parser.words, random)
        campaign.run(data)
        if SECONDS and growing < (time.monotonic() - start) / 2:
            before = time.monotonic()
            campaign.grow(*pump(data, parser.words, random))
            growing += time.monotonic() - before
    print(f"{name}: {campaign.runs:,} executions in {time.monotonic() - start:.0f} s")
    assert not campaign.finds, "\n".join(f"{kind}: {data!r}" for kind, data in campaign.finds.items())
