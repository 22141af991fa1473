"""What `crystal run` costs: starting, a tool round, a long history, and the first request."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median

from bench.figures import Figure, interleaved_ms, staged
from tests.support.dialects import PROTOCOLS, Say, call
from tests.support.product import CRYSTAL, Product

ROUNDS = 500


def _run(product: Product, *script: Say, protocol: str = "openai") -> None:
    product.server.script[:] = script
    product.server.requests.clear()
    _finish(product, CRYSTAL, "run", "-p", f"my-{protocol}", "--approval", "full", "go")


def _finish(product: Product, *command: str) -> None:
    subprocess.run(command, env=product.env, cwd=product.workspace, stdout=subprocess.DEVNULL, check=True)


def measure() -> Iterator[Figure]:
    with staged() as product:
        python = str(Path(CRYSTAL).with_name("python"))
        bare, run = interleaved_ms(
            31,
            lambda: _finish(product, python, "-c", "import httpx, httpcore"),
            lambda: _run(product, Say("ok")),
        )
        yield Figure("Importing httpx and httpcore", bare, "ms")
        yield Figure("A one-reply run", run, "ms")
        yield Figure("The run against the import", run / bare, "times", 1.35)

        sizes, rounds, growths = [], [], []
        for protocol in PROTOCOLS:
            _run(
                product,
                *(call("bash", command=f"echo {n}") for n in range(ROUNDS)),
                Say("ok"),
                protocol=protocol,
            )
            requests = product.server.requests
            assert requests[-1].results[-1] == f"exit 0\n{ROUNDS - 1}\n"
            sizes.append(len(requests[0].data))
            whole = [1000 * (b.arrived - a.arrived) for a, b in pairwise(requests)]
            # Up to the next request's headers, which leaves out sending its history.
            own = [1000 * (b.began - a.arrived) for a, b in pairwise(requests)]
            rounds.append(median(whole))
            growths.append(median(own[-100:]) / median(own[:100]))
        yield Figure("A round with one shell call, slowest protocol", max(rounds), "ms", 8)
        yield Figure(f"The last 100 of {ROUNDS} rounds against the first 100", median(growths), "times", 1.15)
        yield Figure("The first request, largest protocol", max(sizes), "bytes", 9999)
