"""What long sessions, and many of them, cost to open and to save."""

from __future__ import annotations

import os
import random
import subprocess
import sys
import time
import venv
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import median

from bench.figures import Figure, interleaved_ms, staged
from bench.screen import key_delays_ms, prose
from crystalcode.conversation import Image, Item, Message, ToolCall, ToolResult
from crystalcode.engine.compaction import old_images
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.store import index
from crystalcode.engine.store.log import Log
from crystalcode.engine.store.state import State
from crystalcode.engine.store.thread import Thread
from crystalcode.engine.workspace import surroundings
from crystalcode.providers.target import Request
from tests.support.dialects import Say
from tests.support.product import CRYSTAL, ROOT, Product, png
from tests.support.screen import open_screen, say

TURNS_A_WINDOW = 250  # Of these turns, what fills four fifths of a 128,000-token window.
RUNS = 9
SCREENSHOT_BYTES = 300_000
DAMAGE_BYTES = 128 << 20
# A child's peak counts that of the process that forked it, so a small one comes between.
_USAGE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL))
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def _round(n: int) -> list[Item]:
    call = ToolCall(f"c{n}", "read", '{"path": "cache.py"}')
    return [call, ToolResult(call.id, "    1  total = add(total, entry)\n" * 30, True)]


def _log(product: Product) -> Log:
    return Log(Home(str(product.home)), str(product.workspace), sys.exit)


def _saved(product: Product, turns: int) -> str:
    """Ends with its window as full as its length allows, which is the slowest to open."""
    state = State()
    with closing(_log(product)) as log:
        for n in range(turns):
            if n and n % TURNS_A_WINDOW == 0:
                log.restart([Message("user", prose(4))], state, None)
            reply = Message("assistant", f"{prose(1)}Turn {n + 1} is done.")
            log.append([Message("user", "Go on."), *_round(n), reply], state)
        return log.id


def _until_usable(product: Product, shown: str, *arguments: str, key: str = "") -> float:
    start = time.perf_counter()
    with open_screen(product, *arguments, ready="", size=(100, 30)) as terminal:
        terminal.wait_for(shown)
        if key:
            terminal.type(key)
            terminal.wait_for(f"› {key}")
        return 1000 * (time.perf_counter() - start)


def _long(product: Product) -> Iterator[Figure]:
    ids = {turns: _saved(product, turns) for turns in (50, 5000)}
    times = [
        [_until_usable(product, f"Turn {turns} is done.", "-r", each, key="z") for turns, each in ids.items()]
        for _ in range(RUNS)
    ]
    short, long = map(median, zip(*times, strict=True))
    yield Figure("Resuming 50 turns, until a key shows", short, "ms")
    yield Figure("Resuming 5,000 turns, against that", long / short, "times", 3)
    with ExitStack() as stack:
        logs = [stack.enter_context(closing(_log(product))) for _ in ids]
        saves = [
            partial(log.append, _round(0), log.resume(each).state)
            for log, each in zip(logs, ids.values(), strict=True)
        ]
        short, long = interleaved_ms(500, *saves)
    yield Figure("Saving a round after 50 turns", 1000 * short, "µs")
    yield Figure("After 5,000 turns, against that", long / short, "times", 1.15)


def _many(product: Product) -> Iterator[Figure]:
    for _ in range(2000):
        _saved(product, 5)

    # An editable install slows its interpreter's start, which would flatter the ratio.
    venv.create(product.user / "bare", symlinks=True)

    def interpreter() -> float:
        start = time.perf_counter()
        subprocess.run([product.user / "bare/bin/python", "-c", "pass"], check=True)
        return 1000 * (time.perf_counter() - start)

    times = [(interpreter(), _until_usable(product, "› Go on.", "-r")) for _ in range(RUNS)]
    bare, picker = map(median, zip(*times, strict=True))
    yield Figure("The interpreter's own start", bare, "ms")
    yield Figure("Launch until the picker shows 2,000 sessions, against that", picker / bare, "times", 10)


def _fill(product: Product, count: int) -> None:
    """Sessions of 1 to 30 turns, each turn with a few calls. The text is this project's docs and source."""
    docs, source = (
        "".join(path.read_text() for path in sorted(ROOT.glob(pattern)))
        for pattern in ("docs/*.md", "crystalcode/engine/**/*.py")
    )
    chance = random.Random(0)
    subprocess.run(["git", "init", "-q", product.workspace], check=True)

    def some(text: str, mean_characters: int) -> str:
        start = chance.randrange(len(text))
        return text[start : start + 20 + int(chance.expovariate(1 / mean_characters))]

    for number in range(count):
        state = State()
        state.surroundings = surroundings.present(str(product.workspace))
        state.model = {"provider": "my-openai", "model": "m", "thinking": "default", "address": ""}
        with closing(_log(product)) as log:
            for turn in range(min(30, 1 + int(chance.expovariate(1 / 5)))):
                rare = " Mind the quokka, or Квокка." * (number % 500 == turn == 0)
                log.append([Message("user", f"Task {number}. {some(docs, 200)}{rare}")], state, True)
                for _ in range(chance.randint(1, 8)):
                    state.tool_calls += 1
                    call = ToolCall(f"c{state.tool_calls}", "read", '{"path": "cache.py"}')
                    log.append([Message("assistant", some(docs, 80)), call], state)
                    log.append([ToolResult(call.id, some(source, 3000), True)], state)
                log.append([Message("assistant", f"Done — {some(docs, 800)}")], state)


def _finding(product: Product) -> Iterator[Figure]:
    home = Home(str(product.home))
    with staged() as few:
        _fill(few, 50)
        _fill(product, 5000)
        os.sync()
        sizes = [path.stat().st_size for path in Path(home.path("sessions")).iterdir()]
        yield Figure("5,000 sessions on disk", sum(sizes) / 1e6, "MB")
        yield Figure("The picker's first start with them, which makes the index", _picker(product), "ms")
        yield Figure("That index", os.path.getsize(index.path_of(home)) / 1e6, "MB")
        _picker(few)
        short, long = map(median, zip(*[(_picker(few), _picker(product)) for _ in range(RUNS)], strict=True))
    yield Figure("Launch until the picker shows 50 sessions", short, "ms")
    yield Figure("With 5,000, against that", long / short, "times", 2)

    def run(*command: str) -> None:
        # Not to /dev/null, where grep stops at its first match.
        subprocess.run(command, env=product.env, stdout=subprocess.PIPE, check=True)

    for kind, word, limit in (
        ("a rare word", "quokka", 2),
        ("a common word", "session", 2),
        # Where the rest is English, grep need only look for the word's first byte.
        ("a Cyrillic word", "Квокка", None),
    ):
        grep, any_case, ours = interleaved_ms(
            3,
            partial(run, "grep", "-r", word, home.path("sessions")),
            partial(run, "grep", "-ri", word, home.path("sessions")),
            partial(run, CRYSTAL, "sessions", "search", word),
        )
        yield Figure(f"grep -r for {kind}", grep, "ms")
        yield Figure("A search for it, against that", ours / grep, "times", limit)
        yield Figure("Against grep -ri, which also takes any letter case", ours / any_case, "times")


def _picker(product: Product) -> float:
    """As after a day's work, the newest session has changed since the last listing."""
    os.utime(max(os.scandir(product.home / "sessions"), key=lambda entry: entry.stat().st_mtime))
    return _until_usable(product, "› Task", "-r")


def _all_day(product: Product) -> Iterator[Figure]:
    with open_screen(product, size=(100, 30)) as terminal:
        for n in range(1000):
            product.server.script.append(Say(f"Turn {n} is done.", step=99))
            say(terminal, "Go on.", f"Turn {n} is done.")
            product.server.requests.clear()
        delays = key_delays_ms(terminal, 0.1)
    yield Figure("A key after 1,000 turns in one process, slowest of 20", max(delays), "ms", 50)


def _cost(product: Product, *arguments: str) -> tuple[float, float]:
    """A command's CPU time in ms and its peak memory in MiB, which a busy machine hardly changes."""
    product.server.script[:] = [Say("Done.")]
    product.server.requests.clear()
    command = [sys.executable, "-S", "-c", _USAGE, CRYSTAL, *arguments]
    seconds, peak = subprocess.check_output(command, env=product.env, cwd=product.workspace).split()
    return 1000 * float(seconds), int(peak) / (1 << (20 if sys.platform == "darwin" else 10))


def _with_screenshots(product: Product, count: int) -> Thread:
    """Saves them as a turn does, with a look for old ones before each request."""
    home = Home(str(product.home))
    thread, settings = (
        Thread(home, _log(product), sys.exit, lambda: Request("", (), ()), dict),
        Settings(home),
    )
    with closing(thread.log):
        thread.record([Message("user", "Go through the pages.")])
        for n in range(count):
            marker = thread.attach(Image("image/png", png(n + 1, padding=SCREENSHOT_BYTES)))
            thread.record(
                [ToolCall(f"c{n}", "view_image", '{"path": "page.png"}'), ToolResult(f"c{n}", marker)]
            )
            thread.trim(old_images.due(thread, settings))
        thread.record([Message("assistant", "I have seen them all.")])
    return thread


def _screenshots(product: Product) -> Iterator[Figure]:
    """From 16 to 24 stay in a request, so 1.5 times is the most that their bytes may differ."""
    product.define_model(imageInput=True, contextWindow=1_000_000)
    logs = [_with_screenshots(product, count).log for count in (16, 200)]
    few, many = (os.path.getsize(log.path) for log in logs)
    yield Figure(
        "Log for each of 200 screenshots, against each of 16", (many / 200) / (few / 16), "times", 1.1
    )

    def continued(log: Log) -> tuple[float, ...]:
        return *_cost(product, "run", "--resume", log.id, "Go on."), len(
            product.server.requests[-1].data
        ) / 1e6

    runs = [[continued(log) for log in logs] for _ in range(5)]
    for at, (name, unit) in enumerate((("CPU", "ms"), ("Memory", "MiB"), ("The request", "MB"))):
        least_of_few, least_of_many = (min(run[which][at] for run in runs) for which in (0, 1))
        yield Figure(f"{name} to resume and continue with 16 screenshots", least_of_few, unit)
        yield Figure("With 200, against that", least_of_many / least_of_few, "times", 1.5)


def _damaged(product: Product) -> Iterator[Figure]:
    def peak_mib(session_id: str) -> float:
        commands = (
            ("sessions", "search", "quokka"),
            ("sessions", "export", session_id, "--format", "json"),
            ("run", "--resume", session_id, "Go on."),
        )
        return max(_cost(product, *command)[1] for command in commands)

    session_id = _saved(product, 50)
    path = product.home / "sessions" / f"{session_id}.jsonl"
    sound, usual = path.read_bytes(), peak_mib(session_id)
    yield Figure("Memory to search, export or resume 50 turns", usual, "MiB")
    for name, filling in (
        ("NULs", b"\0"),
        ("one line", b"x"),
        ("earlier contexts", sound.partition(b"\n")[2]),
    ):
        with path.open("wb") as file:
            file.write(sound)
            block = filling * ((1 << 20) // len(filling))
            file.writelines(block for _ in range(DAMAGE_BYTES // len(block)))
        figure = peak_mib(session_id) / usual
        yield Figure(f"With {DAMAGE_BYTES >> 20} MiB of {name}, against that", figure, "times", 1.25)


def measure() -> Iterator[Figure]:
    for part in (_long, _many, _finding, _all_day, _screenshots, _damaged):
        with staged() as product:
            yield from part(product)
