"""What the benchmarks share."""

from __future__ import annotations

import socket
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support.product import Product
from tests.support.server import ModelServer


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    limit: float | None = None

    @property
    def is_over(self) -> bool:
        return self.limit is not None and self.value > self.limit


def amount(value: float) -> str:
    """With about three digits that matter."""
    decimals = 0 if value >= 100 or value == 0 else 1 if value >= 10 else 2 if value >= 1 else 3
    return f"{value:,.{decimals}f}"


@contextmanager
def staged_with(server: ModelServer) -> Iterator[Product]:
    with tempfile.TemporaryDirectory() as top, socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        yield Product(Path(top).resolve(), server, dead.getsockname()[1])


@contextmanager
def staged() -> Iterator[Product]:
    with ModelServer(strict=False) as server, staged_with(server) as product:
        yield product


def interleaved_ms(runs: int, *actions: Callable[[], object]) -> list[float]:
    """Each action's median time. Taking turns spreads the machine's moods over all of them."""
    times: list[list[float]] = [[] for _ in actions]
    for _ in range(runs + 1):
        for action, taken in zip(actions, times, strict=True):
            start = time.perf_counter()
            action()
            taken.append(time.perf_counter() - start)
    return [1000 * statistics.median(taken[1:]) for taken in times]
