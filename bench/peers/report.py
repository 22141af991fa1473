"""What is compared, the limits on it, and the table."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from bench.figures import Figure, amount
from bench.peers.programs import CODEX, OURS
from bench.peers.race import Results


class Row(NamedTuple):
    title: str
    unit: str
    limit: float
    against_codex: bool = False


ROWS = {
    # Letters come 20 ms apart here. Typed faster, Codex holds them back, which would flatter us.
    "typable": Row("Launch until a typed letter shows", "ms", 0.65, against_codex=True),
    "run": Row("A one-reply run", "ms", 0.8, against_codex=True),
    "round": Row("A round with one shell call", "ms", 0.25, against_codex=True),
    "writing": Row("A writing round among 20,000 files", "ms", 0.5, against_codex=True),
    "first_writing": Row("The first such round", "ms", 5, against_codex=True),
    "long_history": Row("A round after 800 kB of history", "ms", 0.25, against_codex=True),
    "distant": Row("From Enter to a provider 50 ms away", "ms", 0.25, against_codex=True),
    "echo": Row("From a key to its echo", "ms", 1, against_codex=True),
    "cpu": Row("CPU time for the streamed reply", "s", 0.25, against_codex=True),
    "memory": Row("Memory after it", "MiB", 0.15, against_codex=True),
    "key_bytes": Row("Written for a key", "bytes", 2),
    "painted": Row("Written for a byte of reply", "bytes", 3),
    "idle": Row("Written while idle", "bytes", 0),
    "request": Row("The first request", "bytes", 10_000),
}


def table(results: Results) -> str:
    lines = [["Measure", *(f"{name} {results.versions[name]}" for name in results.medians)]]
    for key, row in ROWS.items():
        values = (readings.get(key) for readings in results.medians.values())
        lines.append([f"{row.title} ({row.unit})", *("n/a" if v is None else amount(v) for v in values)])
    head, *body = (f"| {' | '.join(cells)} |" for cells in lines)
    return "\n".join([head, "|---" * len(lines[0]) + "|", *body])


def figures(results: Results) -> Iterator[Figure]:
    ours, codex = results.medians[OURS], results.medians.get(CODEX)
    for key, row in ROWS.items():
        if not row.against_codex:
            yield Figure(row.title, ours[key], row.unit, row.limit)
        elif codex:
            yield Figure(f"{row.title}, against Codex", ours[key] / codex[key], "times", row.limit)
