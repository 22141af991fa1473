"""glob, grep and @ completion on 50,000 files, against ripgrep and `grep -r`."""

from __future__ import annotations

import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

from bench.figures import Figure, staged
from crystalcode.engine.completion import Completer
from tests.support.agent import Agent

FOLDERS, FILES = 2500, 20
RUNS = 5
# A tool with its pattern, and the same question put to ripgrep and to grep.
CASES = (
    ("glob", "*.md", ["--files", "--iglob", "*.md"], ["-l", "--include=*.md", ""]),
    ("grep", "needle", ["-n", "needle"], ["-n", "needle"]),
    ("grep", r"(?i)Needle_\w+\(", ["-n", r"(?i)Needle_\w+\("], ["-niE", r"Needle_\w+\("]),
    ("grep", "[A-Z]{2}", ["-n", "[A-Z]{2}"], ["-nE", "[A-Z]{2}"]),
    ("grep", r"\d{5}|\(\d\)", ["-n", r"\d{5}|\(\d\)"], ["-nE", r"[0-9]{5}|\([0-9]\)"]),
)


def plant(top: Path) -> None:
    """Files of 0.3 to 7 kB in folders up to four deep, with some build output that is ignored."""
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlucmfp_", k=chance.randint(2, 10))) for _ in range(2000)]
    lines = ["    {} = {}({}, {})\n".format(*chance.sample(words, 4)) for _ in range(5000)]
    (top / ".git").mkdir()
    (top / ".gitignore").write_text("*.o\n*.py[cod]\n*.log\n.env\nbuild/\n/dist\n__pycache__/\n!keep.log\n")
    for number in range(FOLDERS):
        folder = top / f"p{number % 10}/m{number % 500}"
        folder /= f"s{number}" * (number >= 500)
        folder.mkdir(parents=True)
        for file in range(FILES):
            at = chance.randrange(4800)
            text = "".join(lines[at : at + chance.randint(10, 200)])
            text += "needle_found(1)\n" * (chance.random() < 0.002)
            suffix = "md" if chance.random() < 0.01 else chance.choice(("c", "h", "py"))
            (folder / f"{chance.choice(words)}{file}.{suffix}").write_text(text)
        if number % 25 == 0:
            (folder / "build").mkdir()
            for name in ("build/out.c", "main.o"):
                (folder / name).write_text("needle_built(1)\n")


def _clocks() -> tuple[float, float]:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime


def _compared(name: str, ours: Callable[[], object], peer: list[str], limit: float) -> Iterator[Figure]:
    """In turns, and by CPU time too, which other work on the machine disturbs less."""
    rounds = []
    for _ in range(RUNS + 1):
        start = _clocks()
        ours()
        middle = _clocks()
        assert subprocess.run(peer, stdin=subprocess.DEVNULL, capture_output=True).returncode in (0, 1)
        rounds.append([(b - a, (b - a) / (c - b)) for a, b, c in zip(start, middle, _clocks(), strict=True)])
    wall, cpu = zip(*rounds[1:], strict=True)
    yield Figure(name, 1000 * statistics.median(taken for taken, _ in wall), "ms")
    for kind, pairs in (("time", wall), ("CPU", cpu)):
        ratio = statistics.median(ratio for _, ratio in pairs)
        yield Figure(f"Its {kind} against `{os.path.basename(peer[0])}`", ratio, "times", limit)


def _slowest_key_ms(agent: Agent) -> float:
    """Types all through the listing. A late wake-up counts, since the lister may hold the interpreter."""
    listed, waits, interval = threading.Event(), [], sys.getswitchinterval()
    paths = Completer(list, id, listed.set)
    sys.setswitchinterval(0.001)  # As on the full screen.
    while not listed.is_set():
        for typed in ("@", "@e", "@p3/m1", "@nowhere"):
            start = time.perf_counter()
            time.sleep(0.001)
            paths.complete(agent.session.fence, typed, len(typed))
            waits.append(time.perf_counter() - start - 0.001)
    sys.setswitchinterval(interval)
    assert paths.complete(agent.session.fence, "@p3/m1", len("@p3/m1"))
    return 1000 * max(waits)


def figures(agent: Agent) -> Iterator[Figure]:
    top, ripgrep, grep = agent.session.fence.workspace, shutil.which("rg"), shutil.which("grep")
    for tool, pattern, for_ripgrep, for_grep in CASES:
        name, ours = f"{tool} `{pattern}` in 50,000 files", partial(agent.succeeds, tool, pattern=pattern)
        if ripgrep:
            yield from _compared(name, ours, [ripgrep, "--no-config", "--hidden", *for_ripgrep, top], 1.5)
        if grep:
            with patch.dict(os.environ, PATH=""):
                yield from _compared(f"{name}, without ripgrep", ours, [grep, "-r", *for_grep, top], 5)
    slowest = statistics.median(_slowest_key_ms(agent) for _ in range(RUNS))
    yield Figure("The slowest key while `@` lists them", slowest, "ms", 16)


def measure() -> Iterator[Figure]:
    with staged() as product, patch.dict(os.environ, product.env, clear=True):
        plant(product.workspace)
        agent = Agent(product)
        try:
            yield from figures(agent)
        finally:
            agent.session.close()
