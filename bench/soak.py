"""2,000 turns of every kind on the full screen, and as many for an editor. Nothing may pile up."""

from __future__ import annotations

from collections.abc import Iterator

from bench.figures import Figure, staged
from crystalcode.engine.store.outputs import MAX_FILES
from tests.support.holdings import processes_of
from tests.support.soak import BridgeSoak, ScreenSoak, Soak

TURNS, WARM_TURNS = 2000, 512  # Whole rotations.


def measure() -> Iterator[Figure]:
    yield from _soaked("Screen", ScreenSoak)
    yield from _soaked("Bridge", BridgeSoak)


def _soaked(name: str, kind: type[Soak]) -> Iterator[Figure]:
    with staged() as product:
        with kind(product) as soak:
            soak.turns(WARM_TURNS)
            before = soak.holdings()
            soak.turns(TURNS - WARM_TURNS)
            after = soak.holdings()
            soak.end()
        assert kind is BridgeSoak or soak.summaries > 10, "the conversation was hardly compacted"
        span = f"from turn {WARM_TURNS} to {TURNS:,}"
        yield Figure(
            f"{name}: resident memory after {WARM_TURNS} turns", before.resident_bytes / 2**20, "MiB"
        )
        yield Figure(f"Its growth {span}", after.resident_bytes / before.resident_bytes, "times", 1.05)
        for held, gained in after.gained_since(before).items():
            yield Figure(f"Gain in {held.replace('_', ' ')}, from {getattr(before, held)}", gained, "", 0)
        yield Figure("Output files kept", len(list(product.home.glob("outputs/*/*"))), "", MAX_FILES)
        yield Figure("Processes left after the end", len(processes_of(product)), "", 0)
