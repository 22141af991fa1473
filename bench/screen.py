"""What the full screen costs as history and replies grow, and how it answers on a slow link."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from bench.figures import Figure, staged
from display.testing import Terminal
from tests.support.attaching import session_pid
from tests.support.dialects import Say, chat
from tests.support.product import Product
from tests.support.screen import idle, open_screen, say
from tests.support.server import Raw

SECTION = """## Part {n}

The cache in part {n} holds **one entry** for each key, and `evict` drops the oldest once the total
passes the limit, so that a long run takes no more memory than a short one.

- measure entry {n}
- drop what is stale

```python
def evict_{n}(cache, limit=512):
    while cache.size > limit:  # oldest first
        cache.pop("front")
```

"""


def prose(sections: int) -> str:
    return "".join(SECTION.format(n=n) for n in range(sections))


def cpu_ms(terminal: Terminal, action: Callable[[], object]) -> float:
    """Of the session's process and its front, so that the emulator's own time is left out. Needs Linux."""
    clocks = [(~pid << 3) | 2 for pid in (terminal.pid, session_pid(terminal))]
    start = sum(map(time.clock_gettime, clocks))
    action()
    return 1000 * (sum(map(time.clock_gettime, clocks)) - start)


def save_session(product: Product, number: int, replies: list[str]) -> str:
    session_id = f"{number:032x}"
    records = [{"type": "session", "version": 1, "workspace": str(product.workspace)}, {"type": "context"}]
    for reply in replies:
        records += [{"type": "message", "role": "user", "text": "Go on."}]
        records += [{"type": "message", "role": "assistant", "text": reply}]
    Path(product.home, "sessions").mkdir(exist_ok=True)
    Path(product.home, "sessions", f"{session_id}.jsonl").write_text(
        "".join(json.dumps(r) + "\n" for r in records)
    )
    return session_id


def key_delays_ms(terminal: Terminal, pause: float) -> list[float]:
    """From each of 20 keys to its showing in the composer."""
    delays, typed = [], ""
    for key in "abcdefghijklmnopqrst":
        terminal.watch(pause)
        typed, start = typed + key, time.monotonic()
        terminal.type(key)
        terminal.wait_for(f"› {typed}")
        delays.append(1000 * (time.monotonic() - start))
    return delays


def _history(product: Product) -> Iterator[Figure]:
    reply = prose(4)
    actions: dict[str, Callable[[Terminal, int], object]] = {
        "A key": lambda terminal, n: terminal.type("x"),
        "A scroll": lambda terminal, n: terminal.type("pageup"),
        "A resize": lambda terminal, n: terminal.resize(80 + n % 20, 30),
    }
    with ExitStack() as stack:
        ids = [save_session(product, n, [reply] * -(-n // reply.count("\n"))) for n in (1000, 100_000)]
        terminals = [stack.enter_context(open_screen(product, "-r", each, size=(100, 30))) for each in ids]
        for terminal in terminals:
            terminal.watch(1.5)
        for name, action in actions.items():
            costs = [
                [cpu_ms(t, lambda t=t, n=n, act=action: (act(t, n), t.watch(0.08))) for t in terminals]
                for n in range(25)
            ]
            short, long = (median(column) for column in zip(*costs, strict=True))
            yield Figure(f"{name} after 1,000 lines", short, "ms")
            yield Figure(f"{name} after 100,000 lines, against that", long / short, "times", 1.5)


def _streams(product: Product) -> Iterator[Figure]:
    def fence(lines: int) -> str:
        return (
            "```python\n"
            + "".join(f'total_{n} = add(total, "{n}")  # step\n' for n in range(lines))
            + "```\n"
        )

    with open_screen(product, size=(100, 30)) as terminal:

        def cost(reply: str) -> float:
            product.server.script.append(Say(f"{reply}\nThe end.", step=64, pause=0.004))
            say(terminal, "/clear", "New session.")
            spent = cpu_ms(
                terminal, lambda: (terminal.type("go", "enter"), terminal.wait_for("The end.", 120))
            )
            idle(terminal)
            return 1000 * spent / len(reply)

        cost(prose(5))  # Loads the lexer.
        short = median(cost(prose(50)) for _ in range(3))
        yield Figure("A streamed reply of 15 kB", short, "µs a byte")
        yield Figure("One ten times as long, against that", cost(prose(500)) / short, "times", 1.1)
        short_fence = median(cost(fence(500)) for _ in range(3))
        yield Figure("A code fence of 500 lines", short_fence, "µs a byte")
        yield Figure("One of 5,000 lines, against that", cost(fence(5000)) / short_fence, "times", 1.1)


def _latency(product: Product) -> Iterator[Figure]:
    sent: list[float] = []

    def marked() -> Iterator[bytes | float]:
        for n in range(40):
            for chunk in chat(Say(SECTION.format(n=n), step=16))[:-3]:
                yield from (chunk, 0.005)
            sent.append(time.monotonic())
            yield chat(Say(f"Mark{n}.\n\n", step=99))[0]
        yield from chat(Say())

    product.server.script.append(Raw(marked()))
    with open_screen(product, size=(100, 30)) as terminal:
        terminal.watch(1)
        terminal.type("go", "enter")
        delays = []
        for n in range(40):
            terminal.wait_for(f"Mark{n}.")
            delays.append(1000 * (time.monotonic() - sent[n]))
    yield Figure("From the server's write to the screen, median", median(delays), "ms")
    yield Figure("The same, slowest of 40", max(delays), "ms", 100)


def _slow_link(product: Product) -> Iterator[Figure]:
    product.server.script.append(Say(prose(200), step=16, pause=0.005))
    with open_screen(product, size=(100, 30), baud=9600) as terminal:
        terminal.watch(1)
        terminal.type("go", "enter")
        delays = key_delays_ms(terminal, 0.37)
        assert "Writing" in terminal.text
    yield Figure("A key during a stream at 9,600 baud, slowest of 20", max(delays), "ms", 500)


def measure() -> Iterator[Figure]:
    for part in (_history, _streams, _latency, _slow_link):
        with staged() as product:
            yield from part(product)
