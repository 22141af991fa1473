"""Seeded mutation. CRYSTAL_FUZZ_SECONDS runs each parser for that much CPU time, and looks at growth."""

import os
import re
import time
import traceback
import tracemalloc
from random import Random

import pytest

from tests.fuzz.budget import Hang, cpu_seconds
from tests.fuzz.mutation import NUMBER, mutated, pump
from tests.fuzz.targets import PARSERS

SECONDS = float(os.environ.get("CRYSTAL_FUZZ_SECONDS", 0))
SEED = int(os.environ.get("CRYSTAL_FUZZ_SEED", 0))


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
        def repeated(size):  # A piece's NUMBER counts up, since a parser may drop what it has seen.
            pieces = (piece.replace(NUMBER, b"%d" % n) for n in range(size // len(piece) + 1))
            return b"".join([head, *pieces, tail])

        # Eight times the input takes 8 times as long if linear, and 64 times if quadratic.
        shown, size = head + b"<repeats of %s>" % piece[:80] + tail, 1000
        seconds = self.run(repeated(size))
        while size < 500_000 and seconds < (0.002 if size > 8000 else 0.1):
            before, seconds = seconds, self.run(repeated(size := 8 * size))
            # A short time is mostly noise, so half the size must confirm it.
            if seconds > max(0.1, 24 * before) and all(
                self.run(repeated(size)) > 3 * self.run(repeated(size // 2)) for _ in "12"
            ):
                self.keep(f"Slow on repeats of {piece[:4]!r}", shown)
        is_sampled = seconds < 0.02 and self.runs % 8 == 0
        if is_sampled and self.peak_bytes(repeated(size)) - self.peak_bytes(head + tail) > 1000 * size:
            self.keep(f"Large on repeats of {piece[:4]!r}", shown)

    def peak_bytes(self, data):
        tracemalloc.start()
        self.run(data)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    def keep(self, kind, data):
        self.finds[kind] = min(self.finds.get(kind, data), data, key=len)


def _abridged(data):
    return repr(re.sub(rb"(?s)(.{1,60}?)\1{20,}", rb"<many of \1>", data[:100_000])[:600])


@pytest.mark.parametrize("name", PARSERS)
def test_any_input_gives_a_result_or_the_declared_error(name):
    parser, random, start = PARSERS[name], Random(SEED), time.thread_time()
    campaign, growing = Campaign(parser), 0
    while campaign.runs < parser.quick_runs or time.thread_time() - start < SECONDS:
        data = mutated(parser.seeds, parser.words, random)
        campaign.run(data)
        if SECONDS and growing < (time.thread_time() - start) / 2:
            before = time.thread_time()
            campaign.grow(*pump(data, parser.words, random))
            growing += time.thread_time() - before
    print(f"{name}: {campaign.runs:,} executions in {time.thread_time() - start:.0f} s of CPU")
    assert not campaign.finds, "\n".join(
        f"{kind}: {_abridged(data)}" for kind, data in campaign.finds.items()
    )
