"""2,000 turns on the full screen, with resizes, interrupts and provider faults. Nothing may pile up."""

from __future__ import annotations

from collections.abc import Iterator

from bench.figures import Figure, staged
from tests.support.soak import Soak

TURNS, WARM_TURNS = 2000, 500


def measure() -> Iterator[Figure]:
    with staged() as product, Soak(product) as soak:
        soak.turns(WARM_TURNS)
        before = soak.holdings()
        soak.turns(TURNS - WARM_TURNS)
        after = soak.holdings()
    assert soak.summaries > 10, "the conversation was hardly compacted"
    span = f"from turn {WARM_TURNS} to {TURNS:,}"
    yield Figure(f"Resident memory after {WARM_TURNS} turns", before.resident_bytes / 2**20, "MiB")
    yield Figure(f"Its growth {span}", after.resident_bytes / before.resident_bytes, "times", 1.05)
    yield Figure(f"Threads gained {span}", after.threads - before.threads, "", 0)
    yield Figure(f"Descriptors gained {span}", after.descriptors - before.descriptors, "", 0)
    yield Figure(f"Child processes gained {span}", after.children - before.children, "", 0)
