"""What a round with a writing command costs in a small workspace and in a large one."""

from __future__ import annotations

import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from statistics import median

from bench.figures import Figure, staged
from tests.support.dialects import Say, call
from tests.support.product import Product

SMALL, LARGE, FILES_IN_A_FOLDER = 1000, 100_000, 20
ROUNDS, RUNS = 60, 5


def _fill(product: Product, files: int) -> None:
    product.write(".gitignore", "*.o\nbuild/\n")
    for number in range(files):
        folder = number // FILES_IN_A_FOLDER
        product.write(f"p{folder % 50}/m{folder}/f{number}.c", f"int n = {number};\n" * 20)
    for words in (["init"], ["add", "."]):
        subprocess.run(
            ["git", *words], cwd=product.workspace, env=product.env, check=True, capture_output=True
        )


def _times_ms(product: Product) -> tuple[float, float, float]:
    """Of the first round, of a later one, and from the last request to the exit."""
    product.server.requests.clear()
    steps = (call("bash", command=f"echo {n} >> p7/m7/f140.c") for n in range(ROUNDS))
    outcome = product.run(*steps, Say("ok"), flags=["--approval", "full"])
    ended, requests = time.perf_counter(), product.server.requests
    assert product.command("undo", outcome.session).code == 0
    first, *later = (1000 * (b.arrived - a.arrived) for a, b in pairwise(requests))
    return first, median(later), 1000 * (ended - requests[-1].arrived)


def measure() -> Iterator[Figure]:
    with ExitStack() as stack:
        small, large = (stack.enter_context(staged()) for _ in range(2))
        _fill(small, SMALL)
        _fill(large, LARGE)
        runs = [(_times_ms(small), _times_ms(large)) for _ in range(RUNS)]
    small_ms, large_ms = (median(times[1] for times in side) for side in zip(*runs, strict=True))
    yield Figure(f"A writing round among {SMALL:,} files", small_ms, "ms")
    yield Figure(f"One among {LARGE:,}, against that", large_ms / small_ms, "times", 1.5)
    yield Figure("The first ever there, if the model answers at once", runs[0][1][0], "ms")
    yield Figure("The first of a later session", median(times[0] for _, times in runs[1:]), "ms")
    yield Figure("The look at the end of a turn, and the exit", median(times[2] for _, times in runs), "ms")
